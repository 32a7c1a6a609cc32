"""Sampling settings, and how the run's, the env's and the agent's layers merge."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, model_validator

from vf_engine.events.records import TOKEN_LIMITS, SamplingKey, Source
from vf_engine.jsonio import Json, KeyPath, leaves
from vf_engine.run.config.base import BaseConfig

_NULLS = (None, "None")


def flatten(layer: Mapping[str, Any]) -> Json:
    """One key for each setting: `extra_body` is lifted, under the keys that stand beside it."""
    extra = layer.get("extra_body") or {}
    if not isinstance(extra, Mapping):
        raise ValueError("extra_body must be a table of keys")
    flat: Json = {}
    for part in (extra, layer):
        limits = [part[key] for key in TOKEN_LIMITS if part.get(key) not in _NULLS]
        if len(limits) == 2 and limits[0] != limits[1]:
            raise ValueError("max_tokens and max_completion_tokens are one setting; give only one")
        for key, value in part.items():
            if key == "extra_body" or (key in TOKEN_LIMITS and value in _NULLS and limits):
                continue
            if key in TOKEN_LIMITS:
                flat = {name: kept for name, kept in flat.items() if name not in TOKEN_LIMITS}
            flat[key] = value
    return flat


def changes_kind(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    return any(key in old and key in new and old[key] != new[key] for key in ("id", "type"))


class SamplingConfig(BaseConfig):
    """Keys of the request body. Any that isn't listed passes through."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)

    temperature: float | None = None
    top_p: float | None = None
    reasoning_effort: str | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None
    user: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        flat = flatten(data)
        for key in ("model", "messages", "tools"):
            if key in flat:
                raise ValueError(f"{key} is not a sampling setting")
        if named := flat.keys() & {"extra_headers", "extra_query", "api_key"}:
            raise ValueError(f"{named.pop()} would be sent, and saved, in the body; use --client.*")
        if str(flat.get("n")) not in ("1", "None"):
            raise ValueError("n must be 1; use -r for several rollouts of a task")
        return flat

    def layer(self) -> Json:
        """The keys that were explicitly set, nulls included."""
        return self.model_dump(mode="json", exclude_unset=True)


@dataclass
class MergedSampling:
    sent: Json
    keys: list[SamplingKey]


def merge_sampling(layers: Mapping[Source, Mapping[str, Any]]) -> MergedSampling:
    """Later layers win. The result shares nothing with the layers."""
    sent: Json = {}
    keys: dict[KeyPath, SamplingKey] = {}
    spellings: dict[Source, str] = {}
    for source, layer in layers.items():
        flat = flatten(layer)
        for spelling in TOKEN_LIMITS:
            if spelling in flat:
                spellings[source] = spelling
                flat[TOKEN_LIMITS[0]] = flat.pop(spelling)
        _overlay(sent, flat, (), source, keys)

    values = dict(leaves(sent, ()))
    for path, key in keys.items():
        key.value = deepcopy(values.get(path))
    if (limit := keys.get(TOKEN_LIMITS[:1])) and limit.source:
        limit.key = spellings[limit.source]
        limit.note = "; ".join(
            f"{source} spells it {spelling}"
            for source, spelling in spellings.items()
            if spelling != limit.key
        )
        sent = {limit.key if key == TOKEN_LIMITS[0] else key: value for key, value in sent.items()}
    return MergedSampling(sent, [keys[path] for path in sorted(keys)])


def _overlay(
    target: Json,
    layer: Mapping[str, Any],
    prefix: KeyPath,
    source: Source,
    keys: dict[KeyPath, SamplingKey],
) -> None:
    for name, value in layer.items():
        path = (*prefix, name)
        old = target.get(name)
        merges = isinstance(old, dict) and isinstance(value, Mapping)
        if name in target and not (merges and not changes_kind(target[name], value)):
            for dropped, _ in leaves({name: target.pop(name)}, prefix):
                keys[dropped].source = source
                keys[dropped].note = "" if dropped == path else f"{'.'.join(path)} was replaced"
        if isinstance(value, Mapping):
            _overlay(target.setdefault(name, {}), value, path, source, keys)
            if target[name] or (old == {} and not value):
                continue
        elif value is not None:
            target[name] = deepcopy(value)
        key = keys.setdefault(path, SamplingKey(".".join(path), {}, source))
        key.layers[source] = deepcopy(target.get(name))
        key.source, key.note = source, ""
