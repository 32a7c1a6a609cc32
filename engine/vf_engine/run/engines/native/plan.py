"""The plan of a run on our own engine: its env, agents and tasks."""

import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from itertools import chain

from vf_engine.events.types import RunStarted
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.authoring.calling import call
from vf_engine.run.authoring.messages import without_unknown_fields
from vf_engine.run.authoring.task import AnyTask, Task
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.config.importing import loading
from vf_engine.run.config.run import RunConfig
from vf_engine.run.engines.base import (
    Plan,
    Player,
    Scorer,
    selected_tasks,
    task_identity,
)
from vf_engine.run.engines.native.checks import check_env, check_exports
from vf_engine.run.engines.native.player import LoadedEnv, NativePlayer
from vf_engine.run.engines.native.resolving import build_harnesses, resolve_agents
from vf_engine.run.harnesses.mcp_servers import require_sdk
from vf_engine.run.loading.classes import env_class
from vf_engine.run.loading.saving import default_run_name, resolved_settings
from vf_engine.run.rollout.tools import bind_tools

logger = logging.getLogger(__name__)


class NativePlan(Plan):
    def __init__(self, config: RunConfig) -> None:
        taskset_id = config.env.taskset.id
        self.env_id, self.redactor = config.env.env_id, Redactor()
        self._is_resumed = config.resume
        with loading(taskset_id, lambda message: self.redactor.error(message)):
            check_exports(config)
            harnesses = build_harnesses(config)
            agents = resolve_agents(config, harnesses)
            self.redactor = Redactor(
                (
                    secret.get_secret_value()
                    for agent in agents.values()
                    for secret in agent.secrets
                ),
                (self.env_id, config.run.name or "", *(agent.model for agent in agents.values())),
                (value for agent in agents.values() for value in agent.private),
            )
            if any(agent.harness.mcp_servers for agent in agents.values()):
                require_sdk()
            self._env = env_class(config.env.id, taskset_id)(config.env)
            selection = self._env.taskset.select(config.select)
            self.tasks = selected_tasks(selection, selection.INFINITE, taskset_id)
            check_env(self._env, harnesses.values(), self.tasks)
        self._loaded = LoadedEnv(self._env, agents, harnesses)
        self.specs = {name: agent.spec for name, agent in agents.items()}
        self.default_name = default_run_name(config)
        self.settings = self.redactor.values(resolved_settings(config))

    def identity(self, task: AnyTask) -> str:
        return task_identity(task, Task)

    def every_task(self) -> Iterable[AnyTask]:
        return () if self._env.taskset.INFINITE else self._env.taskset

    def earlier_forms(self) -> Iterator[AnyTask]:
        """0.1.0 dropped fields such as `detail` and `name`. Its run ends as it began."""
        for task in chain(self.tasks, self.every_task()) if self._is_resumed else ():
            yield task.with_data(prompt=without_unknown_fields(task.data.prompt))

    @asynccontextmanager
    async def serving(self, run: RunStarted) -> AsyncIterator[None]:
        env = self._env
        try:
            for toolset in env.taskset.toolsets(env.taskset.config):
                await call(toolset.setup)
                self._loaded.shared_tools += bind_tools(toolset)
            await call(env.start)
            yield
        finally:
            try:
                await call(env.stop)
            except Exception:
                logger.exception("the env failed to stop")
            for agent in self._loaded.agents.values():
                await agent.client.close()

    def player(self, task: AnyTask, name: str, recorder: EpisodeRecorder) -> Player:
        return NativePlayer(self._loaded, task, name, recorder)

    def scorer(self) -> Scorer:
        # Imported here, since only a rescore needs it.
        from vf_engine.run.engines.native.scorer import NativeScorer

        return NativeScorer(self._loaded, self.sources)
