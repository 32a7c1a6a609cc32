"""OpenAI's Responses API."""

from collections.abc import Iterator
from itertools import groupby

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts, as_text
from vf_engine.events.messages import text_of, tool_calls_of
from vf_engine.events.records import CUT_OFF_FINISHES, Usage
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect, Reply
from vf_engine.llm.faults import reported_failure
from vf_engine.llm.sse import event_bytes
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

    def message(self) -> Json:
        output = as_dicts(as_dict(self.response).get("output"))
        return dict(_reply(output)) if output else self.message_so_far()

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
            self.finish_reason, self.response = cause or status, response
            for item in as_dicts(response.get("output")):
                for part in as_dicts(item.get("content")):
                    self.logprobs.add(part.get("logprobs"))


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


def _conversation_id(body: Json) -> str:
    given = body.get("conversation")
    return as_text(as_dict(given).get("id", given))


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

    def earlier_turns(self, body: Json) -> str | None:
        return as_text(body.get("previous_response_id")) or _conversation_id(body) or None

    def kept_as(self, body: Json, response: Json) -> list[str]:
        return [*filter(None, (as_text(response.get("id")), _conversation_id(body)))]

    def new_reply(self) -> ResponsesReply:
        return ResponsesReply()

    def response(
        self, model: str, message: Json, finish_reason: str | None, usage: Usage | None
    ) -> Json:
        output: list[Json] = []
        if said := text_of(message):
            part = {"type": "output_text", "text": said, "annotations": []}
            output.append({"type": "message", "role": "assistant", "content": [part]})
        output += [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.arguments,
            }
            for call in tool_calls_of(message)
        ]
        usage = usage or Usage(0, 0)
        is_cut_off = finish_reason in CUT_OFF_FINISHES
        return {
            "id": "resp_0",
            "object": "response",
            "created_at": 0,
            "model": model,
            "status": "incomplete" if is_cut_off else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut_off else None,
            "output": [
                {"id": f"item_{number}", "status": "completed", **item}
                for number, item in enumerate(output)
            ],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.completion_tokens,
                "total_tokens": usage.total_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_input_tokens or 0},
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            },
        }

    def stream(self, response: Json) -> bytes:
        begun: Json = {**response, "status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": "response.created", "response": begun}]
        for index, item in enumerate(as_dicts(response.get("output"))):
            events += [{**event, "output_index": index} for event in _item_events(item)]
        events.append({"type": f"response.{response.get('status')}", "response": response})
        return b"".join(
            event_bytes({**event, "sequence_number": number}, event["type"])
            for number, event in enumerate(events)
        )

    def _with_text(self, item: Json, text: str) -> Json:
        return {**item, "output" if "call_id" in item else "content": text}


def _item_events(item: Json) -> Iterator[Json]:
    empty: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
    kind, of_item = as_text(item.get("type")), {"item_id": item.get("id")}
    yield {"type": "response.output_item.added", "item": item | empty.get(kind, {})}
    if kind == "function_call":
        piece = {**of_item, "delta": item.get("arguments")}
        yield {"type": "response.function_call_arguments.delta", **piece}
    for index, part in enumerate(as_dicts(item.get("content")) if kind == "message" else ()):
        place = {**of_item, "content_index": index}
        yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
        piece = {**place, "delta": as_text(part.get("text")), "logprobs": []}
        yield {"type": "response.output_text.delta", **piece}
        yield {"type": "response.content_part.done", **place, "part": part}
    yield {"type": "response.output_item.done", "item": item}
