"""The benchmarks' multi-turn env, for verifiers 0.4.0."""

import verifiers.v1 as vf
from verifiers_workload import Prompts

__all__ = ["Chats", "Prompts"]


class Chats(vf.SingleAgentEnv):
    async def run(self, task, agents):
        async with agents.agent.interaction(task) as chat:
            await chat.turn()
            for number in range(9):
                await chat.turn(f"Follow-up {number}: " + "word " * 200)
