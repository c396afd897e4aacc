"""Abandons a run that skips time before it first touches anything outside its process.

The outside world keeps the true time, so only a run that never meets it may use another.
"""

import os
import sys
from functools import partial
from types import FrameType
from typing import Any, NoReturn

from . import frames, hooks, system, wire
from .imports import on_import

_CHANGE_A_FILE = "change a file"
_START_A_PROCESS = "start a process"
_START_A_THREAD = "start a thread"
_CALL_NATIVE_CODE = "call native code"

# By the start of an audit event's name. `open`, `import` and `socket.__new__` need a closer look.
_EFFECTS = {
    _CHANGE_A_FILE: (
        "os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.truncate",
        "os.chmod", "os.chown", "os.chflags", "os.utime", "os.setxattr", "os.removexattr",
        "os.lockf", "fcntl.flock", "fcntl.lockf", "fcntl.ioctl",
    ),
    _START_A_PROCESS: (
        "subprocess.", "_posixsubprocess.", "os.system", "os.exec", "os.fork", "os.posix_spawn",
        "os.spawn",
    ),
    "send a signal": ("os.kill", "signal.pthread_kill"),
    _START_A_THREAD: ("_thread.start",),
    "use a socket": ("socket.",),
    "use SQLite": ("sqlite3.",),
    "write to the system log": ("syslog.",),
    _CALL_NATIVE_CODE: ("ctypes.", "cpython.PyInterpreterState_New"),
}  # fmt: skip
# Modules of the standard library that act without an audit event.
_UNAUDITED = {
    "_dbm": _CHANGE_A_FILE,
    "_gdbm": _CHANGE_A_FILE,
    "_tkinter": _CALL_NATIVE_CODE,
    "multiprocessing.resource_tracker": _START_A_PROCESS,
    "multiprocessing.synchronize": _START_A_PROCESS,
}
# Functions that act without one. Starting a thread has an audit event only from 3.12.
_UNAUDITED_CALLS = (
    ("os", ("mkfifo", "mknod"), _CHANGE_A_FILE),
    ("readline", ("write_history_file", "append_history_file"), _CHANGE_A_FILE),
    ("signal", ("pidfd_send_signal",), "send a signal"),
    ("_thread", ("start_new_thread",), _START_A_THREAD),
)
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_IMPORTER = vars(sys.modules["_frozen_importlib_external"])

# The events that have been found to touch nothing, whatever their arguments.
# Our own hook raises `sys._getframe` and `object.__getattr__`, and would never end without these.
_harmless = {"sys._getframe", "object.__getattr__", "socket.gethostname"}


def seal() -> None:
    for module, names, effect in _UNAUDITED_CALLS:
        on_import(module, partial(_guard, names, effect))
    on_import("threading", lambda it: _guard(("start",), _START_A_THREAD, it.Thread))
    # A descriptor that the program inherited was opened without us.
    hooks.before(os, "write", lambda to, _: to in (1, 2) or abandon(_CHANGE_A_FILE))
    sys.addaudithook(_audit)


def _guard(names: tuple[str, ...], effect: str, owner: object) -> None:
    for name in filter(partial(hasattr, owner), names):
        hooks.before(owner, name, lambda *_, **__: abandon(effect))


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in _harmless and (effect := _effect(event, args, frames.here().f_back)):
        abandon(effect)


def _effect(event: str, args: tuple[Any, ...], caller: FrameType | None) -> str | None:
    if event == "import":
        name, path = args[:2]
        is_native = path is not None and not system.is_standard_extension(path)
        return f"load the native module {name}" if is_native else _UNAUDITED.get(name)
    if event == "open":
        path, mode, flags = args
        # A file that C code opens has only a mode.
        may_write = flags & _WRITES or not set(mode or "").isdisjoint("wax+")
        writes = may_write and path not in (1, 2, os.devnull)
        effect = _CHANGE_A_FILE if writes else None
    elif event == "socket.__new__" and _is_loops_own(caller):
        return None
    else:
        effect = next((it for it, starts in _EFFECTS.items() if event.startswith(starts)), None)
        if effect is None:
            _harmless.add(event)
    is_bytecode = effect is _CHANGE_A_FILE and caller is not None and caller.f_globals is _IMPORTER
    return None if is_bytecode else effect


def _is_loops_own(frame: FrameType | None) -> bool:
    """Whether this socket is an end of the pair through which a loop wakes itself."""
    if (events := sys.modules.get("asyncio.selector_events")) is None:
        return False
    loop = events.BaseSelectorEventLoop
    while frame is not None and frame.f_code is not loop._make_self_pipe.__code__:
        frame = frame.f_back
    return frame is not None


def abandon(effect: str) -> NoReturn:
    """Ends the process at once, since even a `finally` block would run on the false clock."""
    frame: FrameType | None = frames.here()
    while frame is not None and not frames.is_users(frame.f_code.co_filename):
        frame = frame.f_back
    if frame is not None:
        effect += f" at {os.path.basename(frame.f_code.co_filename)}:{frame.f_lineno}"
    wire.send(bytes([wire.UNSEALED]) + wire.text(effect))
    wire.flush()
    os._exit(0)
