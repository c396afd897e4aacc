"""Where a coroutine is, and what its frames hold.

A place is one integer: a file's number above a line. It is 0 outside the user's own code.
"""

import gc
import os
import sys
import tokenize
from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from struct import Struct
from types import (
    AsyncGeneratorType,
    CodeType,
    CoroutineType,
    FrameType,
    GeneratorType,
    TracebackType,
)
from typing import Any
from zipimport import zipimporter

from . import system, wire
from .values import WIDTH, class_name, result, show

FRAME_LIMIT = 64
FRAMES_WITH_LOCALS = 8
LOCALS = 16

# How our loader names our files, and the folder of those that it does not load.
_DRIVER = ("<loopdbg ", os.path.dirname(os.path.dirname(__file__)) + os.sep)
_LIBRARY = (os.path.dirname(os.__file__) + os.sep, *_DRIVER, "<frozen")
# Up to 3.12, reading a frame's locals leaves a copy that keeps deleted objects alive.
_COPIES_LOCALS = sys.version_info < (3, 13)

# The script, which is the user's own wherever it lies.
main = ""
# A coroutine whose own awaits are of no interest.
leaf: CodeType | None = None
# The function that runs each step. The frames outside it are no task's.
boundary: CodeType | None = None
_headings: dict[int, dict[int, tuple[int, str]]] = {}
_files: dict[str, int] = {}
# By the code's `id`: its places by instruction, and the code itself to keep that `id` taken.
_codes: dict[int, tuple[dict[int, int], CodeType]] = {}


_pack_frames = Struct("<BI").pack

here = sys._getframe
# An exception's class may have a `__getattribute__` of the program's.
traceback_of = vars(BaseException)["__traceback__"].__get__


def is_ours(path: str) -> bool:
    return path.startswith(_DRIVER)


def is_users(path: str) -> bool:
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return path == main or not (is_installed or path.startswith(_LIBRARY))


def any_place(path: str, line: int | None) -> int:
    """A place in any file, the library's too."""
    with wire.lock:
        if path not in _files:
            record = bytes([wire.FILE]) + wire.text(path) + wire.text(_source(path))
            _files[path] = len(_files)
            wire.send(record)
    return _files[path] << 32 | (line or 0)


def _source(path: str) -> str:
    try:
        try:
            data = system.read_file(path)
        except NotADirectoryError:
            data = zipimporter(os.path.dirname(path)).get_data(path)
        encoding, _ = tokenize.detect_encoding(BytesIO(data).readline)
        return TextIOWrapper(BytesIO(data), encoding).read()
    except (OSError, ImportError, SyntaxError, ValueError):
        return ""


def place(frame: FrameType) -> int:
    try:
        return _codes[id(frame.f_code)][0][frame.f_lasti]
    except KeyError:
        path = frame.f_code.co_filename
        found = any_place(path, frame.f_lineno) if is_users(path) else 0
        _codes.setdefault(id(frame.f_code), ({}, frame.f_code))[0][frame.f_lasti] = found
        return found


def caller(frame: FrameType | None) -> int:
    """The innermost place of the user's on a call stack."""
    while frame is not None and frame.f_code is not boundary:
        if found := place(frame):
            return found
        frame = frame.f_back
    return 0


def stack(awaited: Any) -> list[FrameType]:
    """The frames of a coroutine and all that it awaits, outermost first."""
    frames = []
    while awaited is not None:
        kind = type(awaited)
        if kind is CoroutineType:
            frame, awaited = awaited.cr_frame, None if awaited.cr_code is leaf else awaited.cr_await
        elif kind is GeneratorType:
            frame, awaited = awaited.gi_frame, awaited.gi_yieldfrom
        elif kind is AsyncGeneratorType:
            frame, awaited = awaited.ag_frame, awaited.ag_await
        elif id(kind) in _WRAPPERS:
            awaited = gc.get_referents(awaited)[0]
            continue
        else:
            break
        if frame is not None:
            frames.append(frame)
    return frames


def _wrapper_types() -> set[int]:
    """The interpreter's awaitables that only stand for a coroutine or a generator, by `id`."""

    async def function() -> None: ...

    async def generator() -> AsyncIterator[None]:
        yield

    items: Any = generator()
    samples = [items.asend(None), items.athrow(Exception), anext(items, 0), function().__await__()]
    for sample in samples:
        with suppress(Exception):
            sample.close()
    return {id(type(sample)) for sample in samples}


_WRAPPERS = _wrapper_types()


def innermost(frames: list[FrameType]) -> int:
    """The innermost place of the user's, or else the outermost of all."""
    for frame in reversed(frames):
        if found := place(frame):
            return found
    return any_place(frames[0].f_code.co_filename, frames[0].f_lineno) if frames else 0


def variables(frame: FrameType) -> dict[str, Any]:
    held = frame.f_locals
    found = dict(held)
    # Three references are the frame's, ours and the call's. A fourth is the program's `locals()`.
    if _COPIES_LOCALS and sys.getrefcount(held) == 3 and _is_function(frame):
        held.clear()
    return found


