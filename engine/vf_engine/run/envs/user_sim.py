"""`user-sim`: a model plays the user, and only it is told what the task asks."""

from typing import Any

from pydantic import Field

from vf_engine.errors import EnvError
from vf_engine.events.reasoning import answer_in
from vf_engine.run.authoring.episode import Episode
from vf_engine.run.authoring.task import AnyTask, Task
from vf_engine.run.authoring.task_data import TaskData
from vf_engine.run.config.agent import AgentConfig
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.config.harness import HarnessConfig
from vf_engine.run.envs.base import Env
from vf_engine.run.rollout.agents import Agents

__all__ = ["UserSimEnv"]

PERSONA = """\
In this chat you are a person who has come to an AI assistant for help. What you need:

{scenario}

Write only that person's side, briefly and informally. Start by saying what you need, and give \
further details when the assistant asks for them. Leave all of the work to the assistant. Once \
it is done, or clearly never will be, send {done} as your whole message."""
GREETING = "Hi, what do you need?"


class UserSimEnvConfig(EnvConfig):
    assistant: AgentConfig = AgentConfig()
    user: AgentConfig = AgentConfig(harness=HarnessConfig(id="null"), max_turns=8)
    persona: str = PERSONA
    """The user's system prompt, with `{scenario}` and `{done}` filled in."""
    done_marker: str = Field(default="###DONE###", min_length=1)
    greeting: str = GREETING
    """What the user first hears. The assistant never sees it."""


class UserSimEnv(Env[UserSimEnvConfig]):
    async def setup(self, agents: Agents) -> None:
        agents.user.trainable = False

    async def run(self, task: AnyTask, agents: Agents) -> None:
        done = self.config.done_marker
        persona = self.config.persona.replace("{done}", done)
        role = TaskData(
            idx=task.data.idx, system_prompt=persona.replace("{scenario}", task.data.prompt_text)
        )
        async with (
            agents.user.interaction(Task(role)) as user,
            agents.assistant.interaction(task.with_data(prompt=None)) as assistant,
        ):
            heard = self.config.greeting
            while True:
                said = await user.turn(heard)
                # The user's reasoning would give the task away.
                message = answer_in(said.last_reply)
                if said.terminated or message == done:
                    return
                if not message:
                    raise EnvError("the user's reply is empty, or holds only reasoning")
                answer = await assistant.turn(message)
                if answer.terminated:
                    return
                heard = answer_in(answer.last_reply)

    async def finalize(self, task: AnyTask, episode: Episode[Any, Any]) -> None:
        traces = episode.by_agent
        traces["assistant"][0].record_metric("user_turns", traces["user"][0].num_turns)
