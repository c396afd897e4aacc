"""From 3.12, a fork warns if the process has another thread."""

import asyncio
import os
import warnings


async def main():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            if (child := os.fork()) == 0:
                os._exit(0)
            os.waitpid(child, 0)
    print([str(warning.message) for warning in caught])


asyncio.run(main())
