"""Recording what a rescore needs of a trace. Both engines' traces and tasks have these names."""

from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from vf_engine.coerce import as_float
from vf_engine.events.records import Outcome, Reward, SavedTask, SavedValues, Scores, Scoring
from vf_engine.redaction.settings import without_secrets
from vf_engine.run.rollout.env_reads import EnvReads
from vf_engine.run.rollout.saved_values import class_name, excluded_fields, members, save_values

_Fingerprints = dict[str, tuple[object, int | None]]
_as_loaded: WeakKeyDictionary[Any, _Fingerprints] = WeakKeyDictionary()
"""A task's rollouts share it, so only the first finds it as its taskset made it."""


class ScoringRecorder:
    def __init__(self, task: Any, episode_task: Any) -> None:
        """Make it before the task's `setup` runs."""
        self._task, self._episode_task = task, episode_task
        self._loaded = _fingerprints(episode_task)
        # A task that defines equality has no hash.
        with suppress(TypeError):
            if self._loaded:
                self._loaded = _as_loaded.setdefault(episode_task, self._loaded)
        self.record: Scoring | None = None
        """None until scoring begins."""
        self._known_info: set[Any] = set()
        self._scored: dict[str, object] = {}
        self._reads: EnvReads | None = None

    def with_env_use(self, outcome: Outcome, trace: Any) -> Outcome:
        """`outcome`, which now says what the env has done with the trace's scores."""
        if self._reads is not None:
            outcome.read_by_env = sorted(self._reads.seen)
            outcome.overwritten = [
                name
                for name, part in trace.rewards.items()
                if part and self._scored.get(name, part) is not part
            ]
        return outcome

    def begin(self, trace: Any) -> None:
        task, state, attributes = self._task, trace.state, _fingerprints(self._task)
        self._known_info = set(trace.info)
        self.record = Scoring(
            stop=trace.stop_condition,
            after=Scores(),
            failed=True,
            is_timeout=trace.is_timeout,
            before=scores_of(trace) if trace.rewards or trace.metrics else None,
            state=_saved_model(state, members(state)) if isinstance(state, BaseModel) else None,
            info=save_values(trace.info) if trace.info else None,
            extra_usages=len(getattr(trace, "extra_usage", ())),
            task=None if task is self._episode_task else _saved_task(task, self._episode_task),
            attributes=[*attributes],
            changed_attributes=[
                name
                for name, (value, size) in attributes.items()
                if (old := self._loaded.get(name)) and not (_same(old[0], value) and old[1] == size)
            ],
        )

    def end(self, trace: Any, watched_class: type, *, has_failed: bool) -> None:
        """Only the first call after `begin` counts."""
        if self.record is None or self._reads is not None:
            return
        self._scored = dict(trace.rewards)
        self.record.after = after = scores_of(trace)
        self.record.failed = has_failed or any(
            part and after.rewards[name] is None for name, part in trace.rewards.items()
        )
        self.record.added_info = [str(key) for key in trace.info if key not in self._known_info]
        self._reads = EnvReads(trace, watched_class, has_failed=self.record.failed)


def scores_of(trace: Any) -> Scores:
    """What is no finite number is unknown."""
    return Scores(
        {str(name): _finite(part) for name, part in trace.rewards.items()},
        {str(name): as_float(value) for name, value in trace.metrics.items()},
    )


def _finite(part: Any) -> Reward | None:
    if as_float(getattr(part, "value", None)) is None:
        return None
    return Reward(float(part.score), float(part.weight))


def _fingerprints(task: Any) -> _Fingerprints:
    """Each attribute with its length, which shows most changes that were made in place."""
    return {
        name: (value, len(value) if isinstance(value, list | dict | set) else None)
        for name, value in list(vars(task).items())
        if name not in ("data", "config")
        and not isinstance(getattr(type(task), name, None), cached_property)
    }


def _same(first: object, second: object) -> bool:
    """Never an author's own `==`, which may raise or take long."""
    is_plain = type(first) is type(second) and type(first) in (str, int, float)
    return first is second or (is_plain and first == second)


def _saved_model(model: BaseModel, values: dict[str, Any]) -> SavedValues | None:
    if not values:
        return None
    saved = save_values(values, excluded_fields(model))
    saved.given = sorted(model.model_fields_set)
    return saved


def _saved_task(task: Any, episode_task: Any) -> SavedTask:
    data, saved = task.data, SavedTask()
    if type(task) is not type(episode_task):
        saved.task_class = class_name(type(task))
    if type(data) is type(episode_task.data):
        usual = members(episode_task.data)
    else:
        saved.data_class = class_name(type(data))
        usual = {name: field.default for name, field in type(data).model_fields.items()}
    own = {k: v for k, v in members(data).items() if k not in usual or not _same(v, usual[k])}
    saved.fields = _saved_model(data, own)
    if task.config is not episode_task.config:
        saved.config = _saved_config(task)
    return saved


def _saved_config(task: Any) -> SavedValues:
    config = task.config
    if type(config) is task.config_type() and not config.model_fields_set:
        return SavedValues()
    saved = save_values({"config": config})
    if without_secrets(saved.data) != saved.data:
        return SavedValues(unsaved={"config": "holds a secret"})
    return saved
