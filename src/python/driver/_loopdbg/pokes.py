"""The driver's one thread. It answers loopdbg's pokes, which come while the program is quiet.

It never wakes the loop, and takes none of the program's signals.
"""

import _thread
import os
import select
import sys
from collections.abc import Callable
from time import process_time
from typing import Any

from . import clock, frames, hooks, system, wire

_signal: Any = sys.modules["_signal"]

# Called at each poke, with whether loopdbg asks where the program is. It says if the loop sleeps.
look: Callable[[bool], bool] = lambda _: False  # noqa: E731
# The thread's identifier, while it runs.
thread: int | None = None

_pokes: wire.Descriptor
# The two ends of a pipe on which a byte ends the thread.
_dismissal: list[wire.Descriptor] = []
_running = _thread.allocate_lock()


def connect(pokes: int) -> None:
    global _pokes
    _pokes = wire.Descriptor(pokes)
    # From 3.12, Python warns of a fork in a process that has any other thread.
    if sys.version_info >= (3, 12):
        _dismissal.extend(map(wire.Descriptor, os.pipe()))


def start() -> None:
    if _dismissal:
        os.register_at_fork(before=_stop, after_in_parent=_start)
    _start()


def _start() -> None:
    if thread is not None or not wire.is_connected:
        return
    has_begun = _thread.allocate_lock()
    has_begun.acquire()
    # A new thread starts with the mask of the one that starts it.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
    try:
        _thread.start_new_thread(_serve, (has_begun.release,))
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
    has_begun.acquire()


def _stop() -> None:
    if thread is None or not wire.is_connected or not _dismissal[1].is_ours():
        return
    threads = system.thread_count()
    system.write(_dismissal[1].number, b".")
    # The forking thread may hold a lock that ours waits for, and then ours must stay.
    if _running.acquire(timeout=1):
        _running.release()
        for _ in range(200 if threads else 5):
            if threads and system.thread_count() != threads:
                break
            clock.real_sleep(0.0002)


def _serve(announce: Callable[[], None]) -> None:
    global thread
    with _running:
        thread = _thread.get_ident()
        announce()
        try:
            while poke := _next_poke():
                _answer(b"?" in poke)
        except OSError:
            pass  # The program has closed our descriptors, or loopdbg is gone.
        finally:
            thread = None


def _next_poke() -> bytes:
    poll = system.poll()
    for descriptor in (_pokes, *_dismissal[:1]):
        poll.register(descriptor.number, select.POLLIN)
    ready = dict(poll.poll())
    if _dismissal and _dismissal[0].number in ready:
        if _dismissal[0].is_ours():
            system.read(_dismissal[0].number, 1)
        return b""
    return system.read(_pokes.number, 64) if _pokes.is_ours() else b""


def _answer(where_it_is: bool) -> None:
    try:
        if hooks.failures:
            hooks.report_failure()
        if not hooks.are_active:
            return
        wire.send(wire.output())
        is_asleep = look(where_it_is)
        if where_it_is:
            wire.send(_whereabouts(is_asleep))
    except BrokenPipeError:
        raise
    except Exception as error:
        hooks.give_up(error)


def _whereabouts(is_asleep: bool) -> bytes:
    spins, where = False, 0
    if not is_asleep:
        before = process_time()
        clock.real_sleep(0.02)
        spins = process_time() - before > 0.004
        where = frames.caller(sys._current_frames().get(wire.owner))
    return bytes([wire.BUSY, spins]) + wire.u64(where)
