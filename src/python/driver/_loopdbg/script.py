"""Runs the user's program as `python` would."""

import _thread
import atexit
import builtins
import os
import select
import sys
from importlib.machinery import SourceFileLoader
from time import process_time
from types import ModuleType
from typing import Any, NoReturn

from . import clock, frames, wire
from .hooks import after_imports, on_import
from .wire import refuse


def main() -> None:
    options = _parse(sys.argv[1])
    pipe, commands, spill, lifeline, pokes = map(int, options["fds"].split(","))
    wire.detailed = options["detailed"] == "true"
    wire.connect(pipe, commands, spill, lifeline)
    del sys.argv[:2]
    _keep_bytecode()
    # Any record tells loopdbg that the driver has started.
    wire.send(wire.pack_output(wire.OUTPUT, 0, 0))

    import loopdbg  # noqa: F401 - it must be found before our folder leaves the path.

    mode, name = options["mode"], sys.argv[0]
    sys.path[0] = os.getcwd() if mode == "module" else os.path.dirname(os.path.realpath(name))
    if mode == "check":
        from . import playback

        playback.serve(name)
    code = None
    if mode == "file":
        frames.main = os.path.abspath(name)
        code = compiled(frames.main)
    clock.patch_time()
    os.register_at_fork(after_in_child=_keep_real_time)
    sys.meta_path.insert(0, after_imports)
    on_import("datetime", clock.patch_datetime)
    # These time real waits.
    on_import("threading", lambda module: setattr(module, "_time", clock.real))
    on_import("queue", lambda module: setattr(module, "time", clock.real))
    on_import("subprocess", lambda module: setattr(module, "_time", clock.real))
    on_import("asyncio", lambda _: _loops().install())
    atexit.register(wire.send, bytes([wire.EXITING, 0]))
    if "forks" in options:
        from . import forks

        __import__("asyncio")
        forks.serve(lambda seeded: _run(code, _parse(seeded)))
    _thread.start_new_thread(_answer_pokes, (wire.aside(pokes),))
    wire.own_threads = 1
    while _thread._count() == 0:
        clock.real_sleep(0)
    _run(code, _parse(wire.receive().decode()))


def _keep_bytecode() -> None:
    """A ban on bytecode is meant for the program's folders, and would slow our every start."""
    if sys.dont_write_bytecode and not os.path.exists(globals()["__spec__"].cached):
        sys.dont_write_bytecode = False
        for folder in (frames.DRIVER, os.path.dirname(__file__)):
            for name in filter(lambda name: name.endswith(".py"), os.listdir(folder)):
                SourceFileLoader(name, os.path.join(folder, name)).get_code(name)
        sys.dont_write_bytecode = True


def _keep_real_time() -> None:
    if wire.is_detached:
        clock.pin("the parent process")


def _parse(options: str) -> dict[str, str]:
    return dict(option.split("=", 1) for option in options.split())


def _loops() -> Any:
    return __import__("_loopdbg.loops").loops


def compiled(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return compile(file.read(), path, "exec", dont_inherit=True)
    except SyntaxError as error:
        _refuse_syntax(error)
    except (OSError, ValueError) as error:
        refuse(f"cannot read {path}: {error}")


def _refuse_syntax(error: SyntaxError) -> NoReturn:
    where = (error.filename or sys.argv[0]) + (f", line {error.lineno}" if error.lineno else "")
    line = f": {error.text.strip()}" if error.text else ""
    refuse(f"{type(error).__name__} in {where}: {error.msg}{line}")


def _run(code: Any, options: dict[str, str]) -> None:
    """Without `code`, the program is a module."""
    wire.budget = int(options["steps"])
    on_import("random", lambda module: module.seed(int(options["seed"])))
    on_import("asyncio", lambda _: _loops().start(options))
    module = ModuleType("__main__")
    # The interpreter would empty this module's globals if it were dropped.
    sys.modules["_loopdbg.boot"], sys.modules["__main__"] = sys.modules["__main__"], module
    vars(module)["__builtins__"] = builtins
    try:
        if code is None:
            _run_module(sys.argv[0])
        else:
            loader = SourceFileLoader("__main__", frames.main)
            vars(module).update(__file__=frames.main, __cached__=None, __loader__=loader)
            exec(code, vars(module))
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
    wire.send(bytes([wire.EXITING, 1]) + frames.raised(error, frames.origin(error)))
    seen, earlier = {id(error)}, [error.__cause__, error.__context__]
    while earlier:
        if (cause := earlier.pop()) is not None and id(cause) not in seen:
            seen.add(id(cause))
            frames.origin(cause)
            earlier += [cause.__cause__, cause.__context__]
    sys.excepthook(type(error), error, error.__traceback__)


def _is_unread(descriptor: int) -> bool:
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
            wire.send(wire.output() + bytes([wire.BUSY, spins]) + wire.u64(where))
