"""One rollout as an episode. All its turns are saved as one list of Responses items."""

from typing import Any

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.records import CUT_OFF_FINISHES, Error, Outcome, Usage
from vf_engine.jsonio import Json
from vf_engine.read.formats.saved.config import flat_sampling
from vf_engine.read.formats.saved.episodes import SavedEpisode, Trace, conversation
from vf_engine.read.formats.saved.messages import chat_message, chat_tools

_NOT_FIELDS = ("responses_create_params", "response", "reward", "agent_ref")
_APART = ("input", "instructions", "tools")
_CAUSES = ("_ng_failure_message", "_ng_failure_judge_error", "failure_reason", "error")
_ANSWERS = ("expected_answer", "ground_truth")


def episode_of(record: Json) -> SavedEpisode:
    """Raises ValueError."""
    request, response = (
        as_dict(record.get("responses_create_params")),
        as_dict(record.get("response")),
    )
    if not (request or response or "_ng_failure_class" in record):
        raise ValueError("it is not a rollout")
    given = request.get("input")
    prompt = [chat_message(given)] if type(given) is str else _messages(given)
    if instructions := request.get("instructions"):
        prompt.insert(0, chat_message(instructions, "system"))
    messages = [*prompt, *_messages(response.get("output"))]
    settings = flat_sampling({k: v for k, v in request.items() if k not in _APART and v != ""})
    settings["model"] = response.get("model") or request.get("model")
    if tools := chat_tools(request.get("tools")):
        settings["tools"] = tools
    turns, usage = conversation(messages, settings, len(prompt)), _usage(response.get("usage"))
    cut_off = as_text(as_dict(response.get("incomplete_details")).get("reason")) or None
    if turns:
        turns[-1].finish_reason = cut_off
        turns[-1].usage = usage if len(turns) == 1 else None
    fields = {key: value for key, value in record.items() if key not in _NOT_FIELDS}
    task = {**fields, "prompt": prompt}
    if name := next((name for name in _ANSWERS if fields.get(name) is not None), None):
        task.setdefault("answer", fields[name])
    return SavedEpisode(
        task,
        [Trace(turns, _outcome(record, fields, cut_off), unsent=messages)],
        id=as_text(response.get("id")),
        task_id=as_int(record.get("_ng_task_index")),
        rollout=as_int(record.get("_ng_rollout_index")),
        env=as_text(as_dict(record.get("agent_ref")).get("name")) or None,
        usage=usage,
    )


def _outcome(record: Json, fields: Json, cut_off: str | None) -> Outcome:
    failure = record.get("_ng_failure_class")
    outcome = Outcome(not failure, cut_off, total=as_float(record.get("reward")))
    outcome.truncated = cut_off in CUT_OFF_FINISHES or record.get("truncated") is True
    outcome.info = as_dict(record.get("info"))
    if failure:
        cause = next(filter(None, map(record.get, _CAUSES)), "no cause was saved")
        outcome.errors = [Error(as_text(failure), as_text(cause))]
    for name, value in fields.items():
        if isinstance(value, int | float) and not name.startswith("_ng_"):
            outcome.metrics[name] = as_float(value)
    return outcome


def _usage(saved: Any) -> Usage | None:
    saved = as_dict(saved)
    read, written = as_int(saved.get("input_tokens")), as_int(saved.get("output_tokens"))
    if read is None or written is None:
        return None
    cached = as_int(as_dict(saved.get("input_tokens_details")).get("cached_tokens"))
    reasoning = as_int(as_dict(saved.get("output_tokens_details")).get("reasoning_tokens"))
    return Usage(read - (cached or 0), written, cached, reasoning)


def _messages(items: Any) -> list[Json]:
    """A reply is its reasoning, then its text, then its calls. An item out of that order begins
    the next reply."""
    messages: list[Json] = []
    for item in as_dicts(items):
        kind = as_text(item.get("type")) or "message"
        if kind.endswith("_output"):
            result = {"content": _content(item.get("output")), "tool_call_id": item.get("call_id")}
            messages.append(chat_message(result, "tool"))
        elif kind == "message" and item.get("role") != "assistant":
            messages.append(chat_message({**item, "content": _content(item.get("content"))}))
        else:
            last = messages[-1] if messages else {}
            has_spoken = last.get("content") is not None
            if last.get("role") != "assistant" or (has_spoken and kind in ("reasoning", "message")):
                messages.append(last := {"role": "assistant", "content": None})
            _add_to_reply(last, kind, item)
    return messages


def _add_to_reply(reply: Json, kind: str, item: Json) -> None:
    if kind == "message":
        reply["content"] = chat_message({"content": _content(item.get("content"))})["content"]
    elif kind == "reasoning":
        parts = as_dicts(item.get("content")) or as_dicts(item.get("summary"))
        texts = [reply.get("reasoning_content"), *(as_text(part.get("text")) for part in parts)]
        if text := "\n\n".join(filter(None, texts)):
            reply["reasoning_content"] = text
    else:
        # The provider's own tools, such as a search, have an action in place of arguments.
        arguments = item.get("arguments", item.get("input", item.get("action")))
        call = {"id": item.get("call_id"), "name": item.get("name") or kind, "arguments": arguments}
        reply.setdefault("tool_calls", []).extend(
            chat_message({"tool_calls": [call]})["tool_calls"]
        )


def _content(content: Any) -> Any:
    if type(content) is not list:
        return content
    parts = as_dicts(content)
    if any(part.get("image_url") for part in parts):
        return parts
    return "\n".join(as_text(part.get("text", part.get("refusal", part))) for part in parts)
