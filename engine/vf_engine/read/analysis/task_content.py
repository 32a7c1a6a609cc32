"""What a run's tasks hold, in a form that is the same whichever program saved them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vf_engine.events.messages import images_of, text_of
from vf_engine.jsonio import Json, dotted
from vf_engine.read.analysis.groups import Group, grouping
from vf_engine.read.analysis.results import Steps
from vf_engine.read.formats.saved.messages import chat_message
from vf_engine.read.packing import stable_hash
from vf_engine.read.reader import RunReader
from vf_engine.read.row_passes import pass_over
from vf_engine.read.store.rows import Row
from vf_engine.read.store.task_data import SETUP_DEFAULTS, own_fields

_NOT_CONTENT = ("idx", "task")
_ASKED = ("prompt", "system_prompt", "choices", "answer")
_WORD = re.compile(r"\d+|[^\W\d]+")
_TEMPLATE_SAMPLE = 64
"""How many prompts are read to find the words that most of them share."""

Hashes = dict[str, int]
"""A hash of each value, under its dotted key. A run's prompts need not all be in memory."""
_Hashed = tuple[Hashes, Hashes, int | None]
"""A task's core, its frame, and the index that its data states."""


@dataclass(eq=False, slots=True)
class TaskContent:
    group: Group
    core: Hashes
    """What it asks."""
    frame: Hashes
    """What is often the change being tested, such as its system prompt."""
    index: int

    @property
    def expected(self) -> Hashes:
        """What an edit of its prompt leaves alone: its answer, or else its other data."""
        answer = [item for item in self.core.items() if item[0].partition(".")[0] == "answer"]
        return dict(answer or (item for item in self.core.items() if item[0] != "prompt"))


class Side:
    """One run in a comparison. Its steps read the tasks that have a finished episode."""

    def __init__(self, reader: RunReader, rows: Sequence[Row]) -> None:
        self.reader = reader
        self.rows = rows
        self.tasks: list[TaskContent] = []
        self._word_counts: Counter[str] = Counter()

    @property
    def failed(self) -> int:
        rows = self.rows if self.reader.store.totals.failed else ()
        return sum([row.standing == "failed" for row in rows])

    def steps(self) -> Steps[None]:
        finished = [row for row in self.rows if row.is_finished]
        groups = yield from grouping(finished, across_steps=True)
        firsts, count = [group.rows[0] for group in groups], 0
        for values in pass_over(self.reader, firsts, self._hashed, _Hashed | None, "task hashes"):
            for group, hashed in zip(groups[count : count + len(values)], values, strict=True):
                if hashed:
                    core, frame, index = hashed
                    index = group.rows[0].task if index is None else index
                    self.tasks.append(TaskContent(group, core, frame, index))
            count += len(values)
            yield
        for data in self.reader.tasks(
            [task.group.rows[0] for task in self.tasks[:_TEMPLATE_SAMPLE]]
        ):
            self._word_counts.update(_words(data or {}))
            yield
        self.tasks.sort(key=lambda task: task.group.rows[0].task)

    def _hashed(self, rows: Sequence[Row]) -> Iterator[_Hashed | None]:
        is_mixed = self.reader.store.capabilities.has_mixed_task_data
        for data in self.reader.tasks(rows):
            index = data["idx"] if data and type(data.get("idx")) is int else None
            yield (*_content(data, is_mixed), index) if data else None

    def own_words(self, tasks: Sequence[TaskContent]) -> Iterator[frozenset[int]]:
        """Hashes of the words of each prompt, less those of a template that most prompts share."""
        most = max(1, min(len(self.tasks), _TEMPLATE_SAMPLE) / 2)
        for data in self.reader.tasks([task.group.rows[0] for task in tasks]):
            words = _words(data or {})
            yield frozenset(hash(word) for word in words if self._word_counts[word] <= most)

    def keys(self, tasks: Sequence[TaskContent]) -> Iterator[str | None]:
        """The key that its taskset gave each. By default that is a hash of its data."""
        rows = [task.group.rows[0] for task in tasks]
        if planned := self.reader.store.task_keys:
            return (planned.get(row.task) for row in rows)
        details = (detail for _, detail in self.reader.details(rows))
        return (detail.attempts[0].start.key if detail.attempts else None for detail in details)


def _normalised(data: Json) -> Json:
    """Its position, and the form that its prompt and answer were saved in, never count."""
    fields = {key: v for key, v in own_fields(data).items() if key not in _NOT_CONTENT and v != ""}
    if isinstance(prompt := fields.get("prompt"), list):
        messages = [*map(chat_message, prompt)]
        said = [[text_of(m), *images_of(m)] for m in messages if m["role"] != "system"]
        is_one_text = len(said) == 1 and len(said[0]) == 1
        fields["prompt"] = said[0][0] if is_one_text else said
        fields["system_prompt"] = [text_of(m) for m in messages if m["role"] == "system"]
    if type(fields.get("answer")) in (int, float):
        fields["answer"] = str(fields["answer"])
    return fields


def _content(data: Json, is_mixed: bool) -> tuple[Hashes, Hashes]:
    fields = _normalised(data)
    if is_mixed and fields.get("prompt"):
        fields = {key: fields[key] for key in _ASKED if key in fields}
    framing = [*SETUP_DEFAULTS]
    if fields.get("answer"):
        framing += ["system_prompt", "info"]
    elif fields.get("prompt"):
        framing += ["system_prompt"]
    frame = {key: fields.pop(key) for key in framing if key in fields}
    return _hashes(fields), _hashes(frame)


def _hashes(fields: Json) -> Hashes:
    return {key: _hash(value) for key, value in dotted(fields).items()}


def _hash(value: object) -> int:
    text = f"'{value}" if type(value) is str else json.dumps(value, sort_keys=True)
    return stable_hash(text.encode(errors="surrogatepass"))


def _words(data: Json) -> set[str]:
    prompt = _normalised(data).get("prompt") or ""
    text = prompt if isinstance(prompt, str) else json.dumps(prompt, ensure_ascii=False)
    return set(_WORD.findall(text.casefold()))
