"""An episode's recorded requests, and finding the one that a new request repeats."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from hashlib import blake2b

import msgspec

from vf_engine import jsonio
from vf_engine.events.records import DIVERGED, Error
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.calls.answers import Answer
from vf_engine.run.calls.differences import first_difference, shared_messages

_PROMPT_KEYS = ("messages", "input", "system", "instructions", "tools")


@dataclass(eq=False)
class RecordedExchange:
    agent: str | None
    """None for a call that the env's own code made."""
    body: Callable[[], Json]
    """Built when it is needed, since all the bodies of a long episode are far larger than it."""
    answer: Answer | None
    """None where the call was cut off."""
    is_used: bool = False


@dataclass(frozen=True)
class ForkPoint:
    exchange: RecordedExchange
    later: list[RecordedExchange]
    """What the parent asked afterwards. Another agent may get to some of it first."""
    reply: str | None = None
    message: str | None = None


@dataclass(frozen=True)
class Divergence:
    error: Error
    nearest: Json | None
    """The recorded body that it is most like."""


@dataclass(frozen=True)
class Match:
    """What a recording makes of one request. With no answer and no refusal, it goes live."""

    answer: Answer | None = None
    settings: Json | None = None
    """What the answer was sampled with, to be recorded in place of the request's own."""
    last_message: str | None = None
    """Replaces the text of the request's last message."""
    divergence: Divergence | None = None
    """Only at the episode's first difference."""
    refusal: Error | None = None


LIVE = Match()


@dataclass
class Recording:
    exchanges: list[RecordedExchange]
    """In the order that they were made."""
    redactor: Redactor
    goes_live: bool
    """Whether a request that wasn't recorded may go to the model."""
    fork: ForkPoint | None = None
    windows: dict[str, int] = field(default_factory=dict)
    """The context window that each agent's endpoint advertised."""
    is_recovery: bool = False
    """It is the run's own, from before it was cut off. To go past its end is no difference."""

    def __post_init__(self) -> None:
        self.failure: Error | None = None
        self.paid: Recording | None = None
        """The live calls of a fork or a live replay that was cut off."""
        self._has_diverged = False
        self._has_forked = False
        self._unused: dict[bytes, deque[RecordedExchange]] = defaultdict(deque)
        forked = [self.fork.exchange, *self.fork.later] if self.fork else []
        for exchange in (*self.exchanges, *forked):
            self._unused[self._key(exchange.agent, exchange.body())].append(exchange)

    @property
    def may_call_a_model(self) -> bool:
        return self.goes_live or self.fork is not None

    @property
    def missed_fork(self) -> Error | None:
        if self.fork is None or self._has_forked:
            return None
        return Error(DIVERGED, "the episode ended before it reached the turn to fork at")

    def match(self, agent: str | None, dialect: Dialect, sent: bytes) -> Match:
        match = self._match(agent, dialect, sent)
        if self.paid is None or match.answer or match.refusal:
            return match
        if match.last_message is not None:
            sent = jsonio.dumps(dialect.with_last_text(jsonio.loads(sent), match.last_message))
        return replace(match, answer=self.paid.match(agent, dialect, sent).answer)

    def _match(self, agent: str | None, dialect: Dialect, sent: bytes) -> Match:
        if self.failure is not None:
            return Match(refusal=self.failure)
        if self._has_forked:
            return LIVE
        body = jsonio.loads(self.redactor.records(sent))
        # Equal requests, as best-of-n makes, get their replies in the recorded order.
        equal = self._unused.get(self._key(agent, body))
        exchange = equal.popleft() if equal else None
        if exchange is None:
            return self._diverge(agent, dialect, body)
        exchange.is_used = True
        if self.fork and exchange is self.fork.exchange:
            return self._start_fork(self.fork)
        if self.fork and exchange in self.fork.later:
            return LIVE
        if exchange.answer is None:
            cut_off = Error(DIVERGED, "this call was cut off in the recording, and has no reply")
            return LIVE if self.may_call_a_model else self._fail(Divergence(cut_off, None))
        settings = {**exchange.body(), dialect.conversation_key: None}
        return Match(exchange.answer, settings)

    def _key(self, agent: str | None, body: Json) -> bytes:
        if self.fork and agent is not None:
            # A fork's model and sampling start at its turn, and may be any.
            compared = {key: body.get(key) for key in _PROMPT_KEYS}
        else:
            compared = {key: value for key, value in body.items() if key != "seed"}
        in_order = msgspec.to_builtins([agent, compared], order="sorted")
        return blake2b(jsonio.dumps(in_order), digest_size=16).digest()

    def _start_fork(self, fork: ForkPoint) -> Match:
        self._has_forked = True
        answer = None
        if fork.reply is not None:
            answer = Answer("typed", {"role": "assistant", "content": fork.reply})
        return Match(answer, last_message=fork.message)

    def _diverge(self, agent: str | None, dialect: Dialect, body: Json) -> Match:
        if self._has_diverged or self.is_recovery:
            return LIVE
        self._has_diverged = True
        known = [*self.exchanges, self.fork.exchange] if self.fork else self.exchanges
        bodies = (each.body() for each in known if each.agent == agent and not each.is_used)
        nearest = max(bodies, key=lambda each: shared_messages(dialect, each, body), default=None)
        difference = first_difference(dialect, nearest, body)
        divergence = Divergence(Error(DIVERGED, f"{agent or 'the env'} {difference}"), nearest)
        if self.goes_live and self.fork is None:
            return Match(divergence=divergence)
        return self._fail(divergence)

    def _fail(self, divergence: Divergence) -> Match:
        self.failure = error = divergence.error
        if self.fork:
            error.message = f"before the turn to fork at, {error.message}"
        else:
            error.message += "; --live goes on against the model"
        return Match(divergence=divergence, refusal=error)
