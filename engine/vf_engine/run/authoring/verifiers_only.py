"""What verifiers 0.4.0 honours in an env and this engine doesn't, so that it is refused by name."""

import inspect
from collections.abc import Callable
from typing import Any, get_args

from vf_engine.errors import InputError
from vf_engine.run.authoring.hooks import Kind, mark_of
from vf_engine.run.authoring.task import AnyTask

_MISSING = {
    "Task": "score hooks plugged_judges defer_scoring scoring_deferred",
    "Taskset": "transform bounded task_type",
    "Toolset": "register",
    "Env": "complete run_episode run_slot slots serving shared_tools",
    "Harness": """setup launch resume cleanup score install_skills resolve_prompt
        resolve_text_prompt NEEDS_CONTAINER""",
    "Agent": """provision run(runtime) run(tools) run(collect_artifacts) interaction(runtime)
        interaction(tools)""",
    "Interaction": "send steer",
    "Runtime": """run_uv_script prepare_uv_script run_program run_background open_process expose
        host_url published_port with_env with_user user supports_user supports_live_processes
        is_local network_restricted type info name config workdir home scripts_dir alive start
        stop teardown cleanup prepare_setup prepare_execution read(max_bytes)""",
    "Episode": "env run group record_run to_record model_dump model_dump_json model_copy",
    "Trace": """record_judge_call record_timeout extra_usage request_rewrites response_rewrites
        add_semantic_edges watch notify preview clear_preview pending split_agent_time version
        verifiers mm_token_type_id_map to_record model_dump model_dump_json model_copy
        stop(override)""",
    "Branch": """calls tools usage last_usage trainable spread num_input_tokens num_output_tokens
        num_total_tokens token_ids logprobs sampled_mask sampling_mask advantages entropies
        loss_weights reference_logprobs trainer_logprobs routed_experts mm_token_type_ids
        mm_token_type_id_map""",
    "MessageNode": """tools token_ids renderer_token_ids logical_ids logprobs mask is_content
        sampling_mask advantages entropies loss_weights reference_logprobs trainer_logprobs
        routed_experts""",
    "ModelCall": "endpoint policy acp",
    "Response": "id created raw tokens",
}
MISSING = {kind: frozenset(names.split()) for kind, names in _MISSING.items()}
"""By class, the members that only verifiers' has. `run(tools)` is an argument of `run`."""

_READ_ON: dict[Kind, tuple[str, ...]] = {
    "reward": ("Task",),
    "metric": ("Task", "Harness"),
    "stop": ("Task",),
    "tool": ("Toolset",),
}
"""The classes on which each decorator has an effect."""
AUTHORED = ("Task", "Taskset", "Toolset", "Env", "Harness")
_THEIR_BASES = (*AUTHORED, "TaskData", "State", "TaskConfig", "TasksetConfig", "EnvConfig")
_CONTAINER_FIELDS = ("image", "workdir", "agent_user", "skills", "artifacts", "network_block")


def refusal(what: str) -> InputError:
    return InputError(
        f"{what}, which needs verifiers itself. To run the env there, import all of it from "
        "verifiers: `import verifiers.v1 as vf` in place of `import vf_engine as vf`"
    )


def base_name(cls: type, package: str, names: tuple[str, ...]) -> str | None:
    """Which of a package's classes `cls` descends from. By name, so that nothing is imported."""
    for ancestor in cls.__mro__:
        if ancestor.__name__ in names and ancestor.__module__.startswith(f"{package}."):
            return ancestor.__name__
    return None


def is_marked(member: object) -> bool:
    return any(mark_of(member, kind) for kind in _READ_ON)


def authored_members(cls: type) -> dict[str, Any]:
    """What an env's own classes define, with static and class methods as plain functions."""
    members: dict[str, Any] = {}
    for ancestor in reversed(cls.__mro__):
        if ancestor.__module__.partition(".")[0] not in ("vf_engine", "builtins", "typing", "abc"):
            members |= vars(ancestor)
    return {
        name: member.__func__ if isinstance(member, classmethod | staticmethod) else member
        for name, member in members.items()
    }


def check_class(cls: type) -> None:
    """Raises InputError for one of verifiers' classes, or one of ours with its decorators."""
    if theirs := base_name(cls, "verifiers.v1", _THEIR_BASES):
        raise refusal(f"{cls.__name__} is built on verifiers' {theirs}")
    if not (kind := base_name(cls, "vf_engine", AUTHORED)):
        return
    if kind == "Harness" and inspect.isabstract(cls) and hasattr(cls, "launch"):
        raise refusal(f"{cls.__name__} overrides Harness.launch")
    for ancestor in cls.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            for argument in filter(inspect.isclass, get_args(base)):
                check_class(argument)
    for name, member in authored_members(cls).items():
        if inspect.isfunction(member):
            check_decorators(member, f"{cls.__name__}.{name}", kind)


def check_decorators(function: Callable[..., Any], name: str, kind: str) -> None:
    """`kind` is the class that the function belongs to."""
    for decorator in ("intercept", *_READ_ON):
        if getattr(function, decorator, None) is True:
            raise refusal(f"{name} has verifiers' @{decorator}")
    if mark_of(function, "stop"):
        for annotation in inspect.get_annotations(function).values():
            if getattr(annotation, "__module__", "").startswith("verifiers.v1."):
                raise refusal(f"{name} is annotated with verifiers' {annotation.__name__}")
    for decorator, owners in _READ_ON.items():
        if mark_of(function, decorator) and kind not in owners:
            raise InputError(
                f"{name}: @vf.{decorator} does nothing on a {kind}; move it to a {owners[0]}"
            )


def check_data(task: AnyTask) -> None:
    """Raises InputError for a task that describes a container."""
    name, data = type(task).__name__, task.data
    if task.NEEDS_CONTAINER:
        raise refusal(f"{name} sets NEEDS_CONTAINER, so it runs in a container")
    fields = [field for field in _CONTAINER_FIELDS if getattr(data, field)]
    if "*" not in data.network_allow:
        fields.append("network_allow")
    if fields:
        raise refusal(f"{name} {data.idx} sets {', '.join(fields)}, so it runs in a container")
