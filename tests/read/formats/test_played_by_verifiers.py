"""The verdicts on what the real verifiers ends as `ok`."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from support.runs import Saved
from support.server import in_turn, refuse

pytestmark = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
ENV = """
import asyncio, httpx
import verifiers.v1 as vf

__all__ = ["Tasks", "Patient"]

class Task(vf.Task):
    @vf.reward
    async def checked(self, trace):
        await asyncio.sleep(60 if trace.last_reply == "loop" else 0)
        return float(bool(trace.last_reply))

class Tasks(vf.Taskset[Task, vf.TasksetConfig]):
    def load(self):
        yield Task(vf.TaskData(prompt="go", timeout={"scoring": 0.5}), self.config.task)

class Patient(vf.Harness[vf.HarnessConfig]):
    '''It takes a refusal for the end of its work, as verifiers' own do with an overflow.'''
    NEEDS_CONTAINER = EXECUTES_CODE = False

    async def launch(self, ctx, trace, runtime, endpoint, secret, mcp_urls, data):
        messages = [{"role": "user", "content": data.prompt}]
        body = {"model": "x", "stream": True, "messages": messages}
        async with httpx.AsyncClient(headers={"authorization": f"Bearer {secret}"}) as client:
            await client.post(f"{endpoint}/chat/completions", json=body)
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")
"""
OVERFLOW = refuse(400, "This model's maximum context length is 8192 tokens.")


@pytest.mark.parametrize(("answer", "cause"), [("loop", "timed out"), (OVERFLOW, "context length")])
def test_an_episode_with_no_reward_or_no_reply_fails(start, server, answer, cause):
    Path("patient.py").write_text(ENV)
    server.answer = in_turn(answer)
    flags = "--env.agent.harness.id", "patient", "--env.agent.runtime.type", "subprocess"
    _, errors = start("patient.py", *flags).communicate(timeout=140)
    run = Saved("outputs/run")
    copy = Saved(Path("outputs/run/traces.jsonl").rename("copy.jsonl"))
    assert not copy.reader.raw(copy.store.rows[0])["ok"], errors
    for each in (run, copy):
        assert (each.summary["failed"], each.summary["scored"]) == (1, 0)
        assert cause in each.store.rows[0].error
    assert not next(iter(next(run.reader.details(run.store.rows))[1].traces.values())).outcome.ok
