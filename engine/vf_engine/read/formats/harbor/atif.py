"""An ATIF trajectory as turns. It holds no requests, so each is rebuilt from earlier steps."""

from itertools import zip_longest
from typing import Any

from vf_engine.coerce import as_dict, as_dicts, as_float, as_int, as_text
from vf_engine.events.logprobs import SampledToken
from vf_engine.events.records import UNTIMED, AgentSpec, Outcome, Usage, known
from vf_engine.jsonio import Json
from vf_engine.read.formats.harbor.linking import CONTINUED, LINKED, PROBLEMS
from vf_engine.read.formats.saved.config import flat_sampling
from vf_engine.read.formats.saved.episodes import (
    Compacted,
    SavedEpisode,
    ToolRun,
    Trace,
    Turn,
    answer,
    runs_of,
    spec_of,
)
from vf_engine.read.formats.saved.messages import chat_message, chat_tools
from vf_engine.read.formats.saved.records import dated

_COUNTS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "reasoning_effort", "seed")


def sampling_in(options: Any) -> Json:
    """An agent's options mix its sampling with much else."""
    options = as_dict(options)
    named = {key: options[key] for key in _SAMPLING if key in options}
    return flat_sampling(as_dict(options.get("llm_call_kwargs")) | named)


def usage_of(read: Any, written: Any, cached: Any, cost: Any) -> Usage | None:
    """Harbor's input includes the cached tokens."""
    if read is None and written is None and cost is None:
        return None
    fresh = max(0, (as_int(read) or 0) - (as_int(cached) or 0))
    return Usage(fresh, as_int(written) or 0, as_int(cached), None, as_float(cost))


class Steps:
    """Of one agent, through every file that its conversation goes on in."""

    def __init__(self, sampling: Json | None = None) -> None:
        self.turns: list[Turn] = []
        self.messages: list[Json] = []
        """The conversation as it stands."""
        self._said: list[Json] = []
        self.times: list[float] = []
        self.total: Usage | None = None
        """The last file's own, which counts its sub-agents and the files before it."""
        self._sampling = sampling or {}

    def add(self, trajectory: Json, *, is_continuation: bool = False) -> None:
        """A file that copies what it goes on from starts the conversation afresh."""
        agent = as_dict(trajectory.get("agent"))
        settings = {
            "model": agent.get("model_name"),
            **self._sampling,
            **sampling_in(agent.get("extra")),
        }
        if tools := chat_tools(agent.get("tool_definitions")):
            settings["tools"] = tools
        embedded = {
            as_text(each.get("trajectory_id")): each
            for each in as_dicts(trajectory.get("subagent_trajectories"))
        }
        steps, earlier = as_dicts(trajectory.get("steps")), self.messages
        if any(step.get("is_copied_context") for step in steps) or not is_continuation:
            self.messages = []
        if is_continuation and not self.messages:
            self._compact()
        for step in steps:
            self._add_step(step, settings, embedded, earlier)
        totals = as_dict(trajectory.get("final_metrics"))
        self.total = usage_of(*(totals.get(f"total_{name}") for name in _COUNTS))
        if continued := as_dict(trajectory.get(CONTINUED)):
            self.add(continued, is_continuation=True)

    def trace(self, outcome: Outcome | None, spec: AgentSpec) -> Trace:
        held = {id(message) for message in self.messages}
        for turn in self.turns:
            held.update(map(id, [*turn.prompt, turn.reply, *(run.result for run in turn.tools)]))
        set_aside = [message for message in self._said if id(message) not in held]
        return Trace(self.turns, outcome, self.messages, set_aside, spec=spec)

    def _compact(self) -> None:
        if self.turns and not self.turns[-1].compaction:
            usage = self.turns[-1].usage
            self.turns[-1].compaction = Compacted(usage.input_tokens if usage else None)

    def _say(self, message: Json) -> None:
        self.messages.append(message)
        self._said.append(message)

    def _add_step(self, step: Json, settings: Json, embedded: Json, earlier: list[Json]) -> None:
        message, time = _message(step), dated(step.get("timestamp"))
        place = len(self.messages)
        if step.get("is_copied_context") and earlier[place : place + 1] == [message]:
            message = earlier[place]
        self.times += filter(known, [time])
        turn = None
        is_own = message["role"] == "assistant" and not step.get("is_copied_context")
        if is_own and step.get("llm_call_count") != 0:
            self.turns.append(turn := _turn(step, list(self.messages), message, settings, time))
        boundary = as_dict(as_dict(step.get("extra")).get("context_management"))
        if boundary and not step.get("is_copied_context"):
            self._compact()
            if boundary.get("boundary") == "replace":
                self.messages = []
        self._say(message)
        for result in as_dicts(as_dict(step.get("observation")).get("results")):
            run = self._add_result(result, turn, has_calls="tool_calls" in message)
            for reference in as_dicts(result.get("subagent_trajectory_ref")):
                saved = reference.get(LINKED) or embedded.pop(
                    as_text(reference.get("trajectory_id")), None
                )
                self._add_subagent(as_dict(saved), run)
                if _is_handoff(step, reference):
                    self._compact()

    def _add_result(self, result: Json, turn: Turn | None, *, has_calls: bool) -> ToolRun | None:
        """With no tool call, it went to the model as a user's message."""
        content, call_id = _content(result.get("content")), result.get("source_call_id")
        if content is None and not call_id:
            return None
        message = chat_message(
            {"content": content, "tool_call_id": call_id}, "tool" if has_calls else "user"
        )
        self._say(message)
        return answer(turn, message) if turn and has_calls else None

    def _add_subagent(self, trajectory: Json, run: ToolRun | None) -> None:
        steps = Steps()
        steps.add(trajectory)
        if not steps.turns:
            return
        if not self.turns:
            self.turns += steps.turns
            return
        if run is None:
            self.turns[-1].tools.append(run := ToolRun("", "sub-agent"))
        run.subagents.append(steps.turns)


