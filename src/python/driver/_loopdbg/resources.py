"""Locks, queues, events and futures: which is which, and who has used each."""

import asyncio
import functools
import os
from abc import ABCMeta
from collections import Counter
from struct import Struct
from types import FrameType
from typing import Any

from . import frames, names, wire
from .hooks import after
from .values import show
from .watch import NOBODY, Watch, known

LOCK, SEMAPHORE, EVENT, CONDITION, QUEUE, BARRIER, FUTURE, THREAD, SOCKET, PROCESS = range(10)
# What a task does with a resource, or waits to do.
WAIT, GET, PUT, JOIN, DONE, SET, CLEAR, NOTIFY, ARRIVE, MAKE, KNOW, TAKE, RELEASE, FILL = range(14)

_NOUNS = (
    "a Lock",
    "a Semaphore",
    "an Event",
    "a Condition",
    "a Queue",
    "a Barrier",
    "a future",
    "a thread",
    "a socket",
    "a child process",
)
_Future = asyncio.Future
_KINDS: list[tuple[type, int]] = [
    (asyncio.Lock, LOCK),
    (asyncio.Semaphore, SEMAPHORE),
    (asyncio.Event, EVENT),
    (asyncio.Condition, CONDITION),
    (asyncio.Queue, QUEUE),
    (getattr(asyncio, "Barrier", asyncio.Lock), BARRIER),
    (asyncio.StreamReader, SOCKET),
    (asyncio.StreamWriter, SOCKET),
    (asyncio.base_events.Server, SOCKET),
    (asyncio.subprocess.Process, PROCESS),
]
ASYNCIO = os.path.dirname(asyncio.__file__) + os.sep
# After this many searches from one line, its objects go by their kind alone.
SEARCHES = 50

_pack_used = Struct("<BIBIQ").pack
searches: Counter[int] = Counter()
running: Any = asyncio.events._get_running_loop


def kind_of(value: object) -> int | None:
    return next((kind for base, kind in _KINDS if issubclass(type(value), base)), None)


def is_leaf(value: object) -> bool:
    return issubclass(
        type(value), (_Future, asyncio.AbstractEventLoop, asyncio.StreamReader, asyncio.Queue)
    )


def register(watch: Watch, thing: Any, kind: int) -> list[Any]:
    """The thing's number in this loop, whether it has its name yet, and the loop."""
    entry: list[Any] | None = getattr(thing, "_loopdbg_resource", None)
    if entry is None or entry[2] != watch.serial:
        entry = [watch.resources, False, watch.serial]
        object.__setattr__(thing, "_loopdbg_resource", entry)
        watch.resources += 1
        watch.emit(bytes([wire.RESOURCE, kind]) + wire.text(_NOUNS[kind]))
        if made := getattr(thing, "_loopdbg_made", None):
            maker, where = made
            is_ours = maker is not None and maker.watch is watch
            watch.emit(
                _pack_used(wire.USED, entry[0], MAKE, maker.number if is_ours else NOBODY, where)
                + wire.text("")
            )
    return entry


def on_death(watch: Watch, stack: list[FrameType], error: str = "") -> None:
    """Notes what a task had at hand when it died, and so may have been about to serve."""
    where = frames.innermost(stack)
    searches[~where] += 1
    for _, value in names.reachable(stack, is_leaf) if searches[~where] < SEARCHES else ():
        kind = FUTURE if type(value) is _Future and not value.done() else kind_of(value)
        if kind is not None and kind <= FUTURE:
            _use(watch, value, kind, KNOW, where, error)


def _use(
    watch: Watch, thing: Any, kind: int, op: int, where: int, text: str = "", task: Any = None
) -> None:
    it = known(task or watch.task)
    number = register(watch, thing, kind)[0]
    watch.send(
        _pack_used(wire.USED, number, op, it.number if it else NOBODY, where) + wire.text(text)
    )


def _watch() -> Watch | None:
    watch = getattr(running(), "_ready", None)
    return watch if type(watch) is Watch else None


