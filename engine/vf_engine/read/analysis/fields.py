"""The registry of fields: all that episodes are filtered, sorted, compared and exported by."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import TypeVar, get_args

from vf_engine.coerce import as_float
from vf_engine.events.names import typed_episode
from vf_engine.events.records import Status
from vf_engine.read.analysis import content_fields as content
from vf_engine.read.analysis import text_matching as matching
from vf_engine.read.analysis.content import readings
from vf_engine.read.analysis.content.readings import LENGTHS, LOOPED, TOOLS
from vf_engine.read.analysis.content_fields import unknown_name
from vf_engine.read.analysis.field_types import (
    Field,
    FlagField,
    NumberField,
    PathField,
    PatternField,
    ReadNumber,
    TextField,
)
from vf_engine.read.analysis.groups import VERDICTS
from vf_engine.read.analysis.numbers import mean
from vf_engine.read.analysis.scope import MEASUREMENTS, Needs, Scope, spellings
from vf_engine.read.analysis.training_fields import lag, staleness, was_trained
from vf_engine.read.store.measurements import Shape
from vf_engine.read.store.rows import Row

T = TypeVar("T")
STATUSES: tuple[str, ...] = get_args(Status)
_YES_NO: dict[object, float] = {"yes": 1.0, "no": 0.0}
_MEASURE_MEANING = "a reward part or a metric"


def _from_row(read: Callable[[Row], T]) -> Callable[[Scope], Callable[[Row], T]]:
    """For a field that needs nothing but its row."""
    return lambda _scope: read


def _context_share(row: Row) -> float | None:
    if not (row.progress and row.progress.context):
        return None
    tokens, threshold = row.progress.context
    return tokens / threshold


def _seconds_into_run(scope: Scope) -> ReadNumber:
    began = scope.store.began
    return lambda row: row.finished - began if row.finished and began else None


def _slowest_call(row: Row) -> float | None:
    measured = row.measurements
    return max(measured.latencies) if measured and measured.latencies else None


def _slowest_first_token(row: Row) -> float | None:
    measured = row.measurements
    return max(measured.first_tokens) if measured and measured.first_tokens else None


def _wasted_tokens(row: Row) -> float | None:
    wasted = row.measurements.wasted if row.measurements else None
    return wasted.total_tokens if wasted else None


def _change(row: Row) -> float | None:
    old = row.origin.parent_reward if row.origin else None
    return None if old is None or row.reward is None else row.reward - old


# Pickers, completions and hints list the fields in this order. One field takes a line or a few.
# fmt: off
REGISTRY: tuple[Field, ...] = (
    NumberField("idle", "seconds since its last activity",
        lambda scope: lambda row: row.idle(scope.now), unit="seconds", needs_live_run=True),
    NumberField("time", "seconds it took, or has taken",
        lambda scope: lambda row: row.age(scope.now),
        unit="seconds", is_compared=True, csv_column=12),
    NumberField("reward", "its reward", _from_row(lambda row: row.reward),
        unit="score", lowest_first=True, is_compared=True, csv_column=8),
    NumberField("turns", "model turns", _from_row(lambda row: row.tally.turns),
        needs_record_of="turns", is_compared=True, csv_column=9),
    NumberField("tokens", "input and output", _from_row(lambda row: row.tally.tokens or None),
        is_compared=True, csv_column=10),
    NumberField("output_tokens", "those that the model wrote",
        _from_row(lambda row: row.tally.output_tokens or None)),
    NumberField("cost", "dollars", _from_row(lambda row: row.tally.cost),
        is_compared=True, csv_column=11),
    NumberField("retries", "at every level", _from_row(lambda row: row.tally.retries),
        needs_record_of="retries", is_compared=True, csv_column=13),
    NumberField("compactions", "accepted ones", _from_row(lambda row: row.tally.compactions),
        needs_record_of="compactions", is_compared=True, csv_column=14),
    NumberField("context", "as a share of the compaction threshold", _from_row(_context_share),
        needs_live_run=True),
    NumberField("task", "its task's index", _from_row(lambda row: row.task),
        lowest_first=True, csv_column=2),
    NumberField("rollout", "its number within its task", _from_row(lambda row: row.rollout),
        lowest_first=True, csv_column=3),
    NumberField("step", "its training step",
        _from_row(lambda row: row.cohort.step if row.cohort else None),
        lowest_first=True, needs_training_run=True, csv_column=6),
    NumberField("advantage", "as its trainer saved it", _from_row(lambda row: row.advantage),
        unit="score", needs_training_run=True),
    NumberField("staleness", "policy versions between its sampling and its training",
        _from_row(staleness), needs_training_run=True),
    NumberField("lag", "steps since the one that began it", _from_row(lag),
        needs_training_run=True),
    NumberField("ended", "seconds into the run that it ended", _seconds_into_run,
        unit="seconds", lowest_first=True),
    NumberField("latency", "seconds of its slowest call", _from_row(_slowest_call),
        unit="seconds", needs=MEASUREMENTS, is_compared=True),
    NumberField("ttft", "seconds of its longest wait for a first token",
        _from_row(_slowest_first_token), unit="seconds", needs=MEASUREMENTS),
    NumberField("wasted", "tokens spent on failed calls and abandoned attempts",
        _from_row(_wasted_tokens), needs=MEASUREMENTS),
    NumberField("toolcalls", "calls of tools", content.tool_count(lambda tool: tool.calls),
        needs=Needs.of(TOOLS)),
    NumberField("toolerrors", "calls of tools that raised",
        content.tool_count(lambda tool: tool.errors), needs=Needs.of(TOOLS)),
    NumberField("reply_chars", "the length of its replies", content.length(0),
        needs=Needs.of(LENGTHS), is_compared=True),
    NumberField("thought_chars", "the length of its reasoning", content.length(1),
        needs=Needs.of(LENGTHS)),
    NumberField("was", "its reward in the parent run",
        _from_row(lambda row: row.origin.parent_reward if row.origin else None),
        unit="score", lowest_first=True, needs_parent=True, csv_column=20),
    NumberField("change", "its reward less that in the parent run", _from_row(_change),
        unit="score", lowest_first=True, needs_parent=True),
    NumberField("forked_at", "the turn that it was forked at",
        _from_row(lambda row: row.origin.forked_at if row.origin else None),
        lowest_first=True, needs_parent=True, csv_column=21),

    FlagField("retried", "at any level", _from_row(lambda row: row.tally.retries > 0),
        needs_record_of="retries"),
    FlagField("truncated", "a limit cut it short", _from_row(lambda row: row.truncated),
        needs_record_of="truncation", csv_column=15),
    FlagField("compacted", "at least once", _from_row(lambda row: row.tally.compactions > 0),
        needs_record_of="compactions"),
    FlagField("remarked", "a server didn't do as it was asked",
        _from_row(lambda row: bool(row.tally.remarks))),
    FlagField("scored", "it succeeded, with a reward",
        _from_row(lambda row: row.score is not None)),
    FlagField("trained", "a training batch took it",
        lambda scope: partial(was_trained, store=scope.store), needs_training_run=True),
    FlagField("changed", "it ended otherwise than in the parent run",
        _from_row(lambda row: row.has_changed), needs_parent=True),
    FlagField("diverged", "it made a request that wasn't recorded",
        _from_row(lambda row: row.has_diverged), needs_parent=True),
    FlagField("looped", "it repeated itself, in calls or in text", content.looped,
        needs=Needs.of(LOOPED)),
    FlagField("starred", "by the user", lambda scope: scope.notes.is_starred, csv_column=18),
    FlagField("noted", "by the user", lambda scope: lambda row: bool(scope.notes.text(row))),

    PatternField("said", "in a reply, or its tool arguments", "said"),
    PatternField("thought", "in its reasoning", "thought"),
    PatternField("prompt", "in a system or user message", "prompt"),
    PatternField("result", "in a tool's result", "result"),

    TextField("called", "a tool that it called", content.called,
        values=content.from_tools(content.tool_names), suggest=content.seen(content.tool_names),
        stands_alone=True, needs=Needs.of(TOOLS),
        needs_to_match=lambda typed: Needs.of(content.call_reading(typed))),
    TextField("toolerror", "what a tool raised", content.tool_error,
        values=content.from_tools(content.error_types), suggest=content.seen(content.error_types),
        stands_alone=True, needs=Needs.of(TOOLS)),
    TextField("status", "and then its error or its stop", matching.status,
        reader=_from_row(lambda row: row.status), allowed=STATUSES, csv_column=7),
    TextField("stop", "why each final trace ended", matching.stop,
        reader=_from_row(lambda row: " ".join(row.stops)),
        values=_from_row(lambda row: row.stops),
        suggest=lambda scope: +scope.store.totals.stops, csv_column=16),
    TextField("agent", "one that took part", matching.agent,
        values=_from_row(lambda row: sorted(m.shape.agents) if (m := row.measurements) else ()),
        suggest=lambda scope: sorted({name for shape in scope.shapes for name in shape.agents}),
        needs=MEASUREMENTS),
    TextField("error", "one that it met, recovered or not", matching.error,
        reader=_from_row(lambda row: row.error),
        values=_from_row(lambda row: sorted(m.shape.errors) if (m := row.measurements) else ()),
        suggest=lambda scope: sorted({name for shape in scope.shapes for name in shape.errors}),
        needs=MEASUREMENTS, csv_column=17),
    TextField("cause", "why it failed", matching.part_of_cause, match_exactly=matching.whole_cause,
        reader=_from_row(matching.cause)),
    TextField("group", "the verdict on its task's rollouts", matching.verdict,
        reader=matching.verdicts,
        allowed=(*VERDICTS, "flat"), suggest=lambda _scope: ("flat", *VERDICTS)),
    TextField("env", "its environment", matching.env,
        reader=_from_row(lambda row: row.cohort.env if row.cohort else None),
        suggest=lambda scope: dict.fromkeys(cohort.env for cohort in scope.store.cohorts),
        needs_training_run=True, csv_column=4),
    TextField("kind", "train or eval", matching.kind,
        reader=_from_row(lambda row: row.cohort.kind if row.cohort else None),
        allowed=("train", "eval"), needs_training_run=True, csv_column=5),
    TextField("note", "the user's note", matching.note,
        reader=lambda scope: scope.notes.text, csv_column=19),
    TextField("id", "its task and rollout", matching.episode_id,
        reader=_from_row(lambda row: row.id), csv_column=1),
    content.stored_field("name", "its task's name", readings.task_field("name")),
)
# fmt: on
NUMBERS = {field.name: field for field in REGISTRY if isinstance(field, NumberField)}
FLAGS = {field.name: field for field in REGISTRY if isinstance(field, FlagField)}
TEXTS = {field.name: field for field in REGISTRY if isinstance(field, TextField)}
PATTERNS = {field.name: field for field in REGISTRY if isinstance(field, PatternField)}
_BY_NAME = {field.name: field for field in REGISTRY}


def field_named(name: str) -> Field:
    """A name that is neither in the registry nor a path is taken for one of a run's measures."""
    kind, _, path = name.partition(".")
    if path and kind.lower() in content.PATH_KINDS:
        return content.PATH_KINDS[kind.lower()](path)
    return _BY_NAME.get(name.lower()) or _measure_field(name)


