"""Hooks into CPython's own asyncio loop, which goes on doing all the scheduling."""

import asyncio
import os
import selectors
import sys
from functools import partial
from math import inf
from struct import Struct
from typing import Any

from . import clock, frames, outside, waits, wire
from . import watch as watches
from .script import refuse
from .values import class_name
from .watch import BY_OUTSIDE, NOBODY, Known, Watch, known, pack_number

# How long a real wait lasts before another look, and how long news may be on its way.
LOOK = 0.02
GRACE = 0.002
# How long nothing must stir before a program with threads or sockets is called deadlocked.
CERTAINTY = 0.1

_Task: Any = asyncio.Task
_run_handle: Any = asyncio.Handle._run
_run_forever: Any = asyncio.BaseEventLoop.run_forever
_pack_cancel = Struct("<BIIQ").pack
_pack_late = Struct("<BQI").pack


def start(options: dict[str, str]) -> None:
    """Sets up one run."""
    watches.budget = int(options["steps"])
    outside.pins = options["clock"] == "auto"
    clock.may_skip = _may_skip_sleep
    clock.start()
    if options["clock"] == "real":
        clock.pin("--clock real")
    if options["late"]:
        Watch.delay = _Lateness(options["late"])


def install() -> None:
    try:
        watches.learn_step_type()
        outside.install()
        waits.install()
    except (AttributeError, TypeError) as error:
        _refuse_internals(error)
    base: Any = asyncio.BaseEventLoop
    handle: Any = asyncio.Handle
    outside.after(base, "__init__", lambda _, loop: setattr(loop, "_ready", Watch()))
    outside.after(base, "call_at", _on_timer)
    base.run_forever, handle._run = run_forever, _run
    outside.after(handle, "cancel", _on_cancel)
    Task.__module__ = _Task.__module__
    for module in (asyncio, asyncio.tasks):
        vars(module)["Task"] = Task
        if hasattr(module, "eager_task_factory"):
            vars(module)["eager_task_factory"] = module.create_eager_task_factory(Task)


def _refuse_internals(error: Exception) -> None:
    version = sys.version.split()[0]
    refuse(f"asyncio's internals are not as loopdbg knows them, in Python {version}: {error!r}")


def _on_timer(handle: Any, loop: Any, /, *_: object, **__: object) -> None:
    if type(loop._ready) is Watch:
        loop._ready.begin_timer(handle)


def _on_cancel(_: None, handle: Any) -> None:
    if type(watch := getattr(handle._loop, "_ready", None)) is Watch:
        watch.cancelled(handle)


def run_forever(loop: Any) -> None:
    watch, selector = loop._ready, getattr(loop, "_selector", None)
    if type(watch) is not Watch or watch.thread is not None or waits.running() is not None:
        _run_forever(loop)
        return
    watch.enter()
    is_stock = (
        type(loop).time is asyncio.BaseEventLoop.time
        and type(selector).__module__ == selectors.__name__
    )
    if is_stock:
        vars(selector)["select"] = _Idler(loop, watch).select
    try:
        _run_forever(loop)
    finally:
        watch.leave()
        if is_stock:
            del vars(selector)["select"]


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
            _end_step(watch, task, coro, frame)
        # A traceback can reach this frame, and would keep these alive.
        watch.task, watch.cause = outer, BY_OUTSIDE
        handle = task = coro = frame = outer = None
        if watch.pending:
            watch.flush_aside()
        elif wire.buffer.tell() > wire.FULL:
            _flush()


def _end_step(watch: Watch, task: Any, coro: Any, frame: Any) -> None:
    try:
        watch.end_step(task, coro, frame)
    except (AttributeError, KeyError, TypeError) as error:
        _refuse_internals(error)


def _flush() -> None:
    """The debugger holds the program back by not reading, and that is no time of the program's."""
    clock.monotonic()
    wire.flush()
    clock.forgive()


def _may_skip_sleep() -> bool:
    loop = waits.running()
    return (
        type(getattr(loop, "_ready", None)) is Watch
        and hasattr(loop, "_selector")
        and not outside.actor(loop)
    )


