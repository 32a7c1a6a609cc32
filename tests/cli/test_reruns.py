"""An earlier result stands until a re-run gives a new one, in the folder and in traces.jsonl."""

import json
import random
import shutil
import signal
import threading
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import msgspec
import pytest

from support.runs import ENVS, Saved, command, saved_when, until, write_tasks
from support.server import Say, after, call, refuse, tool_results, user_text
from vf_engine.events.live import Command
from vf_engine.read.analysis.reports import chat_report
from vf_engine.read.formats.journal import loading
from vf_engine.read.formats.journal.run import JournalRun

RUN = Path("outputs/run")
needs_verifiers = pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")


def hang():
    return after(threading.Event(), "never")


def spend_then_hang(body):
    return hang() if tool_results(body) else call("x")


def steer(action, episode=None):
    return Saved(RUN).reader.command(Command(action, episode=episode))


def lone_copy():
    Path("lone").mkdir(exist_ok=True)
    return Saved(shutil.copy(RUN / "traces.jsonl", "lone/copy.jsonl"))


def results(saved):
    return {row.id: (row.status, row.score) for row in saved.store.rows if row.status != "queued"}


def assert_the_lone_file_agrees():
    saved = Saved(RUN)
    lone = lone_copy()
    assert results(lone) == results(saved)
    for key in ("episodes", "failed", "cancelled", "reward", "retried", "input_tokens", "cost"):
        assert lone.summary[key] == saved.summary[key], key
    assert {row["id"]: row["vf_tui"]["tally"] for row in saved.rows} == {
        row.id: msgspec.to_builtins(row.tally) for row in saved.store.rows if row.plays
    }
    assert len(saved.rows) == len(results(saved))


def measured(saved):
    saved.reader.measure()
    return [
        row.measurements
        and (
            row.measurements.values,
            row.measurements.wasted and row.measurements.wasted.total_tokens,
        )
        for row in saved.store.rows
    ]


@pytest.fixture
def rerunning(start, server, tmp_path):
    """t0r0 scored 1, and its re-run has paid for a call and waits for another."""
    server.answer = lambda body: "ok" if user_text(body) == "a" else hang()
    run = start(write_tasks(tmp_path, "ab"))
    first = saved_when(RUN, lambda saved: saved.summary["scored"] == 1 and server.in_flight == 1)
    server.answer = spend_then_hang
    assert steer("rerun", "0").ok
    saved_when(RUN, lambda saved: saved.store.rows[0].tally.turns == 2 and server.in_flight == 2)
    return run, first


@pytest.mark.parametrize("ending", ["cancel", signal.SIGINT, signal.SIGKILL])
def test_a_rerun_that_gives_no_result_leaves_the_earlier_one(rerunning, ending):
    run, first = rerunning
    during = Saved(RUN)
    row = during.store.rows[0]
    assert (row.status, row.score, during.summary["reward"]) == ("running", 1, 1)
    if ending == "cancel":
        steer("cancel", "0")
        saved_when(RUN, lambda saved: saved.store.rows[0].plays == 2)
    run.send_signal(signal.SIGKILL if ending == "cancel" else ending)
    run.wait()

    saved = Saved(RUN)
    row, earlier = saved.store.rows[0], first.store.rows[0]
    assert {"scored": 1, "reward": 1, "cancelled": 1}.items() <= saved.summary.items()
    assert (row.status, row.stops, row.seconds) == ("ok", earlier.stops, earlier.seconds)
    lost = row.tally.tokens - earlier.tally.tokens
    assert lost > 0 and measured(saved)[0] == (measured(first)[0][0], lost)
    assert "t0r0" in command("ls", RUN, "--where", "reward=1").stdout

    ((_, detail),) = saved.reader.details([row])
    assert [(a.is_abandoned, a.is_cancelled) for a in detail.attempts] == [
        (False, False),
        (True, True),
    ]
    chat = chat_report(saved.store, row, detail)
    assert (chat["messages"][-1]["content"], chat["other_agents"]) == ("ok", [])

    records = [record for record in saved.rows if record["id"] == "t0r0"]
    assert records and all(record["ok"] for record in records)
    if ending != signal.SIGKILL:
        assert records[-1]["vf_tui"]["tally"]["turns"] == 2


def test_failures_stand_through_a_resume_that_is_stopped(start, server, tmp_path):
    server.answer = lambda body: refuse(400, "first life")
    start(write_tasks(tmp_path, "abc")).communicate()
    server.answer = lambda body: hang()
    run = start("--resume", RUN, "-c", 1)
    until(lambda: server.in_flight)
    assert steer("rerun", "failed").message == "running 2 episodes again"
    run.send_signal(signal.SIGINT)
    assert (run.wait(), len(server.requests)) == (130, 4)
    summary = Saved(RUN).summary
    assert {"status": "interrupted", "failed": 3, "cancelled": 0}.items() <= summary.items()
    assert_the_lone_file_agrees()

    server.answer = lambda body: refuse(400, "third life")
    start("--resume", RUN).communicate()
    assert_the_lone_file_agrees()
    assert [[e["message"] for e in row["errors"]] for row in Saved(RUN).rows] == [
        ["first life"]
    ] * 3