def number_field(name: str) -> NumberField:
    """Any field as a number, to compare runs on. A flag, or a yes or a no, is 1 or 0."""
    field = field_named(name)
    if isinstance(field, FlagField):
        read = partial(_flag_as_number, field)
    elif isinstance(field, PathField):
        read = partial(_path_as_number, field)
    else:
        return field if isinstance(field, NumberField) else _measure_field(name)
    return NumberField(name, field.meaning, read, unit="score", needs=field.needs)


def _flag_as_number(field: FlagField, scope: Scope) -> ReadNumber:
    read = field.reader(scope)
    return lambda row: as_float(read(row))


def _path_as_number(field: PathField, scope: Scope) -> ReadNumber:
    read = field.read(scope)

    def number(row: Row) -> float | None:
        numbers = (as_float(_YES_NO.get(value, value)) for value in read(row))
        return mean([number for number in numbers if number is not None])

    return number


def _measure_field(name: str) -> NumberField:
    return NumberField(
        name,
        _MEASURE_MEANING,
        partial(_measure_mean, name),
        unit="seconds" if "phase." in name.lower() else "score",
        needs=MEASUREMENTS,
    )


def _measure_mean(name: str, scope: Scope) -> ReadNumber:
    places = _measure_places(name, scope)

    def value(row: Row) -> float | None:
        measured = row.measurements
        if measured is None or not (found := places.get(measured.shape)):
            return None
        if len(found) == 1:
            return measured.values[found[0]]
        return mean([measured.values[place] for place in found])

    return value


