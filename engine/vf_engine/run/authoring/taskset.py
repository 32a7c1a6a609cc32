"""A taskset: config in, tasks out."""

import copy
import random
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, Generic, Self

from typing_extensions import TypeVar

from vf_engine.errors import InputError
from vf_engine.run.authoring.task import AnyTask
from vf_engine.run.authoring.toolset import Toolset
from vf_engine.run.config.env import TasksetConfig
from vf_engine.run.config.selection import SelectConfig, TaskMatchConfig

TaskT = TypeVar("TaskT", bound=AnyTask)
TasksetConfigT = TypeVar("TasksetConfigT", bound=TasksetConfig, default=TasksetConfig)


class Taskset(ABC, Generic[TaskT, TasksetConfigT]):
    INFINITE: bool = False
    """Whether `load` yields for ever, so that a run needs `-n`."""
    _steps: tuple[Callable[[Iterator[Any]], Iterator[Any]], ...] = ()

    def __init__(self, config: TasksetConfigT) -> None:
        self.config = config

    @abstractmethod
    def load(self) -> Iterable[TaskT]: ...

    @classmethod
    def toolsets(cls, config: TasksetConfigT) -> list[Toolset[Any, Any]]:
        """Tools that the whole run shares one instance of."""
        return []

    def __iter__(self) -> Iterator[TaskT]:
        """The tasks, numbered, with the configured system prompt, and through any views."""
        prompt_file = self.config.system_prompt
        update = {"system_prompt": prompt_file.read_text("utf-8-sig")} if prompt_file else {}
        tasks: Iterator[TaskT] = (t.with_data(idx=i, **update) for i, t in enumerate(self.load()))
        for step in self._steps:
            tasks = step(tasks)
        return tasks

    def _view(self, step: Callable[[Iterator[Any]], Iterator[Any]], *, ends: bool = False) -> Self:
        view = copy.copy(self)
        view._steps, view.INFINITE = (*self._steps, step), self.INFINITE and not ends
        return view

    def take(self, count: int) -> Self:
        return self._view(lambda tasks: islice(tasks, count), ends=True)

    def skip(self, count: int) -> Self:
        return self._view(lambda tasks: islice(tasks, count, None))

    def shuffle(self, seed: int = 0) -> Self:
        def shuffled(tasks: Iterator[TaskT]) -> Iterator[TaskT]:
            random.Random(seed).shuffle(listed := list(tasks))
            return iter(listed)

        self._require_an_end()
        return self._view(shuffled)

    def include(self, **fields: Any) -> Self:
        """Only the tasks named by `idx`, `ids`, `keys` or `names`."""
        match = TaskMatchConfig(**fields)
        if match.ids or match.keys or match.names:
            self._require_an_end()
        # An infinite taskset is never shuffled, so nothing can match past the last position.
        view = self.take(match.end) if self.INFINITE and match.end is not None else self
        return view._view(lambda tasks: _matching(tasks, match, keep=True))

    def exclude(self, **fields: Any) -> Self:
        match = TaskMatchConfig(**fields)
        if any(positions.stop == sys.maxsize and positions.step == 1 for positions in match.ranges):
            self._require_an_end()
        return self._view(lambda tasks: _matching(tasks, match, keep=False))

    def select(self, config: SelectConfig) -> Self:
        view = self if config.include.is_empty else self.include(**config.include.model_dump())
        view = view if config.exclude.is_empty else view.exclude(**config.exclude.model_dump())
        view = (view.shuffle(config.seed) if config.shuffle else view).skip(config.skip)
        return view if config.limit is None else view.take(config.limit)

    def _require_an_end(self) -> None:
        if self.INFINITE:
            raise InputError(
                f"{type(self).__name__} is infinite, so it can't be shuffled or searched; "
                "bound it with --select.include.idx 0:1000"
            )


def _matching(tasks: Iterator[TaskT], match: TaskMatchConfig, *, keep: bool) -> Iterator[TaskT]:
    ranges, ids, keys, names = match.ranges, set(match.ids), set(match.keys), set(match.names)
    for task in tasks:
        named = (
            any(task.data.idx in positions for positions in ranges)
            or task.data.id in ids
            or task.data.name in names
            or (bool(keys) and task.key in keys)
        )
        if named == keep:
            yield task
