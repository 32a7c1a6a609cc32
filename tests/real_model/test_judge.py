"""The judge env against the server at REAL_MODEL_URL, which must take llama.cpp's `grammar`."""

import os
import re

import pytest

from support import runs
from vf_engine.events.messages import text_of

URL, MODEL = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL", "smol")
pytestmark = pytest.mark.skipif(not URL, reason="REAL_MODEL_URL is not set")

VERDICT = r'"SCORE: " ("0" | "0.5" | "1")'


def judge(tmp_path, *flags):
    """Each episode's reward, with the judge's replies as the run saved them."""
    saved = runs.play(
        runs.write_tasks(tmp_path, ["Say ok.", "Name a colour."]),
        *("--env.id", "judge", "-m", MODEL, "--client.base-url", URL, "-c", 1),
        *("--env.solver.sampling.max-tokens", 8, "--env.judge.sampling.max-tokens", 40, *flags),
    )
    assert len(saved.rows) == 2
    for episode, row in zip(saved.episodes, saved.rows, strict=True):
        nodes = (node for trace in row["traces"][1:] for node in trace["nodes"])
        yield episode["reward"], [text_of(node["message"]) for node in nodes if node["sampled"]]


def test_a_real_verdict_is_the_reward(tmp_path):
    grammar = rf'root ::= "A right reply would score 1.\n" {VERDICT}'
    for reward, (reply,) in judge(tmp_path, "--env.judge.sampling.grammar", grammar):
        assert reward == float(reply.rpartition("SCORE: ")[2])


def test_a_judge_that_is_cut_off_gives_no_score(tmp_path):
    grammar = rf'root ::= {VERDICT} "\n" "no "{{200}}'
    for reward, replies in judge(tmp_path, "--env.judge.sampling.grammar", grammar):
        assert reward is None
        assert [reply.startswith("SCORE: ") for reply in replies] == [True, True]


def test_a_free_judge_gets_only_the_scores_that_it_gave(tmp_path):
    for reward, replies in judge(tmp_path):
        if reward is None:
            assert len(replies) == 2
        else:
            assert re.search(r"(?im)^\W*(final )?score\W+\d", replies[-1])
