"""The program's clocks. Time either flows as the real one does, or is frozen and moved by the loop.

Computing is never charged, so that runs repeat. Blocking is charged as measured.
"""

import gc
import os
import resource
import time
from _thread import get_ident
from collections.abc import Callable
from math import ceil
from typing import Any

from . import wire

# A frozen clock would hang a polling loop, and wake equal sleeps out of order.
CREEP = 1e-6
# Shorter stretches are not examined for blocking.
WINDOW = 0.002
_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)

real = time.monotonic
real_sleep = time.sleep

# The frozen time or, while it flows, the time at `_since`.
now = real()
flowing = True
# Why it may never freeze again, if it may not.
pinned = ""
# How far the frozen clock has moved for blocking, which makes a run unrepeatable.
blocked = 0.0
# Says whether a `time.sleep` may be skipped.
may_skip: Callable[[], bool] = bool

_since = now
_wall = time.time() - now
_counter = time.perf_counter() - now
_usage = (0.0, 0)


def monotonic() -> float:
    global now
    if flowing:
        return now + real() - _since
    if get_ident() != wire.owner:
        flow()
    elif real() - _since > WINDOW:
        _charge_blocking()
    now += CREEP
    return now


def _charge_blocking() -> None:
    global now, blocked
    (cpu, yields), since = _usage, _since
    forgive()
    # Only a thread that has given up its processor of its own accord has blocked.
    idle = _since - since - (_usage[0] - cpu)
    if _usage[1] != yields and idle > WINDOW:
        now += idle
        blocked += idle


def forgive() -> None:
    """Starts a new stretch, leaving the last uncharged. Call it after a wait of our own."""
    global _since, _usage
    if not flowing:
        _since, _usage = real(), (_not_blocked(), resource.getrusage(_THREAD).ru_nvcsw)


def _not_blocked() -> float:
    """How long this thread has computed, or has stood in line for a processor."""
    try:
        statistics = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
    except OSError:
        return time.thread_time()
    in_line = int(os.read(statistics, 128).split()[1]) / 1e9
    os.close(statistics)
    return time.thread_time() + in_line


def flow() -> None:
    global flowing, _since
    if not flowing:
        if get_ident() == wire.owner:
            monotonic()
        _since, flowing = real(), True


def freeze() -> None:
    global now, flowing
    if flowing and not pinned:
        now, flowing = monotonic(), False
        forgive()


def pin(why: str) -> None:
    global pinned
    pinned = pinned or why
    flow()


def start() -> None:
    """Freezes the monotonic clock on a whole second, since libraries round deadlines up to one."""
    global now, _wall, _counter
    freeze()
    shift = ceil(now) - now
    now, _wall, _counter = now + shift, _wall - shift, _counter - shift


def sleep(seconds: float, /) -> None:
    global now
    if (
        not flowing
        and get_ident() == wire.owner
        and type(seconds) in (int, float)
        and 0 <= seconds < 1e9
    ):
        if may_skip():
            now += seconds
            return
        flow()
    real_sleep(seconds)


def wall() -> float:
    return monotonic() + _wall


class _Builtin(staticmethod):  # type: ignore[type-arg]
    """Like a function of C's, it does not become a method in a class, and pickles by its name."""

    def __reduce__(self) -> str:
        return str(self.__name__)


def _replace(name: str, function: Callable[..., Any]) -> None:
    builtin = _Builtin(function)
    vars(builtin).update(__module__="time", __name__=name, __qualname__=name)
    setattr(time, name, builtin)


def _in_nanoseconds(read: Callable[..., float]) -> Callable[..., int]:
    return lambda *args: round(read(*args) * 1e9)


def _by_default_now(convert: Callable[[float], Any]) -> Callable[..., Any]:
    return lambda at=None: convert(wall() if at is None else at)


def patch_time() -> None:
    """It must come before the program's imports, which may take these functions for themselves."""
    gettime, formatted = time.clock_gettime, time.strftime
    ours = {time.CLOCK_MONOTONIC: monotonic, time.CLOCK_REALTIME: wall}
    readers: dict[str, Callable[..., float]] = {
        "monotonic": monotonic,
        "time": wall,
        "perf_counter": lambda: monotonic() + _counter,
        "clock_gettime": lambda which: ours[which]() if which in ours else gettime(which),
    }
    for name, read in readers.items():
        _replace(name, read)
        _replace(name + "_ns", _in_nanoseconds(read))
    for name in ("localtime", "gmtime", "ctime"):
        _replace(name, _by_default_now(getattr(time, name)))
    _replace("strftime", lambda form, at=None: formatted(form, at or time.localtime()))
    _replace("sleep", sleep)


def patch_datetime(module: Any) -> None:
    """Changes the classes in place: subclasses would show in `type`, `repr` and pickles."""

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(wall(), module.timezone.utc).replace(tzinfo=None)

    gc.get_referents(vars(module.datetime))[0].update(
        now=classmethod(lambda cls, tz=None: cls.fromtimestamp(wall(), tz)),
        utcnow=classmethod(utcnow),
    )
    gc.get_referents(vars(module.date))[0]["today"] = classmethod(
        lambda cls: cls.fromtimestamp(wall())
    )
