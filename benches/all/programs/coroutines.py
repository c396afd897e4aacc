"""About 8.4 steps a task. A second argument names a file with another `run_all` to use."""

import sys
from collections.abc import Generator
from types import coroutine
from typing import Any


@coroutine
def request(verb: str, argument: Any) -> Generator[Any, Any, Any]:
    return (yield (verb, argument))


async def child(number: int) -> int:
    total = 0
    for turn in range(6):
        total += await request("sleep", (number + turn) % 4)
    return total


async def parent(number: int) -> int:
    children = [await request("spawn", child(number + offset)) for offset in range(2)]
    total: int = await child(number)
    for task in children:
        total += await request("join", task)
    return total


names: dict[str, Any] = {}
if len(sys.argv) > 2:
    with open(sys.argv[2]) as file:
        exec(file.read(), names)
else:
    names = vars(__import__("loopdbg"))
results, end = names["run_all"]([parent(number) for number in range(int(sys.argv[1]) // 3)])
print(sum(results), end)
