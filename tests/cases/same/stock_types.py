"""asyncio's classes, the time functions and the interpreter's settings are the stock ones."""

import _asyncio
import asyncio
import datetime
import inspect
import os
import signal
import sys
import threading
import time


async def main():
    task, future = asyncio.current_task(), asyncio.get_running_loop().create_future()
    print(type(task) is _asyncio.Task is asyncio.Task, asyncio.Task.__mro__)
    print(type(future) is asyncio.Future is asyncio.futures.Future, type(asyncio.Future))
    print(asyncio.shield is asyncio.tasks.shield, inspect.signature(asyncio.Queue.put_nowait))
    print(inspect.iscoroutinefunction(asyncio.Lock.acquire))
    print(time.time, time.monotonic, time.sleep, type(datetime.datetime.now))
    print(threading.enumerate()[1:], signal.pthread_sigmask(signal.SIG_BLOCK, []))
    print(sys.flags.hash_randomization, os.environ.get("PYTHONHASHSEED"))
    print(type(sys.stdout.buffer), sorted(globals()))
    print(sys.orig_argv[1:] == sys.argv, sys.path)


asyncio.run(main())
