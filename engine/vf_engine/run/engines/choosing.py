"""Choosing the engine for a run: our own, or verifiers for a taskset that is written on it."""

from contextlib import nullcontext

from vf_engine.jsonio import Json
from vf_engine.run.config.base import typed
from vf_engine.run.config.run import RunConfig
from vf_engine.run.engines.base import OtherEngineConfig, Plan
from vf_engine.run.engines.native.plan import NativePlan
from vf_engine.run.engines.verifiers.internals.imports import importing_quickly
from vf_engine.run.loading.classes import is_written_on_verifiers
from vf_engine.run.loading.settings import load_native_config, named_taskset


def load_config(settings: Json) -> RunConfig | OtherEngineConfig:
    """`settings` has the shape of a TOML config. Raises InputError."""
    config: RunConfig | OtherEngineConfig
    with nullcontext() if typed(settings.get("fast_path")) is False else importing_quickly():
        if is_written_on_verifiers(named_taskset(settings)):
            from vf_engine.run.engines.verifiers.config import load_verifiers_config

            config = load_verifiers_config(settings)
        else:
            config = load_native_config(settings)
    config.remember(settings)
    return config


def make_plan(config: RunConfig | OtherEngineConfig) -> Plan:
    """Raises InputError."""
    return NativePlan(config) if isinstance(config, RunConfig) else config.plan()
