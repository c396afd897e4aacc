import asyncio


async def work(number: int) -> int:
    total = 0
    for turn in range(200):
        total += number + turn
        await asyncio.sleep(0)
    return total


async def main() -> None:
    print(sum(await asyncio.gather(*map(work, range(1000)))))


asyncio.run(main())
