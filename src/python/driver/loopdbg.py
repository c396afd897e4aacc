"""What a program imports to run on loopdbg's loop."""

from collections.abc import Callable, Generator, Iterable
from types import coroutine
from typing import Any

from _loopdbg.coroutines import run_all

__all__ = ["Join", "Sleep", "Spawn", "outcome", "plain", "run_all"]

_Request = Generator[tuple[str, Any], Any, Any]


@coroutine
def Sleep(ticks: int) -> _Request:
    """Parks the task for `ticks`, and gives the tick it wakes at."""
    return (yield ("sleep", ticks))


@coroutine
def Spawn(coro: Any) -> _Request:
    """Starts a task, and gives its number at once."""
    return (yield ("spawn", coro))


@coroutine
def Join(task: int) -> _Request:
    """Gives what a task returned, or raises what it raised."""
    return (yield ("join", task))


def plain(results: Iterable[Any]) -> list[Any]:
    """The results, with each exception shown by its name."""
    return [type(item).__name__ if isinstance(item, BaseException) else item for item in results]


def outcome(call: Callable[[], Any]) -> Any:
    """What `call()` returns, or the name of the exception that it raises."""
    try:
        return call()
    except Exception as error:
        return type(error).__name__
