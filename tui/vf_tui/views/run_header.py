"""The lines at the top of the monitor."""

from vf_engine.store.follower import RunFollower
from vf_engine.store.run import RunStore
from vf_engine.store.totals import Totals
from vf_tui.text.format import clock, compact, counted, money, score, tally_tokens
from vf_tui.text.lines import Line, fitting, spread, width_of

STATUS_INKS = {"running": "live", "paused": "warn", "finished": "ok", "interrupted": "bad"}
_LEVELS = "▁▂▃▄▅▆▇█"
_BINS = 8


def header_lines(follower: RunFollower, now: float, width: int) -> list[Line]:
    store, inner = follower.store, width - 2
    lines = (
        _identity(follower, now, inner),
        _progress(store, now, inner),
        fitting(figure_parts(store.totals), inner),
        _stops(follower, inner),
    )
    return [[(" ", ""), *line] for line in lines]


def _hosts(store: RunStore) -> str:
    return ", ".join(dict.fromkeys(spec.host for spec in store.started.agents.values()))


def _identity(follower: RunFollower, now: float, width: int) -> Line:
    store = follower.store
    status = store.status if follower.is_caught_up else "loading"
    state: Line = [
        (f" {status}", STATUS_INKS.get(status, "dim")),
        (f" {clock(store.elapsed(now))}", ""),
    ]
    models = store.started.models
    room = width - width_of(state)
    where: Line = [(_hosts(store), "dim")]
    who: Line = [(" SCRIPTED ENDPOINT ", "badge")] if store.started.scripted else [(models, "")]
    spare = room - width_of(where) - len(store.started.env) - 6
    if not store.started.scripted and len(models) > spare > 8:
        who = [("…" + models[1 - spare :], "")]
    parts: list[tuple[int, Line]] = [
        (2, [(store.started.env, "strong")]),
        (0 if store.started.scripted else 3, who),
        (1, where),
    ]
    return spread(fitting([*parts, (4, [(store.started.name, "faint")])], room), state, width)


def _progress(store: RunStore, now: float, width: int) -> Line:
    done, planned = store.totals.episodes, len(store.rows)
    size = max(8, min(40, width // 5))
    filled = size * done // planned if planned else 0
    bar: Line = [
        ("━" * filled, "live" if store.is_live else "ok"),
        ("─" * (size - filled), "faint"),
    ]
    rate, spent = store.output_rate(now), store.spent
    about = "~" * spent.estimated
    parts: list[tuple[int, Line]] = [(0, [*bar, (f" {done:,}/{planned:,}", "strong")])]
    if store.is_live:
        limit = f"/{store.concurrency:,}" if store.concurrency else ""
        parts.append((1, [("eta ", "dim"), (clock(store.seconds_left(now)), "")]))
        parts.append((3, [(f"{len(store.running):,}", ""), (f"{limit} in flight", "dim")]))
    if rate is not None:
        parts.append((2, [(about + compact(rate), ""), (" tok/s", "dim")]))
        parts.append((5, [(tally_tokens(spent), ""), (" tokens", "dim")]))
    if spent.cost is not None:
        parts.append((4, [(money(spent.cost), "")]))
    return fitting(parts, width)


def figure_parts(totals: Totals, histogram_rank: int = 5) -> list[tuple[int, Line]]:
    reward: Line = [
        ("reward ", "dim"),
        (score(totals.reward), "strong"),
        (f" ({totals.scored:,} scored", "dim"),
    ]
    if totals.failed:
        reward += [("; ", "dim"), (score(totals.reward_with_failed), ""), (" with failed", "dim")]
    return [(0, [*reward, (")", "dim")]), (histogram_rank, _histogram(totals)), *_counts(totals)]


def _counts(totals: Totals) -> list[tuple[int, Line]]:
    def count(name: str, number: int, ink: str) -> Line:
        return [(f"{name} ", "dim"), (f"{number:,}", ink if number else "dim")]

    return [
        (1, count("failed", totals.failed, "bad")),
        (2, count("truncated", totals.truncated, "warn")),
        (3, count("retried", totals.retried, "warn")),
        (4, count("compacted", totals.compacted, "") if totals.compacted else []),
    ]


def _histogram(totals: Totals) -> Line:
    rewards = +totals.rewards
    if len(rewards) < 2:
        return []
    low, high = min(rewards), max(rewards)
    bins = [0] * _BINS
    for reward, times in rewards.items():
        bins[min(_BINS - 1, int((reward - low) / (high - low) * _BINS))] += times
    bars: Line = [
        (_LEVELS[-(-7 * size // max(bins))], "live" if size else "faint") for size in bins
    ]
    return [(f"{low:.3g} ", "dim"), *bars, (f" {high:.3g}", "dim")]


def _stops(follower: RunFollower, width: int) -> Line:
    store = follower.store
    if store.reason:
        return [(store.reason, "warn" if store.is_live else "bad")]
    if damaged := follower.damaged_lines:
        return [(f"{counted(len(damaged), 'damaged line')} skipped, from line {damaged[0]}", "bad")]
    stops = (+store.totals.stops).most_common()
    if not stops:
        return [("stops ", "dim"), ("none yet", "faint")]
    parts: list[tuple[int, Line]] = [
        (rank, [(f"{stop} ", "dim"), (f"{times:,}", "")])
        for rank, (stop, times) in enumerate(stops)
    ]
    line = fitting(parts, width - 8)
    is_cut = width_of(line) < width_of(fitting(parts, 1 << 20))
    return [("stops ", "dim"), *line, (" …" * is_cut, "dim")]
