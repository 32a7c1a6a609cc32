"""The lines at the top of the monitor."""

from pathlib import Path

from vf_engine.read.analysis.causes import error_line
from vf_engine.read.reader import RunReader
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.totals import Totals
from vf_tui.passes import Vigil
from vf_tui.render.activity import ORDINARY_STOPS, row_label, waiting_for_a_person
from vf_tui.render.lines import Line, fitting, joined, spread, width_of
from vf_tui.render.marks import TRUNCATED, WAITING
from vf_tui.render.numbers import clock, counted, estimate, money, tally_tokens
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.run_text import (
    busy_words,
    calls_text,
    changes_text,
    demo_source,
    in_flight_words,
    origin_text,
    progress_words,
    remark_words,
)
from vf_tui.render.workers import blockers_text, blocking_episode
from vf_tui.screens.common.run_header import STATUS_INKS
from vf_tui.watched import Watched

_REFUSALS_TO_SHOW = 3
"""Fewer slow nothing, and early in a run their share would be alarming."""
_ONE_LINE_OF_FIGURES = 140
_STOPS_SHOWN = 3

Parts = list[tuple[int, Line]]
"""Each with its rank. Higher ranks give way first on a narrow screen."""


class Header:
    def __init__(self, watched: Watched) -> None:
        self._watched = watched
        self._counted = -1, Outcomes(Totals())

    def lines(self, width: int, *, is_short: bool) -> list[Line]:
        """A line with nothing to say is left out."""
        watched, inner = self._watched, width - 2
        reader, store, now = watched.reader, watched.store, watched.now
        if self._counted[0] != store.order_version:
            self._counted = store.order_version, Outcomes(store.totals)
        outcomes = self._counted[1]
        rewards = [(0, outcomes.mean), (5, outcomes.histogram), *_alerts(watched.vigil)]
        endings = [(0, outcomes.legend()), *_endings(store.totals)]
        # A live run's figures grow, and the list shouldn't jump when they do.
        needed = width_of(joined(part for _, part in [*rewards, *endings]))
        if is_short or width >= (_ONE_LINE_OF_FIGURES if store.is_live else needed + 2):
            rewards, endings = [*rewards[:2], *endings, *rewards[2:]], []
        lines = (
            _identity(reader, now, inner),
            *_origin(store, inner),
            _progress(store, outcomes, now, inner),
            fitting(rewards, inner),
            fitting(endings, inner),
            _notice(reader, inner),
            *_demo_bug(store),
            *_tap_urls(store),
        )
        return [[(" ", ""), *line] for line in lines if line]


def _hosts(store: RunStore) -> str:
    return ", ".join(dict.fromkeys(s.host for s in store.started.agents.values() if s.host))


def _identity(reader: RunReader, now: float, width: int) -> Line:
    store = reader.store
    status = store.status if reader.is_caught_up else "loading"
    state: Line = [
        ("" if status == "unknown" else f" {status}", STATUS_INKS.get(status, "dim")),
        (" (inferred)" if store.status_basis and reader.is_caught_up else "", "dim"),
        ("" if (elapsed := store.elapsed(now)) is None else f" {clock(elapsed)}", ""),
    ]
    models = store.started.models
    room = width - width_of(state)
    where: Line = [(hosts, "dim")] if (hosts := _hosts(store)) else []
    who: Line = [(" SCRIPTED ENDPOINT ", "badge")] if store.started.scripted else [(models, "")]
    spare = room - width_of(where) - len(store.started.env) - 6
    if not store.started.scripted and len(models) > spare > 8:
        who = [("…" + models[1 - spare :], "")]
    if not (store.started.scripted or models):
        who = []
    parts: Parts = [
        (2, [(store.started.env, "strong")]),
        (0 if store.started.scripted else 3, who),
        (1, where),
    ]
    parts.append((4, [(store.started.engine, "dim")] if store.started.engine else []))
    path, _, why = store.started.engine_path.partition(": ")
    parts += [(rank, [(words, "dim")]) for rank, words in ((3, path), (4, why)) if words]
    if store.started.name != store.started.env:
        parts.append((5, [(store.started.name, "faint")]))
    return spread(fitting(parts, room), state, width)


def _origin(store: RunStore, width: int) -> list[Line]:
    """For a run that was made from another, what it was made from and what changed."""
    if store.started.derivation is None:
        return []
    changes = store.totals.changes
    outcome: Line = [(changes_text(store), "warn" if changes.changed or changes.diverged else "ok")]
    calls: Line = [("calls ", "dim"), (calls_text(store), "")]
    origin: Line = [(origin_text(store), "accent")]
    parts = [(0, outcome if outcome[0][0] else calls), (1, origin)]
    if width_of(joined(part for _, part in parts)) > width:
        return [parts[0][1], origin]
    return [fitting([*parts, (2, calls if outcome[0][0] else [])], width)]


