"""Writing the `traces.jsonl` of a tap that was killed before it could."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from vf_engine.events.folder import RunFolder
from vf_engine.run.tap.rows import saved_rows

_UNLESS_DISMISSED = 'exec 3<&0; (read _ <&3 || exec "$@") &'
"""It leaves the tap's family, since the tap ends all its children when its command ends."""


class Rescue:
    """A shell that waits on a pipe, and runs this module if the pipe closes without a word."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._pipe: IO[bytes] | None = None

    def stand_by(self) -> None:
        command = sys.executable, "-P", "-m", __name__, str(self._folder.path)
        shell = subprocess.Popen(
            ["/bin/sh", "-c", _UNLESS_DISMISSED, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        shell.wait()
        self._pipe = shell.stdin

    def dismiss(self) -> None:
        if self._pipe is not None:
            with suppress(BrokenPipeError), self._pipe:
                self._pipe.write(b"\n")


def _write_rows(folder: RunFolder) -> None:
    draft = folder.traces.with_name(f".{folder.traces.name}.new")
    with draft.open("wb") as file:
        file.writelines(saved_rows(folder))
    draft.replace(folder.traces)


if __name__ == "__main__":
    _write_rows(RunFolder(Path(sys.argv[1])))
