"""The benchmarks' env, for verifiers 0.1.14."""

import verifiers as vf
from datasets import Dataset


class Conversation(vf.MultiTurnEnv):
    async def env_response(self, messages, state, **kwargs):
        return [vf.UserMessage(content="text " * 200)]


def replied(completion):
    return float("word" in completion[-1]["content"])


def load_environment(count, turns):
    tasks = Dataset.from_list([{"question": f"Question {n}", "answer": ""} for n in range(count)])
    rubric = vf.Rubric(funcs=[replied])
    if turns == 1:
        return vf.SingleTurnEnv(dataset=tasks, rubric=rubric)
    return Conversation(dataset=tasks, rubric=rubric, max_turns=turns)
