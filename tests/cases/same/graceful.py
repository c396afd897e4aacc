"""SIGTERM is the cue to drain, which takes longer than any grace, and to exit with success."""

import asyncio
import signal


async def main():
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await stop.wait()
    await asyncio.sleep(4.5)
    print("drained")


asyncio.run(main())
