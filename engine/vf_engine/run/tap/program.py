"""The tapped command: its variables, its output, and its end."""

import os
import select
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from vf_engine.errors import InputError
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.tap.upstreams import ANTHROPIC, OPENAI
from vf_engine.run.workers.guardian import adopt_orphans, end_orphans

_PLACEHOLDERS = {
    "{url}": (OPENAI, "--client.base-url"),
    "{anthropic_url}": (ANTHROPIC, "--anthropic-url"),
}
_LEFTOVER_SECONDS = 2.0
"""What the command left running gets this long to end by itself."""
_LOG = 1
"""The process's own output is captured, and goes to the run's log."""

Echo = tuple[int, int]
"""The descriptors of the user's stdout and stderr."""


class Program:
    """It has a session of its own, so it gets each signal once, from the tap, and outlives a closed
    terminal. It needs a process to itself, since it reaps every child."""

    def __init__(self, command: list[str], urls: dict[str, str], echo: Echo | None) -> None:
        """`urls` are the tap's, by variable. With `echo`, the command also has the user's stdin.
        Raises InputError."""
        if shutil.which(command[0]) is None:
            raise InputError(f"can't run {command[0]}: there is no such program")
        self.name = _name_of(command)
        self.shows_a_url = any(each in word for each in _PLACEHOLDERS for word in command)
        """In its arguments, which every user of the machine can read."""
        for placeholder, (variable, flag) in _PLACEHOLDERS.items():
            if variable in urls:
                command = [word.replace(placeholder, urls[variable]) for word in command]
            elif any(placeholder in word for word in command):
                raise InputError(f"{placeholder} in the command needs {flag}")
        self._command, self._urls, self._echo = command, urls, echo
        self._process: subprocess.Popen[bytes] | None = None
        self._copiers: list[threading.Thread] = []
        self._has_ended = False

    def start(self, redactor: Redactor) -> None:
        """Raises OSError."""
        adopt_orphans()
        output = subprocess.PIPE if self._echo else None
        self._process = process = subprocess.Popen(
            self._command,
            env=_variables(self._urls),
            stdin=None if self._echo else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        # If the tap is killed outright, this pipe closes, and the command goes too.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -s KILL -- -{process.pid}"],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        for pipe, echo in zip((process.stdout, process.stderr), self._echo or (), strict=False):
            self._copiers.append(
                threading.Thread(target=self._copy, args=(pipe, echo, redactor), daemon=True)
            )
            self._copiers[-1].start()

    def send(self, number: int) -> bool:
        """To it and to what it started. Returns whether any of them was there."""
        if self._process is not None and not self._has_ended:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)
                return True
        return False

    def wait(self) -> int:
        """Blocks until nothing of it is left. Returns its status, or minus the signal."""
        assert self._process is not None
        while (ended := os.wait())[0] != self._process.pid:
            pass
        self._process.returncode = status = os.waitstatus_to_exitcode(ended[1])
        self.send(signal.SIGTERM)
        give_up = time.monotonic() + _LEFTOVER_SECONDS
        while self.send(0) and time.monotonic() < give_up:
            with suppress(ChildProcessError):
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    time.sleep(0.02)
        self.send(signal.SIGKILL)
        self._has_ended = True
        self._guard.kill()
        self._guard.wait()
        end_orphans()
        for copier in self._copiers:
            copier.join()
        return status

    def _copy(self, pipe: IO[bytes], echo: int, redactor: Redactor) -> None:
        """Not by lines, since a question or a progress bar ends none."""
        held = b""
        with pipe, suppress(BrokenPipeError):
            while True:
                data = held + (new := self._read(pipe))
                ready = redactor.settled(data) if new else len(data)
                shown, held = redactor.log(data[:ready]), data[ready:]
                _write(_LOG, shown)
                _write(echo, shown)
                if not new:
                    return

    def _read(self, pipe: IO[bytes]) -> bytes:
        # Where orphans can't be adopted, a daemon may hold the pipe open for ever.
        while not select.select([pipe], [], [], 0.1)[0]:
            if self._has_ended:
                return b""
        return os.read(pipe.fileno(), 1 << 16)


def _write(descriptor: int, data: bytes) -> None:
    """Raises BrokenPipeError, so that the command learns that its reader has left."""
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except BrokenPipeError:
            raise
        except OSError:
            # The terminal was closed, and the run goes on without it.
            return


def _name_of(command: list[str]) -> str:
    """Its arguments may hold a key, so only the name of a script among them is kept."""
    scripts = [word for word in command[1:3] if os.path.isfile(word)]
    return " ".join(Path(word).name for word in (command[0], *scripts[:1]))


def _variables(urls: dict[str, str]) -> dict[str, str]:
    # Python would otherwise hold its output back from a pipe.
    variables = {"PYTHONUNBUFFERED": "1", **os.environ, **urls}
    if any(name.lower() in ("http_proxy", "all_proxy") for name in variables):
        # Or the program would hand the tap's secret, and its own key, to that proxy.
        exempt = variables.get("no_proxy") or variables.get("NO_PROXY")
        if exempt != "*":
            both = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
            variables |= {"no_proxy": both, "NO_PROXY": both}
    return variables
