"""The values that events carry."""

from collections.abc import Iterable
from math import fsum, isnan, nan
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from msgspec import Struct

Source = Literal["run", "env", "agent"]
Status = Literal["queued", "running", "ok", "failed", "cancelled"]
CallSource = Literal["live", "replayed", "typed"]
DerivationKind = Literal["replay", "rescore", "fork"]
EnvRead = Literal["rewards", "weights", "metrics", "failure"]

DIVERGED = "Diverged"
"""The type of the error of an episode that needed a reply which wasn't recorded."""
ERROR_CHARS = 300
"""Of the error in an episode's row."""
HUMAN = "human"
"""The model whose replies a person writes."""
HUMAN_URL = "http://human.invalid/v1"
"""Stands where a URL is needed, and is never called."""
UNTIMED = nan
"""A time that a saved run doesn't hold. A journal never has one."""
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
"""Two spellings of one setting."""
NORMAL_FINISHES = frozenset(
    {"stop", "tool_calls", "function_call", "eos", "eos_token"}
    | {"end_turn", "stop_sequence", "tool_use", "completed"}
)
CUT_OFF_FINISHES = frozenset(
    {"length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"}
)
"""Providers' finish reasons for a reply that ran out of tokens."""
NATURAL_STOPS = ("agent_completed", "user_closed")
INFERRED_END, REWARD_POSTED = "inferred_end", "reward_posted"
"""How a tap knows that an episode has ended."""
EARLY_TIMEOUTS = ("setup_timeout", "agent_timeout")
"""Those that can come before the model has replied."""
TRUNCATING_STOPS = frozenset(
    {"max_turns", "max_input_tokens", "max_output_tokens", "max_total_tokens", "compaction_failed"}
)


def known(seconds: float) -> float | None:
    return None if isnan(seconds) else seconds


class Error(Struct, omit_defaults=True):
    type: str
    message: str
    status_code: int | None = None
    traceback: str | None = None

    def __str__(self) -> str:
        status = f" {self.status_code}" if self.status_code else ""
        return f"{self.type}{status}: {self.message}"


class Usage(Struct, omit_defaults=True, gc=False):
    prompt_tokens: int
    """Leaves out cached tokens, as verifiers does."""
    completion_tokens: int
    """Includes reasoning tokens."""
    cached_input_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None

    @property
    def input_tokens(self) -> int:
        return self.prompt_tokens + (self.cached_input_tokens or 0)

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.completion_tokens

    @classmethod
    def aggregate(cls, usages: Iterable[Self]) -> Self | None:
        """The sum. A field that no call reported stays unknown."""
        parts = list(usages)
        if not parts:
            return None

        def total(field: str) -> Any:
            known = [value for part in parts if (value := getattr(part, field)) is not None]
            return sum(known) if known else None

        return cls(*map(total, cls.__struct_fields__))


class Reward(Struct, gc=False):
    score: float
    weight: float = 1.0

    @property
    def value(self) -> float:
        return self.score * self.weight


def total_reward(rewards: dict[str, Reward | None]) -> float | None:
    """Score × weight, summed. With no scores, or with one that was due and is missing, a trace
    is unscored, which is not 0."""
    values = [reward.value for reward in rewards.values() if reward is not None]
    return sum(values) if values and len(values) == len(rewards) else None


def episode_reward(traces: list[tuple[bool, float | None]]) -> float | None:
    """From whether each trace is trainable, and its reward: the mean over the scored, trainable
    ones, or over all scored ones if none is trainable."""
    if len(traces) == 1:
        return traces[0][1]
    counted = [trace for trace in traces if trace[0]] or traces
    scores = [reward for _, reward in counted if reward is not None]
    return fsum(scores) / len(scores) if scores else None


class SamplingKey(Struct, omit_defaults=True):
    """One sampling setting, through every layer."""

    key: str
    """Dotted, and spelled as it is sent."""
    layers: dict[Source, Any]
    """What each layer that mentions the key gave; None is an explicit null."""
    source: Source | None
    """The layer that decided the value, or removed the key. None where that isn't known."""
    value: Any = None
    """None when the key is not sent."""
    note: str = ""


class AgentSpec(Struct, omit_defaults=True):
    """Who plays one of the env's agents. It holds the names of secrets, never their values."""

    model: str
    url: str
    harness: str
    sampling: list[SamplingKey]
    key_var: str | None = None
    headers: dict[str, str | None] = {}
    """Extra header names, each with the variable that holds its value, if one does."""
    inherited: list[str] = []
    """Which of `model` and `client` fell back to the run's."""
    compacts: bool = False

    @property
    def host(self) -> str:
        return "" if self.model == HUMAN else urlsplit(self.url).netloc


class Limit(Struct, omit_defaults=True):
    """The setting that stopped a trace."""

    flag: str | None
    value: float | None
    reached: float | None = None
    estimated: bool = False
    reason: str = ""


class CompactionPolicy(Struct, omit_defaults=True):
    threshold: int | None
    """None when only an overflow triggers compaction."""
    max_attempts: int
    max_compactions: int | None = None
    drawn_from: tuple[int, int] | None = None
    window: int | None = None
    """The advertised context window, where the threshold came from it."""


class Wire(Struct, omit_defaults=True):
    """Where a captured body went, and the list that was taken out of it to be stored once."""

    url: str
    field: str | None = None
    tip: int | None = None
    """The list's last item."""


class Link(Struct, array_like=True):
    """What a harness declared about two of its requests."""

    request: int
    type: str
    parent: int


