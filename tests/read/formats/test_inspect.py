"""Inspect's logs: those that the real one writes, and old or damaged ones."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.drawing import draw_every_tab
from support.other_logs import inspect_header, inspect_sample, model_event, write_eval, write_json
from support.runs import Saved, command, until
from support.saved import said
from vf_engine.errors import InputError
from vf_engine.read.formats.inspect_ai.archive import _unpacked
from vf_engine.read.formats.jsonl.compressed import zstd
from vf_engine.read.formats.opening import open_run

WRITER = [sys.executable, Path(__file__).absolute().parents[2] / "envs/inspect_logs.py"]


def by_name(run):
    return {(each["task_data"]["name"], each["rollout"]): each for each in run.episodes}


def traces(episode):
    return episode["attempts"][-1]["traces"]


def test_what_the_real_inspect_writes():
    subprocess.run([*WRITER, "all"], check=True)
    for name, totals in json.loads(Path("totals.json").read_text()).items():
        for folder in (name, "json", "chunked") if name == "mixed" else (name,):
            run = Saved(folder)
            assert {key: run.summary[key] for key in totals} == totals
            assert run.summary["status"] == "finished" and not run.reader.damage
            draw_every_tab(run)
    for folder in ("mixed", "json", "chunked"):
        check_mixed(Saved(folder))
    check_agents(Saved("agents"), Saved("long"))
    assert command("grep", "no negative", "mixed").stdout.count("tool") == 2
    assert len(command("ls", "mixed", "--json", "--where", "toolerror").stdout.splitlines()) == 2
    assert Saved("mixed", "short").summary["reward"] == 0.25


def check_mixed(run):
    episodes = by_name(run)
    assert {episodes["sum", n]["id"] for n in (0, 1)} == {"t0r0", "t0r1"}
    solver, grader = traces(episodes["badly", 0])
    assert {name: part["score"] for name, part in solver["rewards"].items()} == {
        "includes": 0.0,
        "model_graded_qa": 0.5,
        "short": 0.25,
        "polite": 1.0,
    }
    assert solver["reward"] == 0.0 and solver["rewards"]["short"]["weight"] is None
    assert solver["info"]["scores"]["rubric"]["explanation"] == "Short, and polite."
    assert solver["sampling"]["temperature"] == {"value": 0.3, "source": "run"}
    (tool,) = solver["calls"][0]["tool_results"]
    assert tool["seconds"] >= 0.02 and tool["error"]["message"] == "no negative numbers"
    assert (grader["agent"], grader["trainable"]) == ("model_graded_qa", False)
    assert "attachment://" not in json.dumps(run.episodes)
    assert "data:image/png" in json.dumps(episodes["picture", 0]["task_data"])
    endless = traces(episodes["endless", 0])[0]
    assert endless["truncated"] and "limit of 6 messages" in endless["stop_explained"]
    (retried,) = [episodes["flaky", n] for n in (0, 1) if episodes["flaky", n]["retries"]]
    assert retried["status"] == "ok"
    assert "the first try" in retried["attempts"][0]["traces"][0]["calls"][0]["error"]["message"]
    assert episodes["broken", 1]["error"] == "RuntimeError: 'it always fails'"
    for episode in run.episodes:
        answered = [call for call in traces(episode)[0]["calls"] if call["reply"]]
        assert episode["turns"] == len(answered)


def check_agents(delegating, compacting):
    assert [call["subagent"] for call in delegating.trace["calls"]] == [None, 1, None]
    first = delegating.trace["calls"][0]
    assert first["exact"] and first["request"]["messages"][1]["content"] == "Delegate."
    assert compacting.summary["compactions"] == 1
    assert [each["summary"] for each in compacting.trace["compactions"]] == ["So far: many sums."]


def test_a_live_log_shows_what_is_in_flight_and_a_killed_one_says_so():
    writer = subprocess.Popen([*WRITER, "stalled"])
    try:
        reader = open_run(until(lambda: next(Path().glob("stalled/*.eval"), None)))
        store = reader.store

        def is_stalled():
            reader.catch_up()
            return len(store.done) == 2 and any(row.tally.turns for row in store.running.values())

        until(is_stalled)
        (row,) = store.running.values()
        assert (row.id, store.status, store.planned) == ("t3r0", "running", 3)
        ((_, detail),) = reader.details([row])
        assert [message.text[:10] for message in detail.messages.values()] == [
            "Question 3",
            "It is 4. S",
        ]
    finally:
        writer.kill()
        writer.wait()
    reader.catch_up()
    assert (store.status, store.totals.episodes, store.running) == ("interrupted", 2, {})
    assert "1 more from its buffer" in store.reason


def test_an_old_log_nests_its_sub_agents_and_steps():
    ask, again = said("user", "Go on"), said("user", "Go on")
    call = said("assistant", "", tool_calls=[{"id": "c", "function": "ask", "arguments": {}}])
    result, last = said("tool", "attachment://a", tool_call_id="c"), said("assistant", "Done")
    inner = model_event([said("user", "Help")], said("assistant", "Here"))
    events = [
        model_event([ask], None, error="RateLimitError('slow down')"),
        model_event([ask], call),
        {"event": "tool", "id": "c", "function": "ask", "events": [inner]},
        {"event": "compaction", "type": "trim", "tokens_before": 9},
        model_event([ask, call, result, again], last, "max_tokens"),
        {"event": "step", "action": "begin", "type": "scorer", "name": "judge"},
        inner,
    ]
    messages = [ask, call, result, again, last]
    run = Saved(
        write_eval(
            "a.eval", [inspect_sample(events=events, messages=messages, attachments={"a": "Long"})]
        )
    )
    solver, judge = run.traces
    assert [call["subagent"] for call in solver["calls"]] == [None, None, 1, None]
    assert not any(call["exact"] for call in solver["calls"])
    assert solver["calls"][1]["tool_results"][0]["message"]["content"] == "Long"
    assert [retry["cause"]["type"] for retry in run.episode["retries"]] == ["RateLimitError"]
    assert (judge["agent"], solver["unsent_messages"], len(solver["compactions"])) == (
        "judge",
        [],
        1,
    )
    assert (run.episode["turns"], run.summary["truncated"], run.summary["compactions"]) == (3, 1, 1)
    assert command("show", "a.eval", "1").stdout.count("Go on") == 2
    draw_every_tab(run)


@pytest.mark.parametrize(
    ("value", "reward"),
    [("P", 0.5), ("N", 0), ("Yes", 1), (False, 0), ("0.25", 0.25), (float("nan"), None),
     ("?", None), ([1, 0], None), ({"a": 1, "b": 0}, None), ({"a": "C"}, 1)],
)  # fmt: skip
def test_score_values(value, reward):
    samples = [inspect_sample(value=value)]
    for path in (
        write_eval("a.eval", samples),
        write_json("a.json", inspect_header(samples=samples)),
    ):
        assert Saved(path).episode["reward"] == reward


def test_a_headline_that_differs_is_shown_with_its_reason():
    score = {"name": "match", "reducer": "max", "metrics": {"accuracy": {"value": 1.0}}}
    spec = inspect_header()["eval"] | {"config": {"epochs": 2}}
    samples = [inspect_sample(), inspect_sample(value="I", epoch=2)]
    summary = Saved(write_eval("a.eval", samples, eval=spec, results={"scores": [score]})).summary
    assert summary["reward"] == 0.5
    assert summary["caveat"] == "Inspect's accuracy is 1.000: it reduces each task's epochs by max"


@pytest.mark.parametrize("name", ["a.eval", "a.json"])
def test_a_log_is_followed_and_a_later_record_replaces_an_earlier(name):
    def write(samples, **header):
        if name == "a.eval":
            write_eval("new", samples, **header)
        else:
            write_json("new", inspect_header(**header, samples=samples))
        os.replace("new", name)

    write([inspect_sample(1, "I")], status="started")
    reader = open_run(name)
    reader.catch_up()
    write([inspect_sample(1), inspect_sample(2)], status="error", error={"message": "no quota"})
    reader.catch_up()
    store = reader.store
    assert ([row.reward for row in store.rows], reader.restarts) == ([1.0, 1.0], 0)
    assert (store.status, store.reason) == ("interrupted", "no quota")


@pytest.mark.parametrize("name", ["a.eval", "a.json"])
def test_a_log_that_is_cut_short_gives_what_it_has(name):
    samples = [inspect_sample(n) for n in range(20)]
    path = (
        write_eval(name, samples)
        if name == "a.eval"
        else write_json(name, inspect_header(samples=samples))
    )
    os.truncate(path, path.stat().st_size // 2)
    done = command("summary", path, "--json")
    summary = json.loads(done.stdout)
    assert 5 < summary["episodes"] < 20 and summary["partial"] and "cut short" in done.stderr


def test_an_archive_that_expands_past_the_limit_is_refused():
    path = write_eval("a.eval", [inspect_sample()])
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("samples/2_epoch_1.json", "{}")
        archive.getinfo("samples/2_epoch_1.json").file_size = 2 << 30
    with pytest.raises(InputError, match="expands past the limit of 1 GB"):
        open_run(path)


def test_a_member_is_unpacked_through_its_frames_and_no_further_than_it_says():
    packed = zstd.compress(b"a" * 10) + zstd.compress(b"b" * 10**6)
    assert _unpacked(packed, 93, 15) == b"a" * 10 + b"b" * 5
