"""Model calls that an env's own code makes, through each library and from each kind of thread."""

import pytest

from support.deriving import calls_of, replay
from support.server import refuse, whole_reply

ENV = """
import os
from concurrent.futures import ThreadPoolExecutor

URL, KEY = os.environ["JUDGE_URL"], "sk-of-the-judge-" + "0123456789"

def asked():
    messages = [{{"role": "user", "content": os.environ.get("QUESTION", "right?")}}]
    return {{"model": "judge", "max_tokens": 9, "messages": messages}}

def blocking():
    import openai
    with openai.OpenAI(base_url=URL, api_key=KEY) as client:
        return client.chat.completions.create(**asked()).choices[0].message.content

async def streamed():
    import openai
    async with openai.AsyncOpenAI(base_url=URL, api_key=KEY) as client:
        chunks = await client.chat.completions.create(**asked(), stream=True)
        return "".join([c.choices[0].delta.content or "" async for c in chunks if c.choices])

async def on_anthropic():
    import anthropic
    async with anthropic.AsyncAnthropic(base_url=URL[:-3], api_key=KEY) as client:
        return (await client.messages.create(**asked())).content[0].text

def on_httpx2():
    import httpx2
    response = httpx2.post(URL + "/messages", json=asked(), headers={{"x-api-key": KEY}})
    return response.json()["content"][0]["text"]

class Task(vf.Task):
    @vf.reward
    {kind} judged(self, trace):
        trace.info["key"] = KEY
        return float({verdict})
"""
WAYS = [
    ("def", "blocking()"),
    ("async def", "blocking()"),
    ("async def", "await streamed()"),
    ("def", "asyncio.run(streamed())"),
    ("def", "ThreadPoolExecutor().submit(blocking).result()"),
    ("async def", "await on_anthropic()"),
    ("def", "on_httpx2()"),
]


def verdict(body):
    return "0.25" if body.get("stream") else whole_reply("0.25")


@pytest.fixture
def judge(new_server, monkeypatch):
    server = new_server()
    server.answer = verdict
    monkeypatch.setenv("JUDGE_URL", server.url)
    return server


@pytest.mark.parametrize(("kind", "way"), WAYS)
def test_it_is_recorded_and_replayed(play, judge, monkeypatch, kind, way):
    parent = play(env=ENV.format(kind=kind, verdict=way))
    assert (parent.summary["reward"], parent.summary["live_calls"]) == (0.25, 2)
    assert calls_of(parent.episode)[-1]["request"] == judge.bodies[0]
    assert b"sk-of-the-judge" not in parent.all_bytes
    on_screen = parent.reader.episode(parent.store.rows[0])
    on_screen.catch_up()
    assert (on_screen.detail.problem, len(on_screen.detail.requests)) == (None, 2)
    again = replay(parent)
    assert (again.summary["reward"], again.summary["replayed_calls"]) == (0.25, 2)
    monkeypatch.setenv("QUESTION", "wrong?")
    assert replay(parent).episode["error"].startswith("Diverged")
    assert len(judge.requests) == 1
    assert replay(parent, live=True).summary["live_calls"] == 1


def test_it_counts_in_the_budget(play, judge):
    env = ENV.format(kind="def", verdict="blocking()")
    saved = play("-n", 9, "-c", 1, "--max-run-tokens", 150, env=env)
    assert "--max-run-tokens reached" in saved.summary["reason"]
    assert len(judge.requests) == 2


def test_an_sdks_own_retry_is_not_needed_again(play, judge):
    judge.answer = lambda body: (
        verdict(body) if len(judge.requests) > 1 else refuse(503, retry_after_ms="1")
    )
    parent = play(env=ENV.format(kind="def", verdict="blocking()"))
    assert [bool(made["error"]) for made in calls_of(parent.episode)] == [False, True, False]
    assert (replay(parent).summary["reward"], len(judge.requests)) == (0.25, 2)


def test_a_replay_makes_no_call_outside_its_episodes_either(play, judge):
    env = (
        ENV.format(kind="def", verdict="1")
        + """
class Env(vf.SingleAgentEnv):
    async def start(self):
        await streamed()
"""
    )
    parent = play(env=env)
    assert "--live allows it" in replay(parent).summary["reason"]
    assert len(judge.requests) == 1