class Outcome(Struct, omit_defaults=True):
    """How one trace ended."""

    ok: bool
    stop: str | None
    truncated: bool = False
    limit: Limit | None = None
    errors: list[Error] = []
    """This attempt's own errors."""
    rewards: dict[str, Reward | None] = {}
    metrics: dict[str, float | None] = {}
    info: dict[str, Any] = {}
    phases: dict[str, float] = {}
    """Seconds spent in each phase that was reached."""
    total: float | None = None
    """The reward, where another program decided it."""
    has_weights: bool = True
    """False where only the parts were saved, so that they have no sum."""
    carried: list[str] = []
    """In a rescore, the rewards and metrics that were copied from the parent and not run again."""
    read_by_env: list[EnvRead] = []
    """What the env's own hooks looked at after scoring, and so may have built on."""
    overwritten: list[str] = []
    """The task's rewards that those hooks recorded anew, even if with the same score."""

    @property
    def reward(self) -> float | None:
        return total_reward(self.rewards) if self.total is None and self.has_weights else self.total


class SavedValues(Struct, omit_defaults=True):
    """An author's named values, in a form that gives them back with their types."""

    data: dict[str, Any] = {}
    unsaved: dict[str, str] = {}
    """Why each of the others has no such form."""
    given: list[str] = []
    """Those of a model's fields that were set, as against left at their defaults."""


class SavedTask(Struct, omit_defaults=True):
    """A task that the env made, by how it differs from the episode's or from its defaults."""

    task_class: str | None = None
    """None for a variant of the episode's task."""
    data_class: str | None = None
    """None where `fields` holds changes to the data of the episode's task."""
    fields: SavedValues | None = None
    config: SavedValues | None = None
    """Its one value is `config`, or none for the default. None for that of the episode's task."""


class Scores(Struct, omit_defaults=True):
    rewards: dict[str, Reward | None] = {}
    metrics: dict[str, float | None] = {}


class Scoring(Struct, omit_defaults=True):
    """A trace as it stood before it was scored, and what scoring then did, for a rescore."""

    stop: str | None
    after: Scores
    failed: bool = False
    is_timeout: bool = False
    before: Scores | None = None
    state: SavedValues | None = None
    info: SavedValues | None = None
    added_info: list[str] = []
    extra_usages: int = 0
    """On verifiers, how many there were of `Trace.extra_usage`."""
    task: SavedTask | None = None
    """None for the episode's own."""
    attributes: list[str] = []
    """The task's, besides its data and config."""
    changed_attributes: list[str] = []
    final: Scores | None = None
    """In a rescore, what the trace ended with when it was played. Like `after` and `failed`, it
    is handed on unchanged, so that a rescore of a rescore still sees what the env did."""
    is_inferred: bool = False
    """The run recorded none of this, and it was worked out from the trace's end."""


class TraceScores(Struct):
    agent: str
    rewards: dict[str, Reward | None]
    metrics: dict[str, float | None]


class Derivation(Struct, omit_defaults=True):
    """How a run was made from another, its parent."""

    kind: DerivationKind
    parent: str
    """The parent's path."""
    parent_id: str
    goes_live: bool = False
    """Whether it may call a model."""
    agent: str | None = None
    reply: str | None = None
    message: str | None = None
    """A fork's agent, and the texts that stand in at its turn."""
    expected_calls: int | None = None
    """A fork's live calls, if each of its episodes is as long as the parent's."""


class Frame(Struct, frozen=True):
    """One call in a stack."""

    function: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.function} ({self.file.rpartition('/')[2]}:{self.line})"


class SourceFile(Struct):
    name: str
    """As it is imported, such as `shop/tools.py`, so it is the same in any checkout."""
    path: str
    digest: str


class DerivedEpisode(Struct, omit_defaults=True, gc=False):
    """An episode that is made from one of the parent's, and how that one had ended."""

    task: int
    rollout: int
    parent_number: int
    parent_id: str
    parent_status: Status
    parent_reward: float | None = None
    forked_at: int | None = None
    """The first turn that isn't replayed."""


class Tally(Struct, omit_defaults=True, gc=False):
    """What an episode has spent, over all its attempts."""

    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Some call reported no usage, so the token counts include an estimate, or leave it out."""
    cost: float | None = None
    retries: int = 0
    compactions: int = 0
    inferred_compactions: int = 0
    """Those of `compactions` that no harness declared, and that were read from the branches."""
    live_calls: int = 0
    replayed_calls: int = 0
    free_tokens: int = 0
    """Those of its tokens that were replayed or typed, and so are in no budget."""
    divergences: int = 0
    lost_attempts: int = 0
    refused: int = 0
    """Calls that a busy server turned away."""
    remarks: tuple[str, ...] = ()
    """Each way in which a server didn't do as it was asked, once."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def spend(self, usage: Usage, estimated: bool, *, is_live: bool = True) -> None:
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.completion_tokens
        self.estimated |= estimated
        if not is_live:
            self.free_tokens += usage.total_tokens
        elif usage.cost is not None:
            self.cost = (self.cost or 0.0) + usage.cost

    def remark(self, remarks: tuple[str, ...]) -> None:
        self.remarks += tuple(remark for remark in remarks if remark not in self.remarks)

    def add(self, other: "Tally", times: int = 1) -> None:
        self.turns += times * other.turns
        self.input_tokens += times * other.input_tokens
        self.output_tokens += times * other.output_tokens
        self.estimated |= other.estimated
        self.retries += times * other.retries
        self.compactions += times * other.compactions
        self.inferred_compactions += times * other.inferred_compactions
        self.live_calls += times * other.live_calls
        self.replayed_calls += times * other.replayed_calls
        self.free_tokens += times * other.free_tokens
        self.lost_attempts += times * other.lost_attempts
        self.divergences += times * other.divergences
        self.refused += times * other.refused
        if other.remarks:
            self.remark(other.remarks)
        if other.cost is not None:
            self.cost = (self.cost or 0.0) + times * other.cost
