"""Where the sampling of an observed agent came from."""

from msgspec.structs import replace

from vf_engine.events.records import AgentSpec, SamplingKey, Source, Wire
from vf_engine.jsonio import Json, dotted

BY_HARNESS = "set by the harness"
_NOT_SAMPLING = {
    "model",
    "messages",
    "input",
    "instructions",
    "system",
    "tools",
    "stream",
    "stream_options",
    "metadata",
    "prompt_cache_key",
    "client_metadata",
    "previous_response_id",
    "conversation",
}
_IN_CHAT = {
    "max_output_tokens": "max_tokens",
    "max_completion_tokens": "max_tokens",
    "reasoning.effort": "reasoning_effort",
    "output_config.effort": "reasoning_effort",
}
"""verifiers spells a setting as each dialect does."""


def sampling_keys(body: Json) -> Json:
    return dotted({key: value for key, value in body.items() if key not in _NOT_SAMPLING})


def saved_sampling(sent: Json, run: Json | None, own: Json) -> list[SamplingKey]:
    """From dotted keys: what the agent used, the run's (None without a config), and the agent's
    own. verifiers saves the env's default and the user's setting for an agent as one."""
    keys = []
    for key in sorted({*sent, *(run or ())}):
        value = sent.get(key)
        layers: dict[Source, object] = {"run": run[key]} if run and key in run else {}
        if run is None:
            note = "its source was not saved"
        elif key in own:
            layers["agent"], note = own[key], "the env's default or the user's setting"
        else:
            note = "" if run.get(key) == value else "not as the run set it"
        keys.append(SamplingKey(key, layers, None if note else "run", value, note))
    return keys


def with_seed(spec: AgentSpec, seed: int | None) -> AgentSpec:
    """With the seed that one trace was sampled with, in place of the one that was set."""
    keys = []
    for key in spec.sampling:
        if key.key == "seed" and seed is not None:
            note = f"{key.value} + {seed - key.value}, so that rollouts differ"
            key = replace(key, value=seed, note=note)
        keys.append(key)
    return replace(spec, sampling=keys)


def as_sent(spec: AgentSpec, settings: Json, wire: Wire) -> AgentSpec:
    """With the URL and keys of a captured request, which a harness may have added to."""
    planned = {_IN_CHAT.get(key.key, key.key): key for key in spec.sampling}
    keys = []
    for name, value in sampling_keys(settings).items():
        key = planned.pop(_IN_CHAT.get(name, name), None)
        if key is None or key.value != value:
            layers = key.layers if key else {}
            keys.append(SamplingKey(name, layers, None, value, BY_HARNESS))
        else:
            keys.append(replace(key, key=name))
    keys += [
        replace(key, value=None) if key.key.partition(".")[0] not in _NOT_SAMPLING else key
        for key in planned.values()
    ]
    return replace(spec, url=wire.url, sampling=sorted(keys, key=lambda key: key.key))


def set_by_caller(body: Json) -> list[SamplingKey]:
    """For a request that no config of ours has a say in."""
    return [
        SamplingKey(key, {}, None, value, "set by its caller")
        for key, value in sampling_keys(body).items()
    ]
