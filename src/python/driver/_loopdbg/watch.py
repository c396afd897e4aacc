"""Records one asyncio loop. It stands in for the ready queue, so it sees all that is queued."""

import asyncio
import weakref
from _thread import get_ident
from collections import deque
from collections.abc import Callable
from itertools import count
from struct import Struct
from types import CoroutineType, FrameType
from typing import Any

from . import callbacks, clock, frames, hooks, wire
from .callbacks import STEP
from .values import result

NOBODY = 2**32 - 1
# Why something was queued, where no task's number says so.
BY_TIMER, BY_OUTSIDE, BY_BIRTH = NOBODY - 1, NOBODY - 2, NOBODY - 3
SLEEP, TIMEOUT, CALLBACK = range(3)
# How many failed tasks are cheap to look at after every step. More take a step each.
FEW = 8

pack_number = Struct("<BI").pack
pack_pair = Struct("<BII").pack
_pack_step = Struct("<BId").pack
_pack_parked = Struct("<B?Q").pack
_pack_timer = Struct("<BIBdIQ").pack

_enqueue: Any = deque.append

_loops = 0
_serials = count()


class Known:
    """What we keep about a task, on the task."""

    __slots__ = ("gives_way", "number", "parent", "raised_at", "steps", "watch")

    def __init__(self, watch: "Watch", number: int, parent: Any) -> None:
        self.watch, self.number, self.steps, self.gives_way = watch, number, 0, False
        self.parent = None if parent is None else weakref.ref(parent)
        self.raised_at: int | None = None


def known(task: Any) -> Known | None:
    found = getattr(task, "_loopdbg", None)
    return found if type(found) is Known else None


def _number(it: Known | None) -> int:
    return NOBODY if it is None else it.number


