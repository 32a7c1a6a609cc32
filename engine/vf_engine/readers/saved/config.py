"""The settings that were saved beside a run's results, and what they say of its agents."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from vf_engine.config.hiding import masked, secrets_in
from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json, dotted
from vf_engine.loose import table, text, whole
from vf_engine.readers.saved.layout import names_in
from vf_engine.readers.saved.records import check_nesting, load
from vf_engine.store.sampling import saved_sampling

CONFIG_FILES = (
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
    given = table(saved)
    merged = {**table(given.get("extra_body")), **given}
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
        return _modified(folder, [*names, *CONFIG_FILES]), _modified(folder, _PLAN_FILES)

    def latest(self) -> "SavedConfig":
        """verifiers 0.1 writes it only after the rows."""
        return self if self._stamps() == self._stamp else SavedConfig(self._folder)

    @property
    def env(self) -> str:
        settings = self.settings
        env = settings.get("env_id") or settings.get("env")
        if type(env) is str:
            return env
        taskset = table(table(env).get("taskset") or settings.get("taskset"))
        return "+".join(filter(None, (text(table(env).get("id")), text(taskset.get("id")))))

    @property
    def planned(self) -> int | None:
        settings = self.settings
        # A training run has a plan too, but only of the evals that it has reached.
        if "source" in settings and "max_steps" not in settings:
            counts = [whole(n) or 0 for env in self._plan.values() for n in table(env).values()]
            return sum(counts) or None
        limit = table(settings.get("select")).get("limit")
        tasks = whole(settings.get("num_examples") or settings.get("num_tasks") or limit)
        rollouts = whole(settings.get("rollouts_per_example", settings.get("num_rollouts")))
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
        return table(self.settings.get("client") or table(self.settings.get("model")).get("client"))

    def run_spec(self) -> AgentSpec:
        """For rows that don't say who played them."""
        settings = self.settings
        client = self._client or {"base_url": settings.get("base_url")}
        model = settings.get("model")
        config = {"model": table(model).get("name", model), "client": client}
        return self.spec("", {**config, "sampling": self.sampling}, _ROUTE)

    def spec(self, agent: str, config: Json, route: str | None) -> AgentSpec:
        """From a trace's own record of its agent's config."""
        client = table(config.get("client")) or self._client
        declared = table(table(self.settings.get("env")).get(agent))
        harness = table(config.get("harness"))
        base, route = masked(text(client.get("base_url"))).rstrip("/"), route or _ROUTE
        if route.startswith("/v1/"):
            base = base.removesuffix("/v1")
        run = self.sampling
        return AgentSpec(
            text(config.get("model")),
            base + route if base.startswith(("http://", "https://")) else "",
            text(harness.get("id")),
            saved_sampling(
                dotted(flat_sampling(config.get("sampling"))),
                None if run is None else dotted(run),
                dotted(flat_sampling(declared.get("sampling"))),
            ),
            text(client.get("api_key_var")) or None,
            {
                **dict.fromkeys(table(client.get("headers"))),
                **{k: text(v) for k, v in table(client.get("headers_from_env")).items()},
            },
            [field for field in ("model", "client") if self.settings and not declared.get(field)],
            bool(harness.get("compaction") or harness.get("summarize_at_tokens")),
        )
