"""Making room for a replay in the folder of the one before it, as `--watch` does."""

import time

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.live import Command
from vf_engine.read.formats.journal.run import JournalRun

_POLL_SECONDS = 0.01


def discard_replay(folder: RunFolder, run_id: str, patience: float) -> None:
    """Any other run that is there is left alone, and so are the user's notes. Raises InputError."""
    if not folder.journal.exists() or (earlier := JournalRun(folder)).store.started.id != run_id:
        return
    try:
        if folder.has_writer():
            earlier.command(Command("stop"))
        give_up = time.monotonic() + patience
        while folder.has_writer():
            if time.monotonic() > give_up:
                raise InputError(f"the last replay in {folder.shown} would not stop")
            time.sleep(_POLL_SECONDS)
        for path in (folder.journal, folder.logprobs, folder.traces, folder.config, folder.log):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"can't clear {folder.shown}: {error.strerror}") from None
