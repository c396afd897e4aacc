"""Runs the user's program as `python` would."""

import _thread
import atexit
import builtins
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from time import process_time
from types import ModuleType
from typing import Any, NoReturn

from . import clock, frames, wire


def main() -> None:
    options = dict(option.split("=", 1) for option in sys.argv[1].split(" "))
    pipe, commands, spill, lifeline, pokes = map(int, options["fds"].split(","))
    wire.detailed = options["detailed"] == "true"
    wire.connect(pipe, commands, spill, lifeline)
    _thread.start_new_thread(_answer_pokes, (wire.aside(pokes),))
    del sys.argv[:2]
    # Any record tells loopdbg that the driver has started.
    wire.send(wire.pack_output(wire.OUTPUT, 0, 0))

    import loopdbg  # noqa: F401 - it must be found before our folder leaves the path.

    mode = options["mode"]
    sys.path[0] = (
        os.getcwd() if mode == "module" else os.path.dirname(os.path.realpath(sys.argv[0]))
    )
    if mode == "check":
        from .playback import serve

        serve(sys.argv[0])
    on_import("random", lambda module: module.seed(int(options["seed"])))
    clock.patch_time()
    on_import("datetime", clock.patch_datetime)
    # These time real waits.
    for name, clock_name in (("threading", "_time"), ("queue", "time"), ("subprocess", "_time")):
        on_import(name, lambda module, its=clock_name: setattr(module, its, clock.real))  # type: ignore[misc]
    on_import("asyncio", lambda _: __import__("_loopdbg.loops").loops.install(options))
    atexit.register(wire.send, bytes([wire.EXITING, 0]))
    _run(mode)


def refuse(why: str) -> NoReturn:
    """Ends a run that loopdbg cannot do."""
    wire.send(bytes([wire.REFUSAL]) + wire.text(why))
    os._exit(2)


def compiled(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return compile(file.read(), path, "exec", dont_inherit=True)
    except SyntaxError as error:
        _refuse_syntax(error)
    except (OSError, ValueError) as error:
        refuse(f"cannot read {path}: {error}")


def _refuse_syntax(error: SyntaxError) -> NoReturn:
    line = f": {error.text.strip()}" if error.text else ""
    refuse(f"{type(error).__name__} in {error.filename}, line {error.lineno}: {error.msg}{line}")


def _run(mode: str) -> None:
    module = ModuleType("__main__")
    # The interpreter would empty this module's globals if it were dropped.
    sys.modules["_loopdbg.boot"], sys.modules["__main__"] = sys.modules["__main__"], module
    vars(module)["__builtins__"] = builtins
    try:
        if mode == "module":
            _run_module(sys.argv[0])
        else:
            path = frames.main = os.path.abspath(sys.argv[0])
            vars(module).update(
                __file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path)
            )
            exec(compiled(path), vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        _tell_of(error)
        sys.exit(130 if isinstance(error, KeyboardInterrupt) else 1)


def _run_module(name: str) -> None:
    runpy: Any = __import__("runpy")
    try:
        runpy._get_module_details(name)
    except ImportError as error:
        refuse(str(error))
    except SyntaxError as error:
        _refuse_syntax(error)
    runpy._run_module_as_main(name)


def _tell_of(error: BaseException) -> None:
    if isinstance(error, BrokenPipeError) and _is_unread(1):
        wire.send(bytes([wire.EXITING, 2]))
        os._exit(0)
    wire.send(bytes([wire.EXITING, 1]) + frames.raised(error))
    seen, earlier = {id(error)}, [error.__cause__, error.__context__]
    while earlier:
        if (cause := earlier.pop()) is not None and id(cause) not in seen:
            seen.add(id(cause))
            frames.raised(cause)
            earlier += [cause.__cause__, cause.__context__]
    sys.excepthook(type(error), error, error.__traceback__)


def _is_unread(descriptor: int) -> bool:
    import select

    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return bool(poll.poll(0))


def _answer_pokes(pokes: int) -> None:
    """Sends what is waiting, and where the program is, whenever it has been quiet for a while."""
    while poke := os.read(pokes, 64):
        wire.flush()
        if b"?" in poke:
            before = process_time()
            clock.real_sleep(0.02)
            spins = process_time() - before > 0.004
            where = frames.caller(sys._current_frames().get(wire.owner))
            wire.send(
                (wire.output() if wire.detailed else b"")
                + bytes([wire.BUSY, spins])
                + wire.u64(where)
            )


class _AfterImport:
    """A finder that calls a function with a module once it has loaded."""

    def __init__(self, name: str, then: Callable[[Any], None]) -> None:
        self.name, self.then = name, then

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == self.name else None
        if spec is None or spec.loader is None or frames.is_users(spec.origin or ""):
            return None
        load = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            load(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                self.then(module)

        vars(spec.loader)["exec_module"] = exec_module
        return spec


def on_import(name: str, then: Callable[[Any], None]) -> None:
    """Spares a program the time to import what it never uses."""
    if name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, then))
