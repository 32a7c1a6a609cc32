"""An episode of another program's as plain values: what a format makes of one of its records.

Messages are in the Chat dialect. One that several turns carry must be the same object in each.
"""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct, field

from vf_engine.events.logprobs import SampledToken
from vf_engine.events.records import UNTIMED, AgentSpec, Error, Outcome, Usage
from vf_engine.events.sampling import sampling_keys, saved_sampling
from vf_engine.events.types import Trigger
from vf_engine.jsonio import Json


class ToolRun(Struct):
    call_id: str
    name: str
    result: Json | None = None
    started: float = UNTIMED
    ended: float = UNTIMED
    error: Error | None = None
    subagents: "list[list[Turn]]" = []


class Compacted(Struct):
    """The conversation was made shorter."""

    before: int | None = None
    after: int | None = None
    """Tokens."""
    trigger: Trigger = "declared"


class Turn(Struct):
    """One call to a model, and what came of it."""

    prompt: list[Json]
    reply: Json | None
    settings: Json = {}
    """The rest of the request: its model, sampling and tools."""
    usage: Usage | None = None
    finish_reason: str | None = None
    error: Error | None = None
    started: float = UNTIMED
    ended: float = UNTIMED
    tools: list[ToolRun] = []
    body: Json | None = None
    """What was sent, where it was saved."""
    tokens: list[SampledToken] = []
    """The reply's, with their logprobs."""
    remarks: tuple[str, ...] = ()
    is_summary: bool = False
    """It asked for the summary that the next compaction used."""
    compaction: Compacted | None = None
    """One that followed it."""
    is_pending: bool = False
    failed_tries: "list[Turn]" = []
    """Earlier calls with the same request."""


class Trace(Struct):
    """One agent's work."""

    turns: list[Turn]
    outcome: Outcome | None
    """None while it runs."""
    unsent: list[Json] = []
    """Messages that no turn holds. Any that one does are left out."""
    set_aside: list[Json] = []
    """Messages of other conversations than its last, whose turns weren't saved."""
    agent: str = "agent"
    trainable: bool = True
    spec: AgentSpec | None = None
    """By default, what its first turn's settings say."""
    task: Json | None = None
    """Its own, where that isn't the episode's."""


class SavedEpisode(Struct):
    task: Json
    """The task's data. Runs are compared by its `prompt` and `answer`."""
    traces: list[Trace]
    """The first is the one that the episode's status and reward are taken from."""
    started: float = UNTIMED
    ended: float = UNTIMED
    id: str = ""
    """What its writer calls it."""
    task_id: Hashable = None
    """What its task's rollouts share. A whole number is the task's number. By default, the
    task's `prompt`."""
    task_key: str = ""
    rollout: int | None = None
    env: str | None = None
    step: int | None = None
    usage: Usage | None = None
    """By default, the sum over its turns."""
    failed_attempts: list[Trace] = field(default_factory=list)
    """Earlier tries, each of which ended in an error."""
    caveat: str | None = None
    """What a reader of the whole run should know."""


def conversation(messages: list[Json], settings: Json | None = None, given: int = 0) -> list[Turn]:
    """A turn for each reply. The first `given` messages are the prompt's, whatever their role."""
    turns: list[Turn] = []
    for position, message in enumerate(messages):
        if position < given:
            continue
        if message["role"] == "assistant":
            turns.append(Turn(messages[:position], message, settings or {}, tools=runs_of(message)))
        elif message["role"] == "tool" and turns:
            answer(turns[-1], message)
    return turns


def runs_of(reply: Json) -> list[ToolRun]:
    return [ToolRun(call["id"], call["function"]["name"]) for call in reply.get("tool_calls", ())]


def answer(turn: Turn, result: Json) -> ToolRun | None:
    """Give a result to the call that it names. One that names none answers the first that waits."""
    waiting = [run for run in turn.tools if run.result is None]
    call_id = result.get("tool_call_id")
    found = next((run for run in waiting if not (call_id and run.call_id)), None)
    found = next((run for run in waiting if run.call_id == call_id), found)
    if found:
        found.result = result
    return found


def all_turns(turns: list[Turn]) -> Iterator[Turn]:
    """Those of sub-agents too."""
    for turn in turns:
        yield turn
        for run in turn.tools:
            for subagent in run.subagents:
                yield from all_turns(subagent)


def no_total(parts: Iterable[str]) -> str:
    """The caveat of a run that saved several parts and not their sum."""
    return f"no total was saved; --reward takes one of {', '.join(parts)}"


def spec_of(settings: Json, harness: str = "", run: Json | None = None) -> AgentSpec:
    """`run` is the sampling that the whole run was given, where that was saved."""
    sampling = saved_sampling(sampling_keys(settings), run and sampling_keys(run), {})
    return AgentSpec(str(settings.get("model") or ""), "", harness, sampling)
