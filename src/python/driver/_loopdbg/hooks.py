"""Has our code run beside the library's, and takes it all away again if our code fails."""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import FrameType
from typing import Any

from . import frames, wire
from .values import show

# Whether the hooks observe. One that the program has kept a reference to may run on afterwards.
are_active = True
# What undoes each change that we made, oldest first.
undo: list[Callable[[], object]] = []
# The errors of our own that loopdbg has not yet been told of.
failures: list[Exception] = []

_IMMUTABLE_TYPE = 1 << 8


def replace(owner: Any, name: str, ours: object) -> None:
    """Sets an attribute of a module or class, until the hooks are removed."""
    original = getattr(owner, name)

    def restore() -> None:
        if vars(owner).get(name) is ours:
            assign(owner, name, original)

    assign(owner, name, ours)
    undo.append(restore)


def assign(owner: Any, name: str, value: object) -> None:
    """Changes even a class of C's in place. A subclass would show in `type`, `repr` and pickles."""
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE_TYPE:
        gc.get_referents(vars(owner))[0][name] = value
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    else:
        setattr(owner, name, value)


def before(owner: Any, name: str, first: Callable[..., object]) -> None:
    """Has `first` called with the arguments of each call of a function."""
    original = getattr(owner, name)

    @wraps(original)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        try:
            if are_active:
                first(*args, **keywords)
        except Exception as error:
            give_up(error)
        try:
            return original(*args, **keywords)
        except BaseException as error:
            hide_our_frame(error)
            raise

    replace(owner, name, wrapper)


def after(owner: Any, name: str, then: Callable[..., object]) -> None:
    """Has `then` called with the result and arguments of each call of a function."""
    original = getattr(owner, name)

    @wraps(original)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        try:
            result = original(*args, **keywords)
        except BaseException as error:
            hide_our_frame(error)
            raise
        try:
            if are_active:
                then(result, *args, **keywords)
        except Exception as error:
            give_up(error)
        return result

    replace(owner, name, wrapper)


def hide_our_frame(error: BaseException) -> None:
    """Takes the frame that caught an exception out of its traceback, before a bare `raise`."""
    traceback = frames.traceback_of(error)
    BaseException.with_traceback(error, traceback and traceback.tb_next)


def give_up(error: Exception) -> None:
    """Ends the watching because our own code raised, and lets the program run on without it."""
    # Near the recursion limit there may be no room for a call. The poke thread then tells.
    try:
        is_programs = is_from_signal_handler(error)
    except RecursionError:
        is_programs = False
    if is_programs:
        raise error
    if are_active:
        failures.append(error)
        try:
            report_failure()
        except RecursionError:
            return


def report_failure() -> None:
    error = failures[0]
    ours = [it.f_code for it in frames.traceback(error) if frames.is_ours(it.f_code.co_filename)]
    with suppress(OSError):
        wire.note(wire.WATCHING_FAILED, f"{show(error)} in {ours[-1].co_name}()")
        wire.flush()
    remove_all()
    failures.clear()


def is_from_signal_handler(error: Exception) -> bool:
    stack = frames.traceback(error)
    return any(map(_is_signal_handler, stack[1:], stack))


def _is_signal_handler(frame: FrameType, caller: FrameType) -> bool:
    """A handler can run inside any code, ours too, and is passed the frame that it interrupted."""
    if frames.is_ours(frame.f_code.co_filename):
        return False
    return any(
        value is caller or (type(value) is tuple and any(item is caller for item in value))
        for value in frame.f_locals.values()
    )


def remove_all() -> None:
    global are_active
    are_active = False
    while undo:
        undo.pop()()


def guarded(work: Callable[..., object], *args: object) -> None:
    try:
        if are_active:
            work(*args)
    except Exception as error:
        give_up(error)