def _measure_places(name: str, scope: Scope) -> dict[Shape, list[int]]:
    """Where it stands among the values of each shape. Raises InputError."""
    wanted = {measure for measure in scope.measures if name in spellings(measure)} or {
        measure for measure in scope.measures if name.lower() in map(str.lower, spellings(measure))
    }
    if not wanted:
        raise unknown_name(name, [*NUMBERS, *measure_names(scope)])
    return {
        shape: [place for place, measure in enumerate(shape.measures) if measure in wanted]
        for shape in scope.shapes
    }


def measure_values(name: str, scope: Scope) -> Callable[[Row], list[float]]:
    """A reward part, metric or phase, in each trace that has it. Raises InputError."""
    places = _measure_places(name, scope)

    def values(row: Row) -> list[float]:
        measured = row.measurements
        if measured is None or not (found := places.get(measured.shape)):
            return []
        if len(found) == 1:
            return [measured.values[found[0]]]
        return [measured.values[place] for place in found]

    return values


def is_reserved(name: str) -> bool:
    """Whether it means something of ours, even in a run that has a metric of that name."""
    word = name.lower()
    is_path = word.partition(".")[0] in content.PATH_KINDS and "." in word
    return word in _BY_NAME or word in STATUSES or is_path or typed_episode(word) is not None


