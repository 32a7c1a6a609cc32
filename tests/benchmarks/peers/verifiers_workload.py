"""The benchmarks' env, for verifiers 0.4.0."""

import verifiers.v1 as vf

__all__ = ["Prompts"]


class Prompt(vf.Task):
    @vf.reward
    async def replied(self, trace):
        return float("word" in trace.last_reply)


class Prompts(vf.Taskset[Prompt]):
    def load(self):
        for number in range(1000):
            yield Prompt(vf.TaskData(prompt=f"Question {number}"), self.config.task)
