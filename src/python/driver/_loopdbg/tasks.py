"""What is done to tasks outside the ready queue: cancelling, naming and eager starts.

The program's tasks stay of asyncio's own class, so a task that starts eagerly takes its first step
inside a constructor that we cannot wrap. The constructor first asks whether the loop is running.
From then on, each hook asks asyncio which task is current, and so learns of the step.
"""

import asyncio
import sys
from struct import Struct
from typing import Any

from . import frames, wire
from .hooks import after, before
from .watch import NOBODY, Watch, known, pack_number

_pack_cancel = Struct("<BIIQ").pack


def install() -> None:
    for kind in {asyncio.Task, vars(asyncio.tasks)["_PyTask"]}:
        before(kind, "cancel", _on_cancel)
        after(kind, "set_name", _on_name)
        if hasattr(kind, "uncancel"):
            after(kind, "uncancel", _on_uncancel)
    if sys.version_info >= (3, 12):
        Watch.follow_eager = follow_eager_steps
        after(asyncio.BaseEventLoop, "is_running", _expect_eager_step)
        after(asyncio.BaseEventLoop, "create_task", _on_created)


def _on_cancel(task: Any, /, *_: object, **__: object) -> None:
    if (it := known(task)) and task._state == "PENDING":
        watch = it.watch.current()
        by = NOBODY if watch.thread is None else watch.cause
        watch.send(_pack_cancel(wire.CANCELLED, it.number, by, frames.caller(frames.here())))


def _on_uncancel(left: int, task: Any) -> None:
    if left == 0 and (it := known(task)):
        it.watch.send(pack_number(wire.UNCANCELLED, it.number))


def _on_name(_: None, task: Any, /, *__: object, **___: object) -> None:
    if it := known(task):
        it.watch.send(pack_number(wire.TASK_NAMED, it.number) + wire.text(task.get_name()))


def _expect_eager_step(is_running: bool, loop: Any) -> None:
    watch = getattr(loop, "_ready", None)
    if is_running and type(watch) is Watch and watch.is_on_this_thread():
        watch.current()
        watch.eager = watch.eager or []
        watch.eager_place = frames.caller(frames.here())


def follow_eager_steps(watch: Watch) -> None:
    """Ends the eager steps that have returned, and begins the one that is in progress."""
    task: Any = asyncio.current_task()
    if task is watch.task:
        return
    is_new = task is not None and known(task) is None
    if not is_new:
        _end_steps_inside(watch, task)
    elif task._loop._ready is watch:
        _begin_step(watch, task, task.get_coro())


def _begin_step(watch: Watch, task: Any, coro: Any) -> None:
    watch.eager = watch.eager or []
    watch.eager.append((task, coro, getattr(coro, "cr_frame", None), watch.task, watch.cause))
    watch.adopt(task, coro, watch.eager_place)
    watch.begin_step(task, False)


def catch_up(watch: Watch, task: Any, coro: Any) -> None:
    """Records an eager task's first step afterwards, because it called nothing that we hook."""
    outer, eager = watch.task, watch.eager
    _begin_step(watch, task, coro)
    _end_steps_inside(watch, outer)
    watch.eager = eager


def _end_steps_inside(watch: Watch, outer: Any) -> None:
    while watch.eager and watch.task is not outer:
        task, coro, frame, *resumed = watch.eager.pop()
        watch.end_step(task, coro, frame)
        watch.task, watch.cause = resumed


def end_eager_steps(watch: Watch) -> None:
    _end_steps_inside(watch, object())
    watch.eager = None


def _on_created(task: Any, loop: Any, /, coro: Any, *_: object, **__: object) -> None:
    watch = getattr(loop, "_ready", None)
    if type(watch) is not Watch or not isinstance(task, asyncio.Future):
        return
    frames.hide_ours_from_debug_mode(task)
    if watch.eager is not None and watch.is_on_this_thread():
        watch.current()
        if known(task) is None and isinstance(task, asyncio.Task):
            catch_up(watch, task, coro)
