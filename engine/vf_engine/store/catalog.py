"""The runs under some folders, found and totalled a little at a time."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.types import RunStarted
from vf_engine.store.follower import RunFollower
from vf_engine.store.run import RunStatus
from vf_engine.store.totals import Totals

RESCAN_SECONDS = 5.0
MAX_DEPTH = 8
_SKIPPED = {"node_modules", "__pycache__", "site-packages"}


def default_roots() -> list[Path]:
    environments = Path(os.environ.get("VF_ENV_DIR") or "environments")
    return [
        Path(os.environ.get("VF_OUTPUTS_DIR") or "outputs"),
        *sorted(environments.glob("*/outputs")),
    ]


@dataclass(eq=False)
class Listing:
    folder: RunFolder
    modified: float = 0.0
    started: RunStarted | None = None
    problem: str | None = None
    """Why it can't be opened."""
    status: RunStatus = "unknown"
    planned: int = 0
    totals: Totals | None = None
    """None until its journal has been read."""
    follower: RunFollower | None = None
    """Kept only while there is more to read, since it holds every row."""

    @property
    def is_live(self) -> bool:
        return self.status in ("running", "paused")

    @property
    def env(self) -> str:
        return self.started.env if self.started else "unreadable"

    @property
    def model(self) -> str:
        return self.started.models if self.started else ""


class Catalog:
    def __init__(self, roots: list[Path]) -> None:
        self.roots = roots
        self.listings: dict[Path, Listing] = {}
        self.has_scanned = False
        self.version = 0
        """Rises when a run appears, goes, or starts or stops being live."""
        self._scan: Iterator[None] | None = None
        self._scanned_at = -RESCAN_SECONDS
        self._unread: dict[Listing, None] = {}

    @property
    def is_loading(self) -> bool:
        return self._scan is not None or bool(self._unread)

    def work(self, seconds: float, first: Iterable[Listing] = ()) -> None:
        """For about that long at most. The runs in `first` are totalled before the rest."""
        give_up = time.monotonic() + seconds
        if not self.is_loading:
            self._unread = {each: None for each in self.listings.values() if each.is_live}
            if time.monotonic() > self._scanned_at + RESCAN_SECONDS:
                self._scan = self._find_runs()
        if self._scan is not None and all(time.monotonic() < give_up for _ in self._scan):
            self._scan, self._scanned_at, self.has_scanned = None, time.monotonic(), True
        for listing in chain(first, list(self._unread)):
            if (left := give_up - time.monotonic()) <= 0:
                return
            if listing in self._unread:
                self._read(listing, left)

    def _find_runs(self) -> Iterator[None]:
        found = set()
        for root in self.roots:
            top = root if root.is_dir() or not root.exists() else root.parent
            for directory, children, files in os.walk(top, followlinks=True):
                folder = RunFolder(Path(directory))
                is_run = folder.journal.name in files
                if is_run or len(folder.path.parts) - len(top.parts) >= MAX_DEPTH:
                    children.clear()
                children[:] = [name for name in children if name[0] != "." and name not in _SKIPPED]
                if is_run and (path := folder.path.resolve()) not in found:
                    found.add(path)
                    self._note(path, folder)
                yield
        for path in self.listings.keys() - found:
            self._unread.pop(self.listings.pop(path), None)
            self.version += 1

    def _note(self, path: Path, folder: RunFolder) -> None:
        listing = self.listings.setdefault(path, Listing(folder))
        try:
            modified = folder.journal.stat().st_mtime
            if modified == listing.modified:
                return
            listing.modified = modified
            if listing.follower is None:
                listing.follower = RunFollower(folder)
                listing.started, listing.problem = listing.follower.store.started, None
                listing.status = "running" if folder.has_writer() else "unknown"
                self._unread[listing] = None
                self.version += 1
        except (InputError, OSError) as error:
            listing.problem = str(error)
            self.version += 1

    def _read(self, listing: Listing, seconds: float) -> None:
        follower = listing.follower
        assert follower is not None
        follower.catch_up(seconds)
        if follower.is_caught_up:
            store = follower.store
            self.version += listing.is_live != store.is_live
            listing.started, listing.status = store.started, store.status
            listing.planned, listing.totals = len(store.rows), store.totals
            listing.follower = follower if store.is_live else None
            del self._unread[listing]
