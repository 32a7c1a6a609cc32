"""What a run needs from whichever engine plays its episodes."""

import hashlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, Protocol

import msgspec
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events.records import AgentSpec, Error, Scoring, SourceFile
from vf_engine.events.types import CallFinished, EpisodeFinished, RunStarted
from vf_engine.jsonio import Json
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.current import EngineCalls
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.config.run import RunOptions
from vf_engine.run.loading.sources import source_files

CANCELLED = Error("Cancelled", "the episode was cancelled before it finished")


def run_fields(run: RunStarted) -> Json:
    """What each row of `traces.jsonl` says of its run."""
    return {"env": {"id": run.env}, "run": {"type": "eval", "id": run.id, "name": run.name}}


class Player(Protocol):
    cancelled: bool

    async def play(self) -> None: ...

    def finish(self, run: RunStarted) -> tuple[EpisodeFinished, Json]:
        """Its last event, and its row of `traces.jsonl`."""


class Scorer(ABC):
    """What a rescore needs from an engine. None of it starts any part of the env."""

    task_base: type
    env: Any
    sources: list[SourceFile]
    is_single_agent: bool
    """The env is the built-in one, which only runs its agent."""

    @abstractmethod
    def state_class(self, task: Any) -> type[BaseModel]: ...

    @abstractmethod
    def trace(self, saved: Json, task: Any, calls: list[CallFinished], scoring: Scoring) -> Any:
        """The trace of a row of `traces.jsonl`, as scoring found it, but for its state and info.
        `calls` are the journal's, in the order that they ended."""

    @abstractmethod
    def harness_metrics(self, agent: str) -> dict[str, Callable[..., Any]]: ...

    @abstractmethod
    async def score(self, task: Any, trace: Any, runtime: Any) -> None:
        """The task's metrics, rewards and judges."""

    def row_fields(self, trace: Any) -> Json:
        """What scoring changes in a saved trace, besides its scores and info."""
        return {}


class Plan(ABC):
    """All that must be right before a run spends anything. Making one raises InputError."""

    engine = ""
    """Its name and version, where it is not our own."""
    engine_path = ""
    """Which way that engine plays the episodes, and why."""
    runs_on_uvloop = True
    cleanup_seconds = 10.0
    """How long an interrupted run may take to end."""
    calls: EngineCalls | None = None
    env_id: str
    default_name: str
    specs: dict[str, AgentSpec]
    settings: Json
    """Without secrets, in a form that `@ config.json` reads back."""
    verifiers_settings: Json | None = None
    """What verifiers' own tools read, for a run that it plays. Without secrets."""
    redactor: Redactor
    tasks: list[Any]

    @cached_property
    def sources(self) -> list[SourceFile]:
        return source_files(self.settings["env"])

    @abstractmethod
    def identity(self, task: Any) -> str:
        """By content, whatever its position."""

    @abstractmethod
    def every_task(self) -> Iterable[Any]:
        """The selected ones and the rest; nothing where the taskset has no end."""

    def earlier_forms(self) -> Iterable[Any]:
        """Its tasks as an earlier release played them, where a run can only go on with those."""
        return ()

    @abstractmethod
    def serving(self, run: RunStarted) -> AbstractAsyncContextManager[None]:
        """Holds what the env's episodes share."""

    @abstractmethod
    def player(self, task: Any, name: str, recorder: EpisodeRecorder) -> Player: ...

    @abstractmethod
    def scorer(self) -> Scorer: ...


class OtherEngineConfig(RunOptions):
    """The config of a run that another engine plays."""

    @abstractmethod
    def plan(self) -> Plan: ...


def selected_tasks(selection: Any, is_endless: bool, taskset_id: str) -> list[Any]:
    if is_endless:
        name = type(selection).__name__
        raise InputError(f"{name} is infinite; say how many tasks to run with -n")
    if not (tasks := list(selection)):
        raise InputError(f"{taskset_id} has no tasks to run; check it, and any --select flags")
    return tasks


def task_identity(task: Any, base: Any) -> str:
    """Its own key if its class overrides `base`'s, else a hash of its data without its position."""
    if type(task).key is not base.key:
        return str(task.key)
    fields = task.data.model_dump(exclude_none=True, exclude={"idx"})
    try:
        # Sorted, since a set's order differs from one process to the next.
        content = msgspec.to_builtins(fields, order="deterministic", enc_hook=to_jsonable_python)
    except TypeError:
        content = to_jsonable_python(fields)
    return hashlib.blake2b(jsonio.dumps(content), digest_size=10).hexdigest()


def find_tasks(plan: Plan, wanted: dict[int, str]) -> dict[int, Any]:
    """Tasks by the numbers that they had, from their identities, wherever they now stand."""
    found = _by_content(plan, plan.tasks, wanted)
    if len(found) < len(wanted):
        found = _by_content(plan, plan.every_task(), wanted) or found
    if len(found) < len(wanted):
        found = _by_content(plan, plan.earlier_forms(), wanted) | found
    return found


def _by_content(plan: Plan, tasks: Iterable[Any], wanted: dict[int, str]) -> dict[int, Any]:
    places: dict[str, list[int]] = defaultdict(list)
    for idx, key in reversed(wanted.items()):
        places[key].append(idx)
    return {places[key].pop(): task for task in tasks if places.get(key := plan.identity(task))}
