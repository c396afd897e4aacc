"""Makes steps late, as a busy machine would. Nothing is reordered, and nothing comes early."""

from struct import Struct

from . import clock, wire
from .watch import Known, Watch

_pack_late = Struct("<BQI").pack


class Lateness:
    """The plan is `SEED:MOST`, or `,KEY=MICROSECONDS,…` for just those steps."""

    def __init__(self, plan: str) -> None:
        self.listed = {
            int(key): int(late)
            for key, _, late in (it.partition("=") for it in plan.split(",")[1:] if it)
        }
        self.state, self.most = map(int, plan.split(":")) if ":" in plan else (0, 0)

    def __call__(self, watch: Watch, task: Known) -> None:
        task.steps += 1
        key = (watch.number & 0xFF) << 56 | task.number << 24 | task.steps & 0xFFFFFF
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) % 2**64
        is_late = self.state >> 62 == 0
        late = (self.state >> 24) % self.most if self.most and is_late else self.listed.get(key, 0)
        if late:
            watch.emit(_pack_late(wire.LATE, key, late))
            if not clock.is_frozen:
                clock.real_sleep(late / 1e6)
            else:
                clock.now += late / 1e6
