"""Loading a trajectory with those that it refers to, which must lie inside the run."""

import os
from collections.abc import Iterator
from pathlib import Path

from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, why_unreadable
from vf_engine.read.formats.saved.documents import document, read_inside
from vf_engine.redaction.redactor import Redactor

CONTINUED, LINKED, PROBLEMS = "continued_trajectory", "trajectory", "unread_files"
"""Keys that are added: beside each reference, what it refers to; and what couldn't be read."""


def references(step: Json) -> Iterator[tuple[Json, Json]]:
    """To sub-agents, each after the result that holds it."""
    for result in as_dicts(as_dict(step.get("observation")).get("results")):
        for reference in as_dicts(result.get("subagent_trajectory_ref")):
            yield result, reference


class Linker:
    def __init__(self, run: Path, redactor: Redactor) -> None:
        self._run, self._redactor = run, redactor
        self.files: dict[str, Path] = {}
        """All that were asked for. None is read twice, so references may form cycles."""
        self.problems: list[str] = []

    def load(self, path: Path) -> Json:
        """Raises OSError, or what a damaged record does."""
        self.files[os.path.realpath(path)] = path
        trajectory = document(read_inside(path, self._run), self._redactor)
        self._link(trajectory, path.parent)
        return trajectory

    def _link(self, trajectory: Json, folder: Path) -> None:
        for embedded in as_dicts(trajectory.get("subagent_trajectories")):
            self._link(embedded, folder)
        for step in as_dicts(trajectory.get("steps")):
            for _, reference in references(step):
                if linked := self.follow(folder, reference.get("trajectory_path")):
                    reference[LINKED] = linked
        if continued := self.follow(folder, trajectory.get("continued_trajectory_ref")):
            trajectory[CONTINUED] = continued

    def follow(self, folder: Path, name: object) -> Json | None:
        try:
            if name and os.path.realpath(path := folder / as_text(name)) not in self.files:
                return self.load(path)
        except (OSError, *UNREADABLE) as error:
            why = "it is missing" if isinstance(error, FileNotFoundError) else why_unreadable(error)
            self.problems.append(f"{as_text(name)}: {why}")
        return None