class Task(_Task):  # type: ignore[misc]
    def __init__(self, coro: Any, *, loop: Any = None, **options: Any) -> None:
        home = loop or waits.running()
        watch = getattr(home, "_ready", None)
        if isinstance(home, asyncio.AbstractEventLoop) and not isinstance(
            home, asyncio.BaseEventLoop
        ):
            name = f"{type(home).__module__}.{class_name(type(home))}"
            refuse(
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
            _end_step(watch, self, coro, frame)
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


class _Idler:
    """Decides how the loop waits: time is skipped only when nothing outside the loop can act."""

    def __init__(self, loop: Any, watch: Watch) -> None:
        self.loop, self.watch = loop, watch
        self.poll: Any = partial(type(loop._selector).select, loop._selector)
        self.holder = ""
        self.spins = 0
        self.stirred = False
        self.blocked = clock.blocked

    def select(self, timeout: float | None = None) -> Any:
        if self.watch.thread != wire.owner:
            clock.flow()
            self.watch.flush_aside()
            return self.poll(timeout)
        if clock.blocked != self.blocked:
            self.watch.emit(
                pack_number(wire.BLOCKED, min(round((clock.blocked - self.blocked) * 1e3), NOBODY))
            )
            self.blocked = clock.blocked
        has_sockets = len(self.loop._selector.get_map()) > 1
        if timeout == 0:
            self.spin()
            self.stirred |= has_sockets
            return self.poll(0)
        self.spins = 0
        holder = clock.pinned or outside.actor(self.loop)
        # A signal may be what a timeout is waiting for.
        if not holder and self.watch.timeouts and outside.handles_signals():
            holder = "a signal handler"
        due = self.loop._scheduled[0]._when if self.loop._scheduled else inf
        if due == inf:
            holder = self.last_hope()
        self.hold(holder)
        if holder:
            self.watch.note_received()
            _flush()
            return self.poll(LOOK if timeout is None else min(timeout, LOOK))
        # Whatever ended before we looked has left its news by now.
        is_unsure = (has_sockets and self.stirred) or outside.has_waiting_threads()
        self.stirred = False
        if due == inf and (has_sockets or outside.has_threads()):
            events = self.pause(CERTAINTY)
        else:
            events = self.pause(GRACE) if is_unsure else self.poll(0)
        if events or self.watch or ((is_unsure or due == inf) and outside.actor(self.loop)):
            return events
        if due == inf:
            self.watch.note_received()
            wire.send(bytes([wire.DEADLOCK]))
            wire.receive()
            os._exit(1)
        clock.now = max(clock.now, due)
        return events

    def last_hope(self) -> str:
        if actor := outside.actor(self.loop):
            return actor
        return (
            "a listening socket"
            if outside.listens(self.loop)
            else "a signal handler" * outside.handles_signals()
        )

    def pause(self, seconds: float) -> Any:
        events = self.poll(seconds)
        clock.forgive()
        return events

    def spin(self) -> None:
        """A loop that never idles may be polling the clock, or something outside."""
        self.spins += 1
        if self.spins % 64 == 0:
            self.hold(clock.pinned or outside.actor(self.loop))
        if not clock.flowing:
            # With a timer set, the clock must not outrun a real machine's.
            most = 3 if self.loop._scheduled else 1000
            clock.now += clock.CREEP * min(1 + self.spins // 100, most)

    def hold(self, holder: str) -> None:
        (clock.flow if holder else clock.freeze)()
        if holder != self.holder:
            self.holder = holder
            self.watch.emit(bytes([wire.CLOCK_HELD]) + wire.text(holder))


class _Lateness:
    """Makes steps late, as a busy machine would. Nothing is reordered, and nothing comes early.

    The plan is `SEED:MOST`, or `,KEY=MICROSECONDS,…` for just those steps.
    """

    def __init__(self, plan: str) -> None:
        self.listed = {
            int(key): int(late)
            for key, _, late in (it.partition("=") for it in plan.split(",")[1:] if it)
        }
        self.state, self.most = map(int, plan.split(":")) if ":" in plan else (0, 0)

    def __call__(self, watch: Watch, task: Known) -> None:
        task.steps += 1
        key = (watch.number & 0xFF) << 56 | task.number << 24 | task.steps & 0xFFFFFF
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) % 2**64
        is_late = self.state >> 62 == 0
        late = (self.state >> 24) % self.most if self.most and is_late else self.listed.get(key, 0)
        if late:
            watch.emit(_pack_late(wire.LATE, key, late))
            if clock.flowing:
                clock.real_sleep(late / 1e6)
            else:
                clock.now += late / 1e6
