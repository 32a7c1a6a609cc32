"""Noticing that an endpoint will refuse every call, before that fails a whole run."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from vf_engine.events.records import TOKEN_LIMITS, AgentSpec
from vf_engine.jsonio import Json
from vf_engine.llm.faults import CallFailure
from vf_engine.run.calls.backoff import LONGEST_WAIT_SECONDS
from vf_engine.run.calls.remarks import token_limit
from vf_engine.run.config.validation import flag

REFUSALS_TO_STOP = 3
TASKS_TO_STOP = 8
"""A refusal that names no setting may be one task's own, so it takes more of them."""
_WRONG_ADDRESS = (404, 405, 301, 302, 307, 308)
_NOT_SETTINGS = ("model", "messages", "input", "system", "instructions", "stream")


@dataclass(frozen=True, slots=True)
class EndedCall:
    task: int
    settings: Json
    failure: BaseException | None
    is_last_try: bool
    started_in_doubt: bool
    """Some call had already been refused when this one started."""


class EndpointHealth:
    """Of one agent's endpoint and model."""

    def __init__(
        self, agent: str, spec: AgentSpec, give_up: Callable[[str], None], *, is_resumed: bool
    ) -> None:
        self._agent = agent
        self._spec = spec
        self._give_up = give_up
        self._is_resumed = is_resumed
        self._has_worked = False
        self._in_flight = 0
        self._refusals = 0
        self._refused_tasks: set[int] = set()
        self._is_hopeless = False
        self._recovered = asyncio.Event()
        self.diagnosis: str | None = None
        """What to change and why, while calls are being refused."""

    @property
    def is_in_doubt(self) -> bool:
        # A resume plays the failed tasks first, and must be able to get past them.
        refuses_every_task = len(self._refused_tasks) >= TASKS_TO_STOP and not self._is_resumed
        return self._is_hopeless or self._refusals >= REFUSALS_TO_STOP or refuses_every_task

    async def settled(self) -> None:
        """Refusals come back sooner than replies, so the calls in flight get to decide."""
        while self.is_in_doubt:
            await self._recovered.wait()

    def call_started(self) -> None:
        self._in_flight += 1

    def works(self, started_in_doubt: bool) -> None:
        # A reply to a call from before a key was revoked proves nothing.
        is_proof = started_in_doubt or not self._has_worked
        self._has_worked = True
        if self.diagnosis and is_proof and not self._is_hopeless:
            self.diagnosis, self._refusals = None, 0
            self._refused_tasks.clear()
            self._recovered.set()
            self._recovered = asyncio.Event()

    def call_ended(self, call: EndedCall) -> None:
        self._in_flight -= 1
        if call.failure is None:
            self.works(call.started_in_doubt)
        elif isinstance(call.failure, CallFailure) and not self._is_hopeless:
            self._judge(call, call.failure)
        self._stop_if_settled()

    def refused_for_too_long(self, failure: CallFailure) -> None:
        self._despair(f"no call was taken for over two minutes; {self._answer(failure)}")

    def _despair(self, why: str) -> None:
        if not self._is_hopeless:
            self._is_hopeless, self.diagnosis = True, f"{why}; --resume when that has changed"

    def _stop_if_settled(self) -> None:
        if self.is_in_doubt and not self._in_flight and self.diagnosis:
            # After this call's own episode has recorded its failure.
            asyncio.get_running_loop().call_soon(self._give_up, self.diagnosis)

    def _judge(self, call: EndedCall, failure: CallFailure) -> None:
        if failure.is_out_of_credit:
            self._despair(f"the account is out of credit or quota: {self._answer(failure)}")
        elif failure.is_transient and (failure.retry_after or 0) > LONGEST_WAIT_SECONDS:
            wait = _spelled(failure.retry_after or 0)
            self._despair(f"the server asks for a wait of {wait}: {self._answer(failure)}")
        elif advice := self._advice(call, failure):
            self._refusals += 1
            self.diagnosis = advice
        elif not (self._has_worked or failure.is_transient):
            self._refused_tasks.add(call.task)
            self.diagnosis = f"no call has got a reply: {self._answer(failure)}"

    def _advice(self, call: EndedCall, failure: CallFailure) -> str | None:
        """For a failure that no task can have caused."""
        spec, is_early = self._spec, not self._has_worked
        client = "--client" if "client" in spec.inherited else flag("env", self._agent, "client")
        # A server that restarts, or a gateway that serves a web page, may yet come back.
        if (failure.unreachable and (is_early or call.is_last_try)) or (
            failure.not_a_chat and call.is_last_try
        ):
            return f"check {client}.base-url: {failure}"
        # Once the key has worked, a 403 is likelier a filter on one prompt.
        if failure.is_bad_key or (failure.status_code == 403 and is_early):
            key = f"the key in ${spec.key_var} was refused" if spec.key_var else "no key was sent"
            return f"check {client}.api-key-var: {key}, and {self._answer(failure)}"
        if failure.status_code in _WRONG_ADDRESS or failure.names_unknown_model:
            model = "-m" if "model" in spec.inherited else flag("env", self._agent, "model")
            return (
                f"check the model {spec.model!r} ({model}) and {client}.base-url: "
                f"{self._answer(failure)}"
            )
        if is_early and (setting := _refused_setting(call.settings, failure)):
            return f"check {self._sampling_flag(setting)}: {self._answer(failure)}"
        return None

    def _sampling_flag(self, setting: str) -> str:
        sources = {key.source for key in self._spec.sampling if key.key.split(".")[0] == setting}
        if sources <= {"run"}:
            return flag("sampling", setting)
        return flag("env", self._agent, "sampling", setting)

    def _answer(self, failure: CallFailure) -> str:
        return f"{self._spec.host} answered {failure.status_code}: {failure}"


def _refused_setting(settings: Json, failure: CallFailure) -> str | None:
    if failure.is_overflow:
        limit, window = token_limit(settings), failure.window
        leaves_no_room = limit is not None and window is not None and limit >= window
        return next((key for key in TOKEN_LIMITS if key in settings and leaves_no_room), None)
    if not failure.is_bad_request:
        return None
    # Tools are the task's, though a server that takes none refuses them all.
    names = settings.keys() - {*_NOT_SETTINGS, "tools"}
    words: list[str] = re.findall(r"\w+", str(failure))
    return next((word for word in words if word in names), None)


def _spelled(seconds: float) -> str:
    return f"{seconds / 3600:.3g} hours" if seconds >= 7200 else f"{seconds / 60:.3g} minutes"
