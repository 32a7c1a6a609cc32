"""Taking one part, metric or column of each episode as its reward."""

from collections.abc import Callable, Iterator, Sequence
from math import fsum

from vf_engine.coerce import as_float
from vf_engine.jsonio import Json, dotted
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore

_AT_ONCE = 64
_NAMES_SHOWN = 20


class RewardChoice:
    def __init__(self, name: str) -> None:
        self.name = name
        self._taken: dict[Row, int] = {}
        """With how many times each had been played by then."""
        self._version = -1
        self._others: dict[str, None] = {}
        self._is_found = False

    @property
    def problem(self) -> str | None:
        if self._is_found or not self._taken:
            return None
        others = ", ".join(list(self._others)[:_NAMES_SHOWN]) or "none"
        return f"--reward {self.name}: no episode has such a part or column (there are: {others})"

    def steps(
        self,
        store: RunStore,
        measuring: Callable[[Sequence[Row]], Iterator[None]],
        tasks: Callable[[Sequence[Row]], Iterator[Json | None]],
    ) -> Iterator[None]:
        """Give it to the rows that are new."""
        if store.order_version == self._version:
            return
        done = [row for row in store.done.values() if row.is_finished]
        rows = [row for row in done if self._taken.get(row) != row.plays]
        yield from measuring(rows)
        for start in range(0, len(rows), _AT_ONCE):
            self._take(store, rows[start : start + _AT_ONCE], tasks)
            yield
        self._version = store.order_version
        store.reward_note = self.problem or f"the reward is {self.name}"

    def _take(
        self,
        store: RunStore,
        rows: list[Row],
        tasks: Callable[[Sequence[Row]], Iterator[Json | None]],
    ) -> None:
        """The rows have been measured."""
        rewards = {row: self._measured(row) for row in rows}
        lacking = [row for row in rows if rewards[row] is None]
        for row, data in zip(lacking, tasks(lacking) if lacking else (), strict=True):
            rewards[row] = as_float(dotted(data or {}).get(self.name.removeprefix("data.")))
        for row, reward in rewards.items():
            self._taken[row] = row.plays
            self._is_found |= reward is not None
            store.set_reward(row, reward)

    def _measured(self, row: Row) -> float | None:
        """The mean over the agents that have it."""
        if row.measurements is None:
            return None
        found: dict[str, list[float]] = {"reward": [], "metric": []}
        measures, values = row.measurements.shape.measures, row.measurements.values
        for (kind, _, name), value in zip(measures, values, strict=True):
            if kind in found and name:
                self._others[name] = None
                if self.name in (name, f"{kind}.{name}"):
                    found[kind].append(value)
        scores = found["reward"] or found["metric"]
        return fsum(scores) / len(scores) if scores else None
