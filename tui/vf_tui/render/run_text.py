"""A run's totals as plain text."""

from pathlib import Path
from typing import TYPE_CHECKING

from vf_engine.events.folder import shown_path
from vf_engine.events.names import DEMO_SOURCE
from vf_engine.read.analysis.causes import error_line
from vf_engine.read.store.rows import Row
from vf_engine.read.store.run import RunStore
from vf_engine.read.store.totals import Totals
from vf_tui.render.lines import plain
from vf_tui.render.numbers import UNKNOWN, clock, counted, estimate, money, score
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.safe import clean_line
from vf_tui.render.workers import blockers_text, workers_text

if TYPE_CHECKING:
    from vf_engine.read.reader import RunReader

_NAME_CELLS = 12
_CAUSES_SHOWN = 3


def target_text(store: RunStore) -> str:
    started = store.started
    targets = dict.fromkeys(
        (agent.model or "an unnamed model") + (f" at {agent.host}" if agent.host else "")
        for agent in started.agents.values()
    )
    scripted = " (a scripted endpoint, not a model)" if started.scripted else ""
    engine = f", by {started.engine}" if started.engine else ""
    engine += f" ({started.engine_path})" if started.engine_path else ""
    models = f" on {', '.join(targets)}" if targets else ""
    return f"{started.env}{models}{scripted}{engine}"


def progress_words(totals: Totals, planned: int | None) -> str:
    return f"{totals.episodes:,}" + ("" if planned is None else f"/{planned:,}")


def reward_text(totals: Totals) -> str:
    counting = f"; {score(totals.reward_with_failed)} counting the {totals.failed:,} failed"
    return f"{score(totals.reward)} ({totals.scored:,} scored{counting if totals.failed else ''})"


def busy_words(store: RunStore) -> str:
    """How far a busy server has slowed the run. Empty if it never refused a call."""
    spent = store.spent
    if not spent.refused:
        return ""
    share = spent.refused / (spent.refused + spent.turns)
    refused = f"{share:.0%} refused" if share >= 0.01 else "<1% refused"
    if not (store.call_limits and store.is_live):
        return refused
    return f"limit {min(store.call_limits.values()):,}, {refused}"


def remark_words(totals: Totals) -> list[str]:
    return [
        f"{remark} in {counted(episodes, 'episode')}"
        for remark, episodes in (+totals.remarks).most_common()
    ]


def origin_text(store: RunStore) -> str:
    """Empty for a run that wasn't made from another."""
    if (derivation := store.started.derivation) is None:
        return ""
    return f"{derivation.kind} of {shown_path(Path(derivation.parent))}"


def changes_text(store: RunStore) -> str:
    """Of a replay or a rescore, as in "37 of 500 changed, 0.41 → 0.63, 3 diverged"."""
    derivation, totals, changes = store.started.derivation, store.totals, store.totals.changes
    if derivation is None or derivation.kind == "fork":
        return ""
    text = f"{changes.changed:,} of {totals.episodes:,} changed"
    if totals.scored or changes.parent_reward is not None:
        text += f", {score(changes.parent_reward)} → {score(totals.reward)}"
        if (before := changes.parent_rewards.total()) != totals.scored:
            text += f" ({before:,} → {totals.scored:,} scored)"
    return f"{text}, {changes.diverged:,} diverged" if changes.diverged else text


def expected_calls_text(calls: int) -> str:
    return f"about {counted(calls, 'model call')}, if each fork is as long as the original"


def calls_text(store: RunStore) -> str:
    """Empty where no call was, or could have been, replayed."""
    spent, derivation = store.spent, store.started.derivation
    if not (spent.replayed_calls or derivation):
        return ""
    expected = derivation.expected_calls if derivation and store.is_live else None
    of = "" if expected is None else f" of about {expected:,}"
    return f"{spent.live_calls:,} live{of}, {spent.replayed_calls:,} replayed"


def demo_source(store: RunStore) -> str | None:
    """The file that a run of the demo was played from."""
    started = store.started
    if not started.scripted or started.derivation:
        return None
    copies = (file for file in started.sources if file.name.startswith(DEMO_SOURCE))
    return next((shown_path(Path(file.path)) for file in copies), None)


def _by_turn(store: RunStore) -> str:
    if store.started.derivation is None:
        return ""
    # Imported here, so that other runs start without the charts.
    from vf_engine.read.analysis.turn_rewards import rewards_by_turn
    from vf_tui.render.turn_rewards import turn_table

    rewards = rewards_by_turn(store)
    return turn_table(rewards) if rewards else ""