def _note(base: type, method: str, kind: int, op: int, describe: Any = None) -> None:
    def then(value: Any, thing: Any, /, *_: object, **__: object) -> None:
        caller = frames.here(2)
        is_plumbing = kind == EVENT and caller.f_code.co_filename.startswith(ASYNCIO)
        if not is_plumbing and (watch := _watch()) is not None:
            _use(
                watch,
                thing,
                kind,
                op,
                frames.caller(caller),
                describe(value, thing) if describe else "",
            )

    after(base, method, then)


def _note_acquire(base: Any, kind: int) -> None:
    original = base.acquire

    @functools.wraps(original)
    async def acquire(self: Any) -> Any:
        taken = await original(self)
        if (watch := _watch()) is not None and (task := watch.task) is not None:
            where = frames.caller(frames.here())
            # `wait_for(lock.acquire())` may take it in a task of its own, on its parent's behalf.
            if getattr(task.get_coro(), "cr_code", None) is code and task._loopdbg.parent:
                task = task._loopdbg.parent() or task
                where = frames.innermost(frames.stack(task.get_coro()))
            # A permit taken without `async with` may be meant for a task that is started next.
            is_bare = kind == SEMAPHORE and bool(frames.place(frames.here(1)))
            _use(watch, self, kind, TAKE, where, "bare" * is_bare, task)
        return taken

    base.acquire = acquire
    code = base.acquire.__code__


def _on_unhandled(loop: Any, context: dict[str, Any]) -> None:
    """For an exception that is no task's: a callback's, or an unawaited future's."""
    error, watch = context.get("exception"), getattr(loop, "_ready", None)
    if (
        type(watch) is Watch
        and isinstance(error, BaseException)
        and not known(context.get("future"))
    ):
        if "handle" in context and watch.task is None:
            on_death(watch, frames.traceback(error), show(error))
        if "handle" in context or "future" in context:
            whose = "a callback" if "handle" in context else "a future"
            raised = frames.raised(error, frames.origin(error))
            watch.send(bytes([wire.STRAY]) + wire.text(whose) + raised)


def _note_made(future: Any, creator: FrameType) -> Any:
    if where := frames.place(creator):
        watch = _watch()
        future._loopdbg_made = (known(watch.task) if watch is not None else None, where)
    return future


class _StandsForFuture(ABCMeta):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, _Future) if cls is Future else super().__instancecheck__(value)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, _Future) if cls is Future else super().__subclasscheck__(kind)

    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        made = _Future(*args, **keywords) if cls is Future else super().__call__(*args, **keywords)
        return _note_made(made, frames.here(1))


class Future(_Future, metaclass=_StandsForFuture):  # type: ignore[type-arg]
    """Makes plain futures, and notes where."""


def install() -> None:
    Watch.on_death = on_death
    for base, kind in ((asyncio.Lock, LOCK), (asyncio.Semaphore, SEMAPHORE)):
        _note_acquire(base, kind)
        _note(base, "release", kind, RELEASE)
    _note(asyncio.Event, "set", EVENT, SET)
    _note(asyncio.Event, "clear", EVENT, CLEAR)
    _note(asyncio.Condition, "notify", CONDITION, NOTIFY, lambda _, it: str(len(it._waiters)))
    _note(asyncio.Queue, "put_nowait", QUEUE, PUT)
    _note(asyncio.Queue, "get_nowait", QUEUE, GET, lambda item, _: show(item))
    _note(asyncio.Queue, "task_done", QUEUE, DONE)
    if barrier := getattr(asyncio, "Barrier", None):
        _note(barrier, "_block", BARRIER, ARRIVE, lambda _, it: str(it.parties))
    loop: Any = asyncio.BaseEventLoop
    after(loop, "call_exception_handler", lambda _, it, context: _on_unhandled(it, context))
    create_future = loop.create_future
    loop.create_future = functools.wraps(create_future)(
        lambda self: _note_made(create_future(self), frames.here(1))
    )
    Future.__module__ = _Future.__module__
    vars(asyncio)["Future"] = Future
