"""What outside the loop could still act. Whatever is unknown counts."""

import _thread
import asyncio
import selectors
import signal
import socket
import stat
import sys
import threading
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary, ref

from . import clock, frames, pokes, system, wire
from .hooks import after, before
from .imports import on_import

# A child counts for itself, so a handler for its end adds nothing.
_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGCHLD}))
_getsignal = sys.modules["_signal"].getsignal
_CONDITION_WAIT = threading.Condition.wait.__code__
_ON_SIGINT = getattr(getattr(asyncio, "Runner", None), "_on_sigint", None)

# The jobs of thread pools that have not ended, by `id`.
_jobs: set[int] = set()
# By descriptor: the ends of connections inside this process.
_inner: WeakValueDictionary[int, socket.socket] = WeakValueDictionary()
# The other end of each end of a socket pair.
_partners: WeakKeyDictionary[socket.socket, ref[socket.socket]] = WeakKeyDictionary()
_listeners: WeakKeyDictionary[socket.socket, Any] = WeakKeyDictionary()
# The listeners that this process has connected to itself, and the sockets that it did so from.
_dialled: WeakSet[socket.socket] = WeakSet()
_callers: WeakSet[socket.socket] = WeakSet()
_caller_addresses: set[Any] = set()
# On the virtual clock: the inner sockets that have sent something since they were last settled.
_unsettled: WeakSet[socket.socket] = WeakSet()
# For each selector, the descriptors that are not yet known to lead back into this process.
_unvetted: WeakKeyDictionary[Any, dict[int, None]] = WeakKeyDictionary()


def install() -> None:
    on_import(
        "concurrent.futures.thread", lambda it: after(it.ThreadPoolExecutor, "submit", _submitted)
    )
    after(socket, "socketpair", _paired)
    after(socket.socket, "listen", _listened)
    after(socket.socket, "accept", _accepted)
    for name in ("connect", "connect_ex"):
        before(socket.socket, name, _dialling)
    after(vars(selectors)["_BaseSelectorImpl"], "register", _registered)
    if clock.is_installed:
        before(threading.Thread, "start", lambda *_: clock.flow())
        before(_thread, "start_new_thread", lambda *_: clock.flow())
        for name in ("send", "sendall", "sendmsg"):
            before(socket.socket, name, _sending)


def _submitted(job: Any, /, *_: object, **__: object) -> None:
    clock.flow()
    _jobs.add(id(job))
    job.add_done_callback(lambda job: _jobs.discard(id(job)))


def _paired(pair: tuple[socket.socket, ...], /, *_: object, **__: object) -> None:
    _inner.update({end.fileno(): end for end in pair})
    _partners.update(zip(pair, map(ref, reversed(pair)), strict=True))


def _listened(_: None, listener: socket.socket, *__: object) -> None:
    _listeners[listener] = listener.getsockname()


def _dialling(caller: socket.socket, address: Any = None, *_: object) -> None:
    for listener, bound in list(_listeners.items()):
        if listener.fileno() >= 0 and _reaches(address, bound):
            _dialled.add(listener)
            _callers.add(caller)
            _inner[caller.fileno()] = caller
            _sending(caller)


def _reaches(address: Any, bound: Any) -> bool:
    if not (isinstance(address, tuple) and isinstance(bound, tuple)):
        return type(address) is type(bound) and bool(address == bound)
    hosts = (bound[0], "127.0.0.1", "::1", "localhost")
    return address[1:2] == bound[1:2] and address[0] in hosts


def _accepted(accepted: tuple[socket.socket, Any], _listener: socket.socket) -> None:
    # A caller has its address only once it has connected.
    for caller in list(_callers):
        if caller.fileno() >= 0:
            _caller_addresses.add(caller.getsockname())
    _callers.clear()
    connection, peer = accepted
    if peer in _caller_addresses:
        _caller_addresses.discard(peer)
        _inner[connection.fileno()] = connection


def _sending(connection: socket.socket, /, *_: object, **__: object) -> None:
    if clock.is_installed and _inner.get(connection.fileno()) is connection:
        _unsettled.add(connection)


