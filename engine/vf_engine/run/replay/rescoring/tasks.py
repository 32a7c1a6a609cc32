"""The task that scores a saved trace: today's, or one that the env made, put together again."""

import copy
from typing import Any

from pydantic import ValidationError

from vf_engine.errors import NotSaved
from vf_engine.events.records import SavedTask, Scoring
from vf_engine.jsonio import Json
from vf_engine.run.replay.rescoring.gaps import Restorer, with_attributes
from vf_engine.run.rollout.saved_values import NoSavedForm, find_class, members


def task_for(scoring: Scoring, today: Any, base: type, restorer: Restorer) -> Any:
    """`today` is the episode's task, and `base` its engine's `Task`. Raises NotSaved."""
    task = today
    if scoring.task is not None:
        try:
            task = _made_again(scoring.task, today, base, restorer)
        except NoSavedForm as reason:
            raise NotSaved(f"a task that the env made {reason}") from None
    gaps = {
        name: restorer.gap(f"the task's attribute {name}", "was set as the episode played")
        for name in scoring.attributes
        if name in scoring.changed_attributes or name not in vars(task)
    }
    return with_attributes(copy.copy(task), gaps) if gaps else task


def _subclass(name: str, base: type, restorer: Restorer) -> Any:
    cls = find_class(name, restorer.homes)
    if not issubclass(cls, base):
        raise NoSavedForm(f"needs the class {cls.__name__}, which is no longer a {base.__name__}")
    return cls


def _made_again(saved: SavedTask, today: Any, base: Any, restorer: Restorer) -> Any:
    if saved.task_class is None:
        task = copy.copy(today)
    else:
        # What its constructor was given isn't known.
        task = object.__new__(_subclass(saved.task_class, base, restorer))
    if saved.data_class is None:
        data_class, usual = type(today.data), members(today.data)
    else:
        data_class = _subclass(saved.data_class, base.data_type(), restorer)
        fields = data_class.model_fields.items()
        usual = {k: f.default for k, f in fields if not (f.is_required() or f.default_factory)}
    label = "the task's data.{}"
    values = usual | restorer.values(saved.fields, label)
    given = saved.fields.given if saved.fields else today.data.model_fields_set
    task.data, task.config = restorer.model(data_class, values, given, label), today.config
    if saved.config is None:
        return task
    own = restorer.values(saved.config, "the task's {}")
    return with_attributes(task, own or {"config": task.config_type()()})


def inferred_task(described: Json, played: Json, today: Any, base: Any, restorer: Restorer) -> Any:
    """From a run that saved only its name and its data as JSON. `played` is what the data of the
    episode's task then was. Raises NotSaved."""
    name, saved = described["type"], described["data"]
    try:
        if name == type(today).__name__:
            data = type(today.data).model_validate(saved)
            changed = [key for key in {*saved, *played} if saved.get(key) != played.get(key)]
            return today.with_data(**{key: getattr(data, key, None) for key in changed})
        cls = _subclass(f":{name}", base, restorer)
        return cls(cls.data_type().model_validate(saved))
    except (NoSavedForm, ValidationError, TypeError):
        raise NotSaved(f"the env made a {name}, and this run didn't save how") from None


def described_task(task: Any, saved: Json | None) -> Json:
    """As `traces.jsonl` holds a task. Today's data may have another answer than the saved."""
    data = task.data.model_dump(mode="json", exclude_none=True)
    if saved and saved["data"] == data:
        return {**saved, "type": type(task).__name__}
    return {"type": type(task).__name__, "data": data, "key": task.key, "hash": task.hash}
