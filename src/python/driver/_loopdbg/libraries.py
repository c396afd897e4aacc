"""Notices the libraries and processes that keep a program's loop out of our sight."""

import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from . import clock, frames, system, wire
from .hooks import after, before, guarded, hide_our_frame, replace
from .imports import import_hooks, on_import

# They swap or patch the time functions, as the virtual clock does.
_FAKERS = ("freezegun", "time_machine", "libfaketime")

_told: set[tuple[int, str]] = set()
# Whether a loop that we watch has run.
has_watched = False


def install(clock_name: str) -> None:
    on_import("uvloop", _stand_in_for_uvloop)
    on_import("trio._core._run", _notice_trio)
    on_import("subprocess", lambda it: before(it.Popen, "_execute_child", _note_process))
    on_import("multiprocessing.process", lambda it: before(it.BaseProcess, "start", _note_process))
    os.register_at_fork(before=partial(guarded, _note_fork))
    for name in ("execv", "execve"):
        replace(os, name, _announced(getattr(os, name)))
    for name in _FAKERS if clock_name != "real" else ():
        import_hooks.before[name] = partial(_step_aside, name, clock_name)


def note_once(kind: int, detail: str = "") -> None:
    if (kind, detail) not in _told:
        _told.add((kind, detail))
        wire.note(kind, detail)


def _stand_in_for_uvloop(uvloop: Any) -> None:
    """uvloop's loop is compiled, and shows nothing. Each way to use it goes through `Loop`."""
    import asyncio

    class Loop(asyncio.SelectorEventLoop):
        def __init__(self) -> None:
            super().__init__()
            note_once(wire.UVLOOP)

    Loop.__module__, Loop.__qualname__ = "uvloop", "Loop"
    replace(uvloop, "Loop", Loop)


def _notice_trio(run: Any) -> None:
    if hasattr(run, "setup_runner"):
        after(run, "setup_runner", lambda *_, **__: note_once(wire.TRIO))


def note_foreign_loop(kind: type) -> None:
    note_once(wire.FOREIGN_LOOP, f"{kind.__module__}.{kind.__name__}")


def note_foreign_loops() -> None:
    """If no loop was watched, a class of loop that is not asyncio's own may be the reason."""
    asyncio: Any = sys.modules.get("asyncio")
    if not has_watched and hasattr(asyncio, "AbstractEventLoop"):
        for kind in asyncio.AbstractEventLoop.__subclasses__():
            if kind is not asyncio.BaseEventLoop and kind.__module__ != "uvloop":
                note_foreign_loop(kind)


def _note_process(*_: object, **__: object) -> None:
    system.has_started_process = True
    note_once(wire.STARTED_PROCESS)


def _note_fork() -> None:
    """A fork that the program makes by hand may be how it becomes a daemon."""
    if frames.is_ours(frames.here(2).f_code.co_filename):
        return
    caller = frames.here(2).f_globals.get("__name__")
    _note_process()
    if caller not in ("multiprocessing.popen_fork", "subprocess"):
        note_once(wire.FORKED)


def _announced(execute: Callable[..., object]) -> Callable[..., None]:
    """Nothing can be said after `exec`, and it returns only by raising."""

    def announce() -> None:
        wire.send(wire.output() + bytes([wire.EXITING, wire.EXEC]))
        wire.flush()

    @wraps(execute)
    def wrapper(*args: object, **keywords: object) -> None:
        guarded(announce)
        try:
            execute(*args, **keywords)
        except BaseException as error:
            hide_our_frame(error)
            wire.send(bytes([wire.EXITING, wire.EXEC_FAILED]))
            raise

    return wrapper


def _step_aside(library: str, clock_name: str) -> None:
    if clock_name == "sealed":
        sys.modules["_loopdbg.sealed"].abandon(f"import {library}, which fakes time")
    if has_watched:
        wire.withdraw(
            f"the program imports {library}, which fakes time, after --clock virtual has moved the "
            "clock; import it before the loop starts, or use the real clock"
        )
    clock.uninstall()
    note_once(wire.FAKES_TIME, library)
