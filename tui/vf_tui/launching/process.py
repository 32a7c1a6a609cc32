"""A run's own process, from its start until it has a folder to show."""

import json
import os
import pickle
import select
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_tui.launching.setups import SetUp

_LAUNCH_DIRECTORY = os.getcwd()


class DiedLoading(InputError):
    pass


class StartedRun(NamedTuple):
    folder: Path
    id: str
    files: list[str]
    """The env's source, and the files that its settings name."""
    urls: dict[str, str] = {}
    """Of a tap with no command, by variable."""

    def report(self) -> str:
        """The line with which a run's process tells `RunProcess.result` of it."""
        return json.dumps({**self._asdict(), "folder": str(self.folder)})


def refusal_report(why: str) -> str:
    """In place of `StartedRun.report`."""
    return json.dumps({"error": why})


class RunProcess:
    """It begins by importing the engine, so one that is made early is quick when it is wanted.

    It has its own session, so that a closed terminal doesn't reach it. The settings go by pipe,
    because a header's value on a command line could be read by anyone, for hours.
    """

    def __init__(self, module: str = "vf_tui.cli.background") -> None:
        self._unsent = b""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            cwd=_LAUNCH_DIRECTORY if os.path.isdir(_LAUNCH_DIRECTORY) else None,
        )

    def start(self, settings: Json, set_up: SetUp | list[str]) -> None:
        """A tap's process takes its command in place of a set-up."""
        assert self._process.stdin is not None
        os.set_blocking(self._process.stdin.fileno(), False)
        self._unsent = pickle.dumps((settings, set_up))
        self._send()

    def _send(self) -> None:
        """As much as the pipe takes. The process reads nothing until it has done its imports."""
        pipe = self._process.stdin
        assert pipe is not None
        try:
            while self._unsent:
                self._unsent = self._unsent[os.write(pipe.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            # It has died, and `result` says so.
            self._unsent = b""
        pipe.close()

    @property
    def has_result(self) -> bool:
        assert self._process.stdout is not None
        self._send()
        return bool(select.select([self._process.stdout], [], [], 0)[0])

    def result(self) -> StartedRun:
        """Waits for the env to load. Raises InputError."""
        assert self._process.stdin is not None and self._process.stdout is not None
        while self._unsent:
            select.select([], [self._process.stdin], [])
            self._send()
        with self._process.stdout:
            line = self._process.stdout.readline()
        if not line:
            status = self._process.wait()
            raise DiedLoading(f"the run's process died while loading (exit status {status})")
        report = json.loads(line)
        if "error" in report:
            raise InputError(report["error"])
        return StartedRun(Path(report.pop("folder")), **report)

    def interrupt(self, number: int = signal.SIGTERM) -> None:
        """A run that has started saves what is in flight."""
        self._process.send_signal(number)

    def discard(self) -> None:
        """For one that was never given a run."""
        self._process.kill()
        self._process.communicate()


class Launch:
    """One run's start, for a screen. Nothing here waits."""

    def __init__(self, set_up: SetUp, settings: Json) -> None:
        self.latest: StartedRun | None = None
        self.error: str | None = None
        self._loading: RunProcess | None = RunProcess()
        self._loading.start(settings, set_up)

    def poll(self) -> bool:
        """Returns whether it has just started, or failed to."""
        if self._loading is None or not self._loading.has_result:
            return False
        loading, self._loading = self._loading, None
        try:
            self.latest = loading.result()
        except InputError as error:
            self.error = str(error)
        return True

    def close(self) -> None:
        """A run that has started goes on."""
        if self._loading is not None:
            self._loading.interrupt()
