"""Resumes real coroutines in the order that loopdbg's engine says."""

import _thread
from collections.abc import Iterable
from struct import Struct
from types import CoroutineType, GeneratorType
from typing import Any

from . import frames, hooks, wire
from .values import class_name, result, show

LAST_TICK = 2**64 - 1
NOBODY = 2**32 - 1
# What loopdbg says.
RESUME, END, DEADLOCK = range(3)
# What a task is resumed with.
NOTHING, NUMBER, OUTCOME, ERROR = range(4)
# What it yields.
SLEEP, JOIN, SPAWN, BAD = range(4)
_ANSWERS = {JOIN: OUTCOME, SPAWN: NUMBER, BAD: ERROR}

_heading = Struct("<BQI")
_resumes = Struct("<IBQ").iter_unpack
_yielded = Struct("<BIBQQ").pack
_finished = Struct("<BI?").pack
_one_at_a_time = _thread.RLock()


def run_all(coros: Iterable[Any]) -> tuple[list[Any], int]:
    """Runs the coroutines and all that they spawn. Gives their results and the last tick."""
    run = _Run()
    given = b"".join([bytes([wire.GIVEN]) + run.adopt(coro, "run_all was given") for coro in coros])
    count = len(run.tasks)
    with _one_at_a_time:
        wire.send(wire.output() + bytes([wire.LOOP]) + given)
        try:
            while True:
                wire.send(bytes([wire.LISTENING]))
                message = wire.receive()
                kind, now, allowed = _heading.unpack_from(message)
                if kind != RESUME:
                    break
                run.resume(_resumes(message[_heading.size :]), allowed, now)
        except (KeyboardInterrupt, SystemExit):
            # An answer may be on its way, which the next call must not take for its own.
            wire.await_acknowledgement(wire.ABANDONED)
            raise
        except Exception as error:
            if not wire.is_connected or hooks.is_from_signal_handler(error):
                raise
            # This loop is ours, so the program cannot run on without us.
            wire.withdraw(f"loopdbg's own loop failed, by no fault of the program's: {show(error)}")
    if kind == DEADLOCK:
        raise RuntimeError(message[_heading.size :].decode())
    return [run.outcomes[task][0] for task in range(count)], now


class _Run:
    def __init__(self) -> None:
        self.tasks: list[Any] = []
        self.identities: set[int] = set()
        # Each finished task's value, and whether it was raised.
        self.outcomes: dict[int, tuple[Any, bool]] = {}
        # Where the exception of each that raised came from.
        self.origins: dict[int, int] = {}
        self.mistake: Exception | None = None

    def adopt(self, coro: Any, what: str) -> bytes:
        """Gives the new task's place and name."""
        kind = type(coro)
        is_native = kind is CoroutineType or kind is GeneratorType
        if not is_native and not (hasattr(kind, "send") and hasattr(kind, "throw")):
            hint = "; call the function to make one" if callable(coro) else ""
            raise TypeError(f"{what} {show(coro)}, which is no coroutine{hint}")
        if id(coro) in self.identities:
            raise ValueError(f"{what} {show(coro)}, which is already a task")
        self.tasks.append(coro)
        self.identities.add(id(coro))
        name = coro.__name__ if is_native else class_name(kind)
        return wire.u64(frames.innermost(frames.stack(coro))) + wire.text(name)

    def resume(self, batch: Iterable[tuple[int, int, Any]], allowed: int, now: int) -> None:
        """A request that needs no waiting is answered here. The engine checks every step."""
        tasks, outcomes, describe = self.tasks, self.outcomes, frames.describe
        for task, how, value in batch:
            coro = tasks[task]
            while allowed:
                allowed -= 1
                # A loop that runs inside one of these steps spends from the budget too.
                wire.budget -= 1
                if wire.budget < 0:
                    wire.stop_at_limit()
                source, throws = NOBODY, False
                if how == OUTCOME:
                    source = value
                    value, throws = outcomes[source]
                elif how != NUMBER:
                    value, throws = (self.mistake, True) if how == ERROR else (None, False)
                try:
                    request = coro.throw(value) if throws else coro.send(value)
                except StopIteration as stop:
                    self.finish(task, stop.value, False, b"\0" + wire.text(result(stop.value)))
                    break
                except BaseException as error:
                    source = source if error is value and throws else NOBODY
                    self.fail(task, error, source)
                    if isinstance(error, (KeyboardInterrupt, SystemExit)):
                        raise
                    break
                kind, number, more = self.read(request, now)
                detail, where = describe(coro)
                wire.send(detail + _yielded(wire.YIELDED, task, kind, where, number) + more)
                if kind == SLEEP or (kind == JOIN and number not in outcomes):
                    break
                how, value = _ANSWERS[kind], number

    def fail(self, task: int, error: BaseException, source: int) -> None:
        where = self.origins[task] = frames.origin(error, self.origins.get(source))
        self.finish(task, error, True, b"\1" + frames.raised(error, where) + wire.u32(source))

    def finish(self, task: int, value: Any, raised: bool, outcome: bytes) -> None:
        self.outcomes[task] = (value, raised)
        ends_run = raised and isinstance(value, (KeyboardInterrupt, SystemExit))
        wire.send(wire.output() + _finished(wire.FINISHED, task, ends_run) + outcome)

    def read(self, request: Any, now: int) -> tuple[int, int, bytes]:
        """The kind of request, its number, and the rest of its record."""
        verb, argument = request if isinstance(request, tuple) and len(request) == 2 else ("", 0)
        try:
            if verb == "sleep":
                if type(argument) is not int or argument < 0:
                    argument = _whole(argument, "Sleep")
                if now + argument <= LAST_TICK:
                    return SLEEP, argument, b""
                raise OverflowError(f"Sleep({show(argument)}) ends past the last tick, {LAST_TICK}")
            if verb == "join":
                return JOIN, min(_whole(argument, "Join"), LAST_TICK), b""
            if verb == "spawn":
                return SPAWN, len(self.tasks), self.adopt(argument, "Spawn was given")
            raise TypeError(f"a task yielded {show(request)}, which is no Sleep, Spawn or Join")
        except (TypeError, ValueError, OverflowError) as mistake:
            self.mistake = mistake.with_traceback(None)
            return BAD, 0, wire.text(result(mistake))


def _whole(number: Any, request: str) -> int:
    if isinstance(number, float) and number.is_integer():
        number = int(number)
    if not hasattr(type(number), "__index__"):
        raise TypeError(f"{request} takes a whole number, not {show(number)}")
    whole: int = number.__index__()
    if whole < 0:
        raise ValueError(f"{request} takes no negative number, and was given {show(whole)}")
    return whole
