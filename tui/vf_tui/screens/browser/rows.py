"""The browser's rows, and its preview of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from vf_engine.events.folder import shown_path
from vf_engine.read.catalog import Listing
from vf_tui.render.blocks import Block, fixed, note
from vf_tui.render.lines import Line, fitting, spread
from vf_tui.render.numbers import UNKNOWN, age, score
from vf_tui.render.run_text import progress_words
from vf_tui.screens.common.run_header import STATUS_INKS, figure_parts
from vf_tui.screens.episode.tabs.sampling import agents_table

_MARKS = {"running": "●", "paused": "●", "finished": "✓", "interrupted": "⊘", "unknown": "·"}
_FIGURES = "{:<12}{:>13} {:>6} {:>6} {:>4}"


@dataclass(frozen=True)
class Heading:
    """Stands above the runs of an env or of a model, and folds them away."""

    env: str
    model: str | None = None
    """None for the env's own heading."""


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


def browser_items(
    listings: list[Listing], typed: str, folded: set[Heading], order: Order
) -> list[Item]:
    """Env, then model, then run. An env or a model stands where its first run would."""
    words = typed.casefold().split()

    def matches(run: Listing) -> bool:
        writer = run.started.engine if run.started else ""
        text = f"{run.env} {run.model} {run.path.name} {run.status} {writer}".casefold()
        return all(word in text for word in words)

    runs = _sorted(list(filter(matches, listings)), order)
    rank: dict[object, int] = {}
    for place, run in enumerate(runs):
        rank.setdefault(run.env, place)
        rank.setdefault((run.env, run.model), place)
    runs.sort(key=lambda run: (rank[run.env], rank[run.env, run.model]))
    items: list[Item] = []
    for env, of_env in groupby(runs, key=lambda run: run.env):
        items.append(Heading(env))
        if Heading(env) in folded:
            continue
        for model, of_model in groupby(of_env, key=lambda run: run.model):
            items.append(Heading(env, model))
            if Heading(env, model) not in folded:
                items += of_model
    return items


def column_titles(width: int, order: Order) -> Line:
    titles = _FIGURES.format("status", "episodes", "reward", "failed", "age")
    by = "" if order == Order() else f" · by {order.name}{', reversed' * order.is_reversed}"
    return spread([(" env › model › run", "dim"), (by, "")], [(f"{titles} ", "dim")], width)


def item_line(item: Item, folded: set[Heading], is_marked: bool, now: float, width: int) -> Line:
    if isinstance(item, Heading):
        arrow = "▸ " if item in folded else "▾ "
        if item.model is None:
            return [(arrow, "dim"), (item.env, "strong")]
        return [(f" {arrow}", "dim"), (item.model or UNKNOWN, "")]
    totals, ink = item.totals, STATUS_INKS.get(item.status, "dim")
    name = item.path.absolute().name
    # A generated name repeats the env and the model above it.
    short = name.rpartition("--")[2] if name.startswith(f"{item.env.lower()}--") else name
    cells = _FIGURES.format(
        "unreadable" if item.problem else item.status if totals or item.is_live else "…",
        progress_words(totals, item.planned) if totals else "",
        score(totals.reward) if totals else "",
        f"{totals.failed:,}" if totals else "",
        "now" if item.is_live else age(now - item.modified),
    )
    left: Line = [
        (" ◆ " if is_marked else "   ", "accent"),
        (f"{_MARKS[item.status]} ", ink),
        (short, ""),
    ]
    return spread(left, [(cells[:12], ink), (cells[12:], "")], width)


def preview_blocks(item: Item | None, width: int) -> list[Block]:
    if not isinstance(item, Listing):
        return [note("none", "Enter folds a group." if item else " ")]
    if item.problem or item.started is None:
        return [note("problem", item.problem or "", "bad")]
    lines: list[Line] = [[(shown_path(item.path), "dim")]]
    if item.started.engine:
        lines[0].append((f" · {item.started.engine}", "dim"))
    if item.started.scripted:
        lines[0] += [("  ", ""), (" SCRIPTED ENDPOINT ", "badge")]
    if item.totals:
        lines.append(fitting(figure_parts(item.totals, item.capabilities, histogram_rank=1), width))
    return [
        Block("run", body=fixed(lines)),
        Block("agents", body=agents_table(item.started.agents), gap=False),
    ]
