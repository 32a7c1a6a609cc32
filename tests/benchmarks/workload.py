"""The benchmarks' env: a conversation of so many turns, each of so many bytes."""

import itertools

import vf_engine as vf

__all__ = ["Conversations", "Prompts"]


class Prompt(vf.Task):
    @vf.reward
    async def replied(self, trace):
        return float("word" in trace.last_reply)


class Prompts(vf.Taskset[Prompt]):
    INFINITE = True

    def load(self):
        for number in itertools.count():
            yield Prompt(vf.TaskData(prompt=f"Question {number}"), self.config.task)


class ConversationsConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig()
    turns: int = 1
    size: int = 1000


class Conversations(vf.Env[ConversationsConfig]):
    async def run(self, task, agents):
        if self.config.turns == 1:
            await agents.agent.run(task)
            return
        async with agents.agent.interaction(task) as chat:
            await chat.turn()
            for _ in range(self.config.turns - 1):
                await chat.turn("text " * (self.config.size // 5))


def burn(trace):
    """A reward that only computes."""
    return float(sum(number * number for number in range(1_500_000)) > 0)
