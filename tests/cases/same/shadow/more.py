"""More of its modules have names of the standard library's."""

import asyncio
import mmap
from queue import Jobs


async def main():
    await asyncio.sleep(0.1)
    print(Jobs.__name__, mmap.SIZE)


asyncio.run(main())
