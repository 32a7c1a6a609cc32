"""The benchmarks' env, for Inspect AI."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser
from inspect_ai.scorer import includes
from inspect_ai.solver import solver


@solver
def converse(turns):
    async def solve(state, generate):
        state = await generate(state)
        for _ in range(turns - 1):
            state.messages.append(ChatMessageUser(content="text " * 200))
            state = await generate(state)
        return state

    return solve


@task
def conversations(count, turns):
    samples = [Sample(input=f"Question {n}", target="word") for n in range(count)]
    return Task(dataset=samples, solver=converse(turns), scorer=includes())
