"""The channel to loopdbg. `records.rs` reads what is written here.

Records gather in a file-backed buffer and go down a pipe in batches. If this process dies, loopdbg
reads the rest from the file. The buffer starts with the stream position of its first record, and a
zero byte follows its last.
"""

import _thread
import fcntl
import mmap
import os
import select
from collections.abc import Callable
from io import FileIO
from struct import Struct
from typing import NoReturn

# The first byte of each record.
(
    FILE,
    OUTPUT,
    FRAMES,
    BUSY,
    EXITING,
    REFUSAL,
    REPLY,
    LOOP,
    GIVEN,
    YIELDED,
    FINISHED,
    LISTENING,
    ABANDONED,
    ENTER,
    LEAVE,
    TASK,
    STEP,
    THROWN,
    PARKED,
    ENDED,
    READY,
    QUEUED,
    CALLED,
    TIMER,
    TIMER_ENDED,
    RESOURCE,
    RESOURCE_NAMED,
    WAITS_ON,
    WAITS_FOR_TASK,
    NEEDS_ALL,
    USED,
    TASK_NAMED,
    CANCELLED,
    UNCANCELLED,
    RECEIVED,
    CLOCK_HELD,
    BLOCKED,
    LATE,
    DEADLOCK,
    SPENT,
    IDLE,
    FORK_ENDED,
    STRAY,
) = range(1, 44)

SIZE = 1 << 18
# The owner flushes between steps once this much is waiting, so a step has room for the rest.
FULL = 1 << 15
START = 8
SIGKILL = 9
SPINS = 60

u32 = Struct("<I").pack
u64 = Struct("<Q").pack
pack_output = Struct("<BQQ").pack

lock = _thread.RLock()
buffer = mmap.mmap(-1, SIZE)
# Only this thread may call `write`.
owner = _thread.get_ident()
commands = -1
# How many threads of the process are the driver's.
own_threads = 0
# Whether to record locals, and which step printed what.
detailed = False
# Whether this is a process that the program forked.
is_detached = False
# How many more steps the run may take, in all its loops.
budget = 0

_pipe = _lifeline = -1
_is_forking = False
_answers = select.poll()
_sent = START
_position = 0
# How much has gone to stdout and to stderr. Unless `detailed`, they always say 0.
_tell_out: Callable[[], int] = int
_tell_err: Callable[[], int] = int
_printed = 0


def connect(pipe: int, commands_fd: int, spill: int, lifeline: int) -> None:
    """Moves our descriptors out of the program's way, and ties our life to loopdbg's."""
    global _pipe, _lifeline, commands, buffer, _tell_out, _tell_err
    _pipe, commands, _lifeline = aside(pipe), aside(commands_fd), aside(lifeline)
    buffer = mmap.mmap(spill, SIZE)
    os.close(spill)
    _answers.register(commands, select.POLLIN)
    buffer.seek(START)
    if detailed:
        _tell_out, _tell_err = (FileIO(aside(os.dup(it)), "w", False).tell for it in (1, 2))
    _tie()
    os.register_at_fork(after_in_child=_disconnect)


def _tie() -> None:
    """The kernel signals our whole group when the far end closes, however loopdbg ended."""
    os.setsid()
    fcntl.fcntl(_lifeline, fcntl.F_SETOWN, -os.getpid())
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(_lifeline, fcntl.F_SETSIG, SIGKILL)
    fcntl.fcntl(_lifeline, fcntl.F_SETFL, os.O_ASYNC)
    # It may have closed while the interpreter was starting, and then no signal will come.
    closed = select.poll()
    closed.register(_lifeline, select.POLLIN)
    if closed.poll(0):
        os._exit(1)


def fork() -> int:
    """Forks a child that takes over the channel. The parent must only wait for it."""
    global _is_forking, _sent
    _is_forking, _sent = True, START
    buffer.seek(START)
    child = os.fork()
    _is_forking = False
    if child == 0:
        _tie()
    return child


def aside(descriptor: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 200)
    os.close(descriptor)
    return moved


def _disconnect() -> None:
    """A process that the program forks is not recorded."""
    global _pipe, commands, buffer, lock, owner, _sent, is_detached, own_threads
    if _is_forking:
        return
    is_detached, own_threads = True, 0
    buffer, lock, owner, _sent = mmap.mmap(-1, SIZE), _thread.RLock(), _thread.get_ident(), START
    buffer.seek(START)
    _pipe = commands = os.open(os.devnull, os.O_RDWR)


def text(string: str) -> bytes:
    data = string.encode("utf-8", "backslashreplace")
    return u32(len(data)) + data


def send(record: bytes) -> None:
    """Sends a record of any size from any thread."""
    global _position
    if _thread.get_ident() == owner and buffer.tell() + len(record) < SIZE - FULL:
        buffer.write(record)
        return
    with lock:
        flush()
        _write_all(record)
        _position += len(record)
        buffer[:START] = u64(_position)


def write(record: bytes) -> None:
    """Sends a short record from the owner's thread."""
    try:
        buffer.write(record)
    except ValueError:  # One step has filled the buffer.
        flush()
        buffer.write(record)


def flush() -> None:
    global _sent, _position
    with lock:
        end = buffer.tell()
        _write_all(buffer[_sent:end])
        _sent = end
        if end > FULL and _thread.get_ident() == owner:
            buffer[START:end] = bytes(end - START)
            _position += end - START
            buffer[:START] = u64(_position)
            _sent = START
            buffer.seek(START)


def _write_all(data: bytes) -> None:
    while data:
        data = data[os.write(_pipe, data) :]


def receive(is_soon: bool = False) -> bytes:
    """Flushes, then waits for loopdbg's next message."""
    flush()
    # Staying awake for an answer that takes microseconds is quicker than being woken by it.
    for _ in range(SPINS if is_soon and own_threads else 0):
        if _answers.poll(0):
            break
    data = os.read(commands, 4096)
    while len(data) < 4 or len(data) < 4 + int.from_bytes(data[:4], "little"):
        more = os.read(commands, 1 << 16)
        if not more:
            raise EOFError("only the process that loopdbg started can use its loop")
        data += more
    return data[4:]


def refuse(why: str) -> NoReturn:
    """Ends a run that loopdbg cannot do."""
    send(bytes([REFUSAL]) + text(why))
    os._exit(2)


def stop_at_limit() -> None:
    """Comes before a step that is over the budget. A fork of the program's has none."""
    if not is_detached:
        send(bytes([SPENT]))
        receive()
        os._exit(0)


def output() -> bytes:
    """A record of how much has been printed, if that has changed."""
    global _printed
    out, err = _tell_out(), _tell_err()
    if out + err == _printed:
        return b""
    _printed = out + err
    return pack_output(OUTPUT, out, err)
