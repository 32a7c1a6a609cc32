"""Noticing a wrong key, URL or model from the first calls, before they fail a whole run."""

import asyncio
from collections.abc import Callable

from vf_engine.client.faults import CallFailure
from vf_engine.config.validation import flag
from vf_engine.events.records import AgentSpec

REFUSALS_TO_STOP = 3
_KEY_REFUSALS = (401, 402, 403)
_REFUSALS = (*_KEY_REFUSALS, 404, 405, 301, 302, 307, 308)


class EndpointHealth:
    """Of one agent's endpoint and model."""

    def __init__(self, agent: str, spec: AgentSpec, give_up: Callable[[str], None]) -> None:
        self._agent = agent
        self._spec = spec
        self._give_up = give_up
        self._works = False
        self._in_flight = 0
        self._refusals: list[CallFailure] = []
        self._known_to_work = asyncio.Event()

    @property
    def is_in_doubt(self) -> bool:
        return not self._works and len(self._refusals) >= REFUSALS_TO_STOP

    async def settled(self) -> None:
        """Refusals come back sooner than replies, so the calls in flight get to decide."""
        await self._known_to_work.wait()

    def call_started(self) -> None:
        self._in_flight += 1

    def works(self) -> None:
        self._works = True
        self._known_to_work.set()

    def call_ended(self, failure: BaseException | None, *, is_last_try: bool = False) -> None:
        self._in_flight -= 1
        if self._works:
            return
        if failure is None:
            self.works()
        elif isinstance(failure, CallFailure):
            # A gateway in trouble serves a web page too, so that counts only once it persists.
            is_lost = failure.unreachable or (failure.not_a_chat and is_last_try)
            if is_lost or failure.status_code in _REFUSALS or failure.names_unknown_model:
                self._refusals.append(failure)
            elif failure.status_code < 500:
                self.works()
        if self.is_in_doubt and not self._in_flight and (diagnosis := self.diagnosis):
            # After this call's own episode has recorded its failure.
            asyncio.get_running_loop().call_soon(self._give_up, diagnosis)

    @property
    def diagnosis(self) -> str | None:
        """The flag to change and why, if no call has got through."""
        if self._works or not self._refusals:
            return None
        spec, failure, key_var = self._spec, self._refusals[-1], self._spec.key_var
        client = "--client" if "client" in spec.inherited else flag("env", self._agent, "client")
        if failure.unreachable or failure.not_a_chat:
            return f"check {client}.base-url: {failure}"
        answer = f"{spec.host} answered {failure.status_code}: {failure}"[:500]
        if failure.status_code not in _KEY_REFUSALS:
            model = "-m" if "model" in spec.inherited else flag("env", self._agent, "model")
            return f"check the model {spec.model!r} ({model}) and {client}.base-url: {answer}"
        key = f"the key in ${key_var} was refused" if key_var else "no key was sent"
        return f"check {client}.api-key-var: {key}, and {answer}"
