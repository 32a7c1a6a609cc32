"""OpenAI's Responses API."""

from vf_engine import jsonio
from vf_engine.client.dialects.base import Dialect, Reply
from vf_engine.client.faults import reported_failure
from vf_engine.client.usage import read_usage
from vf_engine.jsonio import Json
from vf_engine.loose import table, tables, text


class ResponsesReply(Reply):
    def _read_event(self, data: bytes) -> bool:
        try:
            event = table(jsonio.loads(data))
        except (ValueError, RecursionError):
            return False
        kind = text(event.get("type"))
        if kind == "error":
            raise reported_failure(event)
        if kind == "response.output_item.added":
            self._open_item(table(event.get("item")))
        elif kind.endswith(".delta"):
            self._read_delta(kind, text(event.get("delta")))
        elif "response" in event:
            self._read_state(table(event["response"]))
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
        if name := text(item.get("name")):
            self._open_tool_call(name)

    def _read_whole(self, response: Json) -> None:
        for item in tables(response.get("output")):
            self._open_item(item)
            self._add_arguments(text(item.get("arguments") or item.get("input")))
            add = self._add_reasoning if item.get("type") == "reasoning" else self._add_content
            for part in (*tables(item.get("summary")), *tables(item.get("content"))):
                add(text(part.get("text")))
        self._read_state(response)

    def _read_state(self, response: Json) -> None:
        if response.get("error"):
            raise reported_failure(response["error"])
        counts = table(response.get("usage"))
        in_chat_words = {
            "prompt_tokens": counts.get("input_tokens"),
            "completion_tokens": counts.get("output_tokens"),
            "prompt_tokens_details": counts.get("input_tokens_details"),
            "completion_tokens_details": counts.get("output_tokens_details"),
        }
        self.usage = read_usage(counts | in_chat_words) or self.usage
        status = text(response.get("status"))
        if status not in ("", "queued", "in_progress"):
            cause = text(table(response.get("incomplete_details")).get("reason"))
            self.finish_reason = cause or status


class ResponsesDialect(Dialect):
    route = "/responses"
    conversation_key = "input"

    def new_reply(self) -> ResponsesReply:
        return ResponsesReply()
