"""A signal handler's exception reaches the program, wherever the signal lands."""

import asyncio
import signal


class Rang(Exception):
    pass


def ring(number, frame):
    raise Rang


async def main():
    signal.signal(signal.SIGALRM, ring)
    queue = asyncio.Queue()
    for _ in range(40):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.003)
            while True:
                queue.put_nowait(1)
                queue.get_nowait()
        except Rang:
            pass
    print("rang 40 times")


asyncio.run(main())
