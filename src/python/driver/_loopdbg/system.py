"""The one place that asks the operating system what only some systems can tell.

Where a system cannot tell, the answer is the one that leaves the program a way to go on, so that
not knowing never makes a deadlock.
"""

import _thread
import fcntl
import os
import select
import sys
import time
from functools import partial
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType
from typing import Any

# A test may mock these in their modules, and must not hear from us. Tools that swap every module's
# reference to a function, as pyfakefs does, do not look inside a partial.
read, write, fstat = partial(os.read), partial(os.write), partial(os.fstat)
poll, _open, _close = partial(select.poll), partial(os.open), partial(os.close)
_listdir: Any = partial(os.listdir)
_ioctl: Any = partial(fcntl.ioctl)
_waitid = partial(os.waitid) if hasattr(os, "waitid") else None

_IS_LINUX = sys.platform == "linux"
# Linux's `ioctl` for the bytes that a socket's peer has not acknowledged.
_SIOCOUTQ = 0x5411
# Its socket option whose first byte is a connection's state, and the state before the handshake.
_TCP_INFO = (6, 11)
_SYN_SENT = 2
# Modules of the standard library through which native code can start threads.
_GATEWAYS = ("_ctypes", "_tkinter")
# The processes that `multiprocessing` keeps for its own use: the module, its object, the field.
_HELPERS = (
    ("multiprocessing.resource_tracker", "_resource_tracker", "_pid"),
    ("multiprocessing.forkserver", "_forkserver", "_forkserver_pid"),
)
_EXTENSIONS = tuple(it + os.sep for it in sys.path if it.endswith("lib-dynload"))

# Whether the program has been seen to start a process.
has_started_process = False


def may_have_children() -> bool:
    if _waitid is None:
        return has_started_process
    try:
        _waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    helpers = {
        getattr(getattr(sys.modules.get(module), owner, None), field, None)
        for module, owner, field in _HELPERS
    } - {None}
    try:
        children = _children(os.getpid()) if helpers else None
        return children is None or not children <= helpers or any(map(_children, children))
    except OSError:
        return True


def _children(process: int) -> set[int]:
    found: set[int] = set()
    for thread in _listdir(f"/proc/{process}/task"):
        found.update(map(int, read_file(f"/proc/{process}/task/{thread}/children").split()))
    return found


def thread_count() -> int | None:
    """How many threads the process has, with those that Python knows nothing of."""
    try:
        return len(_listdir("/proc/self/task"))
    except OSError:
        return None


def may_have_native_threads() -> bool:
    """Whether a library may have a thread of its own, which could call back into Python."""
    if (count := thread_count()) is not None:
        return count > 1 + _thread._count()
    modules = sys.modules.copy()
    return any(name in modules for name in _GATEWAYS) or any(map(_is_native, modules.values()))


def _is_native(module: object) -> bool:
    # Reading an attribute of a lazy module would load it.
    spec = vars(module).get("__spec__") if type(module) is ModuleType else None
    return (
        type(spec) is ModuleSpec
        and isinstance(spec.loader, ExtensionFileLoader)
        and not is_standard_extension(spec.origin or "")
    )


def is_standard_extension(path: str) -> bool:
    return path.startswith(_EXTENSIONS)


def may_be_sending(connection: Any) -> bool:
    """Whether the kernel has yet to connect a TCP socket, or to deliver what was written to it."""
    if not _IS_LINUX:
        return True
    try:
        is_connecting = connection.getsockopt(*_TCP_INFO, 1)[0] == _SYN_SENT
        return is_connecting or any(_ioctl(connection.fileno(), _SIOCOUTQ, bytes(4)))
    except OSError:
        return True


def running_time() -> tuple[float, int | None]:
    """How long this thread has computed or stood in line for a processor, and how often it has
    given one up of its own accord, if that is known.
    """
    try:
        in_line = int(read_file("/proc/thread-self/schedstat").split()[1]) / 1e9
        status = read_file("/proc/thread-self/status")
        yields = int(status.partition(b"\nvoluntary_ctxt_switches:")[2].split()[0])
    except (OSError, IndexError):
        return time.thread_time(), None
    return time.thread_time() + in_line, yields


def read_file(path: str) -> bytes:
    descriptor = _open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: read(descriptor, 1 << 16), b""))
    finally:
        _close(descriptor)


def out_of_the_way(descriptor: int) -> int:
    """Moves a descriptor of ours to a high number, which a program is unlikely to ask for."""
    lowest = max(3, min(200, os.sysconf("SC_OPEN_MAX") - 8))
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, lowest)
    os.close(descriptor)
    return moved
