"""What an asyncio task waits on when it parks."""

import asyncio
import functools
import weakref
from struct import Struct
from types import FrameType
from typing import Any

from . import callbacks, frames, names, wire
from .hooks import after, replace
from .resources import (
    ASYNCIO,
    BARRIER,
    FILL,
    FUTURE,
    GET,
    JOIN,
    PROCESS,
    PUT,
    QUEUE,
    SEARCHES,
    SOCKET,
    THREAD,
    WAIT,
    is_leaf,
    kind_of,
    register,
    running,
    searches,
)
from .tasks import catch_up
from .watch import Watch, known, pack_number

_Future = asyncio.Future
_GatheringFuture = vars(asyncio.tasks)["_GatheringFuture"]
_TaskGroup = getattr(asyncio, "TaskGroup", ())
_QUEUE_OPS = {"get": GET, "put": PUT, "join": JOIN}
_pack_waits = Struct("<BIB").pack


def _wait_for(
    watch: Watch, thing: Any, kind: int, op: int, stack: list[FrameType], name: str | None = None
) -> None:
    entry = register(watch, thing, kind)
    if not entry[1]:
        entry[1] = True
        where = frames.innermost(stack)
        if name is None and searches[where] < SEARCHES:
            searches[where] += 1
            name = names.name_of(thing, _stacks(watch.task), is_leaf)
        if name is not None:
            watch.emit(pack_number(wire.RESOURCE_NAMED, entry[0]) + wire.text(name[:200]))
    watch.emit(_pack_waits(wire.WAITS_ON, entry[0], op))


def _stacks(task: Any) -> list[list[FrameType]]:
    """The stacks of a task's ancestors, then its own. The eldest has the name that others share."""
    stacks: list[list[FrameType]] = []
    while task is not None and len(stacks) < 4:
        # Early releases of 3.12 crash when asked for the coroutine of a finished eager task.
        stacks.insert(0, [] if task._state != "PENDING" else frames.stack(task.get_coro()))
        parent = task._loopdbg.parent
        task = parent and parent()
    return stacks


def on_park(watch: Watch, task: Any, stack: list[FrameType]) -> None:
    if stack and stack[-1].f_code is frames.leaf:
        return
    inner: list[tuple[str, dict[str, Any]]] = []
    for frame in reversed(stack):
        if frame.f_code.co_filename.startswith(ASYNCIO):
            inner.append((frame.f_code.co_name, frames.variables(frame)))
        elif not frames.is_ours(frame.f_code.co_filename):
            break
    owners = [
        (function, held["self"], kind)
        for function, held in inner
        if (kind := kind_of(held.get("self"))) is not None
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
    elif issubclass(type(held.get("self")), _TaskGroup):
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
        if type(future) is asyncio.Task and not known(future) and future.get_loop() is running():
            catch_up(watch, future, future.get_coro())
        if (it := known(future)) and it.watch is watch:
            tasks.append(it.number)
        elif type(future) is _GatheringFuture:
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


def install() -> None:
    frames.leaf = asyncio.sleep.__code__
    Watch.on_park = on_park
    after(asyncio.BaseEventLoop, "run_in_executor", _note_job)

    def shields(outer: Any, /, *_: object, **__: object) -> None:
        for callback, _context in (outer._callbacks or []) if type(outer) is _Future else []:
            for cell in getattr(callback, "__closure__", None) or ():
                if asyncio.isfuture(cell.cell_contents):
                    outer._loopdbg_shields = weakref.ref(cell.cell_contents)

    after(asyncio.tasks, "shield", shields)
    replace(asyncio, "shield", asyncio.tasks.shield)


def _note_job(future: Any, _loop: object, executor: object, func: Any, *_: object) -> None:
    frames.hide_ours_from_debug_mode(future)
    job = func
    # `to_thread` passes `partial(context.run, function)`.
    job = (
        job.args[0]
        if type(job) is functools.partial and job.args and callable(job.args[0])
        else job
    )
    future._loopdbg_job = callbacks.name_of(job) + "()"
