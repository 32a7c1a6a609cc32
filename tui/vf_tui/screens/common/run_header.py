"""The lines at the top of the monitor."""

from math import ceil
from pathlib import Path

from vf_engine.read.reader import RunReader
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.totals import Totals
from vf_tui.passes import Vigil
from vf_tui.render.activity import row_label, waiting_for_a_person
from vf_tui.render.lines import LEVELS, Line, fitting, joined, spread, width_of
from vf_tui.render.marks import WAITING
from vf_tui.render.numbers import clock, counted, estimate, money, score, tally_tokens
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
from vf_tui.watched import Watched

STATUS_INKS = {"running": "live", "paused": "warn", "finished": "ok", "interrupted": "bad"}
_BINS = 8
_REFUSALS_TO_SHOW = 3
"""Fewer slow nothing, and early in a run their share would be alarming."""


def header_lines(watched: Watched, width: int) -> list[Line]:
    reader, store, now, inner = watched.reader, watched.store, watched.now, width - 2
    lines = (
        _identity(reader, now, inner),
        *_origin(store, inner),
        _progress(store, now, inner),
        fitting([*figure_parts(store.totals, store.capabilities), *_alerts(watched.vigil)], inner),
        _stops(reader, inner),
        *_demo_bug(store),
        *_tap_urls(store),
    )
    return [[(" ", ""), *line] for line in lines]


def title_line(reader: RunReader, title: str, width: int) -> Line:
    """For the screens that have one line to say which run they are on."""
    store = reader.store
    badge: Line = [(" SCRIPTED ", "badge"), (" ", "")] if store.started.scripted else []
    state: Line = [*badge, (f"{store.status} ", STATUS_INKS.get(store.status, "dim"))]
    if store.status_basis:
        state.append(("(inferred) ", "dim"))
    run = f"{store.started.env} · {store.started.models or store.started.name}"
    return spread([(f" {title} ", "strong"), (run, "dim")], state, width)


def _hosts(store: RunStore) -> str:
    return ", ".join(dict.fromkeys(s.host for s in store.started.agents.values() if s.host))


def _identity(reader: RunReader, now: float, width: int) -> Line:
    store = reader.store
    status = store.status if reader.is_caught_up else "loading"
    state: Line = [
        (
            " status unknown" if status == "unknown" else f" {status}",
            STATUS_INKS.get(status, "dim"),
        ),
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
    parts: list[tuple[int, Line]] = [
        (2, [(store.started.env, "strong")]),
        (0 if store.started.scripted else 3, who),
        (1, where),
    ]
    parts.append((4, [(store.started.engine, "dim")] if store.started.engine else []))
    path, _, why = store.started.engine_path.partition(": ")
    parts += [(rank, [(words, "dim")]) for rank, words in ((3, path), (4, why)) if words]
    return spread(fitting([*parts, (5, [(store.started.name, "faint")])], room), state, width)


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


def _progress(store: RunStore, now: float, width: int) -> Line:
    done, planned = store.totals.episodes, store.planned
    size = max(8, min(40, width // 5))
    filled = size * done // planned if planned else 0
    bar: Line = [
        ("━" * filled, "live" if store.is_live else "ok"),
        ("─" * (size - filled), "faint"),
    ]
    rate, spent = store.output_rate(now), store.spent
    parts: list[tuple[int, Line]] = [
        (0, [*bar, (f" {progress_words(store.totals, planned)}", "strong")])
    ]
    if planned is None:
        parts = [(0, [(counted(done, "episode"), "strong")])]
    if is_scheduled := store.is_live and planned == len(store.rows):
        parts.append((1, [("eta ", "dim"), (clock(store.seconds_left(now)), "")]))
    if reruns := store.totals.episodes + store.cancelled - len(store.done):
        parts.append((1, [(f"{reruns:,}", ""), (" to re-run", "dim")]))
    if is_scheduled or store.running:
        flying = in_flight_words(store)
        limit = f"/{store.concurrency:,}" if store.concurrency else ""
        parts.append((3, [(f"{len(store.running):,}", ""), (f"{limit} {flying}", "dim")]))
    if spent.refused >= _REFUSALS_TO_SHOW:
        parts.append((0, [(busy_words(store), "warn")]))
    if rate is not None and not spent.free_tokens:
        parts.append((2, [(estimate(rate, spent.estimated), ""), (" tok/s", "dim")]))
    if spent.tokens:
        parts.append((5, [(tally_tokens(spent), ""), (" tokens", "dim")]))
    if spent.cost is not None:
        parts.append((4, [(money(spent.cost), "")]))
    return fitting(parts, width)


def figure_parts(
    totals: Totals, capabilities: Capabilities, histogram_rank: int = 5
) -> list[tuple[int, Line]]:
    reward: Line = [
        ("reward ", "dim"),
        (score(totals.reward), "strong"),
        (f" ({totals.scored:,} scored", "dim"),
    ]
    if totals.failed:
        reward += [("; ", "dim"), (score(totals.reward_with_failed), ""), (" with failed", "dim")]
    return [
        (0, [*reward, (")", "dim")]),
        (histogram_rank, _histogram(totals)),
        *_counts(totals, capabilities),
    ]


def _counts(totals: Totals, capabilities: Capabilities) -> list[tuple[int, Line]]:
    def count(name: str, number: int, ink: str) -> Line:
        return [(f"{name} ", "dim"), (f"{number:,}", ink if number else "dim")]

    compacted = count("compacted", totals.compacted, "")
    if totals.inferred_compactions:
        compacted.append((" (inferred)", "dim"))
    return [
        (1, count("failed", totals.failed, "bad")),
        (
            2,
            count("truncated", totals.truncated, "warn") if capabilities.records_truncation else [],
        ),
        (3, count("retried", totals.retried, "warn") if capabilities.records_retries else []),
        (4, compacted if totals.compacted else []),
    ]


def _alerts(vigil: Vigil) -> list[tuple[int, Line]]:
    alerts: list[tuple[int, Line]] = []
    if vigil.tool_errors:
        about = "~" if vigil.are_tool_errors_inferred else ""
        alerts.append((1, [("tool errors ", "dim"), (f"{about}{vigil.tool_errors:,}", "warn")]))
    if vigil.findings:
        alerts.append((1, [(f"! {counted(len(vigil.findings), 'finding')}", "warn")]))
    return alerts


def _histogram(totals: Totals) -> Line:
    rewards = +totals.rewards
    if len(rewards) < 2:
        return []
    low, high = min(rewards), max(rewards)
    bins = [0] * _BINS
    for reward, times in rewards.items():
        bins[min(_BINS - 1, int((reward - low) / (high - low) * _BINS))] += times
    bars: Line = [
        (LEVELS[ceil(7 * size / max(bins))], "live" if size else "faint") for size in bins
    ]
    return [(f"{low:.3g} ", "dim"), *bars, (f" {high:.3g}", "dim")]


def _stops(reader: RunReader, width: int) -> Line:
    store = reader.store
    if store.reason:
        return [(store.reason, "warn" if store.is_live else "bad")]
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
    stops = (+store.totals.stops).most_common()
    if not stops:
        words = "none yet" if store.capabilities.records_stops else "not recorded"
        return [("stops ", "dim"), (words, "faint")]
    parts: list[tuple[int, Line]] = [
        (rank, [(f"{stop} ", "dim"), (f"{times:,}", "")])
        for rank, (stop, times) in enumerate(stops)
    ]
    line = fitting(parts, width - 8)
    is_cut = width_of(line) < width_of(fitting(parts, 1 << 20))
    return [("stops ", "dim"), *line, (" …" if is_cut else "", "dim")]