def _causes(store: RunStore, reader: "RunReader | None") -> str:
    """The commonest causes of failure, each in the words of its first episode."""
    if not store.totals.failed:
        return ""
    # Imported here, so that a run with no failure starts without the analyses.
    from vf_engine.read.analysis.text_matching import cause_of
    from vf_tui.render.gists import Gists

    errors: dict[str, list[Row]] = {}
    for row in store.rows:
        if row.standing == "failed" and row.error:
            errors.setdefault(cause_of(row.error), []).append(row)
    commonest = sorted(errors.values(), key=len, reverse=True)
    lines = []
    for like in commonest[:_CAUSES_SHOWN]:
        whole = Gists(reader).of(like[0]).error if reader else None
        lines.append(f"{len(like):,} × {error_line(whole or like[0].error or '')}")
    if rest := sum(map(len, commonest[_CAUSES_SHOWN:])):
        lines.append(f"{rest:,} with other causes")
    return "\n".join(map(clean_line, lines))


def _compactions(totals: Totals) -> str:
    if not totals.compactions:
        return ""
    inferred = f" ({totals.inferred_compactions:,} inferred)" if totals.inferred_compactions else ""
    return f"{totals.compactions:,}{inferred}"


def _status(store: RunStore, now: float) -> str:
    elapsed = store.elapsed(now)
    after = "" if elapsed is None else f" after {clock(elapsed)}"
    reason = f": {store.reason}" if store.reason else ""
    basis = f" (inferred: {store.status_basis})" if store.status_basis else ""
    return store.status + after + reason + basis


def _episodes(store: RunStore) -> str:
    totals = store.totals
    planned = "" if store.planned is None else f" of {store.planned:,}"
    counts = {"failed": totals.failed, "truncated": totals.truncated, "retried": totals.retried}
    mishaps = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    text = f"{totals.episodes:,}{planned} finished{': ' if mishaps else ''}{mishaps}"
    if store.running:
        text += f"; {len(store.running):,} {in_flight_words(store)}"
    if store.cancelled:
        text += f"; {store.cancelled:,} cancelled"
    return text


def in_flight_words(store: RunStore) -> str:
    return "in flight" if store.is_live else "last seen in flight"


def summary_rows(
    store: RunStore, place: str, now: float | None = None, reader: "RunReader | None" = None
) -> dict[str, str]:
    """Those that have something to say. A value may have several lines. With the `reader`,
    an error is read in full, as its cause may lie beyond the start that its row keeps."""
    totals, spent = store.totals, store.spent
    sent, got = (
        estimate(tokens, spent.estimated) if tokens else UNKNOWN
        for tokens in (spent.input_tokens, spent.output_tokens)
    )
    rows = {
        "run": target_text(store),
        "folder": place,
        "origin": origin_text(store),
        "status": "" if store.status == "unknown" else _status(store, now or store.last_time),
        "episodes": _episodes(store),
        "reward": reward_text(totals),
        "outcomes": plain(Outcomes(totals).legend()) if totals.scored else "",
        "changes": changes_text(store),
        "stops": ", ".join(f"{stop} {times:,}" for stop, times in (+totals.stops).most_common()),
        "errors": _causes(store, reader),
        "compactions": _compactions(totals),
        "tokens": f"{sent} in, {got} out" if spent.tokens else "",
        "cost": "" if spent.cost is None else money(spent.cost),
        "calls": "; ".join(filter(None, [calls_text(store), busy_words(store)])),
        "workers": workers_text(store),
        "blocking": blockers_text(store),
        "server": "; ".join(remark_words(totals)),
        "note": store.note,
        "not saved": ", ".join(store.capabilities.missing),
        "by turn": _by_turn(store),
        "to try": f"fix a reward's bug in {source}, under `vf-tui replay {place} --watch`"
        if (source := demo_source(store))
        else "",
    }
    return {name: value for name, value in rows.items() if value}


def summary_text(
    store: RunStore, place: str, now: float | None = None, reader: "RunReader | None" = None
) -> str:
    rows, indented = summary_rows(store, place, now, reader), "\n" + " " * _NAME_CELLS
    return "\n".join(
        name.ljust(_NAME_CELLS) + value.replace("\n", indented) for name, value in rows.items()
    )
