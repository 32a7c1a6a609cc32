"""The plan of a run on verifiers: its env, agents and tasks."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from pydantic import BaseModel

from vf_engine.events.records import AgentSpec, Source
from vf_engine.events.types import RunStarted
from vf_engine.jsonio import Json
from vf_engine.redaction.credentials import variable_secrets
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import header_secrets, private_values, public_url, url_secrets
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.config.importing import loading
from vf_engine.run.config.sampling import merge_sampling
from vf_engine.run.engines.base import Plan, Player, Scorer, selected_tasks, task_identity
from vf_engine.run.engines.verifiers.calls import VerifiersCalls
from vf_engine.run.engines.verifiers.fast.path import FastPath, path_words, why_not_at_all
from vf_engine.run.engines.verifiers.internals import episodes, starting
from vf_engine.run.engines.verifiers.internals.names import (
    VERSION,
    BaseClientConfig,
    EvalConfig,
    ModelContext,
    default_run_name,
    join_url,
    load_environment,
    resolve_api_key,
    resolve_headers,
    uploading,
    vf,
)
from vf_engine.run.engines.verifiers.player import EnvHost, VerifiersPlayer
from vf_engine.run.engines.verifiers.scorer import VerifiersScorer
from vf_engine.run.engines.verifiers.tool_servers import ToolServers


class VerifiersPlan(Plan):
    engine = f"verifiers {VERSION}"
    # A container or a sandbox that is left behind goes on costing money.
    cleanup_seconds = 120.0
    # verifiers is built for asyncio's own loop.
    runs_on_uvloop = False

    def __init__(
        self,
        config: EvalConfig,
        layers: dict[str, dict[Source, Json]],
        settings: Json,
        *,
        fast: bool,
    ) -> None:
        self._config, self.env_id = config, config.env.env_id
        self.default_name = default_run_name(config.env, config.model)
        self.specs = {name: _spec(config, name, own) for name, own in layers.items()}
        public = self.env_id, config.run.name or "", *(spec.model for spec in self.specs.values())
        self.redactor = _redactor(config, public)
        self.settings = self.redactor.values(settings)
        # verifiers imports a taskset by its module's name, where ours may be a path.
        taskset = {**self.settings["env"]["taskset"], "id": config.env.taskset.id}
        env = {**self.settings["env"], "taskset": taskset}
        self.verifiers_settings = {"model": config.model, "env": env, "push": False}
        with loading(config.env.taskset.id, self.redactor.error):
            self._env = load_environment(config.env)
            selection = self._env.taskset.select(config.select)
            self.tasks = selected_tasks(selection, not selection.bounded, config.env.taskset.id)
        self._host = EnvHost(
            self._env, ModelContext(config.model, config.client, config.sampling), self.specs
        )
        self._is_fast = why_not_at_all(is_wanted=fast) is None
        self.engine_path = path_words(self._env, is_wanted=fast)
        self.calls = VerifiersCalls(self._host.watchers)

    def identity(self, task: Any) -> str:
        return task_identity(task, vf.Task)

    def every_task(self) -> Iterable[Any]:
        return self._env.taskset if self._env.taskset.bounded else ()

    @asynccontextmanager
    async def serving(self, run: RunStarted) -> AsyncIterator[None]:
        # Harnesses start through uv, which is installed beside us.
        os.environ["PATH"] = os.pathsep.join(
            [os.getenv("PATH", ""), os.path.dirname(sys.executable)]
        )
        async with self._uploading(run), self._adapted(), self._env.serving():
            yield

    @asynccontextmanager
    async def _adapted(self) -> AsyncIterator[None]:
        episodes.follow_episodes()
        starting.watch_tool_servers()
        if Runtime.home:
            starting.keep_workdirs_in(Runtime.home)
        async with AsyncExitStack() as stack:
            fast = FastPath() if self._is_fast else None
            if fast:
                starting.offer_shortcuts()
                stack.push_async_callback(fast.close)
            servers = ToolServers(fast.forks if fast else None)
            stack.push_async_callback(servers.close)
            stack.callback(episodes.followers.reset, episodes.followers.set(self._host.watchers))
            stack.callback(starting.shortcuts.reset, starting.shortcuts.set(fast))
            stack.callback(starting.serve_tools.reset, starting.serve_tools.set(servers.serve))
            yield

    @asynccontextmanager
    async def _uploading(self, run: RunStarted) -> AsyncIterator[None]:
        config = self._config
        if not config.push:
            os.environ.setdefault("VF_RUN_ID", run.id)
            yield
            return
        platform = uploading()
        config.run.name, state, episodes = run.name, platform.PushState(), []
        upload = await asyncio.to_thread(
            platform.open_run, config, state, num_examples=len(self.tasks)
        )
        os.environ.setdefault("VF_RUN_ID", config.run.id)

        async def send(episode: Any) -> None:
            episode.record_run(vf.EvalRunInfo(id=config.run.id, name=run.name))
            episodes.append(episode)
            await asyncio.to_thread(platform.log_episodes, upload, [episode])

        self._host.on_complete = send
        try:
            yield
        except BaseException as error:
            await asyncio.to_thread(platform.abort_run, upload, error, state)
            raise
        if self._host.was_cut_short:
            await asyncio.to_thread(platform.abort_run, upload, asyncio.CancelledError(), state)
        else:
            await asyncio.to_thread(platform.finish_run, upload, episodes, state)

    def player(self, task: Any, name: str, recorder: EpisodeRecorder) -> Player:
        return VerifiersPlayer(self._host, task, name, recorder)

    def scorer(self) -> Scorer:
        return VerifiersScorer(self._env, self.sources)


def _spec(config: EvalConfig, name: str, layers: dict[Source, Json]) -> AgentSpec:
    agent: vf.AgentConfig = getattr(config.env, name)
    client, harness = agent.client or config.client, config.env.agent_harnesses()[name]
    return AgentSpec(
        agent.model or config.model,
        public_url(join_url(client.base_url, "/chat/completions")),
        harness.id,
        merge_sampling(layers).keys,
        client.api_key_var or None,
        {header: client.headers_from_env.get(header) for header in resolve_headers(client)},
        [field for field in ("model", "client") if getattr(agent, field) is None],
        bool(getattr(harness, "compaction", None)),
    )


def _redactor(config: EvalConfig, public: Iterable[str]) -> Redactor:
    """For every client and harness in the config, a judge's included."""
    secrets, private = [], []
    for table in tables_in(config):
        if isinstance(table, BaseClientConfig):
            headers = resolve_headers(table)
            secrets.append(resolve_api_key(table))
            secrets += [*header_secrets(headers), *url_secrets(table.base_url)]
            private += private_values(headers, table.base_url)
        if isinstance(table, vf.HarnessConfig):
            secrets += variable_secrets(table.env)
    return Redactor(secrets, public, private)


def tables_in(config: object) -> Iterator[BaseModel]:
    """It, and every config that is nested in it."""
    if isinstance(config, BaseModel):
        yield config
        config = [*vars(config).values()]
    for member in config if isinstance(config, list) else ():
        yield from tables_in(member)
