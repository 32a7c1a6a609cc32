"""What the judge is shown, and which of its replies count."""

import json

import pytest

import vf_engine as vf
from support.server import Say, call, in_turn, user_text
from vf_engine.run.envs.scorers.verdict import UnclearVerdict, read_score


@pytest.fixture
def judged(play, tmp_path):
    def run(*flags, row=None):
        (tmp_path / "t.jsonl").write_text(json.dumps(row or {"prompt": "q", "answer": "ok"}))
        return play("--env.id", "judge", *flags, taskset="t.jsonl")

    return run


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("I first thought SCORE: 1.\nSCORE: 0", 0),
        ("SCORE: 0\nA correct reply would score 1.", 0),
        ("SCORE: 1\nAccuracy subscore: 0.2", 1),
        ("> SCORE: 1\nThat is a quote.\r\nSCORE: 0\r\n", 0),
        ("### **Final score:** `0.5`.", 0.5),
        ("SCORE: .5\nSCORE: 1/2", 0.5),
        ("SCORE: 0,5", 0.5),
        ("SCORE: 85%", 0.85),
        ("SCORE: 1 out of 10", 0.1),
    ],
)
def test_a_whole_verdict_line_counts(reply, score):
    assert read_score(reply) == score


@pytest.mark.parametrize(
    "reply",
    [
        *("It used the F1 score 0.91.", "I would give SCORE: 1", "SCORE: 1\nSCORE: 0", "SCORE:"),
        *("SCORE: 1 if it is right", "SCORE: 0-1", "SCORE: 1e-1", "SCORE: -1", "SCORE: 1/0"),
        *("SCORE: 7", "SCORE: 1,000", "SCORE: 1 (of 5)", "SCORE: 1\nSCORE: zero"),
    ],
)
def test_anything_else_is_unclear(reply):
    with pytest.raises(UnclearVerdict):
        read_score(reply)


UNUSABLE = [
    "I will score 1.",
    Say("SCORE: 0", finish="length"),
    "<think>\nSCORE: 1\n</think>It is wrong.",
]


@pytest.mark.parametrize("first", UNUSABLE)
def test_an_unusable_verdict_is_asked_for_again(judged, server, first):
    server.answer = in_turn("ok", first, "<think>\nSCORE: 1\n</think>SCORE: 0.5")
    episode = judged().episode
    assert (episode["status"], episode["reward"]) == ("ok", 0.5)
    _, asked, again = map(user_text, server.bodies)
    assert again.startswith(asked) and "could not be used" in again


@pytest.mark.parametrize("verdict", UNUSABLE)
def test_and_then_the_solver_is_unscored(judged, server, verdict):
    server.answer = in_turn("ok", verdict)
    episode = judged().episode
    assert (episode["status"], episode["reward"], len(server.bodies)) == ("failed", None, 3)
    assert "the judge was asked twice" in episode["error"]


def test_the_judge_sees_images_in_place_and_no_reasoning(judged, server):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    server.answer = in_turn("<think>a dog?</think>a cat", "SCORE: 1")
    content = [{"type": "text", "text": "What is it?"}, image]
    judged(row={"prompt": [{"role": "user", "content": content}]})
    assert user_text(server.bodies[1]) == [
        {"type": "text", "text": "<conversation>\n[user]\nWhat is it?"},
        image,
        {"type": "text", "text": "\n[assistant]\na cat\n</conversation>"},
    ]


def test_the_judge_sees_a_prompt_that_compaction_dropped(play, server):
    full = {"prompt_tokens": 5000, "completion_tokens": 1}
    first = Say(calls=call("look").calls, usage=full)
    server.answer = in_turn(first, "a summary", "done", "SCORE: 1")
    play("--env.id", "judge", "--env.solver.harness.compaction.summarize-at-tokens", 4000)
    assert "task 0" not in json.dumps(server.bodies[2])
    assert user_text(server.bodies[3]).startswith("<conversation>\n[user]\ntask 0\n")


@pytest.mark.parametrize(
    "flags",
    [
        ("--env.reference-field", "target"),
        ("--answer-column", "target"),
        ("--answer-column", "target", "--env.reference-field", "Target"),
    ],
)
def test_the_reference_may_be_any_column(judged, server, flags):
    server.answer = in_turn("Bergen", "SCORE: 0")
    judged(*flags, row={"prompt": "q", "Target": "Oslo"})
    assert user_text(server.bodies[1]).endswith("<reference>\nOslo\n</reference>")


def test_a_reference_that_no_task_has_costs_no_call(judged, play, server):
    with pytest.raises(vf.InputError, match=r"under gold\. Its columns are prompt, answer"):
        judged("--env.reference-field", "gold")
    episode = play("--env.id", "judge", "--env.reference-field", "gold").episode
    assert "the task has no gold" in episode["error"]
    assert server.bodies == []
