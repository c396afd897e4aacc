"""The program becomes a daemon, which closes every descriptor and then runs its loop."""

import asyncio
import os
import sys


async def main():
    await asyncio.sleep(0.3)
    with open("served", "w") as out:
        out.write("by the daemon")


if os.fork():
    sys.exit()
os.setsid()
if os.fork():
    os._exit(0)
os.closerange(3, 1024)
asyncio.run(main())