def _demo_bug(store: RunStore) -> list[Line]:
    if store.is_live or not (source := demo_source(store)):
        return []
    return [[(f"A reward in {source} has a bug. Replay and watch, then fix it.", "accent")]]


def _tap_urls(store: RunStore) -> list[Line]:
    urls = store.tap_urls.items() if store.is_live else ()
    return [[(f"{variable}=", "dim"), (url, "accent")] for variable, url in urls]


def _progress(store: RunStore, outcomes: Outcomes, now: float, width: int) -> Line:
    done, planned = store.totals.episodes, store.planned
    bar = outcomes.bar(max(8, min(40, width // 4)), planned)
    words = progress_words(store.totals, planned)
    if planned is None:
        words = f"{done:,} finished" if store.running else counted(done, "episode")
    parts: Parts = [(0, [*bar, (f" {words}", "strong")])]
    rate, spent = store.output_rate(now), store.spent
    is_scheduled = store.is_live and planned == len(store.rows)
    if is_scheduled and (left := store.seconds_left(now)) is not None:
        parts.append((1, [("eta ", "dim"), (clock(left), "")]))
    if reruns := store.totals.episodes + store.cancelled - len(store.done):
        parts.append((1, [(f"{reruns:,}", ""), (" to re-run", "dim")]))
    if is_scheduled or store.running:
        flying = in_flight_words(store)
        limit = f"/{store.concurrency:,}" if store.concurrency else ""
        parts.append((3, [(f"{len(store.running):,}", ""), (f"{limit} {flying}", "dim")]))
    if spent.refused >= _REFUSALS_TO_SHOW:
        parts.append((0, [(busy_words(store), "warn")]))
    if rate is not None and (store.is_live or rate >= 1) and not spent.free_tokens:
        parts.append((2, [(estimate(rate, spent.estimated), ""), (" tok/s", "dim")]))
    if spent.tokens:
        parts.append((5, [(tally_tokens(spent), ""), (" tokens", "dim")]))
    if spent.cost is not None:
        parts.append((4, [(money(spent.cost), "")]))
    return fitting(parts, width)


def _endings(totals: Totals) -> Parts:
    def count(rank: int, number: int, words: str, ink: str = "") -> tuple[int, Line]:
        return rank, [(f"{number:,}", ink), (f" {words}", "dim")] if number else []

    rank, truncated = count(2, totals.truncated, "truncated")
    compacted = "compacted (inferred)" if totals.inferred_compactions else "compacted"
    # A stop that every episode shares tells none apart, and one for an error repeats "failed".
    stops = [
        (stop, times)
        for stop, times in totals.stops.most_common()
        if times != totals.episodes and stop not in ORDINARY_STOPS and "error" not in stop
    ]
    return [
        (rank, [TRUNCATED, (" ", ""), *truncated] if truncated else []),
        count(3, totals.retried, "retried", "warn"),
        count(4, totals.compacted, compacted),
        *(count(6, times, stop) for stop, times in stops[:_STOPS_SHOWN]),
    ]


def _alerts(vigil: Vigil) -> Parts:
    alerts: Parts = []
    if vigil.tool_errors:
        about = "~" if vigil.are_tool_errors_inferred else ""
        alerts.append((1, [("tool errors ", "dim"), (f"{about}{vigil.tool_errors:,}", "warn")]))
    if vigil.findings:
        alerts.append((1, [(f"! {counted(len(vigil.findings), 'finding')}", "warn")]))
    return alerts


def _notice(reader: RunReader, width: int) -> Line:
    store = reader.store
    if store.reason:
        return [(error_line(store.reason), "warn" if store.is_live else "bad")]
    if waiting := waiting_for_a_person(store):
        said = "1 request is" if len(waiting) == 1 else f"{len(waiting):,} requests are"
        return [WAITING, (f" {said} waiting for you to reply", "accent")]
    if blocking := blocking_episode(store):
        row, stuck = blocking
        return [(f"{row_label(row)} holds up its worker, in {stuck.place}", "warn")]
    if reader.damage:
        first = reader.damage[0]
        lost = counted(len(reader.damage), "line" if first.line else "part")
        return [(f"{lost} skipped, from {first._replace(file=Path(first.file.name))}", "bad")]
    if store.note:
        return [(store.note, "warn")]
    if remarks := remark_words(store.totals):
        return fitting([(rank, [(said, "warn")]) for rank, said in enumerate(remarks)], width)
    if store.is_live and (blockers := blockers_text(store)):
        return [(blockers, "warn")]
    return []
