"""A reply that comes from a recording or a person, in the form that the endpoint would give it."""

from dataclasses import dataclass

import httpx

from vf_engine import jsonio
from vf_engine.events.records import CallSource, Error, Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects import CHAT
from vf_engine.llm.dialects.base import Dialect
from vf_engine.llm.faults import status_failure


@dataclass(frozen=True)
class Answer:
    source: CallSource
    message: Json | None = None
    """In the Chat dialect."""
    finish_reason: str | None = None
    usage: Usage | None = None
    response: Json | None = None
    """The provider's own, where it was saved. It holds what a chat message can't."""
    logprobs: str | None = None
    """As they were recorded."""
    error: Error | None = None
    is_recovered: bool = False
    """This same run has paid for it, and counted it."""

    def chat_body(self, settings: Json) -> bytes:
        """For our own engine. Raises CallFailure."""
        answer = self.http_response(CHAT, settings, streamed=False)
        if answer.status != 200:
            raise status_failure(answer.status, answer.body, {})
        return answer.body

    def http_response(self, dialect: Dialect, settings: Json, *, streamed: bool) -> "HttpAnswer":
        if self.error is not None:
            return refusal(self.error)
        response = self.response
        if response is None:
            assert self.message is not None
            model = str(settings.get("model"))
            response = dialect.response(model, self.message, self.finish_reason, self.usage)
        if streamed:
            return HttpAnswer(200, "text/event-stream", dialect.stream(response))
        return HttpAnswer(200, "application/json", jsonio.dumps(response))


@dataclass(frozen=True)
class HttpAnswer:
    status: int
    content_type: str
    body: bytes

    @property
    def headers(self) -> dict[str, str]:
        # The openai and anthropic SDKs obey the second, and would only get the same answer again.
        return {"content-type": self.content_type, "x-should-retry": "false"}

    async def send(self, request: httpx.Request) -> httpx.Response:
        """Stands in for the endpoint's `Send`."""
        return httpx.Response(self.status, headers=self.headers, content=self.body, request=request)


def refusal(error: Error) -> HttpAnswer:
    body = jsonio.dumps({"error": {"message": error.message}})
    return HttpAnswer(error.status_code or 400, "application/json", body)
