"""How a loop waits on the real clock: exactly as asyncio asked, while our thread looks on."""

import select
import selectors
import sys
from math import inf
from typing import Any

from . import clock, hooks, libraries, outside, system, wire
from .watch import Watch

# How long nothing must stir before a program with threads or sockets is called deadlocked.
CERTAINTY = 0.1

# The one for the loop that is running on the main thread.
current: "Idler | None" = None


class Idler:
    """Stands in for a selector's `select`."""

    def __init__(self, loop: Any, watch: Watch) -> None:
        self.loop, self.watch, self.selector = loop, watch, loop._selector
        self.poll: Any = type(loop._selector).select
        # How many times the loop has begun to wait, and the timeout of the latest wait.
        self.waits = 0
        self.timeout: float | None = 0
        # The wait in which nothing was found that could end it, and since when.
        self.hopeless = (-1, inf)
        self.waker = ""
        self.next_audit = -inf

    def select(self, timeout: float | None = None) -> Any:
        self.waits += 1
        self.timeout = timeout
        try:
            if self.watch.pending and self.watch.thread != wire.owner:
                hooks.guarded(self.watch.flush_aside)
            elif wire.shares_terminal and timeout != 0:
                hooks.guarded(wire.flush)
            return self.poll(self.selector, timeout)
        except BaseException as error:
            hooks.hide_our_frame(error)
            raise

    def look(self, is_urgent: bool) -> bool:
        """Runs on our own thread. Says whether the loop is asleep."""
        self.audit_failed_tasks(is_urgent)
        wait = self.waits
        if not self.is_asleep():
            return False
        try:
            self.look_for_deadlock(wait)
        except (RuntimeError, LookupError, ValueError, TypeError, AttributeError):
            # The loop may have woken, and changed what we were reading.
            if self.waits == wait and self.is_asleep():
                raise
        return True

    def audit_failed_tasks(self, is_urgent: bool) -> None:
        """Tells which exceptions were received, in at most a twentieth of the time."""
        if (started := clock.real()) > self.next_audit or is_urgent:
            self.watch.flush_received()
            self.next_audit = started + (clock.real() - started) * 20

    def is_asleep(self) -> bool:
        """A signal handler can run inside `select`, and the loop is then awake."""
        frame = sys._current_frames().get(wire.owner)
        return self.timeout != 0 and frame is not None and frame.f_code is self.poll.__code__

    def has_timer(self) -> bool:
        """asyncio waits for a day at a time, even for a timer that is never due."""
        timers = self.loop._scheduled
        return self.timeout is not None and bool(timers) and timers[0]._when != inf

    def has_sockets(self) -> bool:
        return len(self.selector.get_map()) > 1

    def look_for_deadlock(self, wait: int) -> None:
        if self.has_timer():
            return self.tell_of_waker("")
        waker = outside.possible_waker(self.loop)
        # Whatever ended before we looked has left its news by now.
        if waker or self.has_news():
            self.hopeless = (-1, inf)
            return self.tell_of_waker(waker)
        if self.hopeless[0] != wait:
            self.hopeless = (wait, clock.real())
        is_unsure = (
            self.has_sockets()
            or outside.has_threads()
            or system.thread_count() is None
            or wire.buffer[wire.INTERRUPT] != wire.BY_NOBODY
        )
        has_waited = clock.real() - self.hopeless[1] >= (CERTAINTY if is_unsure else 0)
        if has_waited and self.is_asleep() and self.waits == wait:
            self.hopeless = (wait, inf)
            self.tell_of_waker("")
            self.call_deadlock()

    def call_deadlock(self) -> None:
        if self.watch:
            # The loop has work that it will never see. That is a hang, but of another kind.
            libraries.note_once(wire.UNWOKEN)
        else:
            self.watch.flush_received()
            wire.send(bytes([wire.DEADLOCK]))
        wire.flush()

    def has_news(self) -> bool:
        """Whether `select` is about to return. Asking takes nothing from it."""
        poll = system.poll()
        for key in list(self.selector.get_map().values()):
            reads, writes = key.events & selectors.EVENT_READ, key.events & selectors.EVENT_WRITE
            poll.register(key.fd, (reads and select.POLLIN) | (writes and select.POLLOUT))
        return bool(poll.poll(0))

    def tell_of_waker(self, waker: str) -> None:
        """loopdbg forgets the waker at the next step, so it is told again for each wait."""
        told = f"{self.waits} {waker}" if waker else ""
        if told != self.waker:
            self.waker = told
            wire.send(bytes([wire.WAKER]) + wire.text(waker))


def look(is_urgent: bool) -> bool:
    idler = current
    return idler is not None and idler.look(is_urgent)
