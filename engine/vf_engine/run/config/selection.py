"""Which of a taskset's tasks run, under `--select.*`."""

import re
import sys
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, field_validator

from vf_engine.run.config.base import BaseConfig

_SLICE = re.compile(r"(\d*):(\d*)(?::([1-9]\d*)?)?")


def _positions(item: int | str) -> range:
    text = str(item).strip()
    if text.isdecimal():
        return range(int(text), int(text) + 1)
    if match := _SLICE.fullmatch(text):
        start, stop, step = match.groups()
        return range(int(start or 0), int(stop or sys.maxsize), int(step or 1))
    raise ValueError(f"{text!r} is neither a position nor a slice such as 0:100")


class TaskMatchConfig(BaseConfig):
    """A task matches when any list names it."""

    idx: list[int | str] = []
    """Positions and `start:stop:step` slices."""
    ids: list[str] = []
    keys: list[str] = []
    names: list[str] = []

    @field_validator("idx", mode="before")
    @classmethod
    def _split_commas(cls, given: Any) -> Any:
        items = given if isinstance(given, list) else [given]
        parts = [part for item in items for part in str(item).split(",")]
        for part in parts:
            _positions(part)
        return parts

    @property
    def ranges(self) -> list[range]:
        return [_positions(item) for item in self.idx]

    @property
    def is_empty(self) -> bool:
        return not (self.idx or self.ids or self.keys or self.names)

    @property
    def end(self) -> int | None:
        """The position past which nothing can match, if there is one."""
        if not self.idx or self.ids or self.keys or self.names:
            return None
        stop = max(positions.stop for positions in self.ranges)
        return None if stop == sys.maxsize else stop


class SelectConfig(BaseConfig):
    """Applied in the order of the fields."""

    include: TaskMatchConfig = TaskMatchConfig()
    exclude: TaskMatchConfig = TaskMatchConfig()
    shuffle: bool = False
    seed: int = 0
    skip: NonNegativeInt = 0
    limit: PositiveInt | None = None
