"""Hands a user's `run_all` coroutines that replay recorded requests, and notes what it does."""

import json
import signal
import sys
import traceback
import warnings
from time import monotonic, process_time
from types import FrameType, ModuleType
from typing import Any, NoReturn

import loopdbg

from . import wire
from .script import compiled
from .values import result, show
from .wire import refuse


class _Hung(BaseException):
    """Raised into a loop that resumes nobody."""


def serve(path: str) -> NoReturn:
    code = compiled(path)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(20_000)
    while True:
        wire.send(bytes([wire.LISTENING]))
        reply = _Playback(json.loads(wire.receive()), path).run(code)
        wire.send(bytes([wire.REPLY]) + wire.text(json.dumps(reply)))


class _Playback:
    def __init__(self, playbook: dict[str, Any], path: str) -> None:
        self.playbook, self.path = playbook, path
        self.module = ModuleType("checked_loop")
        # For each resume: the task, whether it was thrown, and the value's token.
        self.log: list[tuple[int, bool, str]] = []
        self.outcomes: dict[int, Any] = {}
        self.tokens: dict[int, str] = {}
        self.progress = (0, monotonic(), process_time())

    def run(self, code: Any) -> dict[str, Any]:
        signal.signal(signal.SIGALRM, self.look)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            try:
                run_all = self.load(code)
                given = [self.task(task) for task in range(self.playbook["given"])]
                ending = self.returned(run_all(given))
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            ending = {
                "kind": "hung" if isinstance(error, _Hung) else "raised",
                "text": result(error),
                "line": self.line(error),
                "is_runtime_error": isinstance(error, RuntimeError),
                "is_a_tasks": id(error) in self.tokens,
            }
        return {"log": list(self.log), "ending": ending}

    def load(self, code: Any) -> Any:
        """Each program gets a fresh module, so that a loop may keep its state in globals."""
        names = vars(self.module)
        names.update(
            {name: vars(loopdbg)[name] for name in ("Sleep", "Spawn", "Join", "plain", "outcome")}
        )
        names["__file__"] = self.path
        sys.modules[self.module.__name__] = self.module
        try:
            exec(code, names)
        except BaseException as error:
            what = "never ends" if isinstance(error, _Hung) else f"raises {result(error)}"
            refuse(f"loading {self.path} {what} at line {self.line(error)}")
        if not callable(names.get("run_all")) or names["run_all"] is loopdbg.run_all:
            refuse(f"{self.path} defines no run_all(coros)")
        return names["run_all"]

    def line(self, error: BaseException) -> int | None:
        places = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
        ]
        return next((line for path, line in reversed(places) if path == self.path), None)

    def look(self, _signal: int, _frame: FrameType | None) -> None:
        resumes, wall, cpu = self.progress
        if len(self.log) != resumes:
            self.progress = (len(self.log), monotonic(), process_time())
        elif (
            monotonic() - wall > self.playbook["wall"]
            or process_time() - cpu > self.playbook["cpu"]
        ):
            self.progress = (resumes, monotonic(), process_time())
            raise _Hung

    def token(self, value: Any) -> str:
        return self.tokens.get(id(value)) or show(value)

    async def task(self, task: int) -> Any:
        requests, end = self.playbook["tasks"][task]
        self.log.append((task, False, "None"))
        for verb, number in requests:
            request = vars(self.module)[verb](self.task(number) if verb == "Spawn" else number)
            try:
                self.log.append((task, False, self.token(await request)))
            except Exception as error:
                self.log.append((task, True, self.token(error)))
        if end == "Nothing":
            return None
        # An empty list is false, which trips a loop that tests a value for truth.
        value: Any = [] if end == "Name" else (ValueError, KeyError, RuntimeError)[task % 3](task)
        self.outcomes[task], self.tokens[id(value)] = value, f"@{task}"
        if end == "Raise":
            raise value
        return value

    def returned(self, value: Any) -> dict[str, Any]:
        ending: dict[str, Any] = {"kind": "returned", "text": show(value)}
        if (
            isinstance(value, (tuple, list))
            and len(value) == 2
            and isinstance(value[0], (tuple, list))
        ):
            ending.update(results=[self.token(item) for item in value[0]], end=show(value[1]))
        return ending
