"""Debug mode says where each thing was made, and notices a slow step."""

import asyncio
import logging
import os
import re
import sys
import time


def made_at(thing):
    return os.path.basename(re.search(r"created at (\S+)>", repr(thing))[1])


async def main():
    loop = asyncio.get_running_loop()
    things = [
        loop.create_future(),
        asyncio.Future(),
        asyncio.create_task(asyncio.sleep(0)),
        loop.call_soon(int),
        loop.call_later(9, int),
        loop.call_at(loop.time() + 9, int),
    ]
    print([made_at(thing) for thing in things])
    await asyncio.sleep(0)
    end = time.monotonic() + 1.1
    loop.slow_callback_duration = 1
    while time.monotonic() < end:
        pass


class Brief(logging.Formatter):
    def format(self, record):
        return record.msg


handler = logging.StreamHandler(sys.stdout)
handler.setFormatter(Brief())
handler.addFilter(lambda record: not record.args or record.args[-1] >= 1)
logging.getLogger("asyncio").addHandler(handler)
asyncio.run(main(), debug=True)
