"""The virtual clock, which only `--clock virtual` and a sealed hunt install.

Its time either flows as the real one does, or is frozen and moved by the loop. Computing is never
charged, so that runs repeat. Blocking is charged as measured.
"""

import time
from _thread import get_ident
from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any

from . import hooks, system, wire
from .imports import on_import

# A frozen clock would hang a polling loop, and wake equal sleeps out of order.
CREEP = 1e-6
# Shorter stretches are not examined for blocking.
WINDOW = 0.002

# freezegun swaps every module's reference to these functions, but does not look inside a partial.
real = partial(time.monotonic)
real_sleep = partial(time.sleep)

# The time of a step, which reading does not change.
read: Callable[[], float] = real
is_installed = False
is_frozen = False
# The frozen time or, while it flows, the time at `_since`.
now = real()
# How far the frozen clock has moved for blocking, which makes a run unrepeatable.
blocked = 0.0
# Says whether a `time.sleep` may be skipped.
may_skip: Callable[[], bool] = bool

_since = now
_wall = time.time() - now
_counter = time.perf_counter() - now
_usage: tuple[float, int | None] = (0.0, 0)
# Each attribute that was patched, and what it was.
_originals: list[tuple[Any, str, Any]] = []


def monotonic() -> float:
    global now
    if not is_frozen:
        return now + real() - _since
    if get_ident() != wire.owner:
        flow()
    elif real() - _since > WINDOW:
        _charge_blocking()
    now += CREEP
    return now


def _charge_blocking() -> None:
    global now, blocked
    (running, yields), since = _usage, _since
    reset_blocking_baseline()
    # Only a thread that has given up its processor of its own accord has blocked.
    idle = _since - since - (_usage[0] - running)
    if _usage[1] != yields and idle > WINDOW:
        now += idle
        blocked += idle


def reset_blocking_baseline() -> None:
    """Starts a new stretch, leaving the last uncharged. Call it after a wait of our own."""
    global _since, _usage
    if is_frozen:
        _usage, _since = system.running_time(), real()


def flow() -> None:
    global is_frozen, _since
    if is_frozen:
        if get_ident() == wire.owner:
            monotonic()
        _since, is_frozen = real(), False


def freeze() -> None:
    global now, is_frozen
    if is_installed and hooks.are_active and not is_frozen:
        now, is_frozen = monotonic(), True
        reset_blocking_baseline()


def start() -> None:
    """Freezes the monotonic clock on a whole second, since libraries round deadlines up to one."""
    global now, _wall, _counter
    if is_installed:
        freeze()
        shift = ceil(now) - now
        now, _wall, _counter = now + shift, _wall - shift, _counter - shift


def sleep(seconds: float, /) -> None:
    global now
    is_plain = type(seconds) in (int, float) and 0 <= seconds < 1e9
    if is_frozen and is_plain and get_ident() == wire.owner:
        if may_skip():
            now += seconds
            return
        flow()
    real_sleep(seconds)


def wall() -> float:
    return monotonic() + _wall


def install() -> None:
    """It must come before the program's imports, which may take the functions for themselves."""
    global read, is_installed
    read, is_installed = lambda: now if is_frozen else monotonic(), True
    # The functions stay when watching ends, because time must not jump back.
    hooks.undo.append(flow)
    _patch_time()
    on_import("datetime", _patch_datetime)
    # These time real waits.
    for module, name in (("threading", "_time"), ("queue", "time"), ("subprocess", "_time")):
        on_import(module, partial(_use_real_time, name))


def uninstall() -> None:
    """Only while no loop has run, since the monotonic time goes back by up to a second."""
    global read, is_installed, is_frozen, now, _since, _wall, _counter
    while _originals:
        hooks.assign(*_originals.pop())
    read, is_installed, is_frozen = real, False, False
    now = _since = real()
    _wall, _counter = time.time() - now, time.perf_counter() - now


def _use_real_time(name: str, module: Any) -> None:
    setattr(module, name, real.func)


def _patch(owner: Any, name: str, ours: object) -> None:
    _originals.append((owner, name, vars(owner)[name]))
    hooks.assign(owner, name, ours)


class _Builtin(staticmethod):  # type: ignore[type-arg]
    """Like a function of C's, it does not become a method in a class, and pickles by its name."""

    def __reduce__(self) -> str:
        return str(self.__name__)


def _patch_function(name: str, function: Callable[..., Any]) -> None:
    builtin = _Builtin(function)
    vars(builtin).update(__module__="time", __name__=name, __qualname__=name)
    _patch(time, name, builtin)


def _in_nanoseconds(reader: Callable[..., float]) -> Callable[..., int]:
    return lambda *args: round(reader(*args) * 1e9)


def _by_default_now(convert: Callable[[float], Any]) -> Callable[..., Any]:
    return lambda at=None: convert(wall() if at is None else at)


def _patch_time() -> None:
    gettime, formatted = time.clock_gettime, time.strftime
    ours = {time.CLOCK_MONOTONIC: monotonic, time.CLOCK_REALTIME: wall}
    readers: dict[str, Callable[..., float]] = {
        "monotonic": monotonic,
        "time": wall,
        "perf_counter": lambda: monotonic() + _counter,
        "clock_gettime": lambda which: ours[which]() if which in ours else gettime(which),
    }
    for name, reader in readers.items():
        _patch_function(name, reader)
        _patch_function(name + "_ns", _in_nanoseconds(reader))
    for name in ("localtime", "gmtime", "ctime"):
        _patch_function(name, _by_default_now(getattr(time, name)))
    _patch_function("strftime", lambda form, at=None: formatted(form, at or time.localtime()))
    _patch_function("sleep", sleep)


def _patch_datetime(module: Any) -> None:
    # A method is pickled by its function's name.
    def now(cls: Any, tz: object = None) -> Any:
        return cls.fromtimestamp(wall(), tz)

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(wall(), module.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(wall())

    methods: list[tuple[Any, Any]] = [(module.datetime, now), (module.datetime, utcnow)]
    for owner, method in [*methods, (module.date, today)] if is_installed else ():
        _patch(owner, method.__name__, classmethod(method))
