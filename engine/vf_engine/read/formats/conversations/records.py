"""One row as an episode. No standard names its columns, so the usual names are tried."""

from contextlib import suppress
from typing import Any

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_float, as_int, as_text
from vf_engine.events.records import CUT_OFF_FINISHES, Outcome, Reward, Usage
from vf_engine.jsonio import Json
from vf_engine.read.formats.conversations import shapes
from vf_engine.read.formats.conversations.flat_text import GUESSED, split_turns
from vf_engine.read.formats.saved.episodes import SavedEpisode, Trace, conversation, no_total
from vf_engine.read.formats.saved.messages import chat_message, chat_tools
from vf_engine.read.formats.saved.records import error_of, usage_of
from vf_engine.read.packing import stable_hash

_ROLES = {"human": "user", "observation": "tool", "function": "tool", "function_response": "tool"}
_TOTALS = ("reward", "score", "total_reward")
_ANSWERS = ("answer", "gts", "ground_truth", "target")
_TASK_IDS = ("task_id", "example_id", "problem_id")
_STEPS = ("step", "global_step")
_NOT_MEASURES = {*_TASK_IDS, *_STEPS, *_ANSWERS, "id", "index", "idx"}


def episode_of(record: Json) -> SavedEpisode:
    """Raises ValueError."""
    columns = dict(record)
    messages, given, is_guessed = _messages(columns)
    settings = {"model": columns["model"]} if type(columns.get("model")) is str else {}
    if tools := chat_tools(shapes.unwrapped(columns.pop("tools", None))):
        settings["tools"] = tools
    turns = conversation(messages, settings, given)
    outcome = _outcome(record, columns)
    usage = _usage(columns)
    if turns:
        turns[0].remarks = (GUESSED,) if is_guessed else ()
        turns[-1].finish_reason = as_text(columns.get("finish_reason")) or None
        turns[-1].usage = usage if len(turns) == 1 else None
    task = {**columns, "prompt": turns[0].prompt if turns else messages}
    if (expected := _first(columns, _ANSWERS)) is not None:
        task["answer"] = expected
    task_id = _first(columns, _TASK_IDS)
    if type(task_id) is not int:
        asked = [task["prompt"], columns.get("images")] if task_id is None else task_id
        task_id = (stable_hash(jsonio.dumps(asked)),)
    return SavedEpisode(
        task,
        [Trace(turns, outcome, unsent=messages)],
        task_id=task_id,
        step=as_int(_first(columns, _STEPS)),
        usage=usage,
        caveat=_caveat(outcome, is_guessed),
    )


def _first(columns: Json, names: tuple[str, ...]) -> Any:
    return next((columns[name] for name in names if columns.get(name) is not None), None)


def _take(columns: Json, names: tuple[str, ...]) -> str | list[Json] | None:
    """The first of these columns that holds text or messages, which is then no field."""
    for name in names:
        value = columns.get(name)
        if (found := shapes.as_messages(value)) or type(value) is str:
            del columns[name]
            return found or value
    return None


def _messages(columns: Json) -> tuple[list[Json], int, bool]:
    """With how many are the prompt's, and whether the turns were guessed."""
    name = next((name for name in shapes.LISTS if shapes.as_messages(columns.get(name))), None)
    prompt = _take(columns, (name,) if name else shapes.PROMPTS)
    if name and isinstance(prompt, list) and shapes.is_reply(prompt[-1]):
        return _with_system(_chat(prompt), columns), 0, False
    if isinstance(prompt, str) and type(columns.get("input")) is str and "output" in columns:
        # Alpaca's instruction is followed by its input.
        prompt = f"{prompt}\n\n{columns.pop('input')}".rstrip()
    reply = _take(columns, shapes.REPLIES)
    if prompt is None and reply is None:
        raise ValueError("it holds no conversation")
    if isinstance(prompt, str) and isinstance(reply, str) and (split := split_turns(prompt, reply)):
        return [*split[0], *split[1]], len(split[0]), True
    asked = _chat(prompt) if isinstance(prompt, list) else [chat_message(prompt)] if prompt else []
    if isinstance(reply, list):
        said = _chat(reply)
        if not shapes.is_reply(said[0]):
            # It repeats the prompt.
            return _with_system(said, columns), 0, False
    else:
        saved = {"content": reply, "reasoning_content": columns.get("reasoning_content")}
        said = [] if reply is None else [chat_message(saved, "assistant")]
    asked = _with_system(asked, columns)
    return [*asked, *said], len(asked) if said else 0, False


def _with_system(messages: list[Json], columns: Json) -> list[Json]:
    system = columns.get("system")
    if not system or type(system) is not str or (messages and messages[0]["role"] == "system"):
        return messages
    return [chat_message(columns.pop("system"), "system"), *messages]


def _chat(saved: list[Json]) -> list[Json]:
    return [_message(each) for each in saved]


def _message(saved: Json) -> Json:
    role, content = shapes.role_of(saved), saved.get("content", saved.get("value"))
    if type(content) is list:
        content = [_part(part) for part in content]
    if role == "function_call":
        with suppress(ValueError):
            calls = jsonio.loads(as_text(content).encode(errors="replace"))
            return chat_message({"role": "assistant", "tool_calls": calls})
    role = "assistant" if shapes.is_reply(saved) else _ROLES.get(role, role)
    return chat_message({**saved, "role": role, "content": content})


def _part(part: Any) -> Any:
    has_value = type(part) is dict and part.get("type") == "text" and "text" not in part
    return {"type": "text", "text": part.get("value")} if has_value else part


def _outcome(record: Json, columns: Json) -> Outcome:
    error, stop = columns.get("error"), columns.get("stop_reason") or columns.get("finish_reason")
    outcome = Outcome(not error, as_text(stop) or None, has_weights=False)
    outcome.truncated = outcome.stop in CUT_OFF_FINISHES or columns.get("truncated") is True
    outcome.errors = [error_of(error)] if error else []
    outcome.total = as_float(_first(columns, _TOTALS))
    # TRL saves a column for each reward function, and nothing tells them from other numbers.
    is_trl = shapes.writer_of(record) == "TRL"
    for name, value in (columns | as_dict(columns.get("metrics"))).items():
        is_number = isinstance(value, int | float) and name not in _NOT_MEASURES
        if is_trl and name != "advantage" and (is_number or value is None):
            score = as_float(value)
            outcome.rewards[name] = None if score is None else Reward(score)
        elif is_number and name != "reward":
            outcome.metrics[name] = as_float(value)
    for name, value in as_dict(columns.get("rewards")).items():
        outcome.rewards[name] = None if (score := as_float(value)) is None else Reward(score)
    if is_trl or outcome.total is None:
        parts = list(outcome.rewards.values())
        outcome.total = parts[0].score if len(parts) == 1 and parts[0] else None
    return outcome


def _usage(columns: Json) -> Usage | None:
    saved = as_dict(columns.get("usage")) or columns
    if "input_tokens" in saved:
        saved = {
            "prompt_tokens": saved["input_tokens"],
            "completion_tokens": saved.get("output_tokens"),
        }
    return usage_of(saved)


def _caveat(outcome: Outcome, is_guessed: bool) -> str | None:
    notes = [GUESSED] if is_guessed else []
    if outcome.total is None and len(outcome.rewards) > 1:
        notes.insert(0, no_total(outcome.rewards))
    return "; ".join(notes) or None
