"""A taskset: config in, tasks out."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, Generic

from typing_extensions import TypeVar

from vf_engine.authoring.task import AnyTask
from vf_engine.authoring.toolset import Toolset
from vf_engine.config.env import TasksetConfig
from vf_engine.config.selection import SelectConfig, TaskMatchConfig
from vf_engine.errors import InputError

TaskT = TypeVar("TaskT", bound=AnyTask)
TasksetConfigT = TypeVar("TasksetConfigT", bound=TasksetConfig, default=TasksetConfig)


class Taskset(ABC, Generic[TaskT, TasksetConfigT]):
    INFINITE: bool = False
    """Whether `load` yields for ever, so that a run needs `-n`."""

    def __init__(self, config: TasksetConfigT) -> None:
        self.config = config

    @abstractmethod
    def load(self) -> Iterable[TaskT]: ...

    @classmethod
    def toolsets(cls, config: TasksetConfigT) -> list[Toolset[Any, Any]]:
        """Tools that the whole run shares one instance of."""
        return []

    def __iter__(self) -> Iterator[TaskT]:
        """The tasks, numbered, and with the configured system prompt."""
        prompt_file = self.config.system_prompt
        update = {"system_prompt": prompt_file.read_text("utf-8-sig")} if prompt_file else {}
        return (task.with_data(idx=idx, **update) for idx, task in enumerate(self.load()))

    def select(self, config: SelectConfig) -> Iterator[TaskT]:
        include, exclude = config.include, config.exclude
        if self.INFINITE and include.end is None:
            name = type(self).__name__
            if config.shuffle or include.ids or include.keys or include.names:
                raise InputError(
                    f"{name} is infinite, so it can't be shuffled or searched; "
                    "bound it with --select.include.idx 0:1000"
                )
            if config.limit is None:
                raise InputError(f"{name} is infinite; say how many tasks to run with -n")
        tasks: Iterator[TaskT] = islice(self, include.end)
        if not include.is_empty:
            tasks = _matching(tasks, include, keep=True)
        if not exclude.is_empty:
            tasks = _matching(tasks, exclude, keep=False)
        if config.shuffle:
            shuffled = list(tasks)
            random.Random(config.seed).shuffle(shuffled)
            tasks = iter(shuffled)
        return islice(tasks, config.skip, config.limit and config.skip + config.limit)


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
