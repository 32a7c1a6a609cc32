"""What a saved verifiers episode counts as: its reward, its tokens, and what it said once."""

import json

import pytest

from support.runs import Saved, command
from support.saved import said, v0_row, v1_episode, v1_trace, write
from vf_engine.read.formats.saved.records import usage_of

OVERFLOW = {"type": "ProviderError", "message": "maximum context length", "status_code": 400}
RIGHT = {"score": 1, "weight": 1}


def run_of(*traces):
    return Saved(write("traces.jsonl", *map(v1_episode, traces)))


def unanswered(error):
    return {"nodes": [], "calls": [{"error": error}], "rewards": {"right": {"score": 0}}}


@pytest.mark.parametrize(
    ("fields", "status", "reward"),
    [
        ({"rewards": {}, "info": {"scoring_skipped": "truncated"}}, "ok", 0),
        (
            {
                "rewards": {},
                "info": {"scoring_skipped": "timeout"},
                "stop_condition": "finalize_timeout",
            },
            *("ok", 0),
        ),
        ({"info": {"scoring_skipped": "truncated"}}, "ok", 1),
        ({"rewards": {}}, "ok", None),
        ({"dropped": "no signal"}, "ok", None),
        ({"dropped": "", "rewards": {}, "info": {"scoring_skipped": "timeout"}}, "ok", None),
        ({"stop_condition": "scoring_timeout", "rewards": {"right": None}}, "failed", None),
        ({"stop_condition": "scoring_timeout", "rewards": {"a": RIGHT, "b": None}}, "failed", None),
        ({"stop_condition": "finalize_timeout", "rewards": {}}, "failed", None),
        ({"stop_condition": "finalize_timeout"}, "ok", 1),
        ({"stop_condition": "scoring_timeout"}, "ok", 1),
        (unanswered(OVERFLOW), "failed", None),
        (
            {**unanswered({"type": "CancelledError"}), "stop_condition": "agent_timeout"},
            "failed",
            None,
        ),
        ({"calls": [{"node": 1}, {"error": OVERFLOW}]}, "ok", 1),
        ({"calls": [{"error": OVERFLOW}, {"node": 1}]}, "ok", 1),
    ],
)
@pytest.mark.parametrize("is_bare", [True, False])
def test_the_row_and_the_transcript_agree_on_the_verdict(fields, status, reward, is_bare):
    trace = v1_trace() | fields
    run = Saved(write("traces.jsonl", trace if is_bare else v1_episode(trace)))
    ((row, detail),) = run.reader.details(run.store.rows)
    (outcome,) = (trace.outcome for trace in detail.traces.values())
    assert (row.status, row.reward, bool(row.error)) == (status, reward, status == "failed")
    assert (outcome.ok, outcome.reward, bool(outcome.errors)) == (
        *(status == "ok", reward, status == "failed"),
    )
    assert detail.attempts[-1].end.ok == (status == "ok")


def test_skipped_scoring_and_timeouts_lower_the_means():
    summary = run_of(
        v1_trace(0, 1),
        v1_trace(1, None, info={"scoring_skipped": "truncated"}, stop_condition="max_turn_tokens"),
        v1_trace(2, 1, dropped="the judge abstained"),
        v1_trace(3, None, stop_condition="scoring_timeout"),
    ).summary
    assert (summary["reward"], summary["reward_with_failed"]) == (0.5, 1 / 3)
    assert (summary["scored"], summary["failed"], summary["truncated"]) == (2, 1, 1)


def test_a_judges_tokens_do_not_pass_for_the_total():
    judged = {"extra_usage": [{"prompt_tokens": 387, "completion_tokens": 24}]}
    alone = run_of(v1_trace(calls=[], **judged)).summary
    assert (alone["input_tokens"], alone["output_tokens"]) == (None, None)
    whole = run_of(v1_trace(**judged)).summary
    assert (whole["input_tokens"], whole["tokens_estimated"]) == (402, False)
    assert run_of(v1_trace(), v1_trace(1, calls=[])).summary["tokens_estimated"]
    usage = {"input_tokens": 5, "output_tokens": 1}
    old = Saved(write("results.jsonl", v0_row(token_usage=usage), v0_row(1)).rename("old"))
    assert old.summary["tokens_estimated"]


@pytest.mark.parametrize(("reasoning", "output"), [(900, 910), (4, 10)])
def test_reasoning_tokens_count_once(reasoning, output):
    usage = {"prompt_tokens": 1, "completion_tokens": 10, "reasoning_tokens": reasoning}
    assert run_of(v1_trace(calls=[{"node": 1, "usage": usage}])).summary["output_tokens"] == output
    assert usage_of(usage).completion_tokens == output


def graph(*nodes):
    """An assistant's message that is followed by True was sent by the harness, not sampled."""
    trace = v1_trace(nodes=[node[:2] for node in nodes])
    for position, node in enumerate(nodes):
        trace["nodes"][position]["sampled"] &= len(node) == 2
    trace["calls"] = [made for made in trace["calls"] if trace["nodes"][made["node"]]["sampled"]]
    return trace


def calling(arguments, call_id="c1", **more):
    calls = [{"id": call_id, "name": "look", "arguments": arguments}]
    return said("assistant", tool_calls=calls, **more)


def times_shown_and_found(word):
    shown = command("show", "traces.jsonl", "t0r0").stdout
    found = command("grep", word, "traces.jsonl").stdout
    return shown.count(word), found.count(word)


