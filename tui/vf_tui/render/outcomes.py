"""How a run's episodes went, as counts under their marks, as a bar and as a histogram."""

from math import ceil

from vf_engine.read.store.totals import Totals
from vf_tui.render import marks
from vf_tui.render.lines import LEVELS, Line, Span, joined
from vf_tui.render.numbers import score

_WORDS = {
    marks.FULL: "full",
    marks.PARTIAL: "partial",
    marks.ZERO: "zero",
    marks.UNSCORED: "unscored",
    marks.FAILED: "failed",
}
_BINS = 8


class Outcomes:
    """It walks every distinct reward, so a screen keeps one until its run changes."""

    def __init__(self, totals: Totals) -> None:
        self._rewards = {reward: times for reward, times in totals.rewards.items() if times}
        self._full = marks.full_of(totals)
        self._lowest = min(self._rewards, default=0.0)
        self.counts: dict[Span, int] = dict.fromkeys(_WORDS, 0)
        for reward, times in self._rewards.items():
            self.counts[marks.reward_mark(reward, self._full)] += times
        self.counts[marks.UNSCORED] = totals.episodes - totals.scored - totals.failed
        self.counts[marks.FAILED] = totals.failed
        self.mean = self._mean(totals)
        self.histogram = self._histogram()

    def legend(self) -> Line:
        """As in "✓ 7 full  ○ 3 zero". It also teaches the marks of the rows below it."""
        parts: list[Line] = [
            [mark, (f" {count:,}", ""), (f" {self._word(mark)}", "dim")]
            for mark, count in self.counts.items()
            if count
        ]
        return joined(parts, ("  ", ""))

    def _word(self, mark: Span) -> str:
        if mark == marks.FULL and self._full > 1:
            return f"best ({score(self._full)})"
        return "zero or less" if mark == marks.ZERO and self._lowest < 0 else _WORDS[mark]

    def bar(self, cells: int, planned: int | None = None) -> Line:
        """Each outcome that there is gets a cell at least, and what is still to come is faint."""
        counts = {mark: count for mark, count in self.counts.items() if count}
        total = max(1, sum(counts.values()), planned or 0)
        sizes = {mark: max(1, cells * count // total) for mark, count in counts.items()}
        if sizes:
            filled = max(len(sizes), cells * sum(counts.values()) // total)
            largest = max(sizes, key=sizes.__getitem__)
            sizes[largest] = max(1, sizes[largest] + filled - sum(sizes.values()))
        line: Line = [("━" * size, ink) for (_, ink), size in sizes.items()]
        return [*line, ("─" * (cells - sum(sizes.values())), "faint")]

    @staticmethod
    def _mean(totals: Totals) -> Line:
        if not totals.scored:
            return []
        line: Line = [("reward ", "dim"), (score(totals.reward), "strong")]
        line.append((f" ({totals.scored:,} scored", "dim"))
        if totals.failed:
            line += [("; ", "dim"), (score(totals.reward_with_failed), ""), (" with failed", "dim")]
        return [*line, (")", "dim")]

    def _histogram(self) -> Line:
        """Of two rewards, the counts say all."""
        if len(self._rewards) < 3:
            return []
        low, high = self._lowest, max(self._rewards)
        bins = [0] * _BINS
        for reward, times in self._rewards.items():
            bins[min(_BINS - 1, int((reward - low) / (high - low) * _BINS))] += times
        bars: Line = [
            (LEVELS[ceil(7 * size / max(bins))], "live" if size else "faint") for size in bins
        ]
        return [(f"{low:.3g} ", "dim"), *bars, (f" {high:.3g}", "dim")]
