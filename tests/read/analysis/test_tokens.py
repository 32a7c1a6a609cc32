"""Logprobs from an endpoint, and the token arrays of saved runs."""

import json
import random
from pathlib import Path

import pytest

from support.deriving import calls_of, replay
from support.runs import Saved, command, play, write_env, write_tasks
from support.saved import compress, said, v1_episode, v1_trace, write
from support.server import DONE, Raw, delta, event
from support.training import write_demo
from vf_engine.errors import InputError
from vf_engine.events.logprobs import pack, unpack
from vf_engine.llm.logprobs import Logprobs
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.tokens.sequences import sequences_of
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer

JUDGED = """
import openai

class Task(vf.Task):
    @vf.reward
    async def sure(self, trace):
        client = openai.AsyncOpenAI(base_url="URL", api_key="none")
        reply = await client.chat.completions.create(model="m", messages=[], logprobs=True)
        (token,) = reply.choices[0].logprobs.content
        return token.logprob * (token.own == "mark")
"""


def spoken(*pieces):
    def chunk(number, text):
        entry = {"token": text, "logprob": -number, "top_logprobs": [{"token": "x", "logprob": -9}]}
        choice = {
            "delta": {"content": text},
            "logprobs": {"content": [entry]},
            "token_ids": [number],
        }
        return event({"choices": [choice]})

    return Raw([*(chunk(*each) for each in enumerate(pieces, 1)), delta("stop"), DONE])


def run_with(server, tmp_path, *pieces, flags=()):
    server.answer = lambda body: spoken(*pieces)
    tasks, url = write_tasks(tmp_path, ["a", "b"]), server.url
    return play(tasks, "--client.base-url", url, "--sampling.logprobs", "true", "-r", 1, *flags)


def sequences(path, tokenizer=None, wanted=lambda row: True):
    reader = Saved(path).reader
    ((row, detail),) = reader.details([next(filter(wanted, reversed(reader.store.rows)))])
    return finish(sequences_of(reader, row, detail, tokenizer))


def test_logprobs_stay_out_of_the_journal_and_survive_replay_and_rescore(server, tmp_path):
    saved = run_with(server, tmp_path, "o", "k")
    (call,) = calls_of(json.loads(command("show", saved.path, "1", "--json").stdout))
    others = [{"id": None, "text": "x", "logprob": -9}]
    assert call["tokens"][1] == {"id": 2, "text": "k", "logprob": -2, "alternatives": others}
    assert b'"logprobs":"@' in (saved.path / "events.jsonl").read_bytes()
    made = [replay(saved), replay(saved, kind="rescore")]
    expected = sequences(saved.path)[0].tokens
    (saved.path / "events.logprobs").unlink()
    assert [sequences(each.path)[0].tokens for each in made] == [expected] * 2
    assert sequences(saved.path) == sequences(replay(saved).path) == []
    assert len(server.bodies) == 2


def test_a_key_that_is_spelled_in_tokens_is_not_kept(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-0123456789abcdef")
    flags = "--client.api-key-var", "SOME_KEY"
    saved = run_with(server, tmp_path, "sk-01234", "56789abcdef", flags=flags)
    tokens = sequences(saved.path)[0].tokens
    assert [(t.id, t.text, t.logprob, t.alternatives) for t in tokens] == [
        (None, None, -1, ()),
        (None, None, -2, ()),
    ]


def test_tokens_spell_the_reply_wherever_its_bytes_are_cut():
    rng, text = random.Random(0), "café 日本 🙂!"
    data = text.encode()
    for _ in range(50):
        cuts, logprobs = [0, *sorted(rng.sample(range(1, len(data)), 6)), None], Logprobs()
        for start, end in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
            logprobs.add([{"token": "\ud800", "bytes": list(data[start:end]), "logprob": "-inf"}])
        assert "".join(token.text for token in unpack(pack(logprobs.tokens))) == text
    assert unpack("not packed") == []


@pytest.mark.parametrize("form", ["indexed", "sealed", "no index"])
def test_a_trainers_arrays_land_on_the_sampled_tokens(tmp_path, form):
    write_demo(tmp_path / "run", steps=2)
    folder = Path("run/monitors/file/traces/annotations")
    last = json.loads((folder / "trainer/00000.jsonl").read_text().splitlines()[-1])
    if form == "sealed":
        compress(folder / "trainer/00000.jsonl")
    elif form == "no index":
        (folder / "trainer.index.jsonl").unlink()
    (bare,) = sequences("run", wanted=lambda row: row.is_shipped)
    assert [t.trainer_logprob for t in bare.tokens] == last["branches"][0]["trainer_logprobs"]
    assert all((t.advantage is not None) == t.in_loss and t.text is None for t in bare.tokens)
    (spelled,) = sequences("run", Tokenizer("run"))
    text = "".join(token.text for token in spelled.tokens)
    assert text.startswith("<|start|>system\nWork out") and spelled.problem is None


def test_branches_and_arrays_that_do_not_fit(tmp_path):
    nodes = [(None, said("user", "q")), (0, said("assistant", "a")), (0, said("assistant", "b"))]
    trace = v1_trace(0, 1, nodes)
    for node, logprobs in zip(trace["nodes"], ([], [-1], [-1, -2, -3]), strict=True):
        node |= {"token_ids": [5, 10**12], "mask": [False, node["sampled"]], "logprobs": logprobs}
    write("odd/traces.jsonl", v1_episode(trace))
    first, second = sequences("odd")
    assert [t.logprob for t in first.tokens + second.tokens] == [None] * 3 + [-1] + [None] * 4
    assert second.problem == "3 logprobs for 1 tokens are left out"
    write_demo(tmp_path / "run", steps=0)
    assert "may be the wrong tokenizer" in sequences("odd", Tokenizer("run"))[0].problem


def test_a_tokenizer_is_not_downloaded_unasked():
    with pytest.raises(InputError, match="--download-tokenizer"):
        Tokenizer("nobody/nothing")
    with pytest.raises(InputError, match="is not a tokenizer"):
        Tokenizer(str(write("tokenizer.json", {})))


def test_a_whole_response_is_stored_without_its_logprobs_and_replayed_with_them(server, tmp_path):
    sent = {"content": [{"token": "ok", "logprob": -0.5, "bytes": [111, 107], "own": "mark"}]}
    choice = {"message": said("assistant", "ok"), "finish_reason": "stop", "logprobs": sent}
    whole = Raw(
        [json.dumps({"choices": [choice]}).encode()], headers={"Content-Type": "application/json"}
    )
    server.answer = lambda body: spoken("ok") if body.get("stream") else whole
    env = write_env(tmp_path, JUDGED.replace("URL", server.url))
    saved = play(env, "--client.base-url", server.url, "-n", 1, "-r", 1)
    assert b'"mark"' not in (saved.path / "events.jsonl").read_bytes()
    assert saved.summary["reward"] == replay(saved).summary["reward"] == -0.5
    assert len(server.bodies) == 2
