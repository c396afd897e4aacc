"""How a loop waits on the virtual clock: time is skipped when nothing outside the loop can act."""

import asyncio
from math import inf
from typing import Any

from . import clock, hooks, outside, wire
from .idle import CERTAINTY, Idler
from .watch import NOBODY, Watch, pack_number

# How long a real wait lasts before another look, and how long news may be on its way.
LOOK = 0.02
GRACE = 0.002
# asyncio asks for no longer a wait than this, however far off its next timer is.
LONGEST_SELECT = vars(asyncio.base_events)["MAXIMUM_SELECT_TIMEOUT"]


class Skipper(Idler):
    """It looks around on the loop's own thread, and returns to asyncio only when `select` would."""

    def __init__(self, loop: Any, watch: Watch) -> None:
        super().__init__(loop, watch)
        self.holder = ""
        self.spins = 0
        self.stirred = False
        self.blocked = clock.blocked

    def select(self, timeout: float | None = None) -> Any:
        if self.watch.thread != wire.owner:
            clock.flow()
        elif hooks.are_active:
            self.timeout = timeout
            try:
                return self.spin() if timeout == 0 else self.wait(timeout)
            except Exception as error:
                hooks.give_up(error)
        return super().select(timeout)

    def look_for_deadlock(self, wait: int) -> None:
        """Does nothing, because on this clock the loop's own thread looks before it sleeps."""

    def spin(self) -> Any:
        """A loop that never idles may be polling the clock, or something outside."""
        self.tell_of_blocking()
        self.stirred |= self.has_sockets()
        self.spins += 1
        if self.spins % 64 == 0:
            self.hold(outside.actor(self.loop))
        if clock.is_frozen:
            # With a timer set, the clock must not outrun a real machine's.
            most = 3 if self.loop._scheduled else 1000
            clock.now += clock.CREEP * min(1 + self.spins // 100, most)
        return self.poll(self.selector, 0)

    def wait(self, timeout: float | None) -> Any:
        self.tell_of_blocking()
        self.spins = 0
        due = inf if timeout is None else clock.read() + timeout
        if timeout == LONGEST_SELECT:
            due = self.loop._scheduled[0]._when
        while True:
            self.hold(self.find_holder(due))
            if self.holder:
                left = due - clock.read()
                if (events := self.poll(self.selector, max(0, min(left, LOOK)))) or left <= LOOK:
                    return events
            elif events := self.await_late_news(due):
                return events
            elif not (outside.has_threads() and outside.actor(self.loop)):
                break
        if due != inf:
            clock.now = max(clock.now, due)
            return []
        self.call_deadlock()
        return self.pause(None)

    def find_holder(self, due: float) -> str:
        if due == inf:
            return outside.possible_waker(self.loop)
        # A signal may be what a timeout is waiting for.
        is_signal_due = self.watch.timeouts and outside.handles_signals()
        return outside.actor(self.loop) or ("a signal handler" if is_signal_due else "")

    def await_late_news(self, due: float) -> Any:
        has_stirred, self.stirred = self.stirred, False
        if due == inf and (self.has_sockets() or outside.has_threads()):
            return self.pause(CERTAINTY)
        return self.pause(GRACE) if has_stirred else self.poll(self.selector, 0)

    def pause(self, seconds: float | None) -> Any:
        try:
            return self.poll(self.selector, seconds)
        finally:
            clock.reset_blocking_baseline()

    def hold(self, holder: str) -> None:
        (clock.flow if holder else clock.freeze)()
        if holder != self.holder:
            self.holder = holder
            self.watch.emit(bytes([wire.CLOCK_HELD]) + wire.text(holder))

    def tell_of_blocking(self) -> None:
        if clock.blocked != self.blocked:
            millis = min(round((clock.blocked - self.blocked) * 1e3), NOBODY)
            self.watch.emit(pack_number(wire.BLOCKED, millis))
            self.blocked = clock.blocked
