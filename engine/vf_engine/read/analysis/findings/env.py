"""Findings of trouble with the env itself. These are facts, and need no test."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import inf
from statistics import StatisticsError, correlation

from vf_engine.read.analysis.causes import error_line
from vf_engine.read.analysis.content.readings import LENGTHS, LOOPED, TOOLS
from vf_engine.read.analysis.content_fields import error_types
from vf_engine.read.analysis.fields import measure_values
from vf_engine.read.analysis.findings.design import ranks
from vf_engine.read.analysis.findings.leads import FACT_STRENGTH, Lead, figure
from vf_engine.read.analysis.findings.sample import Sample
from vf_engine.read.analysis.results import Steps
from vf_engine.read.analysis.scope import Scope, spellings
from vf_engine.read.analysis.terms import Term
from vf_engine.read.analysis.text_matching import cause
from vf_engine.read.analysis.tool_totals import tool_totals
from vf_engine.read.analysis.whole_errors import read_error
from vf_engine.read.store.rows import Row

_FEWEST = 3
"""Episodes that must show it."""
_FEWEST_TO_VARY = 10
_OFTEN = 0.15
_FOLLOWS = 0.95
_MOST_IDS = 40
_LACKS = {
    "ModuleNotFoundError": "a package",
    "ConnectionError": "a network or a service",
    "MemoryError": "memory",
}
_LETTERS = tuple("ABCDEFGHIJ")
_CHOICES = re.compile(r"\bb[.):] ")
_LIKE_A_REWARD = re.compile(r"reward|score|_func$|correct", re.IGNORECASE)


def env_leads(sample: Sample) -> Steps[list[Lead]]:
    checks = _Checks(sample)
    leads = yield from checks.failing_tools()
    leads += yield from checks.failures()
    for check in (
        checks.missing_setup,
        checks.one_answer,
        checks.common_flags,
        checks.flat_reward,
        checks.reward_parts,
        checks.unsteady_rewards,
        checks.rewarded_silence,
    ):
        for lead in check():
            leads.append(lead)
            yield
        yield
    return leads


def _fact(terms: list[Term], weight: float, text: str | Callable[[int], str]) -> Lead:
    """`text` may take the number of episodes that the terms find. A fact of weight 1 comes first,
    since what goes with reward may only follow from it."""

    def describe(rows: set[Row]) -> str | None:
        return (text if isinstance(text, str) else text(len(rows))) if rows else None

    return Lead("env", terms, FACT_STRENGTH + weight if weight < 1 else inf, describe)


class _Checks:
    def __init__(self, sample: Sample) -> None:
        (subject,) = sample.subjects
        self._sample = sample
        self._scope: Scope = subject.scope
        self._finished = [row for row in subject.rows if row.is_finished]
        self._rows = [each.row for each in sample.episodes]
        self._scored = [row for row in self._rows if row.score is not None]
        lengths = self._scope.contents.values(LENGTHS)
        self._lengths = {row: both[0] for row in self._rows if (both := lengths.get(row))}
        self._sampled = "" if sample.is_whole else f", in a sample of {len(self._rows):,} episodes"

    def _some(self, count: int) -> str:
        return f"{count:,} of {len(self._finished):,} episodes"

    def failing_tools(self) -> Steps[list[Lead]]:
        leads, tools = [], self._scope.contents.values(TOOLS)
        for tool in (yield from tool_totals(self._rows, self._scope))[:50]:
            uses = (use for row in self._rows for use in tools.get(row, ()))
            failed = [use for use in uses if use.name == tool.name and use.errors]
            is_always = tool.errors == tool.calls >= _FEWEST and len(failed) > 1
            is_mostly = tool.errors >= tool.calls / 2 or len(failed) >= tool.episodes * 2 / 3
            if is_always or (is_mostly and len(failed) >= max(5, _OFTEN * len(self._rows))):
                ((raised, _),) = Counter(use.error_types[-1] for use in failed).most_common(1)
                text = (
                    f"The tool {tool.name} {'always' if is_always else 'often'} fails: "
                    f"{tool.errors:,} of {tool.calls:,} calls{self._sampled}, mostly with {raised}"
                    f"{' (inferred from its results)' if tool.errors_inferred else ''}."
                )
                leads.append(
                    _fact([Term("toolerror", ":", tool.name)], tool.errors / tool.calls, text)
                )
            yield
        return leads

    def missing_setup(self) -> Iterator[Lead]:
        tools = self._scope.contents.values(TOOLS)
        raised = Counter(
            name for row in self._rows for name in set(error_types(tools.get(row, ())))
        )
        for name, lack in _LACKS.items():
            if raised[name] >= max(5, len(self._rows) / 10):
                text = partial(self._raised_in, name, lack)
                yield _fact([Term("toolerror", ":", name)], raised[name] / len(self._rows), text)

    def _raised_in(self, name: str, lack: str, count: int) -> str:
        return f"A tool raised {name} in {self._some(count)}, so the env may lack {lack}."

    def one_answer(self) -> Iterator[Lead]:
        """Choices that were never shuffled."""
        tasks = {each.row.task: each for each in self._sample.episodes}.values()
        answers = Counter(
            answer
            for each in tasks
            if (answer := each.task.get("answer")) in _LETTERS
            and _CHOICES.search(each.words.texts["prompt"])
        )
        for letter, count in answers.most_common(1):
            if count >= max(2 * _FEWEST_TO_VARY, 0.8 * len(tasks)):
                text = (
                    f"The right choice is {letter} in {count:,} of {len(tasks):,} tasks"
                    f"{self._sampled}, so always choosing it would pass them."
                )
                yield _fact([Term("data.answer", ":", str(letter))], 1.0, text)

    def failures(self) -> Steps[list[Lead]]:
        causes = Counter(filter(None, map(cause, self._finished)))
        total, failed = len(self._finished), causes.total()
        if failed < max(_FEWEST, _OFTEN * total):
            return []
        ((commonest, count),) = causes.most_common(1)
        example = next(row for row in self._finished if cause(row) == commonest)
        error = yield from read_error(self._scope.contents.reader, example)
        which = "all" if count == failed else f"{count:,} of them"
        text = f"{self._some(failed)} failed, {which} with: {error_line(error)}"
        return [_fact([Term("failed")], failed / total, text)]

    def common_flags(self) -> Iterator[Lead]:
        total = len(self._finished)
        if (cut := sum([row.truncated for row in self._finished])) >= max(_FEWEST, total / 2):
            text = f"Most episodes were cut off by a limit: {cut:,} of {total:,}."
            yield _fact([Term("truncated")], cut / total, text)
        looped = sum(map(self._scope.contents.values(LOOPED).__contains__, self._rows))
        if looped >= max(5, len(self._rows) / 4):
            yield _fact(
                [Term("looped")],
                looped / len(self._rows) / 2,
                lambda count: f"The model repeats itself in {self._some(count)}.",
            )

    def flat_reward(self) -> Iterator[Lead]:
        scores = [score for row in self._finished if (score := row.score) is not None]
        if len(scores) >= _FEWEST_TO_VARY and min(scores) == max(scores):
            where = f"all {len(scores):,} scored episodes"
            text = f"The reward never varies: it is {figure(scores[0])} in {where}."
            yield _fact([Term("scored")], 0.9, text)

    def _parts(self) -> Iterator[tuple[str, list[tuple[Row, float]]]]:
        """verifiers 0.1 saves reward parts among its metrics, so there they go by their names."""
        measures = [each for each in self._scope.measures if each.name]
        parts = [each for each in measures if each.kind == "reward"] or [
            each for each in measures if each.kind == "metric" and _LIKE_A_REWARD.search(each.name)
        ]
        for part in parts[:50]:
            values = measure_values(spellings(part)[-1], self._scope)
            is_shared = sum(each.name == part.name for each in parts) > 1
            name = f"{part.agent}.{part.name}" if is_shared else part.name
            yield name, [(row, v) for row in self._scored for v in values(row)[:1]]

    def reward_parts(self) -> Iterator[Lead]:
        total = [(row, row.score or 0.0) for row in self._scored]
        if len({score for _, score in total}) < 2:
            return
        parts = list(self._parts())
        constant = [
            f"{name} is always {figure(values[0][1])}"
            for name, values in parts
            if len(values) >= _FEWEST_TO_VARY and len({value for _, value in values}) == 1
        ]
        if constant:
            which = (
                "A reward part never varies"
                if len(constant) == 1
                else f"{len(constant)} reward parts never vary"
            )
            yield _fact([Term("scored")], 0.3, f"{which}{self._sampled}: {', '.join(constant)}.")
        following = [
            lead
            for name, values in parts
            if (lead := self._follows_length(f"The reward part {name}", values))
        ]
        yield from following or filter(None, [self._follows_length("The reward", total)])

    def _follows_length(self, name: str, values: Sequence[tuple[Row, float]]) -> Lead | None:
        pairs = [(self._lengths[row], value) for row, value in values if row in self._lengths]
        lengths = [length for length, _ in pairs]
        # With few distinct lengths or values, it takes more episodes for this to be no accident.
        rarer = len(pairs) - max(Counter(value for _, value in pairs).values(), default=0)
        if len(set(lengths)) < _FEWEST_TO_VARY or rarer < _FEWEST_TO_VARY:
            return None
        by_length, by_value = ranks(lengths), ranks([value for _, value in pairs])
        try:
            seen = correlation(by_length, by_value)
            best = correlation(sorted(by_length), sorted(by_value, reverse=seen < 0))
        except StatisticsError:
            return None
        if seen / best < _FOLLOWS:
            return None
        text = (
            f"{name} only follows length: longer replies get {'more' if seen > 0 else 'less'} "
            f"(rank correlation {seen:.2f}{self._sampled})."
        )
        middle = sorted(lengths)[len(lengths) // 2]
        return _fact([Term("reply_chars", ">=", str(middle))], 0.8, text)

    def unsteady_rewards(self) -> Iterator[Lead]:
        alike: dict[tuple[object, ...], list[Row]] = defaultdict(list)
        for each in self._sample.episodes:
            if each.row.score is not None and each.words.texts["said"]:
                row = each.row
                alike[row.task, row.cohort and row.cohort.env, each.words.replies].append(row)
        scores = [row.score or 0.0 for row in self._scored]
        noticeable = (max(scores, default=0) - min(scores, default=0)) / 50
        ranges = [(sorted(row.score or 0.0 for row in rows), rows) for rows in alike.values()]
        unsteady = [(ends, rows) for ends, rows in ranges if ends[-1] - ends[0] > noticeable]
        if not unsteady:
            return
        unsteady.sort(key=lambda each: each[0][0] - each[0][-1])
        (ends, first), tasks = unsteady[0], {rows[0].task for _, rows in unsteady}
        ids = [row.id for _, rows in unsteady for row in rows]
        more = f"; the filter has the first {_MOST_IDS}" if len(ids) > _MOST_IDS else ""
        text = (
            f"Equal replies got different rewards on {len(tasks):,} "
            f"task{'' if len(tasks) == 1 else 's'}{self._sampled}: from {figure(ends[0])} to "
            f"{figure(ends[-1])} on task {first[0].task}{more}."
        )
        yield _fact([Term("id", ":", ",".join(ids[:_MOST_IDS]))], 0.7, text)

    def rewarded_silence(self) -> Iterator[Lead]:
        silent = [row for row in self._scored if self._lengths.get(row) == 0]
        if (paid := sum([(row.score or 0) > 0 for row in silent])) >= _FEWEST:
            yield _fact(
                [Term("reply_chars", "=", "0"), Term("reward", ">", "0")],
                0.5 + paid / len(self._scored) / 2,
                lambda count: f"{self._some(count)} were rewarded with no reply on record.",
            )
        elif len(silent) >= max(_FEWEST, _OFTEN * len(self._scored)):
            yield _fact(
                [Term("scored"), Term("reply_chars", "=", "0")],
                0.5 + len(silent) / len(self._scored) / 2,
                lambda count: f"{self._some(count)} were scored though their replies are empty.",
            )
