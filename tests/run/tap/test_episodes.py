"""How a tap makes episodes of requests."""

import json
import random
import threading

import pytest

from support.runs import Saved
from support.server import DONE, Raw, Say, call, delta, in_turn, refuse
from vf_engine.llm.dialects import dialect_of
from vf_engine.llm.wire import tool_call
from vf_engine.read.formats.journal import loading
from vf_engine.run.tap import episode as tapped_episode

LONG = "The ledger balances, but for one invoice."


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


def used(name, result, **arguments):
    """The first turn's tool call and its result, as a program sends them back."""
    made = tool_call("call_1_0", name, json.dumps(arguments, indent=1))
    answer = {"role": "tool", "tool_call_id": "call_1_0", "content": result}
    return {"role": "assistant", "tool_calls": [made]}, answer


def turns(saved):
    return {row.id: row.tally.turns for row in saved.store.rows}


def details(saved):
    return [detail for _, detail in saved.reader.details(saved.store.rows)]


@pytest.mark.parametrize("words", [["same"], ["a", "b", "a b"]], ids=["alike", "varied"])
def test_interleaved_rollouts_stay_apart(tap, server, words):
    rng = random.Random(0)
    chats = [[f"task {number % 3}"] for number in range(12)]
    going, ended = [*chats], []
    while going:
        chat, reply = rng.choice(going), rng.choice(words)
        server.answer = lambda body, reply=reply: reply
        tap.chat(*chat)
        chat += [reply, "go on"]
        if len(chat) > 7:
            going = [each for each in going if each is not chat]
            ended.append(chat[:-1])
    saved = tap.end()
    assert turns(saved) == {f"t{task}r{rollout}": 4 for task in range(3) for rollout in range(4)}
    recorded = [
        [node["message"]["content"] for node in row["traces"][0]["nodes"]] for row in saved.rows
    ]
    assert sorted(recorded) == sorted(ended)


def test_alike_rollouts_are_told_apart_by_their_settings(tap):
    for messages in (["q"], ["q", "ok", "more"]):
        for seed in (1, 2):
            tap.chat(*messages, seed=seed)
    seeds = [[r.settings["seed"] for r in each.requests.values()] for each in details(tap.end())]
    assert seeds == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    "later",
    [
        ["q", f"  {LONG}\n", "more"],
        ["q", "one invoice", "more"],
        ["q", LONG, "more", "an answer that the program wrote", "again"],
        [said(LONG), user("the older messages were dropped")],
        [system("it is noon"), user("q"), said(LONG), user("more")],
    ],
    ids=["spaced", "cut", "added to", "trimmed", "new system prompt"],
)
def test_a_history_that_the_program_changed_is_followed(tap, server, later):
    server.answer = in_turn(Say(LONG, reasoning="hm"), "Another rollout's reply.", "done")
    tap.chat("q"), tap.chat("q"), tap.chat(*later)
    assert turns(tap.end()) == {"t0r0": 2, "t0r1": 1}


def test_examples_in_a_prompt_join_no_episode(tap):
    tap.chat("example")
    tap.chat("example", "a worked answer", "first"), tap.chat("other", "ok", "second")
    assert turns(tap.end()) == {"t0r0": 1, "t1r0": 1, "t2r0": 1}


def test_the_next_turn_may_come_before_the_stream_has_closed(tap, server):
    server.answer = in_turn(Raw([delta("stop", content="one") + DONE, threading.Event()]), "two")
    body = {"model": "m", "messages": [user("q")]}
    with tap.http.stream("POST", f"{tap.url}/chat/completions", json=body) as response:
        arriving = response.iter_raw()
        next(arriving)
        tap.chat("q", "one", "more")
    saved = tap.end()
    assert turns(saved) == {"t0r0": 2} and len(saved.rows[0]["traces"][0]["nodes"]) == 4


def test_previous_response_id_joins_turns_and_their_transcript(tap, server):
    def answer(body):
        response = dialect_of("/responses").response("m", said("same"), None, None)
        return Raw([json.dumps({**response, "id": f"r{len(server.requests)}"}).encode()])

    server.answer = answer
    for text, earlier in (("q", None), ("q", None), ("left", "r1"), ("right", "r2"), ("end", "r3")):
        tap.post("/responses", instructions="Be brief.", input=text, previous_response_id=earlier)
    saved = tap.end()
    texts = [[n["message"]["content"] for n in row["traces"][0]["nodes"]] for row in saved.rows]
    assert texts == [
        ["Be brief.", "q", "same", "left", "same", "end", "same"],
        ["Be brief.", "q", "same", "right", "same"],
    ]
    first = details(saved)[0]
    assert first.body(first.requests[2]) == server.bodies[4]


def test_a_body_sent_again_after_a_failure_is_a_retry(tap, server):
    server.answer = in_turn(refuse(429), refuse(500), "ok")
    assert [tap.chat("q").status_code for _ in range(4)] == [429, 500, 200, 200]
    saved = tap.end()
    assert [(row.status, row.tally.retries) for row in saved.store.rows] == [("ok", 2), ("ok", 0)]


def test_alike_rollouts_that_fail_are_not_each_others_retries(tap, server):
    tap.chat("q"), tap.chat("q")
    server.answer = lambda body: refuse(500)
    for count in "001122":
        for messages in (["q", "ok", "more"], ["other"]):
            tap.chat(*messages, headers={"x-stainless-retry-count": count})
    rows = tap.end().store.rows
    assert [row.status for row in rows] == ["failed"] * 4
    assert sum(row.tally.retries for row in rows) == 8


