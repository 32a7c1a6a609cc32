"""What every screen and command asks of a run, whatever wrote it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from vf_engine.events import live
from vf_engine.events.folder import shown_path
from vf_engine.jsonio import Json
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.measurements import Measurements
from vf_engine.read.store.reward_choice import RewardChoice
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.transcripts import Transcript
from vf_engine.read.training import TrainerFiles
from vf_engine.redaction.redactor import Redactor

_STEP_SECONDS = 0.005


class Sieve(NamedTuple):
    """Tells from its stored JSON that a record can't be wanted, which spares parsing it."""

    needles: tuple[bytes, ...]
    """A wanted one holds at least one of these."""
    ignores_case: bool
    """The needles are then in lower case."""

    def keeps(self, data: bytes) -> bool:
        return any(map((data.lower() if self.ignores_case else data).__contains__, self.needles))

    def places(self, block: bytes) -> Iterator[int]:
        """One or more in each of its lines that is kept."""
        block = block.lower() if self.ignores_case else block
        for needle in self.needles:
            found = block.find(needle)
            while found >= 0:
                yield found
                found = block.find(needle, block.find(b"\n", found) + 1 or len(block))

    @classmethod
    def of_any(cls, sieves: Sequence["Sieve"]) -> "Sieve":
        ignores_case = any(sieve.ignores_case for sieve in sieves)
        needles = [needle for sieve in sieves for needle in sieve.needles]
        return cls(tuple(map(bytes.lower, needles) if ignores_case else needles), ignores_case)


class Damage(NamedTuple):
    """A line that was skipped, or some other part of a file."""

    file: Path
    line: int
    """0 in a file that isn't read by lines."""
    why: str

    def __str__(self) -> str:
        return f"{f'line {self.line}' if self.line else 'part'} of {self.file}: {self.why}"


def run_for(seconds: float, steps: Iterator[object]) -> bool:
    """Returns whether the steps came to their end. If not, they can be taken up again."""
    give_up = monotonic() + seconds
    return all(monotonic() < give_up for _ in steps)


class EpisodeReader(ABC):
    """Loads one episode, and keeps level with its row."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.detail = EpisodeDetail(row.number)
        """An observed episode's is replaced whenever it grows."""

    @property
    @abstractmethod
    def is_caught_up(self) -> bool: ...

    @abstractmethod
    def catch_up(self, seconds: float = math.inf) -> None: ...


class RunReader(ABC):
    def __init__(self, path: Path, store: RunStore) -> None:
        self.path = path
        """The run's folder, or its lone file."""
        self.store = store
        self.is_caught_up = False
        self.damage: list[Damage] = []
        self.redactor = Redactor()
        """For text that its writer didn't scrub."""
        self.measured = 0.0
        """How far `measure` has got, from 0 to 1."""
        self.reward_choice: RewardChoice | None = None
        self.read_errors = 0
        """Rises with each episode that can't be read back."""
        self.restarts = 0
        """Rises when the run is deleted or replaced. Rows from before are then of no run."""

    @property
    def shown(self) -> str:
        return shown_path(self.path)

    @abstractmethod
    def catch_up(self, seconds: float = math.inf) -> bool:
        """Read new rows for about that long at most. Returns whether anything changed."""

    @abstractmethod
    def measure(self, seconds: float = math.inf) -> bool:
        """Measure rows for about that long at most. Returns whether all are measured."""

    def measuring(self, rows: Sequence[Row]) -> Iterator[None]:
        """Measure at least these rows, in steps."""
        while not self.measure(_STEP_SECONDS):
            yield

    @abstractmethod
    def measurements_of(self, row: Row) -> Measurements | None:
        """Of one episode, at once. None if it can't be read."""

    @abstractmethod
    def episode(self, row: Row) -> EpisodeReader: ...

    @abstractmethod
    def details(self, rows: Sequence[Row]) -> Iterator[tuple[Row, EpisodeDetail]]:
        """Many episodes in full. It is quickest in the order of the store's rows."""

    @abstractmethod
    def transcripts(self, rows: Sequence[Row], sieve: Sieve | None = None) -> Iterator[Transcript]:
        """One for each row, and several times quicker than `details`. One that the sieve leaves
        out may be empty."""

    @property
    def shared_bytes(self) -> int:
        """About the size of its episodes, if forks of this process can read them; otherwise 0."""
        return 0

    def version(self) -> str | None:
        """Stands for the files that its rows were made from. None unless those are at rest, and
        have been read to their end."""
        return None

    def infos(self, rows: Sequence[Row]) -> Iterator[list[Json]]:
        """For each row, the `info` of each of its final traces."""
        for _, detail in self.details(rows):
            final = (trace for trace in detail.traces.values() if not trace.is_abandoned)
            yield [trace.outcome.info for trace in final if trace.outcome]

    @abstractmethod
    def tasks(self, rows: Sequence[Row]) -> Iterator[Json | None]:
        """Each row's task data; None until it has started."""

    @abstractmethod
    def stored_bytes(self, row: Row) -> int:
        """About how much must be read to load the episode."""

    @abstractmethod
    def raw(self, row: Row) -> object:
        """The episode as it is stored, less any secret."""

    @abstractmethod
    def settings(self) -> Json:
        """The run's config, less any secret; empty where none was saved."""

    @abstractmethod
    def logs(self) -> list[Path]: ...

    def episode_logs(self, row: Row) -> list[Path]:
        """Files that hold what one episode printed, and nothing else."""
        return []

    def taking_rewards(self) -> Iterator[None]:
        """Give the rows that are new the reward that the user chose, if they chose one."""
        if self.reward_choice:
            yield from self.reward_choice.steps(self.store, self.measuring, self.tasks)

    @property
    @abstractmethod
    def notes_file(self) -> Path:
        """Where stars and notes on its episodes are kept."""

    @property
    def trainer(self) -> TrainerFiles:
        return TrainerFiles()

    def logprobs(self, stored: str) -> str | None:
        """Those of a call, packed, from what its event holds. None if they are lost."""
        return stored

    def fingerprints(self, rows: Sequence[Row]) -> Iterator[str]:
        """For each row, what a note holds on to."""
        return (row.id for row in rows)

    def note_growth(self) -> None:  # noqa: B027
        """Its files were just seen to grow, so a run that doesn't record its status is live."""

    def take_tokens(self) -> bool:
        """Take in the tokens that have arrived, without waiting. Returns whether there were any."""
        return False

    def command(self, command: live.Command) -> live.Answer:
        """Waits for the run's answer."""
        return live.Answer(False, "another program wrote this run, so it can only be watched")

    def close(self) -> None:  # noqa: B027
        """Let go of whatever is held open, and drop any pass, which ends its processes."""
