"""What a model answered about each episode, and what the user made of its answers."""

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Struct

from vf_engine import jsonio
from vf_engine.coerce import as_float
from vf_engine.errors import InputError
from vf_engine.events.journal import JournalReader
from vf_engine.jsonio import Json
from vf_engine.read.analysis.content.cache import Contents
from vf_engine.read.analysis.content.readings import FINGERPRINT
from vf_engine.read.store.rows import Row

Answer = str | float | None
"""None where the model's reply was unclear."""
YES_NO = ("yes", "no")


class _Line(Struct, frozen=True, tag_field="line", omit_defaults=True):
    name: str


class Question(_Line, frozen=True, tag="question"):
    """It replaces any earlier one of its name, with all the answers to that."""

    text: str
    choices: tuple[str, ...] | None
    """None asks for a number."""

    def parse(self, given: object) -> Answer:
        """None for anything but one of its answers."""
        if self.choices is None:
            return None if isinstance(given, bool) else as_float(given)
        if isinstance(given, bool) and self.choices == YES_NO:
            return "yes" if given else "no"
        if not isinstance(given, str | int | float):
            return None
        spellings = str(given).strip().casefold(), str(given).strip(" \n.!*\"'").casefold()
        return next((choice for choice in self.choices if choice.casefold() in spellings), None)


def new_question(name: str, text: str, answer: str = "yes-no") -> Question:
    """`answer` is `yes-no`, `number`, or choices with commas between. Raises InputError."""
    if not re.fullmatch(r"\w[\w-]{0,59}", name):
        raise InputError(f"a label's name is letters, digits, _ and -, as in gave_up; not {name!r}")
    if not text.strip():
        raise InputError("the question is empty")
    if answer in ("yes-no", "number"):
        return Question(name, text.strip(), YES_NO if answer == "yes-no" else None)
    choices = tuple(choice.strip() for choice in answer.split(","))
    if not all(choices) or not 2 <= len(choices) == len({each.casefold() for each in choices}):
        raise InputError(
            f"an answer is yes-no, number, or two or more choices such as a,b,c; not {answer!r}"
        )
    return Question(name, text.strip(), choices)


class Quote(Struct, frozen=True):
    text: str
    message: int | None
    """The number of the message that holds it. None if the transcript doesn't."""


class Label(_Line, frozen=True, tag="label"):
    episode: str
    answer: Answer
    reason: str
    quotes: list[Quote]
    model: str
    parts: int = 1
    """How many pieces the transcript was read in."""


class PartAnswer(_Line, frozen=True, tag="part"):
    """About one piece of a long transcript. It is kept so that it isn't paid for twice."""

    prompt: str
    """A hash."""
    answer: Answer
    reason: str
    quotes: list[str]


class Review(_Line, frozen=True, tag="review"):
    episode: str
    answer: Answer
    """The user's. None takes an earlier one back."""


class Agreement(NamedTuple):
    agreed: int
    reviewed: int


Line = Question | Label | PartAnswer | Review
_lines: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)


class LabelSet:
    """The answers to one question, by their episodes' keys."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.labels: dict[str, Label] = {}
        self.reviews: dict[str, Answer] = {}
        self.parts: dict[str, PartAnswer] = {}

    def answer(self, episode: str) -> Answer:
        """The user's, where they gave one."""
        label = self.labels.get(episode)
        return self.reviews.get(episode, label.answer if label else None)

    @property
    def counts(self) -> Counter[Answer]:
        return Counter(map(self.answer, self.labels))

    @property
    def agreement(self) -> Agreement:
        """Over the episodes that both the model and the user answered."""
        both = [
            label.answer == answer
            for episode, answer in self.reviews.items()
            if (label := self.labels.get(episode)) and label.answer is not None
        ]
        return Agreement(sum(both), len(both))


class Labels:
    """They are kept beside the notes, and like them are only appended to."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.path = contents.reader.notes_file.with_suffix(".labels")
        self._file = JournalReader(self.path)
        self.sets: dict[str, LabelSet] = {}
        self.version = 0
        self.catch_up()

    def catch_up(self) -> bool:
        """Returns whether any were new."""
        before = self._file.offset
        with suppress(OSError):
            for block in self._file.blocks():
                for line in filter(None, block.split(b"\n")):
                    with suppress(ValueError, RecursionError, KeyError):
                        self._apply(jsonio.decode(line, _lines))
        self.version += self._file.offset != before
        return self._file.offset != before

    def _apply(self, line: Line) -> None:
        if isinstance(line, Question):
            self.sets[line.name] = LabelSet(line)
        elif isinstance(line, Label):
            self.sets[line.name].labels[line.episode] = line
        elif isinstance(line, PartAnswer):
            self.sets[line.name].parts[line.prompt] = line
        elif line.answer is None:
            del self.sets[line.name].reviews[line.episode]
        else:
            self.sets[line.name].reviews[line.episode] = line.answer

    def add(self, line: Line) -> None:
        """Raises OSError."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            # The first newline ends a line that a killed writer left torn.
            file.write(b"\n" + jsonio.dumps(line) + b"\n")
        self.catch_up()

    def check_unchanged(self, question: Question) -> None:
        """Raises InputError if its name holds the answers to another question."""
        stored = self.sets.get(question.name)
        if stored and stored.labels and stored.question != question:
            raise InputError(
                f"label.{question.name} answers {stored.question.text!r} with "
                f"{', '.join(stored.question.choices or ['a number'])}; choose another name, or "
                "drop those answers with --replace"
            )

    def key(self, row: Row) -> str:
        """An episode that runs again has another transcript, and so another key."""
        fingerprint = self._contents.values(FINGERPRINT).get(row)
        if fingerprint is None:
            (fingerprint,) = self._contents.reader.fingerprints([row])
        return f"{fingerprint}@{row.finished}"

    def of(self, row: Row) -> list[tuple[LabelSet, Label]]:
        key = self.key(row) if self.sets else ""
        return [(each, each.labels[key]) for each in self.sets.values() if key in each.labels]

    def report(self, row: Row) -> Json:
        return {
            label.name: {
                "answer": labels.answer(label.episode),
                "reason": label.reason,
                "quotes": [{"text": q.text, "found": q.message is not None} for q in label.quotes],
                "model": label.model,
                "model_answer": label.answer,
                "reviewed": label.episode in labels.reviews,
            }
            for labels, label in self.of(row)
        }
