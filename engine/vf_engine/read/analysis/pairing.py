"""Finds which task of one run is the same as which task of another."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from math import log
from typing import Literal, NamedTuple

from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.task_content import Hashes, Side, TaskContent

Basis = Literal["content", "key", "name", "index"]
_ESSENTIAL = ("prompt", "answer")
_ENOUGH_AGREEMENT = 0.75
_TOO_UNLIKELY = log(0.05)


class Match(NamedTuple):
    a: TaskContent
    b: TaskContent
    basis: Basis


class Pairing:
    """By content. What is left pairs by key, name or index, given a sign that it is the same task
    with its prompt edited: any two tasksets have indices in common, and may have names too."""

    def __init__(self, a: Side, b: Side) -> None:
        self._a, self._b = a, b
        self._left, self._right = a.tasks, b.tasks
        """Those still unpaired."""
        self._same_env = a.reader.store.started.env == b.reader.store.started.env
        self._ignored: set[str] = set()
        self.matches: list[Match] = []

    def steps(self) -> Steps[None]:
        yield from self._by_content()
        if not (self._left and self._right):
            return
        keys: dict[TaskContent, Hashable] = {}
        for side, tasks in ((self._a, self._left), (self._b, self._right)):
            for task, key in zip(tasks, side.keys(tasks), strict=True):
                keys[task] = key or None
                yield
        yield from self._by_label("key", keys)
        everyone = [*self._left, *self._right]
        for field in ("id", "name"):
            yield from self._by_label("name", {task: task.core.get(field) for task in everyone})
        yield from self._by_label("index", {task: task.index for task in everyone})

    def _by_content(self) -> Steps[None]:
        self._ignored = _new_defaults(self._left, self._right)
        yield
        self._ignored |= _new_defaults(self._right, self._left)
        cores: dict[TaskContent, int | None] = {}
        for task in (*self._left, *self._right):
            cores[task] = self._identity(task.core)
            yield
        counts = [Counter(map(cores.get, tasks)) for tasks in (self._left, self._right)]
        ambiguous = {core for count in counts for core, times in count.items() if times > 1}

        def keyed(tasks: Sequence[TaskContent]) -> dict[Hashable, TaskContent]:
            """The frame tells like tasks apart. Those alike in every way pair up in order."""
            found: dict[Hashable, TaskContent] = {}
            seen: Counter[Hashable] = Counter()
            for task in tasks:
                if (core := cores[task]) is None:
                    continue
                if core in ambiguous:
                    whole = core, self._identity(task.frame)
                    seen[whole] += 1
                    found[whole, seen[whole]] = task
                else:
                    found[core] = task
            return found

        left = keyed(self._left)
        yield
        right = keyed(self._right)
        yield
        matches = [Match(task, right[key], "content") for key, task in left.items() if key in right]
        yield
        self._take(matches)
        yield

    def _identity(self, hashes: Hashes) -> int | None:
        kept = frozenset([item for item in hashes.items() if item[0] not in self._ignored])
        return hash(kept) if kept else None

    def _expected(self, task: TaskContent) -> int | None:
        return self._identity(task.expected)

    def _by_label(self, basis: Basis, labels: dict[TaskContent, Hashable]) -> Steps[None]:
        left, right = _uniquely(self._left, labels), _uniquely(self._right, labels)
        candidates = [Match(task, right[key], basis) for key, task in left.items() if key in right]
        if not candidates:
            return
        # One env gives a key or a name to one task, but an index to any.
        is_trusted = (self._same_env and basis != "index") or self._answers_line_up(candidates)
        words_a = self._a.own_words([match.a for match in candidates])
        words_b = self._b.own_words([match.b for match in candidates])
        accepted = []
        for match, a, b in zip(candidates, words_a, words_b, strict=True):
            same_answer = self._expected(match.a) == self._expected(match.b)
            alike = len(a & b) > min(len(a), len(b)) / 2 if a or b else self._same_env
            if (same_answer and (alike or is_trusted)) or (alike and basis != "index"):
                accepted.append(match)
            yield
        self._take(accepted)

    def _answers_line_up(self, candidates: Sequence[Match]) -> bool:
        """Whether they agree more than they would by chance, as yes and no often do."""
        counts = Counter(map(self._expected, self._a.tasks))
        answers = ((self._expected(match.a), self._expected(match.b)) for match in candidates)
        agreed = [a for a, b in answers if a == b]
        chance = sum(log(counts[answer] / counts.total()) for answer in agreed)
        return len(agreed) >= _ENOUGH_AGREEMENT * len(candidates) and chance < _TOO_UNLIKELY

    def _take(self, matches: list[Match]) -> None:
        self.matches += matches
        taken = {task for match in matches for task in (match.a, match.b)}
        self._left = [task for task in self._left if task not in taken]
        self._right = [task for task in self._right if task not in taken]


def _new_defaults(tasks: Sequence[TaskContent], others: Sequence[TaskContent]) -> set[str]:
    """Fields that hold one value in all of `tasks`, and that `others` lack: what another version
    of verifiers, or of the env, added."""
    if not tasks:
        return set()
    constant = (tasks[0].core | tasks[0].frame).items() & (tasks[-1].core | tasks[-1].frame).items()
    suspects = {item for item in constant if item[0].partition(".")[0] not in _ESSENTIAL}
    return {
        key
        for key, value in suspects
        if not any(key in other.core or key in other.frame for other in others)
        and all(task.core.get(key, task.frame.get(key)) == value for task in tasks)
    }


def _uniquely(
    tasks: Iterable[TaskContent], labels: dict[TaskContent, Hashable]
) -> dict[Hashable, TaskContent]:
    """Those with a label that no other has."""
    labelled = [(labels[task], task) for task in tasks if labels[task] is not None]
    counts = Counter(label for label, _ in labelled)
    return {label: task for label, task in labelled if counts[label] == 1}
