"""The program uses a queue at the very limit of its recursion."""

import asyncio


def dive(queue):
    try:
        dive(queue)
    except RecursionError:
        queue.put_nowait("deep")


async def main():
    queue = asyncio.Queue()
    dive(queue)
    await asyncio.sleep(0.1)
    print(queue.qsize(), await queue.get())


asyncio.run(main())
