"""A loop with one mistake in it. `loopdbg check scenarios/python/my_loop.py` finds it."""

import heapq
from collections import deque
from collections.abc import Coroutine, Iterable
from typing import Any

# A value, and whether it was raised.
Outcome = tuple[Any, bool]


def run_all(coros: Iterable[Coroutine[Any, Any, Any]]) -> tuple[list[Any], int]:
    tasks = list(coros)
    given, now = len(tasks), 0
    ready: deque[tuple[int, Outcome]] = deque((task, (None, False)) for task in range(given))
    sleepers: list[tuple[int, int]] = []
    waiters: dict[int, list[int]] = {}
    outcomes: dict[int, Outcome] = {}
    while ready or sleepers:
        if not ready:
            now = sleepers[0][0]
            while sleepers and sleepers[0][0] == now:
                ready.append((heapq.heappop(sleepers)[1], (now, False)))
        task, (value, raised) = ready.popleft()
        try:
            verb, argument = tasks[task].throw(value) if raised else tasks[task].send(value)
        except StopIteration as stop:
            outcomes[task] = (stop.value, False)
        except Exception as error:
            outcomes[task] = (error, True)
        if task in outcomes:
            ready.extend((waiter, outcomes[task]) for waiter in waiters.pop(task, []))
        elif verb == "spawn":
            tasks.append(argument)
            ready.append((len(tasks) - 1, (None, False)))
            ready.appendleft((task, (len(tasks) - 1, False)))
        elif verb == "join" and argument in outcomes:
            ready.appendleft((task, outcomes[argument]))
        elif verb == "join":
            waiters.setdefault(argument, []).append(task)
        elif argument == 0:
            ready.append((task, (now, False)))
        else:
            heapq.heappush(sleepers, (now + argument, task))
    if len(outcomes) < len(tasks):
        raise RuntimeError("deadlock")
    return [outcomes[task][0] for task in range(given)], now