class Watch(deque[Any]):
    __slots__ = (
        "callbacks", "cause", "eager", "eager_place", "emit", "failed", "idler", "number",
        "origin", "pending", "queued", "recent", "resources", "serial", "task", "tasks", "thread",
        "timeouts", "timers", "unnoted",
    )  # fmt: skip

    # Set by the modules that know how tasks wait and start, and by the one that makes steps late.
    follow_eager: Callable[["Watch"], None]
    on_park: Callable[["Watch", Any, list[FrameType]], None]
    on_death: Callable[["Watch", list[FrameType]], None]
    delay: Callable[["Watch", Known], None] | None = None

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # Its number in the records, which it gets when it first runs.
        self.number = -1
        # Tells it from every other loop, even one that never runs.
        self.serial = next(_serials)
        self.origin = clock.read()
        self.idler: Any = None
        # The eager steps in progress, or None unless one may have begun in the current step.
        self.eager: list[tuple[Any, ...]] | None = None
        self.eager_place = 0
        # Records wait here unless the loop is running on the wire's own thread.
        self.pending: list[bytes] = []
        self.emit: Callable[[bytes], object] = self.pending.append
        self.thread: int | None = None
        self.task: Any = None
        # The task, or whatever else, that the step or callback in progress goes back to.
        self.cause = BY_OUTSIDE
        self.tasks = self.callbacks = self.resources = 0
        # By each handle's `id`: its task, or its serial number and cause.
        self.queued: dict[int, Any] = {}
        self.timers: dict[int, int] = {}
        self.timeouts: set[int] = set()
        # The tasks whose exception may not have been received, and the latest that raised.
        self.failed: dict[int, weakref.ref[Any]] = {}
        self.recent: deque[weakref.ref[Any]] = deque(maxlen=FEW)
        # How many steps have ended since all of those were looked at.
        self.unnoted = 0

    def is_on_this_thread(self) -> bool:
        return self.thread == get_ident()

    def current(self) -> "Watch":
        """Brings `task` and `cause` up to date."""
        if self.eager is not None and self.is_on_this_thread():
            Watch.follow_eager(self)
        return self

    def send(self, record: bytes) -> None:
        """For a record that may be large, or come from another thread."""
        if self.thread == wire.owner == get_ident():
            wire.send(record)
        else:
            self.pending.append(record)

    def enter(self) -> None:
        self.thread = get_ident()
        if self.thread == wire.owner:
            wire.send(self._entrance())
            self.emit = wire.write

    def leave(self) -> None:
        self.note_received()
        if self.thread == wire.owner:
            wire.send(bytes([wire.LEAVE]))
        self.flush_aside()
        self.thread, self.emit = None, self.pending.append

    def flush_aside(self) -> None:
        if self.pending:
            with wire.lock:
                wire.send(self._entrance() + bytes([wire.LEAVE]))

    def flush_if_stopped(self) -> None:
        if self.thread is None and self.number >= 0:
            self.flush_aside()

    def _entrance(self) -> bytes:
        global _loops
        if self.number < 0:
            self.number, _loops = _loops, _loops + 1
        # Another thread may add a record meanwhile.
        with wire.lock:
            records = self.pending[:]
            del self.pending[: len(records)]
        return pack_number(wire.ENTER, self.number) + b"".join(records)

    def adopt(self, task: Any, coro: Any, spawned_at: int) -> Known:
        """Numbers a new task."""
        new = task._loopdbg = Known(self, self.tasks, self.task)
        self.tasks += 1
        stack = frames.stack(coro)
        is_given = self.thread is None and any(map(frames.place, stack))
        frames.hide_ours_from_debug_mode(task)
        self.send(
            bytes([wire.TASK, is_given])
            + wire.u64(spawned_at)
            + wire.u64(frames.innermost(stack))
            + wire.text(task.get_name())
        )
        return new

    def append(self, handle: Any, /) -> None:
        try:
            task, callback = self.task, handle._callback
            if task is not None and type(callback) is STEP and handle._callback.__self__ is task:
                task._loopdbg.gives_way = True
                self.queued[id(handle)] = task
            elif isinstance(handle, asyncio.Handle) and self.thread in (None, get_ident()):
                self.current()._announce(handle)
            if handle._source_traceback:
                frames.hide_ours_from_debug_mode(handle)
        except Exception as error:
            if isinstance(handle, asyncio.Handle):
                hooks.give_up(error)
        finally:
            _enqueue(self, handle)

    def clear(self) -> None:
        self.queued.clear()
        super().clear()

    def _announce(self, handle: Any) -> None:
        if handle._cancelled or id(handle) in self.queued:
            return
        cause, task = self.cause, callbacks.stepped_task(handle._callback)
        if (timer := self.timers.pop(id(handle), None)) is not None:
            cause = BY_TIMER
            self.end_timer(timer, fired=True)
        if task is None:
            self.callbacks += 1
            self.queued[id(handle)] = (self.callbacks & NOBODY, cause)
            self.emit(
                pack_number(wire.QUEUED, self.callbacks & NOBODY)
                + wire.text(callbacks.name_of(handle._callback)[:80])
            )
            return
        self.queued[id(handle)] = task
        if (it := known(task)) is None:
            it, cause = self.adopt(task, task.get_coro(), frames.caller(frames.here())), BY_BIRTH
        if task is self.task:
            it.gives_way = True
        else:
            self.emit(pack_pair(wire.READY, it.number, cause))

    def begin_timer(self, handle: Any) -> None:
        frames.hide_ours_from_debug_mode(handle)
        callback, owner, kind = handle._callback, self.current().task, SLEEP
        if callback is not callbacks.SLEEP_ENDS:
            owner = callbacks.timed_out_task(callback, owner)
            kind = CALLBACK if owner is None else TIMEOUT
        it = known(owner)
        it = it if it and it.watch is self else None
        self.callbacks += 1
        serial = self.timers[id(handle)] = self.callbacks & NOBODY
        if kind != SLEEP:
            self.timeouts.add(serial)
        where = frames.caller(frames.here()) if kind == TIMEOUT else 0
        record = _pack_timer(
            wire.TIMER,
            serial,
            CALLBACK if it is None else kind,
            handle._when - self.origin,
            _number(it),
            where,
        )
        self.emit(record + wire.text(callbacks.name_of(callback)[:80]) if it is None else record)

    def end_timer(self, serial: int, fired: bool) -> None:
        self.timeouts.discard(serial)
        self.emit(pack_pair(wire.TIMER_ENDED, serial, fired))

    def cancelled(self, handle: Any) -> None:
        if (timer := self.timers.pop(id(handle), None)) is not None:
            self.end_timer(timer, fired=False)
        if type(entry := self.queued.pop(id(handle), None)) is tuple:
            self.emit(pack_number(wire.CALLED, entry[0]))

    def begin_step(self, task: Any, waker: Any) -> None:
        it = task._loopdbg
        wire.budget -= 1
        if Watch.delay is not None:
            Watch.delay(self, it)
        self.task, self.cause, it.gives_way = task, it.number, False
        self.emit(_pack_step(wire.STEP, it.number, clock.read() - self.origin))
        if waker is not None or (waker is not False and task._must_cancel):
            self._note_throw(task, waker)

    def _note_throw(self, task: Any, waker: Any) -> None:
        if waker is False:
            return
        error = getattr(waker, "_exception", None)
        if task._must_cancel or getattr(waker, "_state", "") == "CANCELLED":
            self.emit(pack_number(wire.THROWN, NOBODY) + wire.text("CancelledError()"))
        elif error is not None:
            source = _number(self._source(error, waker))
            self.send(pack_number(wire.THROWN, source) + wire.text(result(error)))

    def _source(self, error: BaseException, *likely: Any) -> Known | None:
        """The finished task that this exception is from."""
        latest: list[Any] = [task() for task in reversed(self.recent)]
        for task in (*likely, *latest):
            it = known(task)
            if it and it.watch is self and task is not self.task and task._exception is error:
                return it
        return None

    def end_step(self, task: Any, coro: Any, frame: FrameType | None) -> None:
        """`frame` is the task's outermost, which still knows its line after it has returned."""
        gives_way = task._loopdbg.gives_way
        if task._state != "PENDING":
            self._finish(task, frame)
        elif (
            frame
            and not wire.detailed
            and type(inner := coro.cr_await) is CoroutineType
            and inner.cr_code is frames.leaf
            and (where := frames.place(frame))
        ):
            # The commonest wait, a sleep in the task's own function, needs no more looking.
            self.emit(_pack_parked(wire.PARKED, gives_way, where))
        else:
            if not gives_way:
                Watch.on_park(self, task, frames.stack(coro))
            detail, where = frames.describe(coro)
            self.send(detail + _pack_parked(wire.PARKED, gives_way, where))
        if self.recent and (failed := len(self.failed)):
            self.unnoted += 1
            if failed < FEW or failed <= self.unnoted:
                self.note_received()

    def _finish(self, task: Any, frame: FrameType | None) -> None:
        error, where = task._exception, frames.place(frame) if frame else 0
        if task._state == "CANCELLED":
            Watch.on_death(self, [frame] if frame else [])
            outcome = (
                b"\1"
                + wire.u64(where)
                + wire.text("CancelledError")
                + wire.text("CancelledError()")
                + wire.u32(NOBODY)
            )
        elif error is None:
            shown = result(task._result)
            # What `get_token()` returns is a token.
            if frame and type(task._result) is str:
                frames.mention(frame.f_code.co_name, shown)
            outcome = b"\0" + wire.text(shown)
        else:
            source = self._source(error)
            Watch.on_death(self, frames.traceback(error, is_known=source is not None))
            earlier = source.raised_at if source else None
            origin = task._loopdbg.raised_at = frames.origin(error, earlier)
            outcome = b"\1" + frames.raised(error, origin) + wire.u32(_number(source))
        self.send(wire.output() + bytes([wire.ENDED]) + wire.u64(where) + outcome)
        if task._state == "CANCELLED":
            self.emit(pack_number(wire.RECEIVED, task._loopdbg.number))
        elif error is not None:
            self.failed[task._loopdbg.number] = weakref.ref(task)
            self.recent.append(weakref.ref(task))

    def flush_received(self) -> None:
        """`note_received` for any thread, with its records sent on at once."""
        self.note_received()
        self.flush_aside()

    def note_received(self) -> None:
        """A task that is freed with its exception unreceived has left `failed` by being logged."""
        self.unnoted = 0
        for number, reference in self.failed.copy().items():
            task = reference()
            if task is None or not task._log_traceback:
                self.failed.pop(number, None)
                self.send(pack_number(wire.RECEIVED, number))
