"""What an asyncio task waits on, and who has used each lock, queue or event."""

import asyncio
import functools
import os
import weakref
from abc import ABCMeta
from collections import Counter
from struct import Struct
from types import FrameType
from typing import Any

from . import frames, names, wire
from .outside import after
from .values import class_name, show
from .watch import NOBODY, Watch, callback_name, known, pack_number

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
_ASYNCIO = os.path.dirname(asyncio.__file__) + os.sep
_QUEUE_OPS = {"get": GET, "put": PUT, "join": JOIN}
# After this many searches from one line, its objects go by their kind alone.
SEARCHES = 50

_pack_used = Struct("<BIBIQ").pack
_pack_waits = Struct("<BIB").pack
_searches: Counter[int] = Counter()
running: Any = asyncio.events._get_running_loop


def _kind(value: object) -> int | None:
    return next((kind for base, kind in _KINDS if issubclass(type(value), base)), None)


def _is_leaf(value: object) -> bool:
    return issubclass(
        type(value), (_Future, asyncio.AbstractEventLoop, asyncio.StreamReader, asyncio.Queue)
    )


def _resource(watch: Watch, thing: Any, kind: int) -> list[Any]:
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


def _wait_for(
    watch: Watch, thing: Any, kind: int, op: int, stack: list[FrameType], name: str | None = None
) -> None:
    entry = _resource(watch, thing, kind)
    if not entry[1]:
        entry[1] = True
        where = frames.innermost(stack)
        if name is None and _searches[where] < SEARCHES:
            _searches[where] += 1
            name = names.name_of(thing, _stacks(watch.task), _is_leaf)
        if name is not None:
            watch.emit(pack_number(wire.RESOURCE_NAMED, entry[0]) + wire.text(name[:200]))
    watch.emit(_pack_waits(wire.WAITS_ON, entry[0], op))


def _stacks(task: Any) -> list[list[FrameType]]:
    """The stacks of a task's ancestors, then its own. The eldest has the name that others share."""
    stacks: list[list[FrameType]] = []
    while task is not None and len(stacks) < 4:
        stacks.insert(0, frames.stack(task.get_coro()))
        parent = task._loopdbg.parent
        task = parent and parent()
    return stacks


def on_park(watch: Watch, task: Any, stack: list[FrameType]) -> None:
    if stack and stack[-1].f_code is frames.leaf:
        return
    inner: list[tuple[str, dict[str, Any]]] = []
    for frame in reversed(stack):
        if frame.f_code.co_filename.startswith(_ASYNCIO):
            inner.append((frame.f_code.co_name, frames.variables(frame)))
        elif not frame.f_code.co_filename.startswith(frames.DRIVER):
            break
    owners = [
        (function, held["self"], kind)
        for function, held in inner
        if (kind := _kind(held.get("self"))) is not None
    ]
    if any(function == "_wait_for_one" for function, _ in inner):
        name = "the next result of as_completed()"
        return _wait_for(watch, task._fut_waiter, THREAD, WAIT, stack, name)
    if owners:
        # A queue or a barrier is built of other primitives, which are not the program's.
        function, owner, kind = next(
            (it for it in reversed(owners) if it[2] in (QUEUE, BARRIER)), owners[0]
        )
        op = _QUEUE_OPS.get(function, WAIT) if kind == QUEUE else WAIT
        if kind == PROCESS and function == "wait" and (owner.stdout or owner.stderr):
            op = FILL
        return _wait_for(watch, owner, kind, op, stack)
    function, held = inner[0] if inner else ("", {})
    futures, needs_all = [task._fut_waiter], True
    if function == "_wait" and "fs" in held:
        futures, needs_all = list(held["fs"]), held["return_when"] != asyncio.FIRST_COMPLETED
    elif function in ("wait_for", "_cancel_and_wait"):
        futures = [held["fut"]]
    elif class_name(type(held.get("self"))) == "TaskGroup":
        futures = list(held["self"]._tasks)
        # A group that waits for its tasks to end has swallowed no cancellation.
        watch.emit(pack_number(wire.UNCANCELLED, task._loopdbg.number))
    elif function.startswith(("sock_", "_sock", "_create_connection")):
        return _wait_for(watch, task._fut_waiter, SOCKET, WAIT, stack, "a socket")
    _wait_for_futures(watch, futures, stack)
    if needs_all:
        watch.emit(bytes([wire.NEEDS_ALL]))


