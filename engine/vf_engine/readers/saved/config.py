"""The settings that were saved beside a run's results, and what they say of its agents."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from vf_engine.config.hiding import masked, secrets_in
from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json, dotted
from vf_engine.loose import table, text, whole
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
)
_MAX_BYTES = 16 << 20
_ROUTE = "/chat/completions"


def flat_sampling(saved: Any) -> Json:
    """As it goes in a body: `extra_body` lifted, and nulls left out."""
    given = table(saved)
    merged = {**table(given.get("extra_body")), **given}
    return {k: v for k, v in masked(merged).items() if v is not None and k != "extra_body"}


class SavedConfig:
    """It may be missing, stale or half written, so no figure comes from it."""

    def __init__(self, folder: Path | None) -> None:
        self.settings: Json = {}
        self.secrets: list[str] = []
        self._folder = folder
        self._stamp = self._files()
        for path, _ in self._stamp:
            with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
                data = file.read(_MAX_BYTES)
                is_toml = path.suffix == ".toml"
                settings = tomllib.loads(data.decode("utf-8-sig")) if is_toml else load(data)
                check_nesting(settings)
                self.settings, self.secrets = masked(settings), [*secrets_in(settings)]
                break

    def _files(self) -> list[tuple[Path, int]]:
        found = []
        for path in (self._folder / name for name in CONFIG_FILES) if self._folder else ():
            with suppress(OSError):
                found.append((path, path.stat().st_mtime_ns))
        return found

    def latest(self) -> "SavedConfig":
        """verifiers 0.1 writes it only after the rows."""
        return self if self._files() == self._stamp else SavedConfig(self._folder)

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

    def run_spec(self) -> AgentSpec:
        """For rows that don't say who played them."""
        settings = self.settings
        client = table(settings.get("client")) or {"base_url": settings.get("base_url")}
        model = settings.get("model")
        config = {"model": table(model).get("name", model), "client": client}
        return self.spec("", {**config, "sampling": self.sampling}, _ROUTE)

    def spec(self, agent: str, config: Json, route: str | None) -> AgentSpec:
        """From a trace's own record of its agent's config."""
        client = table(config.get("client")) or table(self.settings.get("client"))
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
