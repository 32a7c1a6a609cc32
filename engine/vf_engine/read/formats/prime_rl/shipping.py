"""The step that each episode of a training run counts under, and its advantage.

An episode is saved when it arrives. Which batch shipped it is decided later, and saved elsewhere:
in annotations, or by the older writer as a second copy in that step's folder.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from vf_engine.coerce import as_float, as_text
from vf_engine.read.formats.jsonl.compressed import GAP, LOST
from vf_engine.read.formats.jsonl.files import FollowedFile
from vf_engine.read.formats.jsonl.parsing import UNREADABLE, cleaned, load, why_unreadable
from vf_engine.read.formats.prime_rl.layout import Layout
from vf_engine.read.formats.saved.intake import EpisodeSummary
from vf_engine.read.reader import Damage
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

_LEADING_ID = re.compile(rb'\{(?:"version": ?\d+, ?)?"id": ?"([^"\\]*)"')
"""It spares parsing a copy's token arrays."""


class _Stamp(Struct, gc=False):
    step: int | None = None


class _Info(Struct, gc=False):
    ship: _Stamp | None = None
    arrival: _Stamp | None = None
    effective: Any = None
    advantage: Any = None


class _Annotation(Struct, gc=False):
    trace_id: str
    info: _Info | None = None


_annotations = msgspec.json.Decoder(_Annotation, strict=False)


class Shipping:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.landed: dict[str, Row] = {}
        """By the ids that those files use: an annotation's trace, or a copy's episode."""
        self.damage: list[Damage] = []
        self._files: dict[Path, FollowedFile] = {}
        self._unmatched: list[_Annotation] = []
        """What has been read of episodes that have not been."""
        self._traces: dict[Row, dict[str, float | None]] = {}
        """For an episode with several, the advantage of each."""

    def note(self, summary: EpisodeSummary, row: Row) -> None:
        if self._layout.stream:
            for trace_id in summary.trace_ids:
                self.landed[trace_id] = row
            if summary.trace_ids[1:]:
                self._traces[row] = dict.fromkeys(summary.trace_ids)
        elif self._layout.steps and summary.id:
            self.landed[summary.id] = row

    def read(self, store: RunStore) -> Iterator[None]:
        """Tells the store what is newly known. Raises Replaced."""
        unmatched, self._unmatched = self._unmatched, []
        for annotation in unmatched:
            self._apply(annotation, store)
        sources: dict[Path, int | None] = dict.fromkeys(self._layout.annotations())
        sources |= {copies.path: copies.step for copies in self._layout.batches()}
        for path, step in sources.items():
            file = self._files.setdefault(path, FollowedFile(path))
            try:
                for lines in file.new_lines():
                    self._take(lines, file, step, store)
                    yield
            except FileNotFoundError:
                # It is being sealed, or the run is being deleted.
                continue
            except OSError as error:
                self._note_damage(Damage(file.current, file.count + 1, why_unreadable(error)))
        store.drop_empty_cohorts()

    def _take(
        self, lines: list[bytes], file: FollowedFile, step: int | None, store: RunStore
    ) -> None:
        for number, line in enumerate(lines, file.count - len(lines) + 1):
            try:
                found = _annotation(line) if step is None else _copy(line, step)
            except UNREADABLE as error:
                if line.strip():
                    why = LOST if line.endswith(GAP[:-1]) else why_unreadable(error)
                    self.damage.append(Damage(file.current, number, why))
            else:
                self._apply(found, store)

    def _note_damage(self, damage: Damage) -> None:
        if damage not in self.damage:
            self.damage.append(damage)

    def _apply(self, annotation: _Annotation, store: RunStore) -> None:
        if (info := annotation.info) is None:
            return
        if (row := self.landed.get(annotation.trace_id)) is None:
            self._unmatched.append(annotation)
            return
        stamp = info.ship or (None if row.is_shipped else info.arrival)
        advantage = as_float(info.advantage)
        if advantage is not None and (traces := self._traces.get(row)):
            traces[annotation.trace_id] = advantage
            known = [each for each in traces.values() if each is not None]
            advantage = sum(known) / len(known)
        is_shipped = bool(info.ship if info.effective is None else info.effective)
        store.annotate(row, stamp.step if stamp else None, is_shipped, advantage)


def _annotation(line: bytes) -> _Annotation:
    try:
        return _annotations.decode(line)
    except ValueError:
        return _annotations.decode(cleaned(line))


def _copy(line: bytes, step: int) -> _Annotation:
    leading = _LEADING_ID.match(line)
    name = leading[1].decode() if leading else as_text(load(line).get("id"))
    return _Annotation(name, _Info(ship=_Stamp(step)))