def namesake(name: str, scope: Scope) -> str | None:
    """What to say if the user may have meant a reward part or a metric of the run's."""
    # A part that is called so is nearly always the whole reward.
    if name.lower() == "reward" or not is_reserved(name):
        return None
    found = (each for each in scope.contents.first_measures() if each.name.lower() == name.lower())
    if measure := next((each for each in found if each.kind != "phase"), None):
        return f"{name} is vf-tui's own field; this run's is {measure.kind}.{measure.name}"
    return None


def measure_names(scope: Scope) -> list[str]:
    """The shortest spelling that names each reward part and metric alone."""
    spelled = [spellings(measure) for measure in scope.measures]
    taken = Counter([name for names in spelled for name in set(names)])
    return [
        next((name for name in names if taken[name] == 1 and not is_reserved(name)), names[-1])
        for measure, names in zip(scope.measures, spelled, strict=True)
        if measure.kind != "phase"
    ]


def path_names(scope: Scope) -> list[str]:
    return [*(f"label.{name}" for name in scope.labels.sets), *scope.contents.paths]


def csv_fields(scope: Scope) -> list[NumberField | FlagField | TextField]:
    chosen = [
        field
        for field in REGISTRY
        if isinstance(field, NumberField | FlagField | TextField)
        and field.csv_column
        and field.applies_to(scope)
    ]
    return sorted(chosen, key=lambda field: field.csv_column or inf)


def metric_choices(measured: Sequence[Scope]) -> dict[str, str]:
    """What runs can be compared on, with its meaning, in the order of the CSV's columns."""
    ordered = sorted(NUMBERS.values(), key=lambda field: field.csv_column or inf)
    choices = {field.name: field.meaning for field in ordered if field.is_compared}
    choices |= {f"label.{name}": "model-labelled" for run in measured for name in run.labels.sets}
    return choices | {name: _MEASURE_MEANING for run in measured for name in measure_names(run)}


def field_choices(scope: Scope, *, is_measured: bool) -> dict[str, str]:
    """What the run can be sorted by, grouped by or shown with, and the meaning of each."""
    choices = {
        field.name: field.meaning
        for field in REGISTRY
        if not isinstance(field, PatternField)
        and field.applies_to(scope)
        and (scope.store.is_live or not field.needs_live_run)
    }
    choices |= dict.fromkeys(measure_names(scope) if is_measured else [], _MEASURE_MEANING)
    return choices | {name: field_named(name).meaning for name in path_names(scope)}
