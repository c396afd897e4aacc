"""Finds objects among a program's variables, without running its code."""

import re
from collections.abc import Iterator
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

from . import frames
from .values import class_name, fields, show

DEPTH = 3
BUDGET = 600
WIDTH = 50
_BARREN = {
    id(kind) for kind in (int, float, str, bytes, bool, type(None), FunctionType, ModuleType)
}


def reachable(stack: list[FrameType], is_leaf: Any) -> Iterator[tuple[str, Any]]:
    """The objects near the user's frames on a stack, nearest first, each with its path."""
    layer: list[tuple[str, Any]] = []
    for frame in filter(frames.place, stack):
        own = frame.f_globals
        layer += [(name, own[name]) for name in frame.f_code.co_names if name in own]
        for name, value in frames.variables(frame).items():
            layer.append((class_name(type(value)) if name == "self" else name, value))
    seen: set[int] = set()
    for depth in range(DEPTH + 1):
        layer, objects = [], layer
        for path, value in objects:
            if id(type(value)) in _BARREN or id(value) in seen or issubclass(type(value), type):
                continue
            if len(seen) > BUDGET:
                return
            seen.add(id(value))
            yield path, value
            if depth < DEPTH and not is_leaf(value):
                layer += _members(path, value)


def _members(path: str, value: Any) -> list[tuple[str, Any]]:
    kind = type(value)
    if issubclass(kind, dict):
        return [(f"{path}[{show(key, 0)}]", item) for key, item in islice(dict.items(value), WIDTH)]
    if kind is list or kind is tuple:
        return [(f"{path}[{index}]", item) for index, item in enumerate(value[:WIDTH])]
    return [(f"{path}.{name}", item) for name, item in fields(value) if type(name) is str]


def name_of(target: object, stacks: list[list[FrameType]], is_leaf: Any) -> str | None:
    """The first stack that knows the object names it."""
    for stack in stacks:
        for path, value in reachable(stack, is_leaf):
            if value is target:
                return re.sub(r"(.*)\._lock$", r"\1's lock", path)
    return None
