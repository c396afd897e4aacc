"""Recognises asyncio's own callbacks, by identity: a user's function may have any name."""

import asyncio
import sys
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from .values import class_name

_PyTask = vars(asyncio.tasks)["_PyTask"]
_PYTHON_STEPS = (_PyTask._Task__step, _PyTask._Task__wakeup)
SLEEP_ENDS = vars(asyncio.futures)["_set_result_unless_cancelled"]

# The functions that end a timeout, by their module.
_TIMEOUTS = {
    "asyncio.tasks": "_release_waiter",
    "asyncio.timeouts": "Timeout._on_timeout",
    "async_timeout": "Timeout._on_timeout",
    "anyio._backends._asyncio": "CancelScope._timeout",
    "aiohttp.helpers": "TimeoutHandle.__call__",
}


def _step_type() -> type | None:
    """The type of the callback with which a task queues its own next step, if it has its own."""
    queued: list[object] = []

    class StandIn:
        def get_debug(self) -> bool:
            return False

        def call_soon(self, callback: object, context: object = None) -> None:
            queued.append(callback)

    async def nothing() -> None: ...

    coro = nothing()
    task: Any = asyncio.Task(coro, loop=StandIn(), name="probe")  # type: ignore[arg-type]
    task._log_destroy_pending = False
    coro.close()
    kind = type(queued.pop())
    return None if kind is MethodType else kind


STEP = _step_type()


def stepped_task(callback: Any) -> Any:
    """The task that a callback resumes, if it is one that does."""
    kind = type(callback)
    if kind is MethodType:
        is_step = any(callback.__func__ is step for step in _PYTHON_STEPS)
    elif kind is BuiltinFunctionType:
        is_tasks = issubclass(type(callback.__self__), asyncio.Task)
        is_step = is_tasks and callback.__name__ == "task_wakeup"
    else:
        is_step = kind is STEP
    return callback.__self__ if is_step else None


def timed_out_task(callback: Any, current: Any) -> Any:
    """The task that a timer's callback will interrupt, if the timer is a timeout."""
    bound = callback.__self__ if type(callback) is MethodType else None
    function = callback if bound is None else callback.__func__
    if type(function) is not FunctionType:
        return None
    if function is asyncio.Task.cancel or function is _PyTask.cancel:
        return bound
    module = function.__module__
    if type(module) is not str or (path := _TIMEOUTS.get(module)) is None:
        return None
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    if found is not function:
        return None
    # Any task may move the deadline of asyncio's own.
    return getattr(bound, "_task", current) if module == "asyncio.timeouts" else current


def name_of(callback: Any) -> str:
    while type(callback) is partial:
        callback = callback.func
    callback = callback.__func__ if type(callback) is MethodType else callback
    is_named = type(callback) in (FunctionType, BuiltinFunctionType)
    return str(callback.__name__ if is_named else class_name(type(callback)))
