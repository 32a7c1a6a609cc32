"""The settings that were saved beside a run's results, and what they say of its agents."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vf_engine.coerce import as_dict, as_int, as_text
from vf_engine.events.records import AgentSpec
from vf_engine.events.sampling import saved_sampling
from vf_engine.jsonio import Json, dotted
from vf_engine.read.formats.base import names_in
from vf_engine.read.formats.jsonl.parsing import check_nesting, load
from vf_engine.redaction.settings import masked, secrets_in

_CONFIG_FILES = (
    "metadata.json",
    "configs/resolved/eval.json",
    "configs/eval.json",
    "config.toml",
    "configs/resolved/orchestrator.json",
    "configs/orchestrator.json",
    "configs/orchestrator.toml",
    "configs/orch.toml",
    "control/orch.toml",
    "configs/eval.toml",
    "monitors/file/eval.json",
)
_ATTEMPT = re.compile(r"attempt_(\d+)")
_ATTEMPT_FILES = ("resolved/orchestrator.json", "resolved/eval.json")
_PLAN_FILES = ("monitors/file/plan.json", "monitors/file/eval_plan.json")
_MAX_BYTES = 16 << 20
_ROUTE = "/chat/completions"


def flat_sampling(saved: Any) -> Json:
    """As it goes in a body: `extra_body` lifted, and nulls left out."""
    given = as_dict(saved)
    merged = {**as_dict(given.get("extra_body")), **given}
    return {k: v for k, v in masked(merged).items() if v is not None and k != "extra_body"}


def _modified(folder: Path, names: Iterable[str]) -> dict[Path, int]:
    found = {}
    for name in names:
        with suppress(OSError):
            found[folder / name] = (folder / name).stat().st_mtime_ns
    return found


def _first_readable(paths: Iterable[Path]) -> Json:
    for path in paths:
        with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            data = file.read(_MAX_BYTES)
            is_toml = path.suffix == ".toml"
            content = tomllib.loads(data.decode("utf-8-sig")) if is_toml else load(data)
            check_nesting(content)
            return content
    return {}


class SavedConfig:
    """It may be missing, stale or half written, so no figure comes from it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._stamp = self._stamps()
        configs, plans = self._stamp
        settings = _first_readable(configs)
        self.settings: Json = masked(settings)
        self.secrets = [*secrets_in(settings)]
        self._plan = _first_readable(plans)
        """prime-rl's: for each env and step, how many episodes its eval will have."""

    def _stamps(self) -> tuple[dict[Path, int], dict[Path, int]]:
        """Of the configs, best first, and of the plans."""
        if (folder := self._folder) is None:
            return {}, {}
        # prime-rl saves its config anew at each launch.
        attempts = filter(None, map(_ATTEMPT.fullmatch, names_in(folder / "configs")))
        latest_first = sorted(attempts, key=lambda attempt: -int(attempt[1]))
        names = [f"configs/{each[0]}/{name}" for each in latest_first for name in _ATTEMPT_FILES]
        return _modified(folder, [*names, *_CONFIG_FILES]), _modified(folder, _PLAN_FILES)

    def latest(self) -> "SavedConfig":
        """verifiers 0.1 writes it only after the rows."""
        return self if self._stamps() == self._stamp else SavedConfig(self._folder)

    @property
    def env(self) -> str:
        settings = self.settings
        env = settings.get("env_id") or settings.get("env")
        if type(env) is str:
            return env
        taskset = as_dict(as_dict(env).get("taskset") or settings.get("taskset"))
        return "+".join(filter(None, (as_text(as_dict(env).get("id")), as_text(taskset.get("id")))))

    @property
    def planned(self) -> int | None:
        settings = self.settings
        # A training run has a plan too, but only of the evals that it has reached.
        if "source" in settings and "max_steps" not in settings:
            counts = [as_int(n) or 0 for env in self._plan.values() for n in as_dict(env).values()]
            return sum(counts) or None
        limit = as_dict(settings.get("select")).get("limit")
        tasks = as_int(settings.get("num_examples") or settings.get("num_tasks") or limit)
        rollouts = as_int(settings.get("rollouts_per_example", settings.get("num_rollouts")))
        return tasks * rollouts if tasks and rollouts and min(tasks, rollouts) > 0 else None

    @property
    def sampling(self) -> Json | None:
        """The run's own. None where it was not saved."""
        settings = self.settings
        for key in ("sampling_args", "sampling"):
            if key in settings:
                return flat_sampling(settings[key])
        early = {key: settings[key] for key in ("temperature", "max_tokens") if key in settings}
        return flat_sampling(early) if early else None

    @property
    def _client(self) -> Json:
        """A trainer keeps it with the model."""
        return as_dict(
            self.settings.get("client") or as_dict(self.settings.get("model")).get("client")
        )

    def run_spec(self) -> AgentSpec:
        """For rows that don't say who played them."""
        settings = self.settings
        client = self._client or {"base_url": settings.get("base_url")}
        model = settings.get("model")
        config = {"model": as_dict(model).get("name", model), "client": client}
        return self.spec("", {**config, "sampling": self.sampling}, _ROUTE)

    def spec(self, agent: str, config: Json, route: str | None) -> AgentSpec:
        """From a trace's own record of its agent's config."""
        client = as_dict(config.get("client")) or self._client
        declared = as_dict(as_dict(self.settings.get("env")).get(agent))
        harness = as_dict(config.get("harness"))
        base, route = masked(as_text(client.get("base_url"))).rstrip("/"), route or _ROUTE
        if route.startswith("/v1/"):
            base = base.removesuffix("/v1")
        run = self.sampling
        return AgentSpec(
            model=as_text(config.get("model")),
            url=base + route if base.startswith(("http://", "https://")) else "",
            harness=as_text(harness.get("id")),
            sampling=saved_sampling(
                dotted(flat_sampling(config.get("sampling"))),
                None if run is None else dotted(run),
                dotted(flat_sampling(declared.get("sampling"))),
            ),
            key_var=as_text(client.get("api_key_var")) or None,
            headers={
                **dict.fromkeys(as_dict(client.get("headers"))),
                **{k: as_text(v) for k, v in as_dict(client.get("headers_from_env")).items()},
            },
            inherited=[
                key for key in ("model", "client") if self.settings and not declared.get(key)
            ],
            compacts=bool(harness.get("compaction") or harness.get("summarize_at_tokens")),
        )
