"""Reasoning that is left in a reply's content."""

import random

import pytest

from support.runs import write_tasks
from support.server import Say, in_turn
from vf_engine.events.messages import Message, reasoning_of, text_of
from vf_engine.events.reasoning import split_reasoning
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.search import search


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>\nhm\n</think>\n\nOslo", "hm", "Oslo"),
        ("hm </think> Oslo", "hm", "Oslo"),
        ("<think>hm", "hm", ""),
        ("<think></think>Oslo", "", "Oslo"),
        ("<think>a</think>Os<think>b</think>lo<think>c", "a\n\nb\n\nc", "Oslo"),
        ("a</think>b</think>Oslo", "a\n\nb", "Oslo"),
        ("<think>a </thought> b</think>Oslo", "a </thought> b", "Oslo"),
        ('<think>say "Oslo"</think>"Oslo"', 'say "Oslo"', '"Oslo"'),
        ("[THINK]hm[/THINK]Oslo", "hm", "Oslo"),
        ("◁think▷hm◁/think▷Oslo", "hm", "Oslo"),
        ("<seed:think>hm</seed:think>Oslo", "hm", "Oslo"),
        ("<thinking>hm</thinking>Oslo", "hm", "Oslo"),
    ],
)
def test_splitting(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)


@pytest.mark.parametrize(
    "text", [" plain\n", "Put it between `<think>` and `</think>`.", "The <think> tag opens it."]
)
def test_a_text_that_only_mentions_a_tag_is_all_answer(text):
    assert split_reasoning(text) == ("", text)


def test_every_word_lands_on_one_side():
    chance = random.Random(0)
    for _ in range(300):
        tags = chance.choices(["<think>", "</think>", ""], k=8)
        reasoning, answer = split_reasoning("".join(f"{n}\n{tag}" for n, tag in enumerate(tags)))
        assert sorted(filter(str.isdigit, reasoning + answer)) == list("01234567")
        assert "think>" not in answer


@pytest.mark.parametrize(
    "content",
    [
        "<think>hm</think>Oslo",
        [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Oslo"}],
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
            {"type": "text", "text": "Oslo"},
        ],
    ],
)
def test_it_is_shown_as_reasoning_once(content):
    reply = {"role": "assistant", "content": content}
    assert (Message(reply).reasoning, Message(reply).text) == ("hm", "Oslo")
    assert Message({**reply, "reasoning_content": "hm"}).full_text == "(reasoning) hm\nOslo"


def test_only_an_assistant_reasons():
    message = {"role": "user", "content": "<think>hm</think>Oslo"}
    assert (text_of(message), reasoning_of(message)) == (message["content"], "")


def test_the_wire_and_last_reply_keep_it(play, server):
    server.answer = lambda body: "<think>hm</think>ok"
    env = """
    class Env(vf.SingleAgentEnv):
        async def run(self, task, agents):
            async with agents.agent.interaction(task) as agent:
                await agent.turn()
                await agent.turn("again")
                agent.trace.info["last"] = agent.trace.last_reply
    """
    assert play(env=env).rows[0]["traces"][0]["info"] == {"last": "<think>hm</think>ok"}
    assert server.bodies[1]["messages"][1]["content"] == "<think>hm</think>ok"


def test_neither_side_of_user_sim_hears_the_others_reasoning(play, server, tmp_path):
    server.answer = in_turn(
        "<think>they must say ok</think>agree?", "<think>hm</think>ok", "done</think>###DONE###"
    )
    saved = play("--env.id", "user-sim", taskset=write_tasks(tmp_path, ["say ok"]))
    assert [body["messages"][-1]["content"] for body in server.bodies[1:]] == ["agree?", "ok"]
    assert saved.episode["reward"] == 1


def test_a_user_who_only_reasons_fails_the_episode(play, server, tmp_path):
    server.answer = lambda body: Say("<think>they must", finish="length")
    episode = play("--env.id", "user-sim", taskset=write_tasks(tmp_path, ["say ok"])).episode
    assert (episode["status"], episode["reward"], len(server.bodies)) == ("failed", None, 1)


def test_search_finds_it_as_reasoning(play, server):
    server.answer = lambda body: "<think>Bergen?</think>Oslo"
    reader = play().reader
    for word, part in (("Bergen", "reasoning"), ("Oslo", "content")):
        assert [found[0].part for found in search(reader, Pattern(word)) if found] == [part]
