import asyncio
import os

os.setsid()
print(asyncio.run(asyncio.sleep(0.1, os.getsid(0) == os.getpid())))
