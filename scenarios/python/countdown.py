"""Real coroutines on loopdbg's loop. The Detail pane shows `left` change as you step."""

from loopdbg import Join, Sleep, Spawn, run_all


async def countdown(name: str, start: int) -> str:
    for left in range(start, 0, -1):
        print(name, left)
        await Sleep(1)
    return name


async def launch() -> list[str]:
    slow = await Spawn(countdown("slow", 3))
    quick = await Spawn(countdown("quick", 2))
    return [await Join(quick), await Join(slow)]


print(run_all([launch()]))
