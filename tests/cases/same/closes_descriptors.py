"""Files of the program's take the numbers of descriptors that it has closed."""

import asyncio
import os

os.closerange(3, 1024)
log = os.open("log", os.O_WRONLY | os.O_CREAT)
copies = [os.dup(log) for _ in range(240)]


async def main():
    for _ in range(5000):
        await asyncio.sleep(0)
    await asyncio.sleep(1)
    os.write(log, b"only this")


asyncio.run(main())