def _wait_for_futures(watch: Watch, futures: list[Any], stack: list[FrameType]) -> None:
    tasks = []
    for future in futures:
        if future is None or getattr(future, "_state", "PENDING") != "PENDING":
            continue
        if (it := known(future)) and it.watch is watch:
            tasks.append(it.number)
        elif class_name(type(future)) == "_GatheringFuture":
            futures += future._children
        elif (shielded := getattr(future, "_loopdbg_shields", None)) is not None:
            futures.append(shielded())
        elif (job := getattr(future, "_loopdbg_job", None)) is not None:
            _wait_for(watch, future, THREAD, WAIT, stack, f"the thread that runs {job}")
        elif isinstance(future, _Future):
            # Most waits inside libraries are bare futures, which only the awaiting frame explains.
            is_librarys = stack and not frames.place(stack[-1])
            _wait_for(
                watch,
                future,
                FUTURE,
                WAIT,
                stack,
                f"a future in {stack[-1].f_code.co_name}()" if is_librarys else None,
            )
    watch.send(
        b"".join([pack_number(wire.WAITS_FOR_TASK, number) for number in sorted(set(tasks))])
    )


def on_death(watch: Watch, stack: list[FrameType], error: str = "") -> None:
    """Notes what a task had at hand when it died, and so may have been about to serve."""
    where = frames.innermost(stack)
    _searches[~where] += 1
    for _, value in names.reachable(stack, _is_leaf) if _searches[~where] < SEARCHES else ():
        kind = FUTURE if type(value) is _Future and not value.done() else _kind(value)
        if kind is not None and kind <= FUTURE:
            _use(watch, value, kind, KNOW, where, error)


def _use(
    watch: Watch, thing: Any, kind: int, op: int, where: int, text: str = "", task: Any = None
) -> None:
    it = known(task or watch.task)
    number = _resource(watch, thing, kind)[0]
    watch.send(
        _pack_used(wire.USED, number, op, it.number if it else NOBODY, where) + wire.text(text)
    )


def _watch() -> Watch | None:
    watch = getattr(running(), "_ready", None)
    return watch if type(watch) is Watch else None


def _note(base: type, method: str, kind: int, op: int, describe: Any = None) -> None:
    def then(value: Any, thing: Any, /, *_: object, **__: object) -> None:
        caller = frames.here(2)
        is_plumbing = kind == EVENT and caller.f_code.co_filename.startswith(_ASYNCIO)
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
            watch.send(bytes([wire.STRAY]) + wire.text(whose) + frames.raised(error))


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
    frames.leaf = asyncio.sleep.__code__
    Watch.on_park, Watch.on_death = on_park, on_death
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
    after(
        loop,
        "run_in_executor",
        _note_job,
    )

    def shields(outer: Any, /, *_: object, **__: object) -> None:
        for callback, _context in (outer._callbacks or []) if type(outer) is _Future else []:
            for cell in getattr(callback, "__closure__", None) or ():
                if asyncio.isfuture(cell.cell_contents):
                    outer._loopdbg_shields = weakref.ref(cell.cell_contents)

    after(asyncio, "shield", shields)
    Future.__module__ = _Future.__module__
    vars(asyncio)["Future"] = Future


def _note_job(future: Any, _loop: object, executor: object, func: Any, *_: object) -> None:
    job = func
    # `to_thread` passes `partial(context.run, function)`.
    job = (
        job.args[0]
        if type(job) is functools.partial and job.args and callable(job.args[0])
        else job
    )
    future._loopdbg_job = callback_name(job) + "()"
