"""The files of a run."""

import errno
import fcntl
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_LAUNCH_DIRECTORY = Path.cwd()
"""A resume changes the process's directory, but the user's shell stays where it was."""


JOURNAL = "events.jsonl"


class RunReplacedError(OSError):
    """The path no longer leads to the run that was being read."""

    def __init__(self) -> None:
        super().__init__(errno.ESTALE, "the run was deleted or replaced")


def shown_path(path: Path) -> str:
    """As a shell word, relative where it lies under the working directory."""
    with suppress(ValueError):
        return shlex.quote(str(path.absolute().relative_to(_LAUNCH_DIRECTORY)))
    return shlex.quote(str(path))


@dataclass(frozen=True)
class RunFolder:
    path: Path
    journal_name: str = JOURNAL
    """Another, for a journal that was renamed."""

    @property
    def shown(self) -> str:
        return shown_path(self.path)

    @property
    def opened_as(self) -> Path:
        return self.path if self.journal_name == JOURNAL else self.journal

    @property
    def journal(self) -> Path:
        return self.path / self.journal_name

    @property
    def traces(self) -> Path:
        return self.path / "traces.jsonl"

    @property
    def logprobs(self) -> Path:
        return self.journal.with_suffix(".logprobs")

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def verifiers_config(self) -> Path:
        """Where `vf-replay` looks."""
        return self.path / "configs" / "resolved" / "vf-tui.json"

    @property
    def log(self) -> Path:
        return self.path / "run.log"

    def has_writer(self) -> bool:
        """A run's process holds a lock on the journal, which the system drops when it dies."""
        with self.journal.open("rb") as journal:
            try:
                fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
