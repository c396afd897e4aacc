"""The channel to loopdbg. `records.rs` reads what is written here.

Records gather in a file-backed buffer and go down a pipe in batches. If this process dies, loopdbg
reads the rest from the file. The buffer starts with the stream position of its first record, and
two bytes of status. A zero byte follows its last record.
"""

import _thread
import mmap
import os
import select
import sys
from collections.abc import Callable
from io import FileIO
from struct import Struct
from typing import Any, NoReturn

from .system import fstat, out_of_the_way, read
from .system import write as write_bytes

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
    NOTE,
    WAKER,
    UNSEALED,
    MENTIONED,
) = range(1, 48)

# The kinds of `EXITING`.
ORDERLY, RAISED, PIPE_CLOSED, EXEC, EXEC_FAILED = range(5)
# The kinds of `NOTE`.
(
    WATCHING_FAILED,
    STARTED_PROCESS,
    FORKED,
    UVLOOP,
    TRIO,
    FOREIGN_LOOP,
    FAKES_TIME,
    UNWOKEN,
) = range(8)

SIZE = 1 << 18
# The owner flushes between steps once this much is waiting, so a step has room for the rest.
FULL = 1 << 15
# Where the byte about an interrupt is, and what it can say.
INTERRUPT = 8
BY_NOBODY, BY_USER, BY_LOOPDBG = range(3)
# Where the byte is that says that records were lost, and where the records start.
HAS_GAP = 9
START = 16
SPINS = 60
NO_LIMIT = 1 << 64

u32 = Struct("<I").pack
u64 = Struct("<Q").pack
pack_output = Struct("<BQQ").pack

_signal: Any = sys.modules["_signal"]
_ALL_SIGNALS = _signal.valid_signals()

lock = _thread.RLock()
buffer = mmap.mmap(-1, SIZE)
# Only this thread may call `write`.
owner = _thread.get_ident()
# Whether to record locals, and which step printed what.
detailed = False
# Whether anybody hears the records. Nobody does in the program's forks, or once the pipe is closed.
is_connected = False
# Whether loopdbg has a processor to itself, and so answers within microseconds.
expects_quick_answers = False
# Whether Ctrl-C reaches us and loopdbg at once. Its report then has only what we sent before.
shares_terminal = False
# How many more steps the run may take, in all its loops.
budget = 0


class Descriptor:
    """A descriptor of ours, which the program may close and then reuse for a file of its own."""

    def __init__(self, inherited: int) -> None:
        self.number = out_of_the_way(inherited)
        self.identity = fstat(self.number)

    def is_ours(self) -> bool:
        try:
            now = fstat(self.number)
            return (now.st_dev, now.st_ino) == (self.identity.st_dev, self.identity.st_ino)
        except OSError:
            return False


_records: Descriptor
_commands: Descriptor
_answers = select.poll()
_inbox = bytearray()
_sent = START
_position = 0
# How much has gone to stdout and to stderr. Unless `detailed`, they always say 0.
_tell_out: Callable[[], int] = int
_tell_err: Callable[[], int] = int
_printed = 0
_streams = [it for it in (sys.stdout, sys.stderr) if it is not None]


def connect(records: int, commands: int, spill: int) -> None:
    global _records, _commands, buffer, _tell_out, _tell_err, is_connected
    _records, _commands = Descriptor(records), Descriptor(commands)
    buffer = mmap.mmap(spill, SIZE)
    os.close(spill)
    _answers.register(_commands.number, select.POLLIN)
    buffer.seek(START)
    if detailed:
        _tell_out, _tell_err = (
            FileIO(out_of_the_way(os.dup(it)), "w", False).tell for it in (1, 2)
        )
    is_connected = True


def rewind() -> None:
    """Empties the buffer for the next fork, which takes over the channel while we wait for it."""
    global _sent
    _sent, buffer[INTERRUPT] = START, BY_NOBODY
    buffer.seek(START)


def disconnect() -> None:
    """From here on, records are thrown away."""
    global buffer, lock, owner, _sent, is_connected, _tell_out, _tell_err, budget
    is_connected, budget, _tell_out, _tell_err = False, NO_LIMIT, int, int
    buffer, lock, owner, _sent = mmap.mmap(-1, SIZE), _thread.RLock(), _thread.get_ident(), START
    buffer.seek(START)