def test_a_sub_agent_is_inferred_from_its_callers_arguments(tap, server):
    errand = "Count the unpaid invoices"
    server.answer = in_turn(call("delegate", task=errand), "ok", "three", "done")
    tap.chat("Audit")
    tap.chat(f"{errand} in March")
    tap.chat(system("You help."), user(f"Your task: {errand}"))
    tap.chat("Audit", *used("delegate", "three", task=errand))
    saved = tap.end()
    assert turns(saved) == {"t0r0": 3, "t1r0": 1}
    assert [t.is_inferred for t in details(saved)[0].traces[0].threads.values()] == [False, True]


@pytest.mark.parametrize("name", [None, "named"])
@pytest.mark.parametrize("asked", ["Summarize the above.", "And the total?"])
def test_a_compaction_is_inferred_and_a_judge_is_not_one(tap, server, asked, name):
    server.answer = in_turn("ok", LONG, "done")
    for messages in (["q"], ["q", "ok", asked], [f"Consider this: {LONG}"]):
        tap.chat(*messages, episode=name)
    saved, is_one = tap.end(), asked.startswith("Summarize")
    assert saved.summary["inferred_compactions"] == is_one
    assert len(saved.episodes) == (1 if is_one or name else 2)
    triggers = [each.start.trigger for each in details(saved)[0].traces[0].root.compactions]
    assert triggers == ["inferred"] * is_one


def test_headers_and_rewards_make_it_exact(tap):
    tap.chat("q", episode="a"), tap.chat("q", episode="b")
    tap.chat("q", "ok", "more", episode="a")
    tap.chat("Grade it", episode="a", model="judge")
    tap.chat("Play a user", episode="a", headers={"X-Agent": "customer"})
    assert tap.reward("a", 0.5).status_code == 200 and tap.reward("c", 1).status_code == 404
    for bad in ("0.5", None, [1], 1e300):
        assert tap.reward("b", bad).status_code == 400
    saved = tap.end()
    rows = [(row.id, row.reward, row.stops) for row in saved.store.rows]
    assert rows == [("t0r0", 0.5, ("reward_posted",)), ("t0r1", None, ("inferred_end",))]
    assert turns(saved) == {"t0r0": 4, "t0r1": 1}
    agents = {name: spec.model for name, spec in saved.store.started.agents.items()}
    assert agents == {"agent": "m", "agent2": "judge", "customer": "m"}
    assert Saved(saved.path / "traces.jsonl").summary["reward"] == saved.summary["reward"] == 0.5


@pytest.mark.parametrize("skim_bytes", [0, 1 << 30], ids=["skimmed", "read"])
def test_what_comes_late_reopens_an_episode(new_tap, server, monkeypatch, skim_bytes):
    def ended(status):
        return tap.when(lambda saved: saved.store.rows[0].status == status)

    monkeypatch.setattr(loading, "SKIM_BYTES", skim_bytes)
    monkeypatch.setattr(tapped_episode, "RETRY_SECONDS", 0)
    go_on = threading.Event()
    late = Say("late").raw({"messages": []})
    server.answer = in_turn("ok", refuse(500), Raw([late.pieces[1], go_on, *late.pieces[2:]]))
    tap = new_tap("--end-after", 0.01)
    tap.chat("q", episode="a")
    follower = ended("ok").reader
    tap.chat("q", "ok", "more", episode="a")
    assert ended("failed").summary["failed"] == 1
    body = server.raw_bodies[1]
    url, headers = f"{tap.url}/chat/completions", {"X-Episode": "a"}
    with tap.http.stream("POST", url, content=body, headers=headers) as response:
        saved = tap.when(
            lambda s: s.store.running and s.store.rows[0].progress.now.kind == "generating"
        )
        assert (saved.summary["episodes"], saved.summary["failed"]) == (0, 0)
        assert details(saved)[0].traces[0].outcome is None and not saved.reader.damage
        go_on.set()
        response.read()
    ended("ok")
    tap.reward("a", 0.25), tap.reward("a", 1)
    saved = tap.end()
    follower.catch_up()
    for reader in (saved.reader, follower):
        reader.measure()
        (row,), totals = reader.store.rows, reader.store.totals
        assert (totals.episodes, totals.failed, totals.reward, row.plays) == (1, 0, 1, 1)
        assert (reader.store.spent.turns, reader.store.spent.retries, reader.damage) == (2, 1, [])
        assert len(row.measurements.latencies) == 2 and row.measurements.wasted is None
    assert len(saved.rows) == len(saved.episode["attempts"]) == 1


def test_an_episode_waits_for_its_tool(new_tap, server):
    server.answer = in_turn(call("slow"), "ok")
    tap = new_tap("--end-after", 0.01)
    tap.chat("first"), tap.chat("second")
    store = tap.when(lambda saved: saved.store.done).store
    assert (store.rows[0].progress.now.detail, store.rows[1].status) == ("slow", "ok")
    assert store.planned is None and store.seconds_left(store.last_time) is None


def test_verifiers_reads_the_rows(tap, server):
    from verifiers.v1.trace import WireTrace
    from verifiers.v1.utils.trace_store import read_episodes

    server.answer = in_turn(call("look"), Say("seen", reasoning="hm"), refuse(400))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    opening = user([{"type": "text", "text": "What is it?"}, image])
    tools = [{"type": "function", "function": {"name": "look"}}]
    tap.chat(opening, tools=tools, episode="a", top_k=3)
    tap.chat(opening, *used("look", "a cat"), tools=tools, episode="a")
    tap.reward("a", 0.5), tap.chat("fails")
    good, bad = read_episodes(tap.end().path, WireTrace)
    assert (good.ok, bad.ok) == (True, False)
    assert (good.traces[0].reward, good.traces[0].last_reply) == (0.5, "seen")
