"""Reading the files of a job's trials."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from vf_engine.coerce import as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.base import last_modified, names_in
from vf_engine.read.formats.harbor.layout import CONFIG, RESULT, TRAJECTORY
from vf_engine.read.formats.harbor.linking import PROBLEMS, Linker
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, load
from vf_engine.read.formats.saved.documents import is_inside, read_inside
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import masked, secrets_in

_LOGS = (
    "trial.log",
    "exception.txt",
    "agent/*.txt",
    "verifier/test-stderr.txt",
    "verifier/test-stdout.txt",
)
"""The last is shown first."""


class JobFiles:
    def __init__(self, folder: Path, redactor: Redactor) -> None:
        """`folder` is a job's, or a lone trial's. Nothing outside it is read."""
        self._folder, self._redactor = folder, redactor

    def _json(self, path: Path) -> Json:
        """Less any secret. Raises OSError, or what a damaged record does."""
        saved = load(read_inside(path, self._folder))
        config = saved if path.name == CONFIG else saved.get("config")
        self._redactor.learn(secrets_in(config))
        shown: Json = self._redactor.values(
            masked(saved) if config is saved else saved | {"config": masked(config)}
        )
        return shown

    def optional(self, path: Path) -> Json:
        """Empty if it can't be read."""
        with suppress(OSError, *UNREADABLE):
            return self._json(path)
        return {}

    def record(self, trial: Path) -> Json:
        """Raises OSError, or what a damaged record does."""
        return self.record_and_links(trial)[0]

    def record_and_links(self, trial: Path) -> tuple[Json, list[Path]]:
        """With the trajectory files that it was made from."""
        has_ended = (trial / RESULT).exists()
        if has_ended:
            result = self._json(trial / RESULT)
        else:
            began = datetime.fromtimestamp(last_modified([trial / CONFIG]), UTC).isoformat()
            result = {
                "config": self._json(trial / CONFIG),
                "trial_name": trial.name,
                "started_at": began,
            }
        linker, trajectories = Linker(self._folder, self._redactor), list[Json]()
        for agent in _agent_folders(trial, result):
            if (agent / TRAJECTORY).is_symlink() or (agent / TRAJECTORY).exists():
                trajectories += filter(None, [linker.follow(agent, TRAJECTORY)])
        record = {
            "result": result,
            "has_ended": has_ended,
            "trajectories": trajectories,
            PROBLEMS: linker.problems,
        }
        return record, list(linker.files.values())

    def job_logs(self) -> list[Path]:
        return self._readable([self._folder / "job.log"])

    def logs_in(self, trial: Path) -> list[Path]:
        patterns = [each for name in _LOGS for each in (name, f"steps/*/{name}")]
        return self._readable(
            [path for pattern in patterns for path in sorted(trial.glob(pattern))]
        )

    def _readable(self, paths: list[Path]) -> list[Path]:
        return [
            path
            for path in paths
            if is_inside(path, self._folder) and path.is_file() and path.stat().st_size
        ]


def agent_files(trial: Path) -> list[Path]:
    """Its trajectories, and whatever else its agents wrote beside them."""
    return [agent / name for agent in _agent_folders(trial, {}) for name in names_in(agent)]


def _agent_folders(trial: Path, result: Json) -> list[Path]:
    """A trial of several steps has one for each, in the order that its result lists them."""
    order = [as_text(step.get("step_name")) for step in as_dicts(result.get("step_results"))]
    names = sorted(names_in(trial / "steps"), key=lambda name: ([*order, name].index(name), name))
    return [*(trial / "steps" / name / "agent" for name in names), trial / "agent"]