def text(string: str) -> bytes:
    data = string.encode("utf-8", "backslashreplace")
    return u32(len(data)) + data


def note(kind: int, detail: str = "") -> None:
    """Tells of something that bears on how the run is watched."""
    send(bytes([NOTE, kind]) + text(detail))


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
        buffer[:INTERRUPT] = u64(_position)


def write(record: bytes) -> None:
    """Sends a short record from the owner's thread."""
    try:
        buffer.write(record)
    except ValueError:  # One step has filled the buffer.
        flush()
        buffer.write(record)


def flush() -> None:
    if buffer.tell() <= FULL or _thread.get_ident() != owner:
        return _send_waiting()
    # A handler that raised in the middle of this would cost the stream some records.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())
    try:
        _signal.pthread_sigmask(_signal.SIG_BLOCK, _ALL_SIGNALS)
        with lock:
            # A finalizer can add records while these are on their way.
            while _sent < buffer.tell():
                _send_waiting()
            _empty()
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def _send_waiting() -> None:
    global _sent
    with lock:
        end = buffer.tell()
        waiting, _sent = buffer[_sent:end], end
        _write_all(waiting)


def _empty() -> None:
    global _sent, _position
    end, _sent = _sent, START
    buffer.seek(START)
    buffer[START:end] = bytes(end - START)
    _position += end - START
    buffer[:INTERRUPT] = u64(_position)


def _write_all(data: bytes) -> None:
    global is_connected
    # A daemon closes every descriptor. The buffer is then all that can tell loopdbg so.
    if is_connected and not _records.is_ours():
        is_connected, buffer[HAS_GAP] = False, True
    while data and is_connected:
        data = data[write_bytes(_records.number, data) :]


def receive() -> bytes:
    """Flushes, then waits for loopdbg's next message."""
    while not (message := _next_message()):
        pass
    return message


def await_acknowledgement(record: int) -> None:
    """Sends a record that loopdbg answers with an empty message, and drops all before that."""
    send(bytes([record]))
    while _next_message():
        pass


def _next_message() -> bytes:
    flush()
    # Staying awake for an answer that takes microseconds is quicker than being woken by it.
    for _ in range(SPINS if expects_quick_answers and not _inbox else 0):
        if _answers.poll(0):
            break
    while len(_inbox) < (end := 4 + int.from_bytes(_inbox[:4], "little")):
        if not (more := is_connected and read(_commands.number, 1 << 16)):
            raise EOFError("only the process that loopdbg started can use its loop")
        _inbox.extend(more)
    message = bytes(_inbox[4:end])
    del _inbox[:end]
    return message


def refuse(why: str) -> NoReturn:
    """Ends a run that loopdbg cannot do, before the program has anything to clean up."""
    send(bytes([REFUSAL]) + text(why))
    flush()
    os._exit(2)


def withdraw(why: str) -> NoReturn:
    """Ends a run that loopdbg cannot go on with, through the program's `finally` blocks."""
    send(bytes([REFUSAL]) + text(why))
    raise SystemExit(2)


def stop_at_limit() -> bool:
    """Comes before a step that is over the budget. Says whether loopdbg has interrupted the
    program for that, which it does not if the program is shutting down already.
    """
    global budget
    budget = NO_LIMIT
    if not is_connected or buffer[INTERRUPT] != BY_NOBODY:
        return False
    await_acknowledgement(SPENT)
    return True


def output() -> bytes:
    """A record of how much has been printed, if that has changed."""
    global _printed
    # Our thread must not hold a stream's lock, which the interpreter takes as it exits.
    if detailed and _thread.get_ident() == owner:
        for stream in _streams:
            try:
                stream.flush()
            except (OSError, ValueError, RuntimeError):
                continue  # The program has closed it, or is in the middle of a write.
    out, err = _tell_out(), _tell_err()
    if out + err == _printed:
        return b""
    _printed = out + err
    return pack_output(OUTPUT, out, err)
