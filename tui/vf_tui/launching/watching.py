"""`replay --watch`: replaying into one folder whenever the env's source is saved."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import replace

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_tui.launching.process import RunProcess, StartedRun
from vf_tui.launching.setups import Replay

POLL_SECONDS = 0.05
_SETTLE_SECONDS = 0.04
"""An editor may empty, remove or rename a file on the way to saving it."""
_LOAD_PATIENCE_SECONDS = 2
"""How long a load may go on after a later save."""
_Stamps = dict[str, tuple[int, int] | None]


def _stamps(paths: Iterable[str]) -> _Stamps:
    stamps: _Stamps = {}
    for path in paths:
        try:
            status = os.stat(path)
            stamps[path] = status.st_mtime_ns, status.st_size
        except OSError:
            stamps[path] = None
    return stamps


def _files_named(error: str, watched: Iterable[str]) -> list[str]:
    """A module that the env has only now begun to import may be the one at fault."""
    folders = {os.path.dirname(path) for path in watched}
    names = re.findall(r"[\w./-]+\.py\b", error)
    paths = (os.path.join(folder, name) for name in names for folder in folders)
    return [path for path in paths if os.path.isfile(path)]


class ReplayWatch:
    """Nothing here waits. Call `poll` every `POLL_SECONDS`."""

    def __init__(self, replay: Replay, settings: Json, files: Iterable[str]) -> None:
        """`files` are watched until a replay has loaded, and can say which it uses."""
        self._replay = replay
        self._settings = settings
        self.latest: StartedRun | None = None
        self.error: str | None = None
        """Why the source, as it was last saved, can't be replayed."""
        self._played = self._seen = _stamps(files)
        self._seen_at = 0.0
        self._is_closed = self._is_given_up = False
        self.replays = 0
        """How many have started."""
        self._loading: RunProcess | None = None
        self._spare = RunProcess()
        self._launch(None)

    @property
    def is_loading(self) -> bool:
        return self._loading is not None

    @property
    def files(self) -> list[str]:
        return [*self._played]

    def poll(self, on_screen: str | None = None) -> bool:
        """`on_screen` is the id of an episode to play first. Returns whether a replay has just
        begun to load, started, or failed to."""
        if self._loading is not None and self._loading.has_result:
            self._take_result(self._loading)
            return True
        now = time.monotonic()
        if (stamps := _stamps(self._played)) != self._seen:
            self._seen, self._seen_at = stamps, now
        if stamps == self._played or now < self._seen_at + _SETTLE_SECONDS:
            return False
        if self._loading is not None:
            # The code that it is loading may never return, and this save may be the cure.
            if now > self._seen_at + _LOAD_PATIENCE_SECONDS:
                self._loading.interrupt()
                self._is_given_up = True
            return False
        self._played = stamps
        self._launch(on_screen)
        return True

    def _launch(self, on_screen: str | None) -> None:
        replay, settings = self._replay, self._settings
        if on_screen:
            replay = replace(replay, play_first=(on_screen,))
        if self.latest:
            folder = self.latest.folder
            replay = replace(replay, replaces=self.latest.id)
            place = {"name": folder.name, "dir": None}
            settings = {**settings, "output_dir": str(folder.parent), "run": place}
        self._loading, self._is_given_up = self._spare, False
        self._loading.start(settings, replay)

    def _take_result(self, loading: RunProcess) -> None:
        # Not before now, or its imports would take a core from the replay that is loading.
        self._loading, self._spare = None, RunProcess()
        try:
            self.latest, self.error = loading.result(), None
        except InputError as error:
            if self._is_given_up:
                return
            self.error = str(error)
            self._played = _stamps(_files_named(self.error, self._played)) | self._played
            return
        self.replays += 1
        # A file that was saved while it loaded keeps its old stamp, and so is replayed again.
        self._played = _stamps(self.latest.files) | self._played

    def close(self) -> None:
        """A replay that has started goes on to its end."""
        if self._loading is not None:
            self._loading.interrupt()
        elif not self._is_closed:
            self._spare.discard()
        self._is_closed = True
