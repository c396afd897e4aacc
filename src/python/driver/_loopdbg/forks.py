"""Runs a program once for each seed of a hunt, in a fork of a process that has done its imports."""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from . import wire


def serve(run: Callable[[str], None]) -> NoReturn:
    """`run` is called in each fork, with that seed's options."""
    gc.freeze()
    while True:
        wire.send(bytes([wire.IDLE]))
        options = wire.receive().decode()
        child = wire.fork()
        if child == 0:
            _live(run, options)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(ProcessLookupError):
            os.killpg(child, wire.SIGKILL)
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
        threads: Any = threading
        threads._shutdown()
        atexit._run_exitfuncs()
        vars(sys.modules["__main__"]).clear()
        wire.flush()
    finally:
        os._exit(code & 0xFF)
