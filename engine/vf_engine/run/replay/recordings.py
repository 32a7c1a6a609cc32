"""Making an episode's recording from its journal."""

from collections import defaultdict
from copy import deepcopy
from functools import partial

from msgspec.structs import replace

from vf_engine.events.logprobs import restored
from vf_engine.events.records import Derivation
from vf_engine.events.types import NUMBERS_PER_PLAY
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.read.analysis.forks import standing_traces, turns_of
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedAttempt, RecordedRequest, RecordedTrace
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.answers import Answer
from vf_engine.run.calls.recording import ForkPoint, RecordedExchange, Recording


def parent_exchanges(
    detail: EpisodeDetail, traces: list[RecordedTrace], derivation: Derivation
) -> dict[int, RecordedExchange]:
    """By request, in order."""
    exchanges = _exchanges(detail, traces, is_recovered=False)
    for exchange in exchanges.values():
        # A judge that was down is asked again. After a 502, as for a reply that we couldn't
        # read, what its caller got isn't known.
        error = exchange.answer.error if exchange.answer else None
        is_retried = derivation.goes_live and _failed_in_passing(exchange)
        if exchange.agent is None and error and (is_retried or error.status_code == 502):
            exchange.answer = None
    return exchanges


def parent_recording(
    detail: EpisodeDetail, derivation: Derivation, forked_at: int | None, redactor: Redactor
) -> Recording:
    traces = standing_traces(detail)
    exchanges = parent_exchanges(detail, traces, derivation)
    fork = None
    if forked_at is not None:
        number = turns_of(detail, derivation.agent)[forked_at - 1].event.request
        later = [exchanges.pop(each) for each in list(exchanges) if each > number]
        fork = ForkPoint(exchanges.pop(number), later, derivation.reply, derivation.message)
    return Recording([*exchanges.values()], redactor, derivation.goes_live, fork, _windows(traces))


def paid_exchanges(detail: EpisodeDetail) -> list[RecordedExchange]:
    """What an episode has got from models and people since it last had a result. It may have been
    cut off several times, even before it was back at the place that it had reached."""
    plays: dict[int, list[RecordedAttempt]] = defaultdict(list)
    for attempt in detail.attempts:
        if attempt.traces:
            plays[attempt.traces[0].start.trace // NUMBERS_PER_PLAY].append(attempt)
    paid: list[RecordedExchange] = []
    for attempts in reversed(plays.values()):
        last = attempts[-1]
        if not (last.is_cancelled or (last.is_lost and last.retry)):
            break
        traces = [trace for attempt in attempts for trace in attempt.traces]
        # A fault that might pass is worth another try.
        answered = [
            exchange
            for number, exchange in _exchanges(detail, traces, is_recovered=True).items()
            if exchange.answer and not _failed_in_passing(exchange)
            if not _was_replayed(detail.requests[number])
        ]
        # So is a refusal that no reply came after: it would fail the episode with nobody asked.
        while answered and answered[-1].answer and answered[-1].answer.error:
            answered.pop()
        paid[:0] = answered
    return paid


def _was_replayed(request: RecordedRequest) -> bool:
    return any(call.end and call.end.source == "replayed" for call in request.calls)


def recovery_recording(paid: list[RecordedExchange], redactor: Redactor) -> Recording | None:
    return Recording(paid, redactor, goes_live=True, is_recovery=True) if paid else None


def _exchanges(
    detail: EpisodeDetail, traces: list[RecordedTrace], *, is_recovered: bool
) -> dict[int, RecordedExchange]:
    """By request, in order."""
    requests = [(trace, request) for trace in traces for request in trace.requests]
    exchanges: dict[int, RecordedExchange] = {}
    for trace, request in sorted(requests, key=lambda pair: pair[1].event.request):
        exchange = RecordedExchange(
            agent=None if trace.is_direct_call else trace.agent,
            body=partial(detail.body, request),
            answer=_answer(detail, request, is_recovered),
        )
        if trace.is_direct_call:
            # An SDK's retries are recorded as calls of their own, and only the last has a say.
            for number, earlier in list(exchanges.items()):
                is_retried = earlier.agent is None and _failed_in_passing(earlier)
                if is_retried and earlier.body() == exchange.body():
                    del exchanges[number]
        exchanges[request.event.request] = exchange
    return exchanges


def _failed_in_passing(exchange: RecordedExchange) -> bool:
    error = exchange.answer.error if exchange.answer else None
    if error is None:
        return False
    failure = CallFailure(error.message, error.status_code or 502)
    return failure.is_transient or failure.is_out_of_credit or failure.is_bad_key


def _answer(detail: EpisodeDetail, request: RecordedRequest, is_recovered: bool) -> Answer | None:
    """How the request ended. The calls that were retried before that had no effect."""
    call = request.calls[-1] if request.calls else None
    end = call.end if call else None
    if call is None or end is None or (end.error and end.error.status_code is None):
        return None
    if end.error:
        return Answer("replayed", error=replace(end.error), is_recovered=is_recovered)
    if (reply := detail.reply(call)) is None:
        return None
    return Answer(
        "replayed",
        message=_as_written(reply.wire, end.raw_arguments),
        finish_reason=end.finish_reason,
        usage=None if end.estimated else end.usage,
        response=restored(end.response, end.logprobs),
        logprobs=end.logprobs,
        is_recovered=is_recovered,
    )


def _as_written(message: Json, raw_arguments: dict[str, str]) -> Json:
    """The journal holds a reply as it was sent back, where broken arguments are `{}`."""
    if not raw_arguments:
        return message
    message = deepcopy(message)
    for call in message["tool_calls"]:
        function = call["function"]
        function["arguments"] = raw_arguments.get(call["id"], function["arguments"])
    return message


def _windows(traces: list[RecordedTrace]) -> dict[str, int]:
    windows = {}
    for trace in traces:
        seen = [each.start.window for t in trace.threads.values() for each in t.compactions]
        seen.append(trace.policy.window if trace.policy else None)
        if window := next(filter(None, seen), None):
            windows[trace.agent] = window
    return windows
