"""Hooks into CPython's own asyncio loop, which goes on doing all the scheduling."""

import asyncio
import selectors
from struct import Struct
from typing import Any

from . import clock, frames, idle, outside, resources, waits, wire
from . import watch as watches
from .hooks import after
from .lateness import Lateness
from .values import class_name
from .watch import BY_OUTSIDE, NOBODY, Known, Watch, known, pack_number

_Task: Any = asyncio.Task
_run_handle: Any = asyncio.Handle._run
_run_forever: Any = asyncio.BaseEventLoop.run_forever
_run_until_complete: Any = asyncio.BaseEventLoop.run_until_complete
_pack_cancel = Struct("<BIIQ").pack


def start(options: dict[str, str]) -> None:
    """Sets up one run."""
    outside.pins = options["clock"] == "auto"
    clock.may_skip = _may_skip_sleep
    clock.start()
    if options["clock"] == "real":
        clock.pin("--clock real")
    if options["late"]:
        Watch.delay = Lateness(options["late"])


def install() -> None:
    try:
        watches.learn_step_type()
        outside.install()
        resources.install()
        waits.install()
    except (AttributeError, TypeError) as error:
        watches.refuse_internals(error)
    base: Any = asyncio.BaseEventLoop
    handle: Any = asyncio.Handle
    after(base, "__init__", lambda _, loop: setattr(loop, "_ready", Watch()))
    after(base, "call_at", _on_timer)
    base.run_forever, handle._run = run_forever, _run
    base.run_until_complete = run_until_complete
    after(handle, "cancel", _on_cancel)
    Task.__module__ = _Task.__module__
    for module in (asyncio, asyncio.tasks):
        vars(module)["Task"] = Task
        if hasattr(module, "eager_task_factory"):
            vars(module)["eager_task_factory"] = module.create_eager_task_factory(Task)


def _on_timer(handle: Any, loop: Any, /, *_: object, **__: object) -> None:
    if type(loop._ready) is Watch:
        loop._ready.begin_timer(handle)


def _on_cancel(_: None, handle: Any) -> None:
    if type(watch := getattr(handle._loop, "_ready", None)) is Watch:
        watch.cancelled(handle)


def run_forever(loop: Any) -> None:
    watch, selector = loop._ready, getattr(loop, "_selector", None)
    if type(watch) is not Watch or watch.thread is not None or resources.running() is not None:
        _run_forever(loop)
        return
    watch.enter()
    is_stock = (
        type(loop).time is asyncio.BaseEventLoop.time
        and type(selector).__module__ == selectors.__name__
    )
    if is_stock:
        vars(selector)["select"] = idle.Idler(loop, watch).select
    try:
        _run_forever(loop)
    finally:
        watch.leave()
        if is_stock:
            del vars(selector)["select"]


def run_until_complete(self: Any, future: Any) -> Any:
    """The task's exception is taken only after the loop has stopped."""
    try:
        return _run_until_complete(self, future)
    finally:
        if type(watch := self._ready) is Watch:
            watch.note_received()
            watch.flush_if_stopped()
        del future


def _run(handle: Any) -> None:
    watch = getattr(handle._loop, "_ready", None)
    if type(watch) is not Watch:
        _run_handle(handle)
        return
    if watch.thread is None:  # The program turns the loop by hand.
        watch.enter()
        try:
            _run(handle)
        finally:
            watch.leave()
            del handle
        return
    task, outer = watch.queued.pop(id(handle), None), watch.task
    coro = frame = None
    if type(task) is tuple:
        watch.emit(pack_number(wire.CALLED, task[0]))
        watch.cause, task = task[1], None
    elif task is not None:
        coro = task.get_coro()
        frame = getattr(coro, "cr_frame", None)
        watch.begin_step(task, handle._args[0] if handle._args else None)
    try:
        _run_handle(handle)
    finally:
        if task is not None:
            watch.end_step(task, coro, frame)
        # A traceback can reach this frame, and would keep these alive.
        watch.task, watch.cause = outer, BY_OUTSIDE
        handle = task = coro = frame = outer = None
        if watch.pending:
            watch.flush_aside()
        elif wire.buffer.tell() > wire.FULL:
            idle.flush()


def _may_skip_sleep() -> bool:
    loop = resources.running()
    return (
        type(getattr(loop, "_ready", None)) is Watch
        and hasattr(loop, "_selector")
        and not outside.actor(loop)
    )


class Task(_Task):  # type: ignore[misc]
    def __init__(self, coro: Any, *, loop: Any = None, **options: Any) -> None:
        home = loop or resources.running()
        watch = getattr(home, "_ready", None)
        if isinstance(home, asyncio.AbstractEventLoop) and not isinstance(
            home, asyncio.BaseEventLoop
        ):
            name = f"{type(home).__module__}.{class_name(type(home))}"
            wire.refuse(
                f"the program runs on {name}, which loopdbg cannot observe; use asyncio's own loop"
            )
        if not (
            options.get("eager_start")
            and type(watch) is Watch
            and home.is_running()
            and asyncio.iscoroutine(coro)
        ):
            super().__init__(coro, loop=loop, **options)
            return
        outer, frame = (watch.task, watch.cause), getattr(coro, "cr_frame", None)
        it = watch.adopt(self, coro, str(options.get("name") or getattr(coro, "__name__", "task")))
        watch.begin_step(self, False)
        try:
            super().__init__(coro, loop=loop, **options)
        finally:
            _rename(it, self.get_name())
            watch.end_step(self, coro, frame)
            watch.task, watch.cause = outer
            del self, coro, frame, outer

    def set_name(self, value: object, /) -> None:
        super().set_name(value)
        if it := known(self):
            _rename(it, self.get_name())

    def cancel(self, *args: Any, **keywords: Any) -> Any:
        if (it := known(self)) and self._state == "PENDING":
            by = NOBODY if it.watch.thread is None else it.watch.cause
            it.watch.send(_pack_cancel(wire.CANCELLED, it.number, by, frames.caller(frames.here())))
        return super().cancel(*args, **keywords)

    if hasattr(_Task, "uncancel"):

        def uncancel(self) -> Any:
            left = super().uncancel()
            if left == 0 and (it := known(self)):
                it.watch.send(pack_number(wire.UNCANCELLED, it.number))
            return left

    def __del__(self) -> None:
        if (it := known(self)) and self._exception is not None:
            it.watch.note_received(self)
        super().__del__()


def _rename(task: Known, name: str) -> None:
    task.watch.send(pack_number(wire.TASK_NAMED, task.number) + wire.text(name))
