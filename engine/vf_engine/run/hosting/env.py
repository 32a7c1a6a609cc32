"""What a run knows of its env, which may be loaded in another process."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from vf_engine.events.records import AgentSpec, SourceFile
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.config.importing import loading
from vf_engine.run.config.run import RunConfig, RunOptions
from vf_engine.run.engines.base import OtherEngineConfig, Scorer, find_tasks
from vf_engine.run.engines.choosing import make_plan

TaskKeys = dict[int, str]
"""Each task's identity by content, under its number."""


@dataclass
class EnvSummary:
    options: RunOptions
    env_id: str
    default_name: str
    engine: str
    engine_path: str
    cleanup_seconds: float
    specs: dict[str, AgentSpec]
    settings: Json
    verifiers_settings: Json | None
    redactor: Redactor
    sources: list[SourceFile]
    task_keys: TaskKeys
    """Of the tasks that the settings select."""


@dataclass(frozen=True)
class TaskChoice:
    """The tasks of an earlier run, to be found again wherever they now stand."""

    wanted: TaskKeys
    unedited: frozenset[str] | None = None
    """Every key that the run had. With these, a task whose data was edited, as when a wrong answer
    is fixed, is known by its number."""
    only_selected: bool = False
    """Those that the settings don't select are left out."""


class HostedEnv:
    def __init__(self, config: RunConfig | OtherEngineConfig) -> None:
        """Raises InputError."""
        self.plan = plan = make_plan(config)
        with loading(plan.env_id, plan.redactor.error):
            keys = {task.data.idx: plan.identity(task) for task in plan.tasks}
        self.tasks: dict[int, Any] = {task.data.idx: task for task in plan.tasks}
        options = {name: getattr(config, name) for name in RunOptions.model_fields}
        self.summary = EnvSummary(
            options=RunOptions.model_construct(**options),
            env_id=plan.env_id,
            default_name=plan.default_name,
            engine=plan.engine,
            engine_path=plan.engine_path,
            cleanup_seconds=plan.cleanup_seconds,
            specs=plan.specs,
            settings=plan.settings,
            verifiers_settings=plan.verifiers_settings,
            redactor=plan.redactor,
            sources=plan.sources,
            task_keys=keys,
        )

    @cached_property
    def scorer(self) -> Scorer:
        return self.plan.scorer()

    def choose_tasks(self, choice: TaskChoice) -> TaskKeys:
        """Those that it found, which it will play. Raises InputError."""
        if choice.wanted == self.summary.task_keys:
            return choice.wanted
        plan = self.plan
        with loading(plan.env_id, plan.redactor.error):
            found = find_tasks(plan, choice.wanted)
            if choice.unedited is not None and len(found) < len(choice.wanted):
                for task in chain(plan.tasks, plan.every_task()):
                    if (
                        task.data.idx in choice.wanted
                        and plan.identity(task) not in choice.unedited
                    ):
                        found.setdefault(task.data.idx, task)
            keys = {idx: plan.identity(found[idx]) for idx in choice.wanted if idx in found}
        if choice.only_selected:
            selected = {*self.summary.task_keys.values()}
            keys = {idx: key for idx, key in keys.items() if key in selected}
        self.tasks = {idx: found[idx].with_data(idx=idx) for idx in keys}
        return keys
