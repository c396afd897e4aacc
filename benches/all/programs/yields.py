"""200 steps a task."""

import asyncio
import sys


async def work(number: int) -> int:
    total = 0
    for turn in range(200):
        total += number + turn
        await asyncio.sleep(0)
    return total


async def main() -> None:
    print(sum(await asyncio.gather(*map(work, range(int(sys.argv[1]))))))


asyncio.run(main())
