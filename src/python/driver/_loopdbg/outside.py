"""What outside the loop could still act. Whatever is unknown counts."""

import _thread
import os
import selectors
import signal
import socket
import stat
import sys
import threading
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from . import clock, frames, wire
from .hooks import after

# asyncio watches for its own children.
_SIGNALS = tuple(map(int, signal.valid_signals() - {signal.SIGCHLD}))
_getsignal = sys.modules["_signal"].getsignal

# Whether a connection to another process pins the clock to real time.
pins = True

_jobs: set[int] = set()
# By descriptor: the ends of connections inside this process.
_inner: WeakValueDictionary[int, socket.socket] = WeakValueDictionary()
_listeners: WeakKeyDictionary[socket.socket, Any] = WeakKeyDictionary()
_dialled: WeakSet[socket.socket] = WeakSet()
# The addresses that our own connections to our own listeners come from.
_callers: list[Any] = []


def install() -> None:
    from concurrent.futures import ThreadPoolExecutor

    start = threading.Thread.start

    def start_thread(thread: threading.Thread) -> None:
        clock.flow()
        start(thread)

    start_raw = _thread.start_new_thread

    def start_raw_thread(function: Any, args: Any, keywords: Any = None) -> int:
        """Such a thread shows nowhere until it has run."""

        def begin() -> None:
            _jobs.discard(id(begin))
            function(*args, **(keywords or {}))

        clock.flow()
        _jobs.add(id(begin))
        return start_raw(begin, ())

    vars(_thread)["start_new_thread"] = start_raw_thread
    patched: Any = threading.Thread
    patched.start = start_thread
    after(ThreadPoolExecutor, "submit", _submitted)
    after(
        socket,
        "socketpair",
        lambda pair, *_, **__: _inner.update({end.fileno(): end for end in pair}),
    )
    after(
        socket.socket, "listen", lambda _, sock, *__: _listeners.update({sock: sock.getsockname()})
    )
    after(socket.socket, "accept", _accepted)
    after(vars(selectors)["_BaseSelectorImpl"], "register", _registered)
    for name in ("connect", "connect_ex"):
        setattr(socket.socket, name, _dialling(getattr(socket.socket, name)))
    after(socket.socket, "sendto", lambda *_: _connected_outside())


def _submitted(job: Any, /, *_: object, **__: object) -> None:
    clock.flow()
    _jobs.add(id(job))
    job.add_done_callback(lambda job: _jobs.discard(id(job)))


def _dialling(connect: Any) -> Any:
    def dial(sock: socket.socket, address: Any) -> Any:
        listener = next(
            (
                own
                for own, bound in list(_listeners.items())
                if _reaches(address, bound) and own.fileno() >= 0
            ),
            None,
        )
        if listener is None:
            _connected_outside()
            return connect(sock, address)
        try:
            return connect(sock, address)
        finally:
            _dialled.add(listener)
            _inner[sock.fileno()] = sock
            _callers.append(sock.getsockname())

    return dial


def _reaches(address: Any, bound: Any) -> bool:
    if not (isinstance(address, tuple) and isinstance(bound, tuple)):
        return bool(address == bound)
    return bool(
        address[1] == bound[1] and address[0] in (bound[0], "127.0.0.1", "::1", "localhost")
    )


def _accepted(accepted: tuple[socket.socket, Any], _listener: socket.socket) -> None:
    sock, peer = accepted
    if peer in _callers:
        _callers.remove(peer)
        _inner[sock.fileno()] = sock
    else:
        _connected_outside()


def _connected_outside() -> None:
    if pins:
        clock.pin("a connection to another process")


def actor(loop: Any) -> str:
    """Names something that could act without the loop, if there is any."""
    if _jobs:
        return "a job in a thread pool"
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return "a child process"
    except ChildProcessError:
        pass
    if has_threads():
        ours = _thread.get_ident()
        for thread, frame in sys._current_frames().items():
            if thread != ours and not _is_parked(frame):
                return "a thread"
    return "an alarm" if signal.getitimer(signal.ITIMER_REAL)[0] else _descriptor(loop)


def has_threads() -> bool:
    return _thread._count() > wire.own_threads


def has_foreign_threads() -> bool:
    """Whether a library has threads that Python knows nothing of, which might call back."""
    try:
        return len(os.listdir("/proc/self/task")) > 1 + _thread._count()
    except OSError:
        return False


def has_waiting_threads() -> bool:
    """Whether a thread that looks parked may have been woken just now."""
    return has_threads() and any(
        frame.f_code.co_name == "wait" for frame in sys._current_frames().values()
    )


def _is_parked(frame: FrameType) -> bool:
    code = frame.f_code
    if code.co_name == "_worker":
        return code.co_filename.endswith("futures/thread.py")
    if code.co_name == "wait" and code.co_filename == threading.__file__:
        return frame.f_locals.get("timeout") is None
    return code.co_name == "_answer_pokes" or _is_pokes(frame.f_back)


def _is_pokes(frame: FrameType | None) -> bool:
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
    return (
        frame is not None
        and frame.f_code.co_name == "_answer_pokes"
        and frame.f_code.co_filename.startswith(frames.DRIVER)
    )


def _registered(key: selectors.SelectorKey, selector: Any, /, *_: object, **__: object) -> None:
    vars(selector).setdefault("_loopdbg_unvetted", {})[key.fd] = None


def _descriptor(loop: Any) -> str:
    """A descriptor that is found to lead back into this process is not looked at again."""
    watched = loop._selector.get_map()
    unvetted = getattr(loop._selector, "_loopdbg_unvetted", None)
    if unvetted is None:
        unvetted = dict.fromkeys(watched)
    while unvetted:
        descriptor, _ = unvetted.popitem()
        if descriptor in watched and (found := _other_end(descriptor)):
            unvetted[descriptor] = None
            return found
    return ""


def _other_end(descriptor: int) -> str:
    if (end := _inner.get(descriptor)) is not None and end.fileno() == descriptor:
        return ""
    for sock in _listeners:
        if sock.fileno() == descriptor:
            return "" if sock in _dialled else "a listening socket"
    if not _is_socket(descriptor):
        return "a pipe or a terminal"
    _connected_outside()
    return "a socket"


def _is_socket(descriptor: int) -> bool:
    try:
        return stat.S_ISSOCK(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def listens(loop: Any) -> bool:
    return any(
        sock.fileno() in loop._selector.get_map() for sock in _listeners if sock.fileno() >= 0
    )


def handles_signals() -> bool:
    for handler in map(_getsignal, _SIGNALS):
        is_runners = (
            isinstance(handler, partial) and getattr(handler.func, "__name__", "") == "_on_sigint"
        )
        if callable(handler) and handler is not signal.default_int_handler and not is_runners:
            return True
    return False
