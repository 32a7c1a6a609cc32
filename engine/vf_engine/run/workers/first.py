"""The worker that loads the env for the run, before the run has a loop."""

import os
import sys
from typing import Any

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.run.workers import messages
from vf_engine.run.workers.process import WorkerProcess


class FirstWorker:
    """It starts loading at once, so the run can meanwhile do its own imports."""

    def __init__(self, settings: Json, process: WorkerProcess) -> None:
        self.load = messages.Load(settings, os.getcwd(), [*sys.path])
        self._process: WorkerProcess | None = process
        process.tell(messages.packed([self.load]))

    def ask(self, question: messages.Question) -> Any:
        """Raises InputError."""
        assert self._process is not None
        self._process.tell(messages.packed([question]))
        return self.answer()

    def answer(self) -> Any:
        """Raises InputError."""
        assert self._process is not None
        unpacker = messages.Unpacker()
        while received := self._process.hear():
            for answer in unpacker.feed(received):
                if isinstance(answer, messages.Refused):
                    self.dismiss()
                    raise InputError(answer.why)
                return answer.answer
        process, self._process = self._process, None
        raise InputError(f"the env's process {process.wait().how} while it was loading")

    def take(self) -> WorkerProcess | None:
        """Once only."""
        process, self._process = self._process, None
        return process

    def dismiss(self) -> None:
        if process := self.take():
            process.wait()
