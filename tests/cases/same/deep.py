"""The program uses a queue a few calls from the limit of its recursion."""

import asyncio


def dive(queue):
    try:
        room = dive(queue) + 1
    except RecursionError:
        return 0
    if 6 <= room <= 12:
        queue.put_nowait("deep")
    return room


async def main():
    queue = asyncio.Queue()
    dive(queue)
    await asyncio.sleep(0.1)
    print(queue.qsize(), await queue.get())


asyncio.run(main())
