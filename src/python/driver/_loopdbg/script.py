"""Runs the user's program as `python` would."""

import atexit
import builtins
import os
import select
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from io import TextIOWrapper
from types import ModuleType
from typing import Any, NoReturn

from . import clock, frames, hooks, libraries, pokes, wire
from .imports import forget_shadowed, import_hooks, on_import
from .wire import refuse

# Whether the fork in progress is ours, for one seed of a hunt.
is_forking = False


def connect() -> Callable[[set[str]], None]:
    options = _parse(sys.argv[1])
    del sys.argv[:2]
    records, commands, spill, poke_pipe = map(int, options["fds"].split(","))
    wire.detailed = options["detailed"] == "true"
    wire.shares_terminal = options["terminal"] == "shared"
    wire.connect(records, commands, spill)
    pokes.connect(poke_pipe)
    if options["mode"] == "check":
        _module("playback")
    if "forks" in options:
        _module("forks")
    if options["clock"] == "sealed":
        _module("sealed")
    if options["terminal"] == "lent":
        _ask_before_reading_modes()
    # Any record tells loopdbg that the driver has started.
    wire.send(wire.pack_output(wire.OUTPUT, 0, 0))
    return lambda loaded: _main(options, loaded)


def _main(options: dict[str, str], loaded: set[str]) -> None:
    """`loaded` are the modules that the interpreter had before we began."""
    if options["terminal"] == "withheld":
        # Nobody would answer a prompt, so the terminal must be out of reach.
        os.setsid()
    # Each line then belongs to its step, and survives a kill.
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.write_through:
        sys.stdout.reconfigure(line_buffering=True)
    mode, name = options["mode"], sys.argv[0]
    code = _prepare_path(mode, name)
    forget_shadowed(set(sys.modules) - loaded)
    if mode == "check":
        _module("playback").serve(name)
    sys.meta_path.insert(0, import_hooks)
    libraries.install(options["clock"])
    if options["clock"] != "real":
        clock.install()
    on_import("asyncio", lambda _: _module("loops").install())
    os.register_at_fork(after_in_child=_leave_fork_alone)
    atexit.register(_tell_of_exit)
    if "forks" in options:
        __import__("asyncio")
        _module("forks").serve(lambda seeded: _run(mode, code, options | _parse(seeded)))
    _run(mode, code, options | _parse(wire.receive().decode()))


def _ask_before_reading_modes() -> None:
    """The debugger lends its terminal to a program that the kernel has suspended for using it.

    Reading the modes does not count as a use, and `getpass` would work with the debugger's own.
    """
    import termios

    def use(descriptor: Any) -> None:
        with suppress(termios.error, TypeError, ValueError):
            termios.tcdrain(descriptor)

    hooks.before(termios, "tcgetattr", use)


def _parse(options: str) -> dict[str, str]:
    return dict(option.split("=", 1) for option in options.split())


def _module(name: str) -> Any:
    """A part of the driver that is loaded only for the programs that need it."""
    return getattr(__import__(f"_loopdbg.{name}"), name)


def _prepare_path(mode: str, name: str) -> Any:
    """Sets the path and arguments as `python` would. Gives the code, if the program is a file."""
    is_safe = getattr(sys.flags, "safe_path", False)
    if not is_safe:
        del sys.path[0]  # It is our own folder.
    sys.orig_argv[1:] = ["-m", *sys.argv] if mode == "module" else sys.argv
    path = os.path.join(os.getcwd(), name)
    if mode != "module" and _is_importable_from(path):
        sys.path.insert(0, path)
        return None
    if not is_safe:
        sys.path.insert(
            0, os.getcwd() if mode == "module" else os.path.dirname(os.path.realpath(name))
        )
    if mode != "file":
        return None
    frames.main = os.path.abspath(name)
    return compiled(frames.main)


def _is_importable_from(path: str) -> bool:
    """Whether it is a folder or a zip archive, which `python` runs by its `__main__`."""
    for hook in sys.path_hooks:
        with suppress(ImportError):
            return bool(hook(path))
    return False


def _leave_fork_alone() -> None:
    """A process that the program forks is not watched."""
    if not is_forking:
        wire.disconnect()
        hooks.remove_all()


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


def _run(mode: str, code: Any, options: dict[str, str]) -> None:
    wire.budget = int(options["steps"])
    wire.expects_quick_answers = "forks" not in options
    if options["seed"]:
        on_import("random", lambda module: module.seed(int(options["seed"])))
    on_import("asyncio", lambda _: _module("loops").start(options["late"]))
    # A seed on the virtual clock finds its own deadlock, and nobody waits for its records.
    if "forks" not in options or options["clock"] == "real":
        pokes.start()
    if options["clock"] == "sealed":
        _module("sealed").seal()
    module = ModuleType("__main__")
    # The interpreter would empty this module's globals if it were dropped.
    sys.modules["_loopdbg.boot"], sys.modules["__main__"] = sys.modules["__main__"], module
    vars(module)["__builtins__"] = builtins
    # Only some versions give a script these.
    stock = vars(sys.modules["_loopdbg.boot"])
    if "__annotations__" in stock:
        vars(module)["__annotations__"] = {}
    if "__cached__" in stock:
        vars(module)["__cached__"] = None
    try:
        if code is None:
            _run_module(sys.argv[0] if mode == "module" else None)
        else:
            loader = SourceFileLoader("__main__", frames.main)
            vars(module).update(__file__=frames.main, __loader__=loader)
            exec(code, vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        sys.exit(_tell_of(error))


def _run_module(name: str | None) -> None:
    """Without a name, it is the `__main__` of the folder or archive at the front of the path."""
    runpy: Any = __import__("runpy")
    try:
        if name is None:
            if PathFinder.find_spec("__main__", sys.path[:1]) is None:
                refuse(f"{sys.argv[0]} has no __main__.py")
        else:
            runpy._get_module_details(name)
    except ImportError as error:
        refuse(str(error))
    except SyntaxError as error:
        _refuse_syntax(error)
    runpy._run_module_as_main(name or "__main__", name is not None)


def _tell_of(error: BaseException) -> int:
    """Reports an exception that ends the program, and gives the exit status."""
    if isinstance(error, BrokenPipeError) and _is_unread(1):
        wire.send(bytes([wire.EXITING, wire.PIPE_CLOSED]))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    with suppress(Exception):
        wire.send(bytes([wire.EXITING, wire.RAISED]) + frames.raised(error, frames.origin(error)))
        frames.hide_ours(error)
    is_interrupt = isinstance(error, KeyboardInterrupt)
    # The traceback of an interrupt that we sent would read as a fault of the program's.
    if not (is_interrupt and wire.buffer[wire.INTERRUPT] == wire.BY_LOOPDBG):
        sys.excepthook(type(error), error, error.__traceback__)
    return 130 if is_interrupt else 1


def _is_unread(descriptor: int) -> bool:
    poll = select.poll()
    poll.register(descriptor, select.POLLERR)
    return bool(poll.poll(0))


def _tell_of_exit() -> None:
    hooks.guarded(libraries.note_foreign_loops)
    wire.send(bytes([wire.EXITING, wire.ORDERLY]))