def _is_handoff(step: Json, reference: Json) -> bool:
    """Before ATIF could declare a compaction, Terminus marked one only by its sub-agents' names."""
    return step.get("source") == "system" and "summarization" in as_text(
        reference.get("trajectory_path")
    )


def _turn(step: Json, prompt: list[Json], reply: Json, settings: Json, time: float) -> Turn:
    """A step has one time, so how long its call or its tools took is unknown."""
    metrics = as_dict(step.get("metrics"))
    own = {"model": step.get("model_name"), "reasoning_effort": step.get("reasoning_effort")}
    calls = as_int(step.get("llm_call_count")) or 1
    return Turn(
        prompt,
        reply,
        settings | {key: value for key, value in own.items() if value is not None},
        usage_of(*map(metrics.get, _COUNTS)),
        started=time,
        tools=runs_of(reply),
        tokens=_tokens(metrics),
        remarks=(f"it stands for {calls} calls",) if calls > 1 else (),
    )


def _tokens(metrics: Json) -> list[SampledToken]:
    saved = (metrics.get("completion_token_ids"), metrics.get("logprobs"))
    pairs = zip_longest(*(each if type(each) is list else [] for each in saved))
    return [SampledToken(None, as_float(logprob), as_int(number)) for number, logprob in pairs]


def _message(step: Json) -> Json:
    calls = [
        {
            "id": call.get("tool_call_id"),
            "name": call.get("function_name"),
            "arguments": call.get("arguments"),
        }
        for call in as_dicts(step.get("tool_calls"))
    ]
    source = step.get("source")
    return chat_message(
        {
            "role": "assistant" if source == "agent" else source,
            "content": _content(step.get("message")),
            "reasoning_content": step.get("reasoning_content"),
            "tool_calls": calls,
        }
    )


def _content(content: Any) -> Any:
    """An image is named by its path, and is never read."""
    if type(content) is not list:
        return content
    return [
        {"image_url": as_dict(part.get("source")).get("path")}
        if part.get("type") == "image"
        else part
        for part in as_dicts(content)
    ]


def lone_episode(trajectory: Json) -> SavedEpisode:
    """A trajectory holds no reward, and doesn't say how it ended."""
    if type(trajectory.get("steps")) is not list:
        raise ValueError("it has no steps")
    steps, agent = Steps(), as_dict(trajectory.get("agent"))
    steps.add(trajectory)
    info = {key: trajectory[key] for key in ("notes", "extra", PROBLEMS) if trajectory.get(key)}
    settings = {"model": agent.get("model_name"), **sampling_in(agent.get("extra"))}
    spec = spec_of(settings, as_text(agent.get("name")))
    return SavedEpisode(
        {"prompt": steps.turns[0].prompt if steps.turns else steps.messages},
        [steps.trace(Outcome(True, None, info=info), spec)],
        min(steps.times, default=UNTIMED),
        max(steps.times, default=UNTIMED),
        id=as_text(trajectory.get("session_id")),
        usage=steps.total,
    )
