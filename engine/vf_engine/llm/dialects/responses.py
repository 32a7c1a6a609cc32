"""OpenAI's Responses API."""

from itertools import groupby

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.usage import read_usage
from vf_engine.llm.wire import ChatMessage, assistant_message, image_part, text_part, tool_call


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
            for piece in _texts(item):
                add(piece)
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


def _is_of_a_reply(item: Json) -> bool:
    if role := item.get("role"):
        return bool(role == "assistant")
    return not as_text(item.get("type")).endswith(("_output", "_response"))


def _reply(items: list[Json]) -> ChatMessage:
    content, reasoning, calls = [], [], []
    for item in items:
        if item.get("type") == "reasoning":
            reasoning += _texts(item)
        elif "call_id" in item and "name" in item:
            arguments = as_text(item.get("arguments", item.get("input")))
            calls.append(tool_call(as_text(item["call_id"]), as_text(item["name"]), arguments))
        else:
            content += _texts(item)
    return assistant_message(content, reasoning, calls)


def _texts(item: Json) -> list[str]:
    if isinstance(content := item.get("content"), str):
        return [content]
    parts = [*as_dicts(item.get("summary")), *as_dicts(content)]
    return [as_text(part.get("text")) for part in parts]


def _input(item: Json) -> ChatMessage:
    if "call_id" in item:
        result = _content(item.get("output"))
        return {"role": "tool", "tool_call_id": item["call_id"], "content": result}
    role = "system" if item.get("role") in ("system", "developer") else "user"
    return {"role": role, "content": _content(item.get("content"))}


def _content(content: object) -> object:
    if not isinstance(content, list):
        return as_text(content)
    return [
        image_part(as_text(part.get("image_url")))
        if part.get("type") == "input_image"
        else text_part(as_text(part["text"]))
        for part in as_dicts(content)
        if part.get("type") == "input_image" or "text" in part
    ]


class ResponsesDialect(Dialect):
    route = "/responses"
    conversation_key = "input"

    def conversation(self, body: Json) -> list[ChatMessage]:
        messages: list[ChatMessage] = []
        if instructions := body.get("instructions"):
            messages.append({"role": "system", "content": _content(instructions)})
        given = body.get("input")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else as_dicts(given)
        # One reply is several items: its reasoning, its text and each of its calls.
        for is_reply, group in groupby(items, _is_of_a_reply):
            run = list(group)
            messages += [_reply(run)] if is_reply else map(_input, run)
        return messages

    def new_reply(self) -> ResponsesReply:
        return ResponsesReply()
