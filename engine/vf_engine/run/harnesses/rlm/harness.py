"""The harness itself: its budgets, its tools and its root agent."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from typing_extensions import TypeVar

from vf_engine.errors import TaskError, boundary
from vf_engine.run.authoring.calling import call
from vf_engine.run.config.harness import RLMHarnessConfig
from vf_engine.run.harnesses.mcp_servers import mcp_tools
from vf_engine.run.harnesses.threshold import arm_compaction
from vf_engine.run.rollout.conversation import Conversation
from vf_engine.run.rollout.harness import Harness, RolloutParts, Session
from vf_engine.run.rollout.stops import TraceBudget
from vf_engine.run.rollout.toolbox import Toolbox
from vf_engine.run.rollout.tools import bind_tools

__all__ = ["RLMHarness"]

RLMConfigT = TypeVar("RLMConfigT", bound=RLMHarnessConfig, default=RLMHarnessConfig)


class RLMHarness(Harness[RLMConfigT]):
    COMPACTS_BY_DEFAULT = True

    @asynccontextmanager
    async def session(self, rollout: RolloutParts) -> AsyncIterator[Session]:
        # Runs that never use a kernel shouldn't pay for importing one.
        from vf_engine.run.harnesses.rlm.functions import EditSkill
        from vf_engine.run.harnesses.rlm.tree import AgentTree

        config = self.config
        self._set_budgets(rollout)
        rollout.counts.are_metrics = True
        with boundary(TaskError, "task preload"):
            variables = dict(await call(rollout.task.preload))
            if bad := [name for name in variables if not str(name).isidentifier()]:
                raise ValueError(f"{bad[0]!r} can't be the name of a variable")
        compaction = await arm_compaction(rollout, self.compaction)
        own_names = {tool.definition.name for tool in rollout.tools}
        edits = "edit" in config.builtin_skills and "edit" not in own_names
        skills = bind_tools(EditSkill(rollout.runtime)) if edits else []
        async with mcp_tools(config.mcp_servers) as served:
            tools = Toolbox([*rollout.tools, *served, *skills], config.tool_timeout, None)
            tree = AgentTree(rollout, config, tools, compaction)
            async with tree.agent(
                Conversation(rollout.trace, rollout.recorder), 0, variables
            ) as root:
                yield root

    def _set_budgets(self, rollout: RolloutParts) -> None:
        """Tokens that a failed call had already produced count too."""
        trace, counts = rollout.trace, rollout.counts
        budgets = {
            "max_total_turns": ("max_turns", lambda: counts.turns_started),
            "token_budget": (
                "max_output_tokens",
                lambda: trace.num_output_tokens + counts.lost_tokens,
            ),
            "max_total_tokens": (
                "max_total_tokens",
                lambda: trace.num_total_tokens + counts.lost_tokens,
            ),
        }
        for setting, (condition, spent) in budgets.items():
            if limit := getattr(self.config, setting):
                flag = rollout.agent.flag("harness", setting)
                rollout.stops.budgets.append(TraceBudget(condition, flag, limit, spent))
