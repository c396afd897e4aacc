"""Has our code run after the library's: after a call, or after an import."""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import frames


def after(owner: Any, name: str, then: Callable[..., None]) -> None:
    """Has `then` called with the result and arguments of each call of a function."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **keywords: Any) -> Any:
        result = original(*args, **keywords)
        then(result, *args, **keywords)
        return result

    wrapper.__name__, wrapper.__qualname__, wrapper.__doc__ = (
        name,
        original.__qualname__,
        original.__doc__,
    )
    setattr(owner, name, wrapper)


class _AfterImports:
    """A finder that calls functions with a module of the library once it has loaded."""

    def __init__(self) -> None:
        self.waiting: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec is None or spec.loader is None or frames.is_users(spec.origin or ""):
            return None
        load = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            load(module)
            for then in self.waiting.pop(name, []):
                then(module)

        vars(spec.loader)["exec_module"] = exec_module
        return spec


after_imports = _AfterImports()


def on_import(name: str, then: Callable[[Any], None]) -> None:
    """Spares a program the time to import what it never uses."""
    if name in sys.modules:
        then(sys.modules[name])
    else:
        after_imports.waiting.setdefault(name, []).append(then)
