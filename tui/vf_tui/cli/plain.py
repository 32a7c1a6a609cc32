"""A run and its episodes as plain text. The caller sanitises it."""

from collections.abc import Iterator
from textwrap import indent

from vf_engine import jsonio
from vf_engine.store.episode import EpisodeDetail, Request, Thread, Trace
from vf_engine.store.messages import plain_text, text_of
from vf_engine.store.rows import Row
from vf_engine.store.run import RunStore
from vf_engine.store.stops import explain_stop
from vf_engine.store.totals import Totals
from vf_engine.store.transcript import new_inputs
from vf_tui.text.format import UNKNOWN, clock, compact, duration, money, retry_count, score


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


def summary_text(store: RunStore, place: str, now: float | None = None) -> str:
    totals, spent = store.totals, store.spent
    reason = f": {store.reason}" if store.reason else ""
    reason += f" (inferred: {store.status_basis})" * bool(store.status_basis)
    elapsed = store.elapsed(now or store.last_time)
    kinds = f"{totals.failed:,} failed"
    kinds += f", {totals.truncated:,} truncated" * ("truncation" not in store.unrecorded)
    kinds += f", {totals.retried:,} retried" * ("retries" not in store.unrecorded)
    kinds += f"; {len(store.running):,} in flight" * bool(store.running)
    planned = "" if store.planned is None else f" of {store.planned:,}"
    kinds += f"; {store.cancelled:,} cancelled" * bool(store.cancelled)
    about = "~" * spent.estimated
    tokens = f"{about}{compact(spent.input_tokens)} in, {about}{compact(spent.output_tokens)} out"
    rows = {
        "run": target_text(store),
        "folder": place,
        "status": store.status + f" after {clock(elapsed)}" * (elapsed is not None) + reason,
        "episodes": f"{totals.episodes:,}{planned} finished: {kinds}",
        "reward": reward_text(totals),
        "stops": ", ".join(f"{stop} {times:,}" for stop, times in (+totals.stops).most_common())
        or UNKNOWN,
        "compactions": f"{totals.compactions:,}" * bool(totals.compactions),
        "tokens": tokens if spent.tokens else UNKNOWN,
        "cost": "" if spent.cost is None else money(spent.cost),
        "not saved": ", ".join(sorted(store.unrecorded - {"waste"})),
    }
    return "\n".join(f"{name:<12}{value}" for name, value in rows.items() if value)


def episode_text(store: RunStore, row: Row, detail: EpisodeDetail) -> Iterator[str]:
    yield f"# {row.id}: {row.status}, reward {score(row.reward)}"
    for attempt in detail.attempts:
        if len(detail.attempts) > 1:
            yield f"\n## attempt {attempt.ordinal}" + " (abandoned)" * bool(attempt.next)
        for trace in attempt.traces:
            yield from _trace(store, detail, trace)
        for error in attempt.end.errors if attempt.end else ():
            yield f"\nerror: {error}"
    for retry in detail.retries:
        then = "gave up" if retry.wait is None else f"waited {duration(retry.wait)}"
        which = f"{retry.level} retry {retry_count(retry)}"
        yield f"\n{which} ({retry.rule}; {then}): {retry.cause}"
    yield ""


def _trace(store: RunStore, detail: EpisodeDetail, trace: Trace) -> Iterator[str]:
    spec = store.spec_of(trace)
    yield f"\n### {trace.agent} ({spec.model or UNKNOWN})" + " (abandoned)" * trace.is_abandoned
    sent = (
        f"{k.key}={jsonio.inline(k.value)} ({k.source or k.note})"
        for k in spec.sampling
        if k.value is not None
    )
    yield f"sampling: {', '.join(sent) or ('none saved' if trace.is_observed else 'none set')}"
    yield from _thread(detail, trace.root)
    if outcome := trace.outcome:
        truncated = " (truncated)" * outcome.truncated
        yield f"\nstop: {outcome.stop or UNKNOWN}{truncated}. {explain_stop(trace, spec)}"
        parts = (
            f"{n} {score(r.score)} × {r.weight:g}" if r else f"{n} unscored"
            for n, r in outcome.rewards.items()
        )
        yield f"reward: {score(outcome.reward)}" + f" = {' + '.join(parts)}" * bool(outcome.rewards)
        if outcome.metrics:
            yield f"metrics: {jsonio.inline(outcome.metrics)}"


def _thread(detail: EpisodeDetail, thread: Thread) -> Iterator[str]:
    shown: set[int] = set()
    for request in thread.requests:
        if (compaction := request.compaction) and request.ordinal == 1:
            yield f"\n-- compaction {compaction.ordinal} ({compaction.start.trigger})"
        for item in new_inputs(detail, request, shown):
            yield _said(
                item.message["role"] + ", from prepare_prompt" * item.from_hook,
                plain_text(item.message),
            )
        yield from _request(detail, request)


def _request(detail: EpisodeDetail, request: Request) -> Iterator[str]:
    for call in request.calls:
        reply, end = detail.reply(call), call.end
        facts = ["assistant", request.label]
        if end is None:
            facts.append("no reply yet")
        elif end.error:
            facts.append(f"failed: {end.error}")
        elif end.finish_reason not in ("stop", "tool_calls", None):
            facts.append(f"finish reason {end.finish_reason}")
        if request.verdict and request.verdict.rejection and call is request.calls[-1]:
            facts.append(f"rejected: {request.verdict.rejection}")
        yield _said(", ".join(facts), plain_text(reply, end.raw_arguments) if reply and end else "")
    for use in request.tools:
        for thread in use.subagents:
            yield indent("\n".join([f"\n-- {thread.label}", *_thread(detail, thread)]), "    ")
        if use.end:
            yield _said(f"tool {use.start.name}", text_of(detail.messages[use.end.result]))


def _said(label: str, text: str) -> str:
    # Indented, so that nothing a model writes can pass for one of our own lines.
    return f"\n[{label}]\n{indent(text, '  ')}".rstrip()
