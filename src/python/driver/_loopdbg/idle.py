"""How an asyncio loop waits: it skips time, really waits, or is deadlocked."""

import os
from functools import partial
from math import inf
from typing import Any

from . import clock, outside, wire
from .watch import FEW, NOBODY, Watch, pack_number

# How long a real wait lasts before another look, and how long news may be on its way.
LOOK = 0.02
GRACE = 0.002
# How long nothing must stir before a program with threads or sockets is called deadlocked.
CERTAINTY = 0.1


def flush() -> None:
    """The debugger holds the program back by not reading, and that is no time of the program's."""
    clock.monotonic()
    wire.flush()
    clock.forgive()


class Idler:
    """Decides how the loop waits: time is skipped only when nothing outside the loop can act."""

    def __init__(self, loop: Any, watch: Watch) -> None:
        self.loop, self.watch = loop, watch
        self.poll: Any = partial(type(loop._selector).select, loop._selector)
        self.holder = ""
        self.spins = 0
        self.stirred = False
        self.blocked = clock.blocked
        self.noted = -inf

    def select(self, timeout: float | None = None) -> Any:
        if self.watch.thread != wire.owner:
            clock.flow()
            self.watch.flush_aside()
            return self.poll(timeout)
        if clock.blocked != self.blocked:
            self.watch.emit(
                pack_number(wire.BLOCKED, min(round((clock.blocked - self.blocked) * 1e3), NOBODY))
            )
            self.blocked = clock.blocked
        has_sockets = len(self.loop._selector.get_map()) > 1
        if timeout == 0:
            self.spin()
            self.stirred |= has_sockets
            return self.poll(0)
        self.spins = 0
        holder = clock.pinned or outside.actor(self.loop)
        # A signal may be what a timeout is waiting for.
        if not holder and self.watch.timeouts and outside.handles_signals():
            holder = "a signal handler"
        due = self.loop._scheduled[0]._when if self.loop._scheduled else inf
        if due == inf:
            holder = self.last_hope()
        self.hold(holder)
        if holder:
            self.note_received()
            flush()
            return self.poll(LOOK if timeout is None else min(timeout, LOOK))
        # Whatever ended before we looked has left its news by now.
        is_unsure = (has_sockets and self.stirred) or outside.has_waiting_threads()
        self.stirred = False
        if due == inf and (has_sockets or outside.has_threads()):
            events = self.pause(CERTAINTY)
        else:
            events = self.pause(GRACE) if is_unsure else self.poll(0)
        if events or self.watch or ((is_unsure or due == inf) and outside.actor(self.loop)):
            return events
        if due == inf:
            self.watch.note_received()
            wire.send(bytes([wire.DEADLOCK]))
            wire.receive()
            os._exit(1)
        clock.now = max(clock.now, due)
        return events

    def note_received(self) -> None:
        """A busy loop waits too often to look at each of many failed tasks every time."""
        if len(self.watch.failed) < FEW or clock.monotonic() >= self.noted + LOOK:
            self.watch.note_received()
            self.noted = clock.monotonic()

    def last_hope(self) -> str:
        if wire.is_detached:
            return "the parent process"
        if actor := outside.actor(self.loop):
            return actor
        if outside.has_foreign_threads():
            return "a thread of a C library"
        return (
            "a listening socket"
            if outside.listens(self.loop)
            else "a signal handler" * outside.handles_signals()
        )

    def pause(self, seconds: float) -> Any:
        events = self.poll(seconds)
        clock.forgive()
        return events

    def spin(self) -> None:
        """A loop that never idles may be polling the clock, or something outside."""
        self.spins += 1
        if self.spins % 64 == 0:
            self.hold(clock.pinned or outside.actor(self.loop))
        if not clock.flowing:
            # With a timer set, the clock must not outrun a real machine's.
            most = 3 if self.loop._scheduled else 1000
            clock.now += clock.CREEP * min(1 + self.spins // 100, most)

    def hold(self, holder: str) -> None:
        (clock.flow if holder else clock.freeze)()
        if holder != self.holder:
            self.holder = holder
            self.watch.emit(bytes([wire.CLOCK_HELD]) + wire.text(holder))
