"""Two tasks take the same two locks in opposite orders."""

import asyncio


async def copy(first: asyncio.Lock, second: asyncio.Lock) -> None:
    async with first:
        await asyncio.sleep(1)
        async with second:
            print("copied")


async def main() -> None:
    disk, network = asyncio.Lock(), asyncio.Lock()
    upload = asyncio.create_task(copy(disk, network), name="upload")
    download = asyncio.create_task(copy(network, disk), name="download")
    await asyncio.gather(upload, download)


asyncio.run(main())
