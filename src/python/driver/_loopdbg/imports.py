"""Has our code run when a library is imported, and keeps our own imports out of the way."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import frames, hooks
from .hooks import guarded


class _ImportHooks:
    """A finder that calls functions before and after a library's module is loaded."""

    def __init__(self) -> None:
        self.before: dict[str, Callable[[], object]] = {}
        self.after: dict[str, list[Callable[[Any], object]]] = {}

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        is_wanted = hooks.are_active and (name in self.before or name in self.after)
        spec = PathFinder.find_spec(name, path) if is_wanted else None
        if spec is None or spec.loader is None or _is_namesake(name, spec):
            return None
        loader, load = spec.loader, spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            if first := self.before.pop(name, None):
                guarded(first)
            load(module)
            for then in self.after.pop(name, []):
                guarded(then, module)

        vars(loader)["exec_module"] = exec_module
        return spec


def _is_namesake(name: str, spec: ModuleSpec) -> bool:
    """Whether this is a module of the user's own that only has the name of a library."""
    is_standard = name.partition(".")[0] in sys.stdlib_module_names
    is_package = "." in name or spec.submodule_search_locations is not None
    return frames.is_users(spec.origin or "") and (is_standard or not is_package)


import_hooks = _ImportHooks()


def on_import(name: str, then: Callable[[Any], object]) -> None:
    """Spares a program the time to import what it never uses."""
    if name in sys.modules:
        guarded(then, sys.modules[name])
    else:
        import_hooks.after.setdefault(name, []).append(then)


def forget_shadowed(imported: set[str]) -> None:
    """If the program has a module of its own under a name that we imported, it must get its own.

    Then every Python module that we imported is forgotten, since any of them may use that name.
    """
    library = os.path.dirname(os.__file__)
    ahead = sys.path[: sys.path.index(library)] if library in sys.path else sys.path
    origins = {
        name: getattr(getattr(sys.modules[name], "__spec__", None), "origin", None) or ""
        for name in imported
        if name.partition(".")[0] in sys.stdlib_module_names
    }
    shadowed = {
        name
        for name, origin in origins.items()
        if "." not in name
        and origin not in ("built-in", "frozen")
        and (spec := PathFinder.find_spec(name, ahead))
        and spec.loader is not None
    }
    for name, origin in origins.items() if shadowed else ():
        if name in shadowed or not origin.endswith(("built-in", "frozen", ".so")):
            del sys.modules[name]
