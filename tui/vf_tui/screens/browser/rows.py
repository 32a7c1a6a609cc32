"""The browser's rows, and its preview of a run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from vf_engine.events.folder import shown_path
from vf_engine.read.catalog import Listing
from vf_tui.render import marks
from vf_tui.render.blocks import Block, fixed, note
from vf_tui.render.lines import Line, Span, fitting, ruled, sized, spread, width_of
from vf_tui.render.numbers import age, counted, score
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.run_text import progress_words
from vf_tui.screens.common.run_header import STATUS_INKS
from vf_tui.screens.episode.tabs.sampling import agents_table

_MARKS: dict[str, Span] = {
    "running": marks.RUNNING,
    "paused": (marks.RUNNING[0], "warn"),
    "interrupted": (marks.CANCELLED[0], "bad"),
    "unreadable": marks.FAILED,
}
"""A run that simply ended needs neither a mark nor a word."""
_FIGURES = "{:>10} {:>6} {:>6} {:>4}"
_WIDTH_FOR_BARS = 100


@dataclass(frozen=True)
class Heading:
    """Stands above the runs of an env that has several, and folds them away."""

    env: str


Item = Heading | Listing


class Order(NamedTuple):
    name: str = "newest"
    is_reversed: bool = False


ORDERS: dict[str, Callable[[Listing], Any]] = {
    "newest": lambda run: (not run.is_live, -run.modified),
    "reward": lambda run: (
        -run.totals.reward if run.totals and run.totals.reward is not None else None
    ),
    "episodes": lambda run: -run.totals.episodes if run.totals else None,
    "failed": lambda run: -run.totals.failed if run.totals else None,
    "name": lambda run: (run.env.casefold(), run.model.casefold(), run.path.name.casefold()),
}
"""What each sorts by. A run for which that is unknown comes last, either way round."""


def _sorted(runs: list[Listing], order: Order) -> list[Listing]:
    key, newest = ORDERS[order.name], sorted(runs, key=ORDERS["newest"])
    known = sorted(
        (run for run in newest if key(run) is not None), key=key, reverse=order.is_reversed
    )
    return known + [run for run in newest if key(run) is None]


def runs_by_env(listings: Iterable[Listing], typed: str, order: Order) -> dict[str, list[Listing]]:
    """Those that have every typed word. An env stands where its first run would."""
    words = typed.casefold().split()

    def matches(run: Listing) -> bool:
        writer = run.started.engine if run.started else ""
        text = f"{run.env} {run.model} {run.path.name} {run.status} {writer}".casefold()
        return all(word in text for word in words)

    envs: dict[str, list[Listing]] = {}
    for run in _sorted(list(filter(matches, listings)), order):
        envs.setdefault(run.env, []).append(run)
    return envs


@lru_cache(maxsize=256)
def _outcomes(run: Listing, _version: object) -> Outcomes | None:
    return Outcomes(run.totals) if run.totals else None


def outcomes_of(run: Listing) -> Outcomes | None:
    """Counted again only when more of the run has been read."""
    return _outcomes(run, (run.modified, run.totals and run.totals.episodes))


def _bar_cells(width: int) -> int:
    return max(8, (width - 70) // 3)


def _status(run: Listing) -> str:
    return "unreadable" if run.problem else run.status


def _status_words(run: Listing) -> Line:
    status = _status(run)
    is_news = status in _MARKS and status != run.env
    return [(f" {status}", STATUS_INKS.get(status, "bad"))] if is_news else []


class RunTable:
    def __init__(self) -> None:
        self.envs: dict[str, list[Listing]] = {}
        self.folded: set[Heading] = set()
        self._longest_model = 0

    def arrange(self, envs: dict[str, list[Listing]]) -> list[Item]:
        self.envs = envs
        models = [len(run.model) for runs in envs.values() for run in runs]
        self._longest_model = max([len("model"), *models])
        items: list[Item] = []
        for env, runs in envs.items():
            if len(runs) > 1:
                items.append(Heading(env))
            if len(runs) == 1 or Heading(env) not in self.folded:
                items += runs
        return items

    def _columns(self, model: Line, bar: Line, figures: Line, width: int) -> Line:
        """All that stands right of the name."""
        right = [(" ", ""), *sized(model, min(self._longest_model, width // 5))]
        if width >= _WIDTH_FOR_BARS:
            right += [("  ", ""), *sized(bar, _bar_cells(width))]
        return [*right, *figures]

    def header(self, width: int, order: Order) -> Line:
        by = f" · by {order.name}{', reversed' if order.is_reversed else ''}"
        name: Line = [("  env and run", "dim"), ("" if order == Order() else by, "")]
        figures: Line = [(_FIGURES.format("episodes", "reward", "failed", "age"), "dim")]
        titles = self._columns([("model", "dim")], [("outcomes", "dim")], figures, width - 2)
        return [(" ", ""), *spread(name, titles, width - 2)]

    def line(self, item: Item, width: int, now: float, *, is_marked: bool) -> Line:
        if isinstance(item, Heading):
            runs = counted(len(self.envs[item.env]), "run")
            arrow = "▸ " if item in self.folded else "▾ "
            return [(arrow, "dim"), (item.env, "strong"), (f"  {runs}", "dim")]
        totals, outcomes = item.totals, outcomes_of(item)
        cells = _FIGURES.format(
            progress_words(totals, item.planned) if totals else "" if item.problem else "…",
            score(totals.reward) if totals else "",
            f"{totals.failed:,}" if totals and totals.failed else "",
            "now" if item.is_live else age(now - item.modified),
        )
        counts, failed, since = cells[:-12], cells[-12:-5], cells[-5:]
        figures: Line = [(counts, ""), (failed, "bad"), (since, "dim")]
        bar = outcomes.bar(_bar_cells(width), item.planned) if outcomes else []
        # The maker's name comes first, and is the part that a narrow column can spare.
        model = item.model if len(item.model) <= width // 5 else item.model.rpartition("/")[2]
        columns = self._columns([(model, "dim")], bar, figures, width)
        name, status = self._name(item, is_marked), _status_words(item)
        # The name is cut before the status is.
        room = min(width_of(name), max(0, width - width_of([*status, *columns])))
        return spread([*sized(name, room), *status], columns, width)

    def _name(self, run: Listing, is_marked: bool) -> Line:
        mark, ink = ("◆", "accent") if is_marked else _MARKS.get(_status(run), (" ", ""))
        name = run.path.absolute().name
        # A generated name repeats the env and the model.
        short = name.rpartition("--")[2] if name.startswith(f"{run.env.lower()}--") else name
        if len(self.envs.get(run.env, ())) > 1:
            return [(f"  {mark} ", ink), (short, "")]
        own = "" if short == run.env else f" {short}"
        return [(f"{mark} ", ink), (run.env, "strong"), (own, "")]


def preview_title(item: Item | None, width: int) -> Line:
    name = shown_path(item.path) if isinstance(item, Listing) else item.env if item else ""
    if len(name) > width - 8:
        name = f"…{name[9 - width :]}"
    return ruled([(name, "strong")] if name else [], width)


def preview_blocks(item: Item | None, width: int) -> list[Block]:
    if not isinstance(item, Listing):
        return [note("none", "Enter folds its runs away, and c compares them." if item else " ")]
    if item.problem or item.started is None:
        return [note("problem", item.problem or "", "bad")]
    parts: list[tuple[int, Line]] = []
    if outcomes := outcomes_of(item):
        parts += [(0, outcomes.mean), (3, outcomes.histogram), (1, outcomes.legend())]
    if item.started.scripted:
        parts.append((0, [(" SCRIPTED ", "badge")]))
    if item.started.engine:
        parts.append((2, [(item.started.engine, "dim")]))
    blocks = [Block("run", body=fixed([fitting(parts, width)]))]
    if item.model:
        blocks.append(Block("agents", body=agents_table(item.started.agents), gap=False))
    return blocks
