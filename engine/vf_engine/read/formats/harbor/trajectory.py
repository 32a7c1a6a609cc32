"""A trajectory by itself, followed while it grows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vf_engine.coerce import as_dict
from vf_engine.errors import InputError
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.read.formats.harbor.atif import lone_episode
from vf_engine.read.formats.harbor.layout import ATIF_CAPABILITIES
from vf_engine.read.formats.harbor.linking import PROBLEMS, Linker
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.documents import DocumentSource, Stamp, stamp_of
from vf_engine.read.formats.saved.episode_events import summary_of
from vf_engine.read.formats.saved.episodes import SavedEpisode
from vf_engine.read.formats.saved.intake import Intake
from vf_engine.read.store.rows import Row
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked, secrets_in


class TrajectorySource(DocumentSource):
    capabilities = ATIF_CAPABILITIES

    def __init__(self, path: Path, name: str, redactor: Redactor) -> None:
        self._path, self._redactor = path, redactor
        self._stamps: dict[Path, Stamp | None] = {path: None}
        self._row: Row | None = None
        try:
            spec = self.episode(self._load()).traces[0].spec
        except (OSError, *UNREADABLE) as error:
            raise InputError(f"{path} can't be read: {why_unreadable(error)}") from None
        env, agents = (spec.harness if spec else "") or name, {"agent": spec} if spec else {}
        self.started = RunStarted(0, 0.0, "", name, env, agents, None, engine="ATIF")

    def _load(self) -> Json:
        # The file that the user named may itself be a link.
        path = self._path.resolve()
        linker = Linker(path.parent, self._redactor)
        trajectory = linker.load(path)
        self._files = list(linker.files.values())
        self._redactor.learn(secrets_in(trajectory.get("agent")))
        agent = as_dict(trajectory.get("agent"))
        agent["extra"] = masked(agent.get("extra"))
        return trajectory | {PROBLEMS: linker.problems}

    def read(self, intake: Intake) -> Iterator[None]:
        stamps = {path: stamp_of(path) for path in self._files}
        intake.is_lost = not self._path.exists()
        if stamps != self._stamps:
            # It may be caught while it is written anew, and is then read at the next look.
            with suppress(OSError, *UNREADABLE):
                summary, self._stamps = summary_of(self.episode(self._load())), stamps
                if self._row:
                    intake.replace(self._row, summary.row)
                    intake.added += 1
                else:
                    self._row = intake.add(summary)
                    intake.settle()
        yield

    def load(self, row: Row) -> Json:
        return self._load()

    def episode(self, record: Json) -> SavedEpisode:
        return lone_episode(record)

    def task_data(self, row: Row, record: Json) -> Json:
        return self.episode(record).task

    def saved_id(self, row: Row, record: Json) -> str | None:
        return self._path.name

    def stored_bytes(self, row: Row) -> int:
        return sum(stamp[1] for stamp in self._stamps.values() if stamp)
