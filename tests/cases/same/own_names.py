"""The program's functions and classes have the names of asyncio's private ones."""

import asyncio
import threading
import time


class Timeout:
    def _on_timeout(self):
        print("on timeout")

    def task_wakeup(self):
        print("wakeup")


class TaskStepMethWrapper:
    def __call__(self):
        print("wrapper")


class _GatheringFuture(asyncio.Future):
    pass


class coroutine_wrapper:
    __slots__ = ()

    def __await__(self):
        return self

    def __next__(self):
        if turns:
            raise StopIteration
        turns.append(1)


def _set_result_unless_cancelled(future):
    future.set_result("set")


def _worker(loop, future):
    time.sleep(0.4)
    loop.call_soon_threadsafe(future.set_result, "worked")


async def main():
    loop = asyncio.get_running_loop()
    loop.call_later(0.01, Timeout()._on_timeout)
    loop.call_soon(Timeout().task_wakeup)
    loop.call_soon(TaskStepMethWrapper())
    gathering, job = _GatheringFuture(), loop.create_future()
    loop.call_later(0.02, _set_result_unless_cancelled, gathering)
    print(await gathering, await coroutine_wrapper())
    threading.Thread(target=_worker, args=(loop, job)).start()
    print(await job)


turns = []
asyncio.run(main())
