"""OpenAI's Responses API."""

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.usage import read_usage


class ResponsesReply(Reply):
    def _read_event(self, data: bytes) -> bool:
        try:
            event = as_dict(jsonio.loads(data))
        except (ValueError, RecursionError):
            return False
        kind = as_text(event.get("type"))
        if kind == "error":
            raise reported_failure(event)
        if kind == "response.output_item.added":
            self._open_item(as_dict(event.get("item")))
        elif kind.endswith(".delta"):
            self._read_delta(kind, as_text(event.get("delta")))
        elif "response" in event:
            self._read_state(as_dict(event["response"]))
        elif not kind:
            self._read_whole(event)
        return True

    def _read_delta(self, kind: str, piece: str) -> None:
        if "call" in kind:
            self._add_arguments(piece)
        elif "reasoning" in kind:
            self._add_reasoning(piece)
        else:
            self._add_content(piece)

    def _open_item(self, item: Json) -> None:
        if name := as_text(item.get("name")):
            self._open_tool_call(name)

    def _read_whole(self, response: Json) -> None:
        for item in as_dicts(response.get("output")):
            self._open_item(item)
            self._add_arguments(as_text(item.get("arguments") or item.get("input")))
            add = self._add_reasoning if item.get("type") == "reasoning" else self._add_content
            for part in (*as_dicts(item.get("summary")), *as_dicts(item.get("content"))):
                add(as_text(part.get("text")))
        self._read_state(response)

    def _read_state(self, response: Json) -> None:
        if response.get("error"):
            raise reported_failure(response["error"])
        counts = as_dict(response.get("usage"))
        in_chat_words = {
            "prompt_tokens": counts.get("input_tokens"),
            "completion_tokens": counts.get("output_tokens"),
            "prompt_tokens_details": counts.get("input_tokens_details"),
            "completion_tokens_details": counts.get("output_tokens_details"),
        }
        self.usage = read_usage(counts | in_chat_words) or self.usage
        status = as_text(response.get("status"))
        if status not in ("", "queued", "in_progress"):
            cause = as_text(as_dict(response.get("incomplete_details")).get("reason"))
            self.finish_reason = cause or status


class ResponsesDialect(Dialect):
    route = "/responses"
    conversation_key = "input"

    def new_reply(self) -> ResponsesReply:
        return ResponsesReply()
