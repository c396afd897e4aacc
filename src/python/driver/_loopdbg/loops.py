"""Hooks into CPython's own asyncio loop, which goes on doing all the scheduling."""

import asyncio
import selectors
import signal
from _thread import get_ident
from collections import deque
from functools import wraps
from typing import Any

from . import clock, frames, hooks, idle, libraries, outside, pokes, resources, tasks, waits, wire
from .hooks import after, give_up, guarded, hide_our_frame, replace
from .lateness import Lateness
from .skipping import Skipper
from .watch import BY_OUTSIDE, Watch, pack_number

_Handle: Any = asyncio.Handle
_Loop: Any = asyncio.BaseEventLoop
_stock_run = _Handle._run
_stock_run_forever = _Loop.run_forever
_stock_run_until_complete = _Loop.run_until_complete


def install() -> None:
    outside.install()
    resources.install()
    waits.install()
    tasks.install()
    frames.boundary = _stock_run.__code__
    clock.may_skip = _may_skip_sleep
    pokes.look = idle.look
    after(_Loop, "__init__", lambda _, loop: setattr(loop, "_ready", Watch()))
    after(_Loop, "call_at", _on_timer)
    after(_Handle, "cancel", _on_cancel)
    after(asyncio.events, "_set_running_loop", _on_running)
    replace(_Loop, "run_forever", run_forever)
    replace(_Loop, "run_until_complete", run_until_complete)
    replace(_Handle, "_run", _run)
    hooks.undo.append(lambda: setattr(Watch, "append", deque.append))


def start(lateness: str) -> None:
    """Sets up one run."""
    clock.start()
    if lateness:
        Watch.delay = Lateness(lateness)


def _on_timer(handle: Any, loop: Any, /, *_: object, **__: object) -> None:
    if type(loop._ready) is Watch:
        loop._ready.begin_timer(handle)


def _on_cancel(_: None, handle: Any) -> None:
    if type(watch := getattr(handle._loop, "_ready", None)) is Watch:
        watch.cancelled(handle)


def _on_running(_: None, loop: object) -> None:
    kind = type(loop)
    if issubclass(kind, asyncio.AbstractEventLoop) and not issubclass(kind, _Loop):
        libraries.note_foreign_loop(kind)


@wraps(_stock_run_forever)
def run_forever(self: Any) -> None:
    watch = getattr(self, "_ready", None)
    is_watched = type(watch) is Watch and watch.thread is None and resources.running() is None
    if is_watched:
        guarded(_enter, self)
    try:
        _stock_run_forever(self)
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        if is_watched:
            guarded(_leave, self)


def _enter(loop: Any) -> None:
    libraries.has_watched = True
    watch, selector = loop._ready, getattr(loop, "_selector", None)
    watch.enter()
    if type(selector).__module__ == selectors.__name__ and "select" not in vars(selector):
        skips = clock.is_installed and type(loop).time is _Loop.time
        watch.idler = (Skipper if skips else idle.Idler)(loop, watch)
        vars(selector)["select"] = watch.idler.select
        if watch.thread == wire.owner:
            idle.current = watch.idler


def _leave(loop: Any) -> None:
    watch = loop._ready
    idler, watch.idler = watch.idler, None
    if idler is not None:
        vars(idler.selector).pop("select", None)
        if idle.current is idler:
            idle.current = None
    watch.leave()


@wraps(_stock_run_until_complete)
def run_until_complete(self: Any, future: Any) -> Any:
    try:
        return _stock_run_until_complete(self, future)
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        del future
        # The task's exception is taken only after the loop has stopped.
        if type(watch := getattr(self, "_ready", None)) is Watch:
            guarded(watch.note_received)
            guarded(watch.flush_if_stopped)


@wraps(_stock_run)
def _run(self: Any) -> None:
    watch = getattr(self._loop, "_ready", None)
    if type(watch) is not Watch or watch.thread is None:
        try:
            return _run_by_hand(self, watch)
        finally:
            del self
    outer, task, coro, frame = watch.task, None, None, None
    try:
        task = watch.queued.pop(id(self), None)
        if type(task) is tuple:
            watch.emit(pack_number(wire.CALLED, task[0]))
            watch.cause, task = task[1], None
        elif task is not None:
            if wire.budget <= 0:
                _stop_at_limit(watch)
            coro = task.get_coro()
            frame = getattr(coro, "cr_frame", None)
            watch.begin_step(task, self._args[0] if self._args else None)
    except BaseException as error:
        _survive(error, self, task, outer)
        task = None
    try:
        _stock_run(self)
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        try:
            if watch.eager is not None:
                tasks.end_eager_steps(watch)
            if task is not None:
                watch.end_step(task, coro, frame)
            if watch.pending:
                watch.flush_aside()
            elif wire.buffer.tell() > wire.FULL:
                _flush()
        except Exception as error:
            give_up(error)
        finally:
            # A traceback can reach this frame, and would keep these alive.
            watch.task, watch.cause = outer, BY_OUTSIDE
            self = task = coro = frame = outer = None


def _survive(error: BaseException, handle: Any, task: Any, outer: Any) -> None:
    """Deals with an exception that came before a handle could run.

    After an error of ours the handle is run all the same. An interrupt is the program's, and the
    handle goes back in the queue, or its task could never be cancelled.
    """
    try:
        if not isinstance(error, Exception):
            raise error
        give_up(error)
    except BaseException:
        watch = handle._loop._ready
        watch.task, watch.queued[id(handle)] = outer, task
        watch.appendleft(handle)
        raise


def _run_by_hand(handle: Any, watch: object) -> None:
    """Runs a handle outside `run_forever`, as some libraries do."""
    is_watched = type(watch) is Watch and hooks.are_active
    if is_watched:
        libraries.has_watched = True
        guarded(handle._loop._ready.enter)
    try:
        (_run if is_watched and hooks.are_active else _stock_run)(handle)
    finally:
        if is_watched:
            guarded(handle._loop._ready.leave)
        del handle


def _stop_at_limit(watch: Watch) -> None:
    watch.flush_received()
    # `asyncio.run` answers SIGINT by cancelling the main task, and the rest would pass the limit.
    if wire.stop_at_limit() and get_ident() == wire.owner:
        if outside.is_runners_handler(signal.getsignal(signal.SIGINT)):
            raise KeyboardInterrupt


def _flush() -> None:
    """On the virtual clock the debugger holds the program back by not reading, which is no time of
    the program's.
    """
    if clock.is_frozen:
        clock.monotonic()
    wire.flush()
    clock.reset_blocking_baseline()


def _may_skip_sleep() -> bool:
    loop = resources.running()
    return (
        type(getattr(loop, "_ready", None)) is Watch
        and hasattr(loop, "_selector")
        and not outside.actor(loop)
    )
