"""The episodes in which findings are looked for: all of a small run, and some tasks of a large."""

from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from vf_engine.jsonio import Json
from vf_engine.read.analysis.content.readings import (
    LENGTHS,
    LOOPED,
    TOOLS,
    MessageReading,
)
from vf_engine.read.analysis.content.texts import PLACES, Content, Place
from vf_engine.read.analysis.findings.leads import Subject
from vf_engine.read.analysis.groups import groups_of
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import MEASUREMENTS, Needs, label_needs
from vf_engine.read.store.rows import Row

_FEWEST, _MOST = 1000, 6000
_PILOT = 24
_CHARS = 5_000_000
"""About how much text is cut into phrases."""
_LEAST_CHARS_A_PLACE = 4000


class Words(Struct, gc=False):
    texts: dict[Place, str]
    """In lower case, of the traces that its reward is for. A very long one lacks its middle."""
    replies: int
    """A hash of them."""


class Episode(Struct, gc=False):
    subject: Subject
    row: Row
    words: Words
    task: Json


class Sample:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self.subjects = subjects
        self.episodes: list[Episode] = []
        self.finished = 0
        """How many there were to choose from."""

    @property
    def is_whole(self) -> bool:
        return len(self.episodes) == self.finished

    @property
    def has_only_flat_tasks(self) -> bool:
        """Then no rollout can be held against another of its task."""
        verdicts = {group.verdict for group in groups_of(each.row for each in self.episodes)}
        return "mixed" not in verdicts and verdicts != {"single"}

    def steps(self) -> Steps[None]:
        """Raises InputError or OSError."""
        for subject in self.subjects:
            rows = [row for row in subject.rows if row.is_finished]
            self.finished += len(rows)
            yield
            size = yield from _affordable(subject, rows, len(self.subjects))
            yield from self._read(subject, (yield from _some_tasks(rows, size)))

    def _read(self, subject: Subject, rows: list[Row]) -> Steps[None]:
        scope = subject.scope
        words = _words_reading(max(_LEAST_CHARS_A_PLACE, _CHARS // max(1, len(rows))))
        needs = MEASUREMENTS | Needs.of(words, TOOLS, LOOPED, LENGTHS) | label_needs(scope)
        try:
            yield from needs.meet(scope, rows)
            read = scope.contents.values(words)
        finally:
            scope.contents.forget(words)
        for row, task in zip(rows, scope.contents.reader.tasks(rows), strict=True):
            if row in read:
                self.episodes.append(Episode(subject, row, read[row], task or {}))
            yield


def _affordable(subject: Subject, rows: list[Row], runs: int) -> Steps[int]:
    """How many episodes to read, going by the length of a few."""
    if len(rows) <= _FEWEST:
        return len(rows)
    pilot, chars = rows[:: len(rows) // _PILOT], 1
    for transcript in subject.scope.contents.reader.transcripts(pilot):
        chars += sum(len(text) for some in Content(transcript).texts.values() for text in some)
        yield
    return max(_FEWEST, min(_MOST, _CHARS * len(pilot) // chars) // runs)


def _some_tasks(rows: list[Row], size: int) -> Steps[list[Row]]:
    """Whole tasks, and the same ones each time, so that findings don't come and go."""
    if len(rows) <= size:
        return sorted(rows, key=lambda row: row.number)
    groups: dict[tuple[int, int], list[Row]] = {}
    for count, row in enumerate(rows):
        # A task with very many rollouts, or many steps, is taken in parts.
        groups.setdefault((row.task, row.rollout // 16), []).append(row)
        if not count % 20_000:
            yield
    chosen: list[Row] = []
    for key in sorted(groups, key=lambda key: crc32(b"%d %d" % key)):
        if len(chosen) < size:
            chosen += groups[key]
    yield
    return sorted(chosen, key=lambda row: row.number)


def _words_reading(most_chars: int) -> MessageReading[Words]:
    def read(content: Content) -> Words:
        counted, texts = content.counted_texts, {}
        for place in PLACES:
            most = most_chars if place in ("said", "thought") else most_chars // 3
            text = "\n".join(counted[place])
            if len(text) > most:
                head, tail = text[: most // 2], text[-most // 2 :]
                text = f"{head.rpartition(' ')[0]}\n{tail.partition(' ')[2]}"
            texts[place] = text.lower()
        return Words(texts, hash(tuple(counted["said"])))

    return MessageReading(f"words {id(read)}", read)
