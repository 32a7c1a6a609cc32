"""A key that was cut short, by us or by another program, before it could be hidden whole."""

import json
import random
import re
import string

import pytest

from support import runs
from vf_engine.events.records import ERROR_CHARS
from vf_engine.redaction.excerpts import head, tail
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import HIDDEN

KEY = "QZ7-JW4ZQ8WJ2QQ9ZJW5JZ3Q6W4J"
CUTS = [
    "the key is {head}",
    "using {head}\nnext line",
    "input_value='{head}...{tail}'",
    "Incorrect API key provided: {head}********{tail}.",
    "KEY={head}\n[... 90 bytes truncated ...]\n{tail} and so on",
    "{head}… [truncated]",
    "{tail} was the end of it",
]


@pytest.mark.parametrize("cut", CUTS)
def test_a_piece_beside_a_cut_is_hidden(cut):
    redactor, hidden = Redactor([KEY]), cut.format(head=HIDDEN, tail=HIDDEN)
    for length in range(4, len(KEY)):
        text = cut.format(head=KEY[:length], tail=KEY[-length:])
        assert redactor.error(text) == hidden
        assert (
            json.loads(redactor.records(json.dumps({"content": text}).encode()))["content"]
            == hidden
        )


@pytest.mark.parametrize(
    "text",
    [
        *("Keys start with sk-proj-...", 'the prefix "sk-ant-api03-"', "sk-or-v1-…", "a task-"),
        *("2024", "2024 was the year", "correct", "correct-horse...", "staple"),
        *("commit 77c2e3a1", "0f6e2d1c-e3a1-4c1b-9d7e-5b8a", "e3a1 is a square", "see ...f2024"),
    ],
)
def test_ordinary_text_that_a_key_begins_or_ends_with_is_left(text):
    keys = [f"{start}{KEY}" for start in ("sk-proj-", "sk-ant-api03-", "sk-or-v1-")]
    keys += ["e3a1f09b77c2d4e5aa7d2024", "correct-horse-battery-staple"]
    assert Redactor(keys).values(text) == text


def test_our_own_excerpts_hold_a_key_whole_or_not_at_all():
    rng = random.Random(0)
    for _ in range(500):
        key = "".join(rng.choices("QZJW0123456789-_+/=.", k=24))
        words = [key, *("".join(rng.choices(string.ascii_lowercase, k=5)) for _ in range(3))]
        text, length = rng.choice(" '\n").join(rng.choices(words, k=8)), rng.randint(1, 120)
        for excerpt in (head(text, length), tail(text, length)):
            assert len(excerpt) <= length + 1 and excerpt.strip("…") in text
            assert not re.search("[^a-z '\n…]", excerpt.replace(key, ""))
    assert (head("one two three", 9), tail("one two three", 7)) == ("one two …", "… three")


@pytest.mark.parametrize("kept", [2, 7])
def test_a_reward_that_returns_a_key_leaves_none_of_it(play, monkeypatch, kept):
    monkeypatch.setenv("MY_KEY", KEY)
    source = f"""
    class Task(vf.Task):
        @vf.reward
        def broken(self):
            return " " * {79 - kept} + __import__("os").environ["MY_KEY"]
    """
    assert b" QZ" not in play(env=source).all_bytes


ON_VERIFIERS = """
import os
import verifiers.v1 as vf

__all__ = ["Tasks"]

class Task(vf.Task):
    async def setup(self, trace):
        raise ValueError(" ".join([os.environ["MY_KEY"]] * 99).rjust(3000 + self.data.idx, "_"))

class Tasks(vf.Taskset[Task]):
    def load(self):
        return [Task(vf.TaskData(prompt="task"), self.config.task) for _ in range(29)]
"""


def test_a_rows_error_on_verifiers_is_hidden_before_it_is_cut(start, tmp_path, monkeypatch):
    pytest.importorskip("verifiers")
    monkeypatch.setenv("MY_KEY", KEY)
    (tmp_path / "leaky.py").write_text(ON_VERIFIERS)
    start("leaky.py", "--env.agent.runtime.type", "subprocess").communicate()
    errors = [row.error for row in runs.Saved("outputs/run").store.rows]
    assert len(errors) == 29 and all(0 < len(error) <= ERROR_CHARS for error in errors)
    assert [error for error in errors if "Q" in error] == []


def test_an_error_loses_even_a_piece_that_reads_as_a_word():
    redactor = Redactor([f"sk-{KEY}abcd"])
    assert redactor.error("bad key: sk-Q****abcd") == f"bad key: {HIDDEN}****{HIDDEN}"


def test_the_digest_follows_what_is_hidden():
    redactor = Redactor([KEY])
    digests = [redactor.digest, Redactor([KEY], private=["team-7"]).digest]
    redactor.learn(["hunter2"])
    assert redactor.digest == Redactor(["hunter2", KEY]).digest
    assert len({*digests, redactor.digest}) == 3


def test_a_scheme_and_an_id_are_no_pieces():
    redactor, record = Redactor([f"Bearer {KEY}", KEY]), {"id": f"call_{KEY[:4]}"}
    assert redactor.error('the scheme must be "Bearer"') == 'the scheme must be "Bearer"'
    assert redactor.values(record) == record
