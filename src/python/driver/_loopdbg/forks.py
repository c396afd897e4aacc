"""Runs a program once for each seed of a hunt, in a fork of a process that has done its imports."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from . import script, wire

_signal: Any = sys.modules["_signal"]
_INTERRUPTS = {_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP}


def serve(run: Callable[[str], None]) -> NoReturn:
    """`run` is called in each fork, with that seed's options."""
    gc.freeze()
    # An interrupt goes to the whole process group, and is meant for the fork alone.
    mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _INTERRUPTS)
    while True:
        wire.send(bytes([wire.IDLE]))
        options = wire.receive().decode()
        wire.rewind()
        script.is_forking = True
        child = os.fork()
        script.is_forking = False
        if child == 0:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)
            _live(run, options)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        wire.send(bytes([wire.FORK_ENDED]) + wire.u32(code % 256))


def _live(run: Callable[[str], None], options: str) -> NoReturn:
    """Ends as the interpreter would, but skips the costly tearing down of the library."""
    code = 1
    try:
        try:
            run(options)
            code = 0
        except SystemExit as leaving:
            code = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
        sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        vars(sys.modules["__main__"]).clear()
        wire.flush()
    finally:
        os._exit(code & 0xFF)