def describe(coro: Any) -> tuple[bytes, int]:
    """Records of what has been printed and of an await stack, if wanted, and the stack's place."""
    frames = stack(coro)
    if not wire.detailed:
        return b"", innermost(frames)
    lines, with_locals, where = [], 0, 0
    for frame in frames[: -FRAME_LIMIT - 1 : -1]:
        try:
            found, heading = _headings[id(frame.f_code)][frame.f_lasti]
        except KeyError:
            found, heading = _heading(frame)
        lines.append(heading)
        if not found or with_locals == FRAMES_WITH_LOCALS:
            continue
        with_locals += 1
        where = where or found
        held = frame.f_locals
        # A copy that holds only numbers and short strings keeps nothing alive that matters.
        is_plain = len(held) <= LOCALS
        for name, value in held.items() if is_plain else list(held.items())[:LOCALS]:
            if type(value) is int and value.bit_length() < 64:
                lines.append(f"\n{name} = {value}")
            elif type(value) is str and len(value) < WIDTH:
                lines.append(f"\n{name} = {value!r}")
            else:
                lines.append(f"\n{name} = {show(value)}")
                is_plain = False
        if not is_plain and _COPIES_LOCALS and sys.getrefcount(held) == 3 and _is_function(frame):
            held.clear()
    data = "".join(lines).encode("utf-8", "backslashreplace")
    # The locals come first, so that a secret among them is known by the time it is printed.
    return _pack_frames(wire.FRAMES, len(data)) + data + wire.output(), where or innermost(frames)


def _is_function(frame: FrameType) -> int:
    """The locals of a module or a class are no copy."""
    return frame.f_code.co_flags & 1


def _heading(frame: FrameType) -> tuple[int, str]:
    code, found = frame.f_code, place(frame)
    heading = "" if is_ours(code.co_filename) else f"\0{found} {code.co_name}"
    _headings.setdefault(id(code), {})[frame.f_lasti] = found, heading
    return found, heading


def traceback(error: BaseException, is_known: bool = False) -> list[FrameType]:
    """An exception's frames. Of one that has ended a task before, only the outermost."""
    found: list[FrameType] = []
    entry = traceback_of(error)
    while entry is not None and not (is_known and len(found) == FRAME_LIMIT):
        found.append(entry.tb_frame)
        entry = entry.tb_next
    return found


def origin(error: BaseException, earlier: int | None = None) -> int:
    """The innermost place of the user's in a traceback, which loses our own frames.

    A traceback grows with every task that it ends. `earlier` was its origin at the last of those,
    and spares a walk through them all.
    """
    entries: list[TracebackType] = []
    rest = traceback_of(error)
    while rest is not None and (earlier is None or len(entries) < FRAME_LIMIT):
        entries.append(rest)
        rest = rest.tb_next
    where = None if rest is None else earlier
    for entry in reversed(entries):
        path = entry.tb_frame.f_code.co_filename
        if is_ours(path):
            continue
        if where is None and is_users(path):
            where = any_place(path, entry.tb_lineno)
        # An entry that led to ours is made anew, because relinking it walks all that follow.
        if entry.tb_next is rest:
            rest = entry
        else:
            rest = TracebackType(rest, entry.tb_frame, entry.tb_lasti, entry.tb_lineno or 0)
    # Assigning to `__traceback__` would run a `__setattr__` of the program's.
    BaseException.with_traceback(error, rest)
    return where or 0


def hide_ours(error: BaseException) -> None:
    """Takes our frames out of the tracebacks of the exceptions that led to this one."""
    seen, earlier = {id(error)}, [error.__cause__, error.__context__]
    while earlier:
        if (cause := earlier.pop()) is not None and id(cause) not in seen:
            seen.add(id(cause))
            origin(cause)
            earlier += [cause.__cause__, cause.__context__]


def hide_ours_from_debug_mode(made: Any) -> None:
    """In debug mode asyncio keeps the stack that made each handle and future, and prints it."""
    if summary := made._source_traceback:
        summary[:] = [frame for frame in summary if not is_ours(frame.filename)]


def raised(error: BaseException, where: int) -> bytes:
    text = result(error)
    if "'" in text or '"' in text:
        _mention_locals(error, text)
    return wire.u64(where) + wire.text(class_name(type(error))) + wire.text(text)


def _mention_locals(error: BaseException, text: str) -> None:
    """Names the strings in an exception's text. Its frames may never have been recorded."""
    for frame in traceback(error, is_known=True):
        is_wanted = _is_function(frame) and is_users(frame.f_code.co_filename)
        for name, value in variables(frame).items() if is_wanted else ():
            if type(value) is str and value and value[:WIDTH] in text:
                mention(name, show(value))


def mention(name: str, shown: str) -> None:
    wire.send(bytes([wire.MENTIONED]) + wire.text(f"{name} = {shown}"))