def _registered(key: selectors.SelectorKey, selector: Any, /, *_: object, **__: object) -> None:
    if type(selector).__module__ == selectors.__name__:
        _unvetted.setdefault(selector, {})[key.fd] = None


def actor(loop: Any) -> str:
    """Names something that is at work outside the loop, if there is any. Time must not be skipped
    while it is.
    """
    if _jobs:
        return "a job in a thread pool"
    if system.may_have_children():
        return "a child process"
    if has_threads() and not _are_threads_parked():
        return "a thread"
    if signal.getitimer(signal.ITIMER_REAL)[0]:
        return "an alarm"
    # A process that is no child of ours any more may have inherited the other end of any socket.
    if system.has_started_process and len(loop._selector.get_map()) > 1:
        return _descriptor(loop) or "a socket"
    return _descriptor(loop) or _bytes_in_flight()


def possible_waker(loop: Any) -> str:
    """Names something that could ever wake a loop that has no timer, if there is any."""
    if found := actor(loop):
        return found
    if system.may_have_native_threads():
        return "a thread of a C library"
    watched = set(loop._selector.get_map())
    if any(it.fileno() in watched for it in list(_listeners)):
        return "a listening socket"
    ends = list(_inner.values())
    if any(_is_sending(end) or (end.fileno() in watched and _is_given_away(end)) for end in ends):
        return "a socket"
    return "a signal handler" if handles_signals() else ""


def has_threads() -> bool:
    return _thread._count() > (pokes.thread is not None)


def _are_threads_parked() -> bool:
    stacks = sys._current_frames()
    # A thread that runs only C has no frame.
    return len(stacks) > _thread._count() and all(
        _is_parked(frame)
        for thread, frame in stacks.items()
        if thread not in (wire.owner, pokes.thread)
    )


def _is_parked(frame: FrameType) -> bool:
    if frame.f_code is _CONDITION_WAIT:
        held = frames.variables(frame)
        # Whoever notifies takes the waiter out, long before the woken thread runs.
        return held["timeout"] is None and held.get("waiter") in held["self"]._waiters
    pool = sys.modules.get("concurrent.futures.thread")
    return frame.f_code is getattr(getattr(pool, "_worker", None), "__code__", None)


def _descriptor(loop: Any) -> str:
    """A descriptor that is found to lead back into this process is not looked at again."""
    watched, unvetted = loop._selector.get_map(), _unvetted.get(loop._selector, {})
    while unvetted:
        descriptor, _ = unvetted.popitem()
        if descriptor in watched and (found := _other_end(descriptor)):
            unvetted[descriptor] = None
            return found
    return ""


def _other_end(descriptor: int) -> str:
    if (end := _inner.get(descriptor)) is not None and end.fileno() == descriptor:
        return ""
    for listener in list(_listeners):
        if listener.fileno() == descriptor:
            return "" if listener in _dialled else "a listening socket"
    try:
        is_socket = stat.S_ISSOCK(system.fstat(descriptor).st_mode)
    except OSError:
        is_socket = False
    return "a socket" if is_socket else "a pipe or a terminal"


def _bytes_in_flight() -> str:
    """TCP holds bytes back by its own real timers, even between two sockets of one process."""
    while _unsettled:
        connection = _unsettled.pop()
        if _is_sending(connection):
            _unsettled.add(connection)
            return "bytes on their way through a socket"
    return ""


def _is_given_away(end: socket.socket) -> bool:
    """Whether another process may have the other end of this end of a pair."""
    if end not in _partners:
        return False
    partner = _partners[end]()
    return partner is None or partner.fileno() < 0 or partner.get_inheritable()


def _is_sending(connection: socket.socket) -> bool:
    is_tcp = connection.family != socket.AF_UNIX
    return is_tcp and connection.fileno() >= 0 and system.may_be_sending(connection)


def handles_signals() -> bool:
    return any(
        callable(it) and it is not signal.default_int_handler and not is_runners_handler(it)
        for it in map(_getsignal, _SIGNALS)
    )


def is_runners_handler(handler: object) -> bool:
    """Whether it is the handler through which `asyncio.run` cancels the main task."""
    return type(handler) is partial and getattr(handler.func, "__func__", 0) is _ON_SIGINT
