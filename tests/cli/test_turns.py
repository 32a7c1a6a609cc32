"""Exporting some of an episode: its env and answer, and a range of its turns."""

import random
import re

import pytest

from support.runs import command
from support.saved import said, v1_episode, v1_trace, write
from vf_engine.errors import InputError
from vf_engine.read.outline.turn_range import TurnRange


@pytest.fixture
def run():
    nodes = []
    for turn in range(1, 5):
        nodes.append((len(nodes) - 1 if nodes else None, said("user", f"ask-{turn}")))
        nodes.append((len(nodes) - 1, said("assistant", f"reply-{turn}")))
    trace = v1_trace(nodes=nodes)
    trace["task"]["data"]["answer"] = "forty-two"
    write("run/traces.jsonl", v1_episode(trace, env={"id": "my_quiz"}), v1_episode(v1_trace(1)))
    return "run"


def test_markdown_has_the_env_the_answer_and_only_the_turns_asked_for(run):
    text = command("export", run, "t0r0", "--turns", "2-3").stdout
    assert "env: my_quiz" in text and "**the task's answer**\n\n```text\nforty-two\n```" in text
    assert re.findall(r"(?:ask|reply)-\d", text) == ["ask-2", "reply-2", "ask-3", "reply-3"]
    assert "Only turns 2 to 3 of 4 are shown." in text and "t1r0" not in text
    shown = command("show", run, "--turns", "-1").stdout
    assert re.findall(r"reply-\d", shown) == ["reply-1"] and shown.count("Only turn") == 1
    assert "It has 1 turn, and none" in command("export", run, "1", "--turns", "4-").stdout


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--turns", "3-2"], "--turns: turn 2 comes before turn 3"),
        (["--turns", "1", "--format", "csv"], "--turns goes with --format html or md"),
        (["-n", "0", "--format", "html"], "-n takes a number from 1"),
        (["t9r9"], "has no episode 't9r9'"),
    ],
)
def test_bad_input_is_named(run, flags, said):
    result = command("export", run, *flags)
    assert (result.returncode, result.stdout) == (2, "") and said in result.stderr


def test_any_text_is_refused_or_is_a_range_that_reads_back():
    rng, ranges = random.Random(0), set()
    for _ in range(3000):
        text = "".join(rng.choices("0129-:. x٣", k=rng.randrange(5)))
        try:
            turns = TurnRange.parse(text)
        except InputError:
            continue
        assert turns.holds(turns.first) and not turns.holds(turns.first - 1) and turns.first > 0
        assert TurnRange.parse(str(turns)) == turns
        ranges.add(turns)
    assert {(2, 2), (1, 9), (2, None)} <= ranges