def test_a_row_that_the_journal_never_counted_is_dropped(rerunning, start, server):
    """As when the process dies between writing a re-run's row and its journal line."""
    run, first = rerunning
    run.kill()
    run.wait()
    (record,) = first.rows
    record["vf_tui"]["ended"] += 1
    record["traces"][0]["rewards"]["exact"]["score"] = 0
    with (RUN / "traces.jsonl").open("a") as traces:
        traces.write(json.dumps(record) + "\n")
    server.answer = lambda body: "ok"
    assert start("--resume", RUN).wait() == 0
    assert results(Saved(RUN)) == {"t0r0": ("ok", 1), "t1r0": ("ok", 1)}
    assert_the_lone_file_agrees()


def last_results():
    """Straight from the journal's lines, and the times at which any result came."""
    events = map(json.loads, (RUN / "events.jsonl").read_bytes().split(b"\n")[:-1])
    ends = [e for e in events if e["event"] == "episode_finished" and e["status"] != "cancelled"]
    found = {f"t{e['episode']}r0": (e["status"], e.get("reward")) for e in ends}
    return found, {event["time"] for event in ends}


def is_in_life(life, saved):
    """Whether the run has been resumed so many times, and is playing."""
    starts = (RUN / "events.jsonl").read_bytes().count(b'"run_started"')
    return starts == life + 1 and saved.store.rows[0].plays == life and 0 in saved.store.running


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_reruns_cancels_kills_and_resumes(
    start, server, tmp_path, monkeypatch, seed
):
    rng, replies = random.Random(seed), random.Random(-seed)

    def answer(body):
        if user_text(body) == "keeper":
            return hang()
        if not tool_results(body):
            return call("x")
        priced = Say("ok", usage={"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25})
        return replies.choice([priced, "no", refuse(400), None, None]) or hang()

    server.answer = answer
    run = start(write_tasks(tmp_path, ["keeper", *"abcde"]), "-c", 3)
    for life in range(4):
        live = saved_when(RUN, partial(is_in_life, life)).reader
        for _ in range(rng.randrange(1, 14)):
            action = rng.choice(["rerun", "rerun", "cancel"])
            live.command(Command(action, episode=rng.choice([*"12345", "failed"])))
            live.catch_up()
            live.measure()
        ending = rng.choice([signal.SIGINT, signal.SIGKILL])
        run.send_signal(ending)
        run.wait()

        saved = Saved(RUN)
        expected, times = last_results()
        assert {k: v for k, v in results(saved).items() if v[0] != "cancelled"} == expected
        assert saved.summary["episodes"] == len(expected)
        assert saved.summary["cancelled"] == len(results(saved)) - len(expected)
        counted = {row["id"]: row["ok"] for row in saved.rows if row["vf_tui"]["ended"] in times}
        assert counted == {name: status == "ok" for name, (status, _) in expected.items()}
        if ending == signal.SIGINT:
            assert_the_lone_file_agrees()
        for row, detail in saved.reader.details(saved.store.rows):
            if row.status == "ok":
                assert detail.main_trace.outcome.reward == row.reward

        live.catch_up()
        live.measure()
        with monkeypatch.context() as patch:
            patch.setattr(loading, "SKIM_BYTES", 0)
            skimmed = Saved(RUN)
        assert (skimmed.summary, skimmed.episodes) == (saved.summary, saved.episodes)
        assert live.store.totals == skimmed.store.totals == saved.store.totals
        assert [row.measurements and row.measurements.values for row in live.store.rows] == [
            facts and facts[0] for facts in measured(saved)
        ]
        if life == 3:
            server.answer = lambda body: "ok"
        run = start("--resume", RUN)
    assert run.wait() == 0
    assert Saved(RUN).summary["scored"] == 6
    assert_the_lone_file_agrees()


def test_a_resume_by_0_1_0_may_begin_an_episode_without_queueing_it_again(start, server, tmp_path):
    server.answer = lambda body: refuse(400)
    start(write_tasks(tmp_path, "a")).communicate()
    server.answer = lambda body: "ok"
    start("--resume", RUN).communicate()
    lines = (RUN / "events.jsonl").read_bytes().splitlines(keepends=True)
    place = next(n for n, line in enumerate(lines) if b"episode_requeued" in line)
    lines.insert(place + 1, lines[place - 1])
    (RUN / "events.jsonl").write_bytes(b"".join(lines))
    reader = JournalRun(Saved(RUN).reader.folder)
    reader.catch_up()
    assert (reader.store.totals.episodes, reader.store.totals.failed) == (1, 0)


def read_by_verifiers():
    from verifiers.v1.trace import WireTrace
    from verifiers.v1.utils.trace_store import read_episodes

    return {episode.id: episode.ok for episode in read_episodes(RUN, WireTrace)}


@needs_verifiers
def test_on_verifiers_too_and_verifiers_reads_the_rows(start, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "judge")
    server.answer = lambda body: "ok" if len(server.requests) == 1 else hang()
    run = start(
        ENVS / "on_verifiers.py", "-n", 2, "-c", 1, "--env.agent.harness.id", "on_verifiers"
    )
    first = saved_when(RUN, lambda saved: saved.summary["scored"] == 1 and server.in_flight)
    steer("rerun", "0")
    Saved(RUN).reader.command(Command("concurrency", 2))
    until(lambda: server.in_flight == 2)
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    saved = Saved(RUN)
    assert results(saved) == {"t0r0": results(first)["t0r0"], "t1r0": ("cancelled", None)}
    assert [a["traces"][0]["abandoned"] for a in saved.episodes[0]["attempts"]] == [False, True]
    assert_the_lone_file_agrees()
    assert read_by_verifiers() == {"t0r0": True, "t1r0": False}
