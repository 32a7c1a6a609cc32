"""The runs under some folders, found and totalled a little at a time."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.types import RunStarted
from vf_engine.read.formats.opening import Location, locate, lone_file, named_run, reader_at
from vf_engine.read.formats.saved.layout import RECORDS
from vf_engine.read.formats.saved.run import SavedRun
from vf_engine.read.reader import RunReader, run_for
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.run import RunStatus
from vf_engine.read.store.totals import Totals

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
    location: Location
    modified: float = 0.0
    started: RunStarted | None = None
    problem: str | None = None
    """Why it can't be opened."""
    status: RunStatus = "unknown"
    planned: int | None = None
    capabilities: Capabilities = field(default_factory=Capabilities)
    totals: Totals | None = None
    """None until its rows have been read."""
    reader: RunReader | None = None
    """Kept only while there is more to read, since it holds every row."""
    seconds_read: float = 0.0

    @property
    def path(self) -> Path:
        location = self.location
        return location.opened_as if isinstance(location, RunFolder) else location.path

    @property
    def is_live(self) -> bool:
        return self.status in ("running", "paused")

    @property
    def env(self) -> str:
        return self.started.env if self.started else "unreadable"

    @property
    def model(self) -> str:
        return self.started.models if self.started else ""

    def open(self) -> RunReader:
        """A reader of its own. Raises InputError."""
        reader = reader_at(self.location)
        if self.is_live and isinstance(reader, SavedRun):
            reader.note_growth()
        return reader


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
        self._not_runs: dict[Path, int] = {}
        """Files of some other kind, with the size that they had."""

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
        if self._scan is not None and run_for(seconds, self._scan):
            self._scan, self._scanned_at, self.has_scanned = None, time.monotonic(), True
        # A huge run takes turns with the others in view, and doesn't hold them up.
        in_view = sorted(first, key=lambda listing: listing.seconds_read)
        for listing in chain(in_view, list(self._unread)):
            if (left := give_up - time.monotonic()) <= 0:
                return
            if listing in self._unread:
                self._read(listing, left)

    def _find_runs(self) -> Iterator[None]:
        found = set()
        for root in self.roots:
            for location in self._under(root):
                if location and (path := Listing(location).path.resolve()) not in found:
                    found.add(path)
                    self._note(self._listing(path, location))
                yield
        for path in self.listings.keys() - found:
            self._unread.pop(self.listings.pop(path), None)
            self.version += 1

    def _listing(self, path: Path, location: Location) -> Listing:
        """A new one where a run of another kind has taken the folder."""
        known = self.listings.get(path)
        if known and type(known.location) is type(location):
            return known
        if known:
            self._unread.pop(known, None)
        self.listings[path] = Listing(location)
        return self.listings[path]

    def _under(self, root: Path) -> Iterator[Location | None]:
        if root.is_file():
            with suppress(InputError):
                yield locate(root)
        for directory, children, files in os.walk(root, followlinks=True):
            folder = Path(directory)
            run = named_run(folder, [*children, *files])
            if run or len(folder.parts) - len(root.parts) >= MAX_DEPTH:
                children.clear()
            children[:] = [name for name in children if name[0] != "." and name not in _SKIPPED]
            yield run
            for name in () if run else filter(RECORDS.fullmatch, files):
                yield self._lone(folder / name)

    def _lone(self, path: Path) -> Location | None:
        if listing := self.listings.get(path.resolve()):
            return listing.location
        with suppress(OSError, InputError):
            if path.is_file() and self._not_runs.get(path) != (size := path.stat().st_size):
                self._not_runs[path] = size
                return lone_file(path)
        return None

    def _note(self, listing: Listing) -> None:
        location = listing.location
        try:
            modified = location.modified()
            if modified == listing.modified and (listing.started or listing.problem):
                return
            has_grown, listing.modified = listing.started is not None, modified
            if listing.reader is None:
                is_live = location.has_writer() if isinstance(location, RunFolder) else has_grown
                listing.status = "running" if is_live else "unknown"
                listing.reader = listing.open()
                listing.started, listing.problem = listing.reader.store.started, None
                self._unread[listing] = None
                self.version += 1
        except (InputError, OSError) as error:
            listing.problem, listing.status = str(error), "unknown"
            if listing.reader is None:
                listing.totals = None
            self.version += 1

    def _read(self, listing: Listing, seconds: float) -> None:
        reader = listing.reader
        assert reader is not None
        env, model = listing.env, listing.model
        reader.catch_up(seconds)
        listing.seconds_read += seconds
        if reader.is_caught_up:
            store = reader.store
            has_moved = (env, model) != (store.started.env, store.started.models)
            self.version += listing.is_live != store.is_live or has_moved
            listing.started, listing.status = store.started, store.status
            listing.planned, listing.totals = store.planned, store.totals
            listing.capabilities = store.capabilities
            listing.reader = reader if store.is_live else None
            del self._unread[listing]
