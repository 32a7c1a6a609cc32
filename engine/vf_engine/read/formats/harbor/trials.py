"""A trial's files as an episode, judged by Harbor's own rule."""

from pathlib import PurePosixPath

from vf_engine.coerce import as_dict, as_dicts, as_float, as_text
from vf_engine.events.records import AgentSpec, Error, Outcome, Reward, Usage, known
from vf_engine.jsonio import Json
from vf_engine.read.formats.harbor.atif import Steps, sampling_in, usage_of
from vf_engine.read.formats.harbor.linking import PROBLEMS
from vf_engine.read.formats.saved.episodes import SavedEpisode, no_total, spec_of
from vf_engine.read.formats.saved.records import dated

_PHASES = {
    "environment_setup": "boot",
    "agent_setup": "setup",
    "agent_execution": "agent",
    "verifier": "scoring",
}
_COUNTS = ("n_input_tokens", "n_output_tokens", "n_cache_tokens", "cost_usd")
_LIMITS = {
    *("AgentTimeoutError", "ContextWindowExceededError", "ContextLengthExceededError"),
    *("OutputTokenExceededError", "OutputLengthExceededError"),
}
_NOT_THE_AGENTS_DOING = frozenset(
    """
    AddTestsDirError AgentAuthenticationError AgentSetupTimeoutError APIConnectionError
    ApiConnectionClosedError ApiConnectionError APIError ApiError ApiInternalServerError
    ApiOverloadedError ApiProviderResourceNotFoundError ApiRateLimitError ApiResponseStalledError
    APIResponseValidationError ApiUsageLimitError AuthenticationError BadRequestError
    BudgetExceededError CancelledError DownloadVerifierDirError DspyImportError
    EnvironmentStartTimeoutError GKEExecStreamClosedError GKEPodNotFoundError HealthcheckError
    InternalServerError MemoryLimitExceededError MissingExtraError ModelNotFoundError
    NetworkConnectionError NotFoundError PermissionDeniedError RateLimitError RegradeError
    RewardFileEmptyError RewardFileNotFoundError RuntimeRequestError SandboxBuildFailedError
    SandboxLikelyOutOfMemoryError ServiceOperationsUnsupportedError ServiceUnavailableError
    SSHAccessError Timeout UnknownApiError UnprocessableEntityError UnsupportedModelParametersError
    UnsupportedParamsError VercelScopeError VerifierOutputParseError VerifierTimeoutError
    """.split()  # noqa: SIM905
)
"""The exceptions that void a reward in Harbor 0.26, for trials saved without its verdict."""


def agent_spec(result: Json) -> AgentSpec:
    agent, info = (
        as_dict(as_dict(result.get("config")).get("agent")),
        as_dict(result.get("agent_info")),
    )
    model = agent.get("model_name") or as_dict(info.get("model_info")).get("name")
    sampling = sampling_in(agent.get("kwargs"))
    name = as_text(info.get("name") or agent.get("name") or agent.get("import_path"))
    return spec_of({"model": model, **sampling}, name, sampling)


def dataset_of(result: Json) -> str:
    task = as_dict(as_dict(result.get("config")).get("task"))
    return as_text(result.get("source") or task.get("source"))


def task_of(result: Json) -> Json:
    task = as_dict(as_dict(result.get("config")).get("task"))
    name = (
        result.get("task_name") or task.get("name") or PurePosixPath(as_text(task.get("path"))).name
    )
    return {
        "name": as_text(name or result.get("trial_name")),
        "dataset": dataset_of(result) or None,
    }


def episode_of(record: Json) -> SavedEpisode:
    """`record` is its result, or its config alone while it runs, with its trajectories."""
    result = record["result"]
    spec, task = agent_spec(result), task_of(result)
    steps = Steps({key.key: key.value for key in spec.sampling})
    for trajectory in record["trajectories"]:
        steps.add(trajectory)
    outcome = _outcome(result) if record["has_ended"] else None
    if outcome and record[PROBLEMS]:
        outcome.info[PROBLEMS] = record[PROBLEMS]
    has_no_total = outcome and outcome.total is None and len(outcome.rewards) > 1
    return SavedEpisode(
        task,
        [steps.trace(outcome, spec)],
        dated(result.get("started_at")),
        dated(result.get("finished_at")),
        id=as_text(result.get("trial_name")),
        task_id=(task["dataset"], task["name"]),
        task_key=as_text(result.get("task_checksum")),
        # Harbor totals each agent, model and data set apart.
        env=" ".join(filter(None, (task["dataset"], spec.harness, spec.model))),
        usage=_usage(result) or (steps.total if len(record["trajectories"]) == 1 else None),
        caveat=no_total(outcome.rewards) if outcome and has_no_total else None,
    )


def _parts(result: Json) -> list[Json]:
    """The trial, and each of its steps."""
    return [result, *as_dicts(result.get("step_results"))]


def _usage(result: Json) -> Usage | None:
    parts = [result] if result.get("agent_result") else _parts(result)
    usages = (usage_of(*map(as_dict(part.get("agent_result")).get, _COUNTS)) for part in parts)
    return Usage.aggregate(filter(None, usages))


def _voids_reward(exception: Json) -> bool:
    for key in ("policy_override", "policy"):
        if type(is_valid := as_dict(exception.get(key)).get("has_valid_reward")) is bool:
            return not is_valid
    return as_text(exception.get("exception_type")) in _NOT_THE_AGENTS_DOING


def _outcome(result: Json) -> Outcome:
    exceptions = as_dicts([part.get("exception_info") for part in _parts(result)])
    saved = as_dict(as_dict(result.get("verifier_result")).get("rewards"))
    is_valid = result.get("reward_valid")
    if type(is_valid) is not bool:
        is_valid = bool(saved) and not any(map(_voids_reward, exceptions))
    errors = [
        Error(
            as_text(each.get("exception_type")) or "Error",
            as_text(each.get("exception_message")),
            traceback=as_text(each.get("exception_traceback")) or None,
        )
        for each in exceptions
    ]
    ok = is_valid or not errors
    stop = "error" if not ok else errors[0].type if errors else "agent_completed"
    outcome = Outcome(ok, stop, stop in _LIMITS, errors=errors, has_weights=False)
    for name, value in saved.items():
        outcome.rewards[name] = None if (score := as_float(value)) is None else Reward(score)
    outcome.total = as_float(next(iter(saved.values())) if len(saved) == 1 else saved.get("reward"))
    for part in _parts(result):
        for name, phase in _PHASES.items():
            times = as_dict(part.get(name))
            seconds = known(dated(times.get("finished_at")) - dated(times.get("started_at")))
            if seconds is not None:
                outcome.phases[phase] = outcome.phases.get(phase, 0.0) + seconds
    outcome.info = {
        "trial": result.get("trial_name"),
        **as_dict(as_dict(result.get("agent_result")).get("metadata")),
    }
    if steps := _parts(result)[1:]:
        rewards = (as_dict(step.get("verifier_result")).get("rewards") for step in steps)
        outcome.info["step_rewards"] = dict(
            zip((as_text(s.get("step_name")) for s in steps), rewards, strict=True)
        )
    return outcome
