"""Locks, queues, events and futures: which is which, and who has used each."""

import asyncio
import functools
import gc
import os
import sys
from collections import Counter
from struct import Struct
from types import FrameType
from typing import Any

from . import frames, hooks, names, wire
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
# With more new objects than this, listing them to find a future takes too long.
YOUNG_OBJECTS = 5000

_pack_used = Struct("<BIBIQ").pack
searches: Counter[int] = Counter()
_heap_searches: Counter[int] = Counter()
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
    return watch.current() if type(watch) is Watch else None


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
        try:
            taken = await original(self)
        except BaseException as error:
            hooks.hide_our_frame(error)
            raise
        try:
            if hooks.are_active and (watch := _watch()) is not None and watch.task is not None:
                note_taken(watch, self, frames.here(1))
        except Exception as error:
            hooks.give_up(error)
        return taken

    def note_taken(watch: Watch, thing: Any, caller: FrameType) -> None:
        task, where = watch.task, frames.caller(caller)
        # `wait_for(lock.acquire())` may take it in a task of its own, on its parent's behalf.
        if getattr(task.get_coro(), "cr_code", None) is code and task._loopdbg.parent:
            task = task._loopdbg.parent() or task
            where = frames.innermost(frames.stack(task.get_coro()))
        # A permit taken without `async with` may be meant for a task that is started next.
        is_bare = kind == SEMAPHORE and bool(frames.place(caller))
        _use(watch, thing, kind, TAKE, where, "bare" * is_bare, task)

    hooks.replace(base, "acquire", acquire)
    code = base.acquire.__code__


def _on_unhandled(loop: Any, context: dict[str, Any]) -> None:
    """For an exception that nobody received: a freed task's, a callback's or a future's."""
    error, watch = context.get("exception"), getattr(loop, "_ready", None)
    if lost := known(context.get("future")):
        if context["future"].done():
            lost.watch.failed.pop(lost.number, None)
    elif type(watch) is Watch and isinstance(error, BaseException):
        if "handle" in context and watch.task is None:
            on_death(watch, frames.traceback(error), show(error))
        if "handle" in context or "future" in context:
            whose = "a callback" if "handle" in context else "a future"
            raised = frames.raised(error, frames.origin(error))
            watch.send(bytes([wire.STRAY]) + wire.text(whose) + raised)


def _note_made(future: Any, creator: FrameType) -> None:
    if where := frames.place(creator):
        watch = _watch()
        future._loopdbg_made = (known(watch.task) if watch is not None else None, where)


def _on_future(future: Any, _loop: object) -> None:
    # An eager step may call nothing else that we hook, and this notices it.
    _watch()
    if type(future) is _Future:
        frames.hide_ours_from_debug_mode(future)
        _note_made(future, frames.here(2))


def _promoted_future(loop: Any, where: int) -> Any:
    """Finds the future that is being made when a collection has just moved it among old objects.

    It is one of those that nobody has used yet, so it is known only if there is no other.
    """
    _heap_searches[where] += 1
    unused = [
        it
        for it in (gc.get_objects() if _heap_searches[where] < SEARCHES else ())
        if (type(it) is _Future or type(it) is asyncio.Task) and _is_unused(it, loop)
    ]
    return unused[0] if len(unused) == 1 else None


def _is_unused(future: Any, loop: Any) -> bool:
    is_marked = hasattr(future, "_loopdbg_made") or known(future)
    return future._loop is loop and not (is_marked or future.done() or future._callbacks)


def _note_bare_futures(loop_class: Any) -> None:
    """Notes where `Future()` is called. All that its constructor calls is the loop's `get_debug`,
    and the future is then the newest that the garbage collector tracks.
    """
    original, here, handle_made = (
        loop_class.get_debug,
        frames.here,
        asyncio.Handle.__init__.__code__,
    )

    @functools.wraps(original)
    def get_debug(self: Any) -> Any:
        try:
            if (code := here(1).f_code) is not handle_made and "Future" in code.co_names:
                note(self, here(1))
        except Exception as error:
            hooks.give_up(error)
        return self._debug

    def note(loop: Any, caller: FrameType) -> None:
        is_clear = "get_debug" not in caller.f_code.co_names and gc.get_count()[0] < YOUNG_OBJECTS
        if hooks.are_active and is_clear and frames.is_users(caller.f_code.co_filename):
            newest = (it for it in gc.get_objects(0)[:-12:-1] if issubclass(type(it), _Future))
            future = next(newest, None)
            if future is None:
                future = _promoted_future(loop, frames.place(caller))
            if type(future) is _Future and future._loop is loop:
                _note_made(future, caller)

    # A build without the GIL keeps no order among objects.
    if "t" not in sys.abiflags:
        hooks.replace(loop_class, "get_debug", get_debug)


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
    hooks.before(loop, "call_exception_handler", _on_unhandled)
    after(loop, "create_future", _on_future)
    _note_bare_futures(loop)
