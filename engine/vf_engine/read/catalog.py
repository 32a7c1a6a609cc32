"""The runs under some folders, found and totalled a little at a time."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.types import RunStarted
from vf_engine.read.formats.base import Format
from vf_engine.read.formats.opening import listed_file, locate, named_run, possible_runs, reader_of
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
        # Where Inspect and Harbor write.
        *filter(Path.is_dir, (Path(os.environ.get("INSPECT_LOG_DIR") or "logs"), Path("jobs"))),
    ]


@dataclass(eq=False)
class Listing:
    found_run: Format
    reward: str | None = None
    """The part or column that is taken as the reward."""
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
        return self.found_run.path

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
        reader = reader_of(self.found_run, self.reward)
        if self.is_live:
            reader.note_growth()
        return reader


class Catalog:
    def __init__(self, roots: list[Path], reward: str | None = None) -> None:
        self.roots = roots
        self._reward = reward
        self.listings: dict[Path, Listing] = {}
        self.has_scanned = False
        self.version = 0
        """Rises when a run appears, goes, or starts or stops being live."""
        self.totalled = 0
        """Rises when a run's totals have been read."""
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
            for found_run in self._under(root):
                if found_run and (path := found_run.path.resolve()) not in found:
                    found.add(path)
                    self._note(self._listing(path, found_run))
                yield
        for path in self.listings.keys() - found:
            self._unread.pop(self.listings.pop(path), None)
            self.version += 1

    def _listing(self, path: Path, found_run: Format) -> Listing:
        """A new one where a run of another kind has taken the folder."""
        known = self.listings.get(path)
        if known and type(known.found_run) is type(found_run):
            return known
        if known:
            self._unread.pop(known, None)
        self.listings[path] = Listing(found_run, self._reward)
        return self.listings[path]

    def _under(self, root: Path) -> Iterator[Format | None]:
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
            if run is None:
                for name in possible_runs(files):
                    yield self._lone(folder / name)

    def _lone(self, path: Path) -> Format | None:
        if listing := self.listings.get(path.resolve()):
            return listing.found_run
        with suppress(OSError):
            if path.is_file() and self._not_runs.get(path) != (size := path.stat().st_size):
                self._not_runs[path] = size
                return listed_file(path)
        return None

    def _note(self, listing: Listing) -> None:
        found_run = listing.found_run
        try:
            modified = found_run.modified()
            if modified == listing.modified and (listing.started or listing.problem):
                return
            has_grown, listing.modified = listing.started is not None, modified
            if listing.reader is None:
                has_writer = found_run.has_writer()
                is_live = has_grown if has_writer is None else has_writer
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
            if listing.is_live != store.is_live or has_moved:
                self.version += 1
            listing.started, listing.status = store.started, store.status
            listing.planned, listing.totals = store.planned, store.totals
            listing.capabilities = store.capabilities
            listing.reader = reader if store.is_live else None
            del self._unread[listing]
            self.totalled += 1