@pytest.mark.parametrize(
    ("reply", "echo"),
    [
        (calling('{"at": "needle"}', reasoning_content="hm"), calling('{"at":"needle"}')),
        (calling('{"at": "needle"}'), calling('{"at":"needle"}', "renamed", content="")),
        (said("assistant", "<think>hm</think>\nneedle\n"), said("assistant", "needle")),
    ],
)
def test_a_reply_that_is_sent_back_in_other_words_appears_once(reply, echo):
    asked, more, done = said("user", "go"), said("user", "more"), said("assistant", "done")
    run = run_of(graph((None, asked), (0, reply), (0, echo, True), (2, more), (3, done)))
    assert times_shown_and_found("needle") == (1, 1)
    # The request still shows what was sent.
    assert "hm" not in json.dumps(run.trace["calls"][1]["request"]["messages"])


def test_a_history_that_is_sent_again_without_its_reasoning_appears_once():
    result = said("tool", "needle", tool_call_id="c1")
    run_of(
        graph(
            (None, said("user", "go")),
            (0, calling("{}", reasoning_content="hm")),
            (1, result),
            (2, said("assistant", "found", reasoning_content="hm")),
            (0, calling("{}"), True),
            (4, result),
            (5, said("assistant", "found"), True),
            (6, said("user", "more")),
            (7, said("assistant", "done")),
        )
    )
    assert times_shown_and_found("needle") == (1, 1)


def test_a_reply_that_was_replaced_or_sampled_again_is_no_echo():
    asked, reply = said("user", "go"), said("assistant", "a needle")
    other = said("assistant", "no needle here")
    run_of(graph((None, asked), (0, reply), (0, other, True), (2, asked), (3, said("assistant"))))
    assert times_shown_and_found("needle") == (2, 2)
    run_of(graph((None, asked), (0, reply), (0, reply)))
    assert times_shown_and_found("needle") == (2, 2)


def test_a_sub_agent_is_found_behind_an_echoed_call():
    run = run_of(
        graph(
            (None, said("user", "go")),
            (0, calling('{"a": 1}')),
            (None, said("user", "a part")),
            (2, said("assistant", "its answer")),
            (0, calling('{"a":1}'), True),
            (4, said("tool", "its answer", tool_call_id="c1")),
            (5, said("assistant", "done")),
        )
    )
    ((_, detail),) = run.reader.details(run.store.rows)
    assert [thread.is_inferred for thread in detail.traces[0].threads.values()] == [False, True]


@pytest.mark.parametrize("is_declared", [True, False])
def test_compactions_that_no_harness_declared_are_counted_as_inferred(is_declared):
    nodes = [
        (None, said("system", "Be brief.")),
        (0, said("user", "go")),
        (1, said("assistant", "working")),
        (2, said("user", "summarise")),
        (3, said("assistant", "the gist"), *([("compaction_attempt", 2)] if is_declared else [])),
        (0, said("user", "So far: the gist")),
        (5, said("assistant", "done"), *([("compaction", 4)] if is_declared else [])),
    ]
    spent = run_of(v1_trace(nodes=nodes)).store.spent
    assert (spent.compactions, spent.inferred_compactions) == (1, 0 if is_declared else 1)


def own(name, reward, run="a", **more):
    cancelled = {"ok": False, "errors": [{"type": "Cancelled"}]} if reward is None else {}
    trace = v1_trace(nodes=[(None, said("user", "go")), (0, said("assistant", f"got {reward}"))])
    trace["rewards"] = {"right": reward}
    return {"id": name, **v1_episode(trace, run={"id": run}), **cancelled, **more}


def test_a_lone_copy_of_our_own_rows_takes_their_ids_and_tallies():
    tally = {"turns": 7, "input_tokens": 70, "cost": 0.5, "retries": 2, "compactions": 1}
    run = Saved(write("copy.jsonl", own("t3r1", 1, vf_tui={"tally": tally}), own("t3r0", 0)))
    assert [(row.id, row.tally.turns) for row in run.store.rows] == [("t3r1", 7), ("t3r0", 1)]
    summary = [run.summary[key] for key in ("input_tokens", "cost", "retried", "compactions")]
    assert summary == [85, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("rewards", "stands"),
    [([1, 0], 0), ([1, None], 1), ([None, 1], 1), ([0, None, 1, None], 1), ([None, None], None)],
)
def test_an_episode_that_was_played_again_counts_once(rewards, stands):
    path = write("copy.jsonl", own("t3r0", rewards[0]), own("t4r0", None))
    watched = Saved(path)
    watched.reader.measure()
    write(path, *(own("t3r0", reward) for reward in rewards[1:]), append=True)
    for run in (watched, Saved(path)):
        run.reader.catch_up(), run.reader.measure()
        totals, row = run.store.totals, run.store.rows[0]
        assert [each.id for each in run.store.rows] == ["t3r0", "t4r0"]
        assert (totals.episodes, totals.reward) == (int(stands is not None), stands)
        assert run.store.spent.turns == 2 and row.measurements
        assert run.reader.raw(row)["traces"][0]["rewards"] == {"right": stands}
    assert command("grep", "got", path).stdout.count("t3r0") == 1


def test_two_of_our_runs_in_one_file_keep_all_their_episodes():
    run = Saved(write("both.jsonl", own("t0r0", 1), own("t0r0", 0, run="b")))
    assert [(row.id, row.reward) for row in run.store.rows] == [("t0r0", 1), ("t0r1", 0)]
