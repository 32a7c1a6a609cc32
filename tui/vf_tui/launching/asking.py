"""`vf-tui ask` in a process of its own, for the screens."""

import atexit
import json
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from vf_engine.errors import InputError

_TAIL_BYTES = 2000


@dataclass(frozen=True)
class AskRequest:
    """As it was typed."""

    question: str = ""
    name: str = ""
    answer: str = "yes-no"
    model: str = ""
    url: str = ""
    key_var: str = ""
    flags: str = ""

    def arguments(self, run: Path, where: str) -> list[str]:
        """Raises InputError."""
        try:
            flags = shlex.split(self.flags)
        except ValueError:
            raise InputError("a quote in the flags is not closed") from None
        named = {
            "--name": self.name,
            "--answer": self.answer,
            "--where": where,
            "--model": self.model,
            "--client.base-url": self.url,
            "--client.api-key-var": self.key_var,
        }
        given = [f"{flag}={value}" for flag, value in named.items() if value]
        # The space keeps a question that begins with a dash from being read as a flag.
        return ["ask", str(run.absolute()), f" {self.question}", *given, *flags]


class AskProcess:
    """It ends with the viewer, so that nothing is spent unseen. Asking again goes on from there."""

    def __init__(self, arguments: list[str]) -> None:
        self._stdout, self._stderr = TemporaryFile(), TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "vf_tui.cli.piped"],
            stdin=subprocess.PIPE,
            stdout=self._stdout,
            stderr=self._stderr,
        )
        assert self._process.stdin is not None
        with suppress(BrokenPipeError), self._process.stdin:
            self._process.stdin.write(json.dumps(arguments).encode())
        atexit.register(self.stop)

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    @property
    def output(self) -> str:
        return _tail(self._stdout)

    @property
    def last_words(self) -> str:
        return _tail(self._stderr).rpartition("\n")[2].removeprefix("vf-tui: ")

    def stop(self) -> None:
        self._process.terminate()


def _tail(file: IO[bytes]) -> str:
    start = max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES)
    return os.pread(file.fileno(), _TAIL_BYTES, start).decode(errors="replace").strip()
