"""Sorting a program's requests into episodes, tasks and agents."""

import os
from collections import Counter, OrderedDict
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple
from weakref import WeakSet

from vf_engine import jsonio
from vf_engine.coerce import as_int
from vf_engine.events import types as ev
from vf_engine.events.records import AgentSpec, Tally
from vf_engine.events.sampling import set_by_caller
from vf_engine.llm.dialects.base import Dialect
from vf_engine.redaction.settings import is_secret_name, public_url
from vf_engine.run.calls.observed import ObservedRequest
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.tap.episode import TappedEpisode, TappedTrace
from vf_engine.run.tap.exchange import Exchange
from vf_engine.run.tap.lineage import Ending, Lineage, Relation
from vf_engine.run.tap.prompts import Prompt

EPISODE_HEADER, AGENT_HEADER = "x-episode", "x-agent"
_RETRY_COUNT_HEADER = "x-stainless-retry-count"
"""The openai and anthropic SDKs send it."""
_REMEMBERED_FAILURES = 10_000

_Body = tuple[str | None, bytes]
"""An episode's name, and the digest of a request's body."""


class _Failed(NamedTuple):
    trace: TappedTrace
    request: ObservedRequest
    retries: int
    """How many its sender had made."""


class Episodes:
    def __init__(self, services: EpisodeServices, quiet_seconds: float) -> None:
        self._services = services
        self._quiet_seconds = quiet_seconds
        self._lineage: Lineage[TappedTrace] = Lineage()
        self._known: WeakSet[TappedEpisode] = WeakSet()
        """One that has ended, and that nothing could reopen, is let go."""
        self.named: dict[str, TappedEpisode] = {}
        self._failed: OrderedDict[_Body, list[_Failed]] = OrderedDict()
        """Requests that have no reply and no call in flight."""
        self._tasks: dict[bytes, int] = {}
        self._rollouts: Counter[int] = Counter()
        self._count = 0
        self._agents: set[str] = set()
        self._agent_of_model: dict[str, str] = {}

    def begin(
        self, url: str, dialect: Dialect, headers: Mapping[str, str], content: bytes
    ) -> Exchange | None:
        """None for a body that is no conversation. Raises ValueError for one that isn't JSON."""
        body = jsonio.loads(content)
        if not isinstance(body, dict) or not ({"model", dialect.conversation_key} & body.keys()):
            return None
        prompt, name = Prompt(url, dialect, body, len(content)), headers.get(EPISODE_HEADER) or None
        key = name, blake2b(content, digest_size=16).digest()
        ending, relation = self._lineage.find(prompt, name) or (None, None)
        count = as_int(headers.get(_RETRY_COUNT_HEADER)) or 0
        # A rollout that is alike to the letter sends the same body, and that is no retry.
        twin = ending if relation == "turn" and not count else None
        is_awaited = twin is not None and not twin.is_taken and twin.owner.episode.is_open
        retried = None if is_awaited else self._retried(key, count)
        trace, request = retried or self._placed(prompt, name, headers, ending, relation)

        def failed() -> None:
            self._failed.setdefault(key, []).append(_Failed(trace, request, count))
            if len(self._failed) > _REMEMBERED_FAILURES:
                self._failed.popitem(last=False)

        return Exchange(trace, request, prompt, self._lineage, failed)

    def _retried(self, key: _Body, count: int) -> tuple[TappedTrace, ObservedRequest] | None:
        waiting = self._failed.get(key, [])
        failed = next((each for each in waiting if count in (0, each.retries + 1)), None)
        if failed is None:
            return None
        waiting.remove(failed)
        if not waiting:
            del self._failed[key]
        failed.trace.episode.request_began()
        failed.request.note_if_retried()
        # So that the same failure isn't counted again, if this is given up in a pause.
        failed.request.call = None
        return failed.trace, failed.request

    def _placed(
        self,
        prompt: Prompt,
        name: str | None,
        headers: Mapping[str, str],
        ending: Ending[TappedTrace] | None,
        relation: Relation | None,
    ) -> tuple[TappedTrace, ObservedRequest]:
        if ending is None:
            episode = self.named.get(name or "") or self._new_episode(prompt, name)
        else:
            episode = ending.owner.episode
            if ending.settle:
                ending.settle()
        episode.request_began()
        if ending and relation != "subagent":
            ending.is_taken = True
            episode.went_on_from(ending)
        if relation == "compaction":
            episode.compacted()
        agent = headers.get(AGENT_HEADER)
        trace = (
            ending.owner if ending and not agent else self._trace(episode, agent, prompt, headers)
        )
        messages, after = prompt.messages, None
        if ending and prompt.earlier_turns and trace is ending.owner:
            # Its instructions are sent with every request, and are in the transcript already.
            has_system = bool(prompt.body.get("instructions"))
            messages, after = messages[has_system:], ending.number
        return trace, trace.observed.begin_new(
            prompt.url, prompt.dialect, prompt.body, messages, prompt.size, after
        )

    def _new_episode(self, prompt: Prompt, name: str | None) -> TappedEpisode:
        opening, data = prompt.prefixes[-1], prompt.as_task()
        task = self._tasks.setdefault(opening, len(self._tasks))
        rollout, key = self._rollouts[task], opening.hex()[:20]
        self._services.events.publish(ev.EpisodesPlanned([task], [key], 1, first_rollout=rollout))
        recorder = EpisodeRecorder(
            self._services, self._count, rollout=rollout, spent=Tally(), plays=0
        )
        self._rollouts[task] += 1
        self._count += 1
        episode = TappedEpisode(recorder, name, opening, self._quiet_seconds)
        recorder.start_attempt({"idx": task, **({"name": name} if name else {}), **data}, key)
        self._known.add(episode)
        if name:
            self.named[name] = episode
        return episode

    def _trace(
        self, episode: TappedEpisode, agent: str | None, prompt: Prompt, headers: Mapping[str, str]
    ) -> TappedTrace:
        """Unless it is named, an agent is known by its model."""
        by_model = self._agent_of_model
        agent = agent or by_model.setdefault(
            prompt.model, f"agent{len(by_model) + 1}" if by_model else "agent"
        )
        if agent in episode.traces:
            return episode.traces[agent]
        sampling = set_by_caller(prompt.body)
        spec = AgentSpec(prompt.model, public_url(prompt.url), ev.TAP, sampling, _key_var(headers))
        if agent not in self._agents:
            self._agents.add(agent)
            self._services.events.publish(ev.AgentSeen(agent, spec))
        return episode.start_trace(agent, spec)

    def end_all(self, *, is_cut_short: bool) -> None:
        for episode in sorted(self._known, key=lambda each: each.recorder.episode):
            if episode.is_open:
                episode.end(is_cut_short=is_cut_short)


def _key_var(headers: Mapping[str, str]) -> str | None:
    """With the name of the variable that holds its key, a request can be sent again."""
    key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    return _variable_holding(key) if key else None


@lru_cache(maxsize=64)
def _variable_holding(key: str) -> str | None:
    names = (name for name, value in os.environ.items() if value == key)
    return next(filter(is_secret_name, names), None)
