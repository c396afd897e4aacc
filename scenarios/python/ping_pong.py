"""The asyncio twin of the `ping_pong` scenario, with a second for each tick."""

import asyncio


async def player(name: str, seconds: int) -> str:
    print(name, "starts")
    start = asyncio.get_running_loop().time()
    await asyncio.sleep(seconds)
    print(name, "ends at", round(asyncio.get_running_loop().time() - start))
    return name


async def parent() -> list[str]:
    ping = asyncio.create_task(player("Ping", 3), name="Ping")
    pong = asyncio.create_task(player("Pong", 2), name="Pong")
    return list(await asyncio.gather(ping, pong))


print(asyncio.run(parent()))
