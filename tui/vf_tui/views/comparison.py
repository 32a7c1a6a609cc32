"""What comparisons say: two runs task by task, and many in a table."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from vf_engine import jsonio
from vf_engine.analysis.comparison import Pair
from vf_engine.jsonio import Json
from vf_engine.readers.base import RunReader
from vf_tui.text.format import UNKNOWN, counted, interval_text, score, signed
from vf_tui.text.lines import Line, Span, joined, sized
from vf_tui.views.prompts import Prompts

_WIDEST_CELL = 32


def run_name(reader: RunReader) -> str:
    return reader.store.started.name


def _value(value: Any) -> str:
    return (
        UNKNOWN if value is None else (value if type(value) is str else jsonio.inline(value))[:200]
    )


def _change(delta: float | None, text: str) -> Span:
    return text, "dim" if not delta else "ok" if delta > 0 else "bad"


def setting_lines(settings: dict[str, list[Any]]) -> list[Line]:
    return [
        [(f"{key}: ", "warn"), (" → ".join(map(_value, values)), "")]
        for key, values in settings.items()
    ]


def comparison_lines(report: Json, readers: Sequence[RunReader], metric: str) -> list[Line]:
    delta, interval = report["delta"], report["interval"]
    lines: list[Line] = [
        [(f"{label} ", "key"), (f"{score(report[key]):>6}  ", "strong"), (reader.shown, "")]
        for label, key, reader in zip("AB", ("reward_a", "reward_b"), readers, strict=True)
    ]
    verdict = "too few tasks for an interval" if report["paired"] else "no task is scored in both"
    if interval:
        is_clear = interval[0] > 0 or interval[1] < 0
        verdict = f"95% {interval_text(interval, signed)}, " + (
            "a clear change" if is_clear else "within noise"
        )
    lines.append(
        [("Δ ", "key"), _change(delta, f"{signed(delta):>6}"), (f"  {metric} · {verdict}", "")]
    )
    counts = {
        "regressed": ("regressed", "bad"),
        "improved": ("improved", "ok"),
        "unscored": ("with no value in one", "dim"),
        "only_a": ("only in A", "dim"),
        "only_b": ("only in B", "dim"),
    }
    parts: list[Line] = [[(f"{counted(report['paired'], 'task')} paired", "")]]
    parts += [
        [(f"{report[key]:,} {words}", ink)] for key, (words, ink) in counts.items() if report[key]
    ]
    parts += [[("every step is averaged; filter on step for one", "warn")]] * report["across_steps"]
    same: list[Line] = [[("No saved setting differs.", "dim")]]
    return [*lines, joined(parts), *(setting_lines(report["settings"]) or same)]


class PairTable:
    def __init__(self, first: RunReader) -> None:
        self._prompts = Prompts(first)

    def header(self, _width: int) -> Line:
        return [(f" {'task':>9} {'A':>7} {'B':>7} {'Δ':>7}  prompt", "dim")]

    def line(self, pair: Pair, _width: int) -> Line:
        a, b = pair.a.rows[0], pair.b.rows[0]
        task = str(a.task) if a.task == b.task else f"{a.task}→{b.task}"
        return [
            (f"{task:>9} {score(pair.value_a):>7} {score(pair.value_b):>7} ", ""),
            _change(pair.delta, f"{signed(pair.delta):>7}"),
            (f"  {self._prompts.of(a)}", "dim"),
        ]


class RunTable:
    def __init__(
        self,
        readers: Sequence[RunReader],
        standings: list[Json],
        settings: dict[str, list[Any]],
        metric: str,
    ) -> None:
        self.settings = settings
        self.baseline = self.first_setting = 0
        self.order = sorted(
            range(len(standings)),
            key=lambda n: (standings[n]["mean"] is None, -(standings[n]["mean"] or 0)),
        )
        """Highest first."""
        self._fixed = {
            "run": [*map(run_name, readers)],
            metric: [score(each["mean"]) for each in standings],
            "95%": [interval_text(each["interval"]) for each in standings],
            "n ": [f"{each['count']:,}" for each in standings],
            "failed ": [f"{each['failed']:,}" for each in standings],
        }
        self._varying = [(_short(key, settings), [*map(_value, v)]) for key, v in settings.items()]

    def _cells(self, index: int | None) -> Line:
        line: Line = []
        for title, cells in (*self._fixed.items(), *self._varying[self.first_setting :]):
            width = min(_WIDEST_CELL, max(map(cell_len, (title, *cells))))
            text = title if index is None else cells[index]
            text = text if len(text) <= width else "…" + text[1 - width :]
            line += [*sized([(text, "dim" if index is None else "")], width), ("  ", "")]
        return line

    def header(self, _width: int) -> Line:
        return [("   ", ""), *self._cells(None)]

    def line(self, index: int, _width: int) -> Line:
        return [("◆ " if index == self.baseline else "  ", "accent"), *self._cells(index)]

    def lines(self) -> list[Line]:
        return [self._cells(index) for index in (None, *self.order)]


def _short(key: str, keys: dict[str, Any]) -> str:
    """Its last name, where no other key ends the same way."""
    name = key.rpartition(".")[2]
    return name if sum(other.rpartition(".")[2] == name for other in keys) == 1 else key
