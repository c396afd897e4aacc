"""A test's mocks hear only from the test."""

import asyncio
from unittest import mock


async def main():
    names = ["os.write", "os.read", "os.fstat", "os.listdir", "os.open", "builtins.open"]
    patches = [mock.patch(name, side_effect=OSError) for name in names]
    mocks = [patch.start() for patch in patches]
    await asyncio.wait_for(asyncio.sleep(0.7), 60)
    mock.patch.stopall()
    print([it.call_count for it in mocks])


asyncio.run(main())
