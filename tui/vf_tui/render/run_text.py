"""A run's totals as plain text."""

from vf_engine.read.store.run import RunStore
from vf_engine.read.store.totals import Totals
from vf_tui.render.numbers import UNKNOWN, clock, compact, counted, money, score


def target_text(store: RunStore) -> str:
    agents = store.started.agents.values()
    targets = dict.fromkeys(
        (spec.model or "an unnamed model") + f" at {spec.host}" * bool(spec.host) for spec in agents
    )
    scripted = " (a scripted endpoint, not a model)" * store.started.scripted
    engine = f", by {store.started.engine}" * bool(store.started.engine)
    return f"{store.started.env} on {', '.join(targets)}{scripted}{engine}"


def reward_text(totals: Totals) -> str:
    counting = f"; {score(totals.reward_with_failed)} counting the {totals.failed:,} failed"
    return f"{score(totals.reward)} ({totals.scored:,} scored{counting * bool(totals.failed)})"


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


def _compactions(totals: Totals) -> str:
    if not totals.compactions:
        return ""
    inferred = f" ({totals.inferred_compactions:,} inferred)" if totals.inferred_compactions else ""
    return f"{totals.compactions:,}{inferred}"


def summary_text(store: RunStore, place: str, now: float | None = None) -> str:
    totals, spent = store.totals, store.spent
    reason = f": {store.reason}" if store.reason else ""
    reason += f" (inferred: {store.status_basis})" * bool(store.status_basis)
    elapsed = store.elapsed(now or store.last_time)
    flying = "in flight" if store.is_live else "last seen in flight"
    kinds = f"{totals.failed:,} failed"
    kinds += f", {totals.truncated:,} truncated" * (store.capabilities.records_truncation)
    kinds += f", {totals.retried:,} retried" * (store.capabilities.records_retries)
    kinds += f"; {len(store.running):,} {flying}" * bool(store.running)
    planned = "" if store.planned is None else f" of {store.planned:,}"
    kinds += f"; {store.cancelled:,} cancelled" * bool(store.cancelled)
    about = "~" * spent.estimated
    sent, got = (
        about + compact(n) if n else UNKNOWN for n in (spent.input_tokens, spent.output_tokens)
    )
    rows = {
        "run": target_text(store),
        "folder": place,
        "status": store.status + f" after {clock(elapsed)}" * (elapsed is not None) + reason,
        "episodes": f"{totals.episodes:,}{planned} finished: {kinds}",
        "reward": reward_text(totals),
        "stops": ", ".join(f"{stop} {times:,}" for stop, times in (+totals.stops).most_common())
        or UNKNOWN,
        "compactions": _compactions(totals),
        "tokens": f"{sent} in, {got} out" if spent.tokens else UNKNOWN,
        "cost": "" if spent.cost is None else money(spent.cost),
        "calls": busy_words(store),
        "server": "; ".join(remark_words(totals)),
        "note": store.caveat,
        "not saved": ", ".join(store.capabilities.missing),
    }
    return "\n".join(f"{name:<12}{value}" for name, value in rows.items() if value)
