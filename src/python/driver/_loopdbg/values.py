"""Shows a value without running any of the program's code, which a `__repr__` would be."""

from collections import OrderedDict, defaultdict, deque
from itertools import islice
from types import (
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

ITEMS = 6
WIDTH = 80
# A task's result is worth more room than one of many locals.
RESULT_ITEMS = 100
RESULT_WIDTH = 1000

# By `id`, because hashing or comparing a class can run its metaclass's code.
_PLAIN = {id(kind) for kind in (bool, float, complex, type(None), type(...), range)}
_BRACKETS: dict[int, tuple[Any, str, str]] = {
    id(list): (list, "[", "]"),
    id(tuple): (tuple, "(", ")"),
    id(set): (set, "{", "}"),
    id(frozenset): (frozenset, "frozenset({", "})"),
    id(deque): (deque, "deque([", "])"),
}
_MAPPINGS = {id(dict), id(defaultdict), id(OrderedDict)}
_NAMED = {id(kind) for kind in (FunctionType, BuiltinFunctionType, CoroutineType, GeneratorType)}

class_name = vars(type)["__name__"].__get__
_bases = vars(type)["__mro__"].__get__
_members = vars(type)["__dict__"].__get__
_arguments = vars(BaseException)["args"].__get__


def result(value: object) -> str:
    return show(value, 4, RESULT_ITEMS, RESULT_WIDTH)


def show(value: Any, depth: int = 2, items: int = ITEMS, width: int = WIDTH) -> str:
    kind = type(value)
    if kind is int:
        return repr(value) if value.bit_length() < 3 * width else f"<{value.bit_length()}-bit int>"
    if kind is str or kind is bytes or kind is bytearray:
        return repr(value) if len(value) <= width else repr(value[:width]) + "…"
    if value is None:
        return "None"
    if kind is list and len(value) <= items:
        for item in value:
            if type(item) is not int or item.bit_length() > 32:
                break
        else:
            return repr(value)
    try:
        shown = repr(value) if id(kind) in _PLAIN else _compound(value, kind, depth, items, width)
    except (
        RuntimeError,
        ValueError,
    ):  # Another thread changed it, or a range is too long to print.
        return f"<{class_name(kind)}>"
    return shown if len(shown) <= width else shown[:width] + "…"


def _compound(value: Any, kind: type, depth: int, items: int, width: int) -> str:
    def listed(entries: Any, count: int, form: str = "") -> str:
        """`form` joins a pair of a key and a value."""
        parts: list[str] = []
        room = width if depth else -1
        for entry in islice(entries, items):
            if room < 0:
                break
            part = show(entry[1] if form else entry, depth - 1, items, width)
            if form:
                plain = form == "=" and type(entry[0]) is str
                part = (entry[0] if plain else show(entry[0], 0, items, width)) + form + part
            parts.append(part)
            room -= len(part)
        return ", ".join(parts + ["…"] * (len(parts) < count))

    if id(kind) in _BRACKETS:
        _, left, right = _BRACKETS[id(kind)]
        if not value and kind is not list and kind is not tuple:
            return f"{class_name(kind)}()"
        return left + listed(value, len(value)) + "," * (kind is tuple and len(value) == 1) + right
    if id(kind) in _MAPPINGS:
        return "{" + listed(dict.items(value), len(value), ": ") + "}"
    name = class_name(kind)
    if id(kind) in _NAMED:
        return f"<{name} {value.__name__}>"
    if issubclass(kind, BaseException):
        return f"{name}({listed(_arguments(value), len(_arguments(value)))})"
    if issubclass(kind, type):
        return f"<class {class_name(value)}>"
    for base in (list, tuple, set, deque):
        if issubclass(kind, base):
            return f"{name}({listed(base.__iter__(value), base.__len__(value))})"
    if issubclass(kind, dict):
        return f"{name}({{{listed(dict.items(value), dict.__len__(value), ': ')}}})"
    for scalar in (int, float, str):
        if issubclass(kind, scalar):
            return f"{name}({scalar.__repr__(value)[:width]})"
    known = [] if kind is ModuleType else fields(value)
    if _members(kind).get("__module__", "") in _OPAQUE:
        known = []
    return f"{name}({listed(known, len(known), '=')})" if known else f"<{name}>"


# Their fields are the loop's plumbing.
_OPAQUE = ("asyncio.locks", "asyncio.unix_events", "asyncio.tasks", "_asyncio")


def fields(value: object) -> list[tuple[str, Any]]:
    """An object's own fields, read past any property or `__getattribute__`."""
    found: list[tuple[str, Any]] = []
    has_dict = False
    for base in _bases(type(value))[:-1]:
        members = _members(base)
        own = members.get("__dict__")
        if not has_dict and type(own) in (GetSetDescriptorType, MemberDescriptorType):
            has_dict = True
            try:
                found.extend(islice(dict.items(own.__get__(value)), RESULT_ITEMS))
            except TypeError:  # It is a class of C's, under one of Python's.
                has_dict = False
        for name, member in members.items() if "__slots__" in members else ():
            if type(member) is MemberDescriptorType:
                try:
                    found.append((name, member.__get__(value)))
                except AttributeError:
                    continue
    return found
