"""Every shape of a saved row, and what its tabs are filled with."""

import json
import random

import pytest

from support.recordings import START
from support.runs import Saved, command
from support.saved import said, v0_row, v1_episode, v1_trace, write
from vf_engine.read.analysis.groups import groups_of

FUNCTION = {"name": "add", "arguments": '{"a": 1}'}
ERROR = {"type": "ProviderError", "message": "no", "status_code": 429}


def saved(*records, **config):
    write("run/results.jsonl", *records)
    if config:
        write("run/metadata.json", config)
    return Saved("run")


@pytest.mark.parametrize(
    "call",
    [
        {"id": "c", "type": "function", "function": FUNCTION},
        json.dumps({"id": "c", "index": 0, "function": FUNCTION}),
        json.dumps({"id": "c", **FUNCTION}),
        {"id": "c", "name": "add", "arguments": {"a": 1}},
    ],
)
@pytest.mark.parametrize("named", [{}, {"tool_call_id": "c"}])
def test_a_tool_call_is_paired_with_its_result(call, named):
    completion = [
        {"role": "assistant", "tool_calls": [call]},
        said("tool", "2", tool_calls=None, **named),
        said("assistant", "two"),
    ]
    run = saved(v0_row(completion=completion))
    text = command("show", run.path).stdout
    assert 'add({"a": 1})\n\n[tool add]\n  2\n\n[assistant, turn 2]' in text
    assert [len(made["request"]["messages"]) for made in run.trace["calls"]] == [2, 4]


def test_what_a_v0_row_does_not_hold_is_null():
    run = saved(v0_row(), model="m", sampling_args={"extra_body": {"top_k": 3}, "seed": None})
    for key in ("truncated", "retried", "compactions", "input_tokens", "cost"):
        assert run.summary[key] is None
    (made,) = run.trace["calls"]
    assert (made["exact"], made["seconds"], made["usage"]) == (False, None, None)
    assert made["request"] == {"model": "m", "top_k": 3, "messages": v0_row()["prompt"]}
    assert run.trace["sampling"] == {"top_k": {"value": 3, "source": "run"}}


def test_totals_come_from_the_rows_and_not_the_metadata():
    failures = ["ModelError(Timeout('x'))", {"error": "ToolError", "error_chain_repr": "y"}]
    rows = [v0_row(0, 1), v0_row(1, -2.0), v0_row(2, None), v0_row(3, float("nan"))]
    rows += [v0_row(4, 0.5, error=error) for error in failures]
    summary = saved(*rows, avg_reward=9, num_examples=2, rollouts_per_example=1).summary
    assert [summary[key] for key in ("episodes", "failed", "scored", "reward")] == [6, 2, 2, -0.5]
    assert (summary["reward_with_failed"], summary["planned"]) == (0, None)


def test_strings_json_in_strings_and_missing_messages():
    plain = v0_row(0, prompt="Once upon", completion="a time")
    encoded = v0_row(1, metrics=json.dumps({"length": 3}))
    encoded |= {key: json.dumps(encoded[key]) for key in ("prompt", "completion")}
    repeated = v0_row(2)
    repeated["completion"].insert(0, repeated["prompt"][-1])
    run = saved(plain, encoded, repeated, {"id": 3, "reward": 1, "odd": {"a": 1}})
    first, second, third, fourth = (e["attempts"][0]["traces"][0] for e in run.episodes)
    assert first["calls"][0]["reply"] == said("assistant", "a time")
    assert (second["calls"][0]["reply"]["content"], second["metrics"]) == (
        "answer 1",
        {"length": 3},
    )
    assert len(third["calls"][0]["request"]["messages"]) == 2
    assert (fourth["calls"], [row.tally.turns for row in run.store.rows]) == ([], [1, 1, 1, 0])


def test_numbers_that_a_table_saved_as_text_or_with_a_point():
    assert saved(v0_row("7", "0.5"), v0_row(7.0, 1)).summary["reward"] == 0.75
    assert [row.id for row in Saved("run").store.rows] == ["t7r0", "t7r1"]
    text = json.dumps(v1_episode(v1_trace(3, 0.5)))
    for kind in (str, float):
        run = saved(json.loads(text, parse_int=kind, parse_float=kind))
        assert (run.episode["task"], run.summary["reward"], len(run.trace["calls"])) == (3, 0.5, 1)


def test_tasks_with_no_number_are_grouped_by_name_or_prompt():
    rows = [v0_row(task, example_id=None) for task in (7, 8, 7)]
    assert [row.id for row in saved(*rows).store.rows] == ["t0r0", "t1r0", "t0r1"]
    rows = [v0_row(example_id=name) for name in "aab"]
    assert [row.id for row in saved(*rows).store.rows] == ["t0r0", "t0r1", "t1r0"]


def test_each_generation_of_v1_gives_the_same_result():
    newest = v1_trace(3, 0.5)
    bare = {**newest, "rewards": {"a": 0.25, "b": 0.25}, "agent": {"model": "m"}}
    bare["timing"] = {"start": 5.0, "generation": {"start": 5.0, "end": 7.0}}
    del bare["ok"]
    oldest = {key: bare[key] for key in ("id", "nodes", "rewards")} | {"task": {"idx": 3}}
    oldest["nodes"] = [bare["nodes"][0], {**bare["nodes"][1], **bare["calls"][0], "time": None}]
    july = {"env": "quiz", "traces": [newest]}
    for record in (v1_episode(newest), july, bare, oldest):
        run = saved(record)
        assert (run.episode["task"], run.episode["status"], run.summary["reward"]) == (3, "ok", 0.5)
        assert (run.summary["input_tokens"], run.trace["reward"]) == (15, 0.5)
        assert run.trace["calls"][0]["request"]["messages"] == [said("user", "question 3")]


def test_the_reward_is_the_mean_over_scored_trainable_traces():
    weighted = {"a": {"score": 1, "weight": -0.5}, "b": {"score": 2, "weight": 1}, "c": None}
    judge = v1_trace(reward=9, name="judge")
    judge["agent"]["trainable"] = False
    traces = v1_trace(rewards=weighted), v1_trace(reward=0.5), v1_trace(reward=None), judge
    assert saved(v1_episode(*traces, v1_trace(reward=7, dropped="stale"))).summary["reward"] == 1
    assert saved(v1_episode(judge)).summary["reward"] == 9
    spoiled = v1_trace(rewards={"a": {"score": None, "weight": 1}, "b": {"score": 1, "weight": 1}})
    assert saved(v1_episode(spoiled)).summary["scored"] == 0


def test_retries_come_from_failed_calls_and_earlier_errors():
    trace = v1_trace(errors=[ERROR])
    trace["calls"].insert(0, {"error": ERROR, "time": {"start": START, "end": START}})
    run = saved(v1_episode(trace, errors=[{"type": "EnvError", "message": "flaky"}]))
    assert [retry["level"] for retry in run.episode["retries"]] == ["episode", "agent", "call"]
    assert (run.summary["retried"], run.summary["failed"], run.trace["error"]) == (1, 0, None)
    failed, answered = run.trace["calls"]
    assert failed["request"] == answered["request"] and failed["error"]["status_code"] == 429

    lost = v1_trace(ok=False, errors=[ERROR], rewards={})
    run = saved(v1_episode(lost | {"nodes": [], "calls": [{"error": ERROR}]}))
    assert (run.summary["retried"], run.store.rows[0].error) == (0, "ProviderError 429: no")
    assert run.trace["calls"][0]["request"]["messages"] is None


def test_an_agents_sampling_is_held_against_the_runs():
    trace = v1_trace()
    trace["agent"]["config"]["sampling"] = {"seed": 1, "top_p": 0.5, "style": {"tone": "dry"}}
    assert saved(v1_episode(trace)).trace["sampling"]["seed"]["source"] is None
    config = {"sampling": {"seed": 1, "top_p": 0.9}, "env": {"agent": {"sampling": {"top_p": 0.5}}}}
    write("run/configs/resolved/eval.json", config)
    assert Saved("run").trace["sampling"] == {
        "seed": {"value": 1, "source": "run"},
        "style.tone": {"value": "dry", "source": None},
        "top_p": {"value": 0.5, "source": None},
    }


def recursive_nodes(linked):
    def links(*pairs):
        return pairs if linked else ()

    call = [{"id": "c", "name": "rlm", "arguments": "{}"}]
    return [
        (None, said("system", "Work.")),
        (0, said("user", "Find it.")),
        (1, said("assistant", tool_calls=call)),
        (0, said("user", "Help.")),
        (3, said("assistant", "Here."), *links(("subagent_call", 2), ("agent_message", 10))),
        (2, said("tool", "Here.", tool_call_id="c")),
        (5, said("user", "Summarise.")),
        (6, said("assistant", ""), *links(("compaction_attempt", 2))),
        (6, said("assistant", "It is here."), *links(("compaction_attempt", 2))),
        (0, said("user", "So far: It is here.")),
        (9, said("assistant", "Found."), *links(("compaction", 8), ("subagent_return", 4))),
    ]


@pytest.mark.parametrize("linked", [True, False])
def test_compactions_and_sub_agents_are_declared_or_inferred(linked):
    run = saved(v1_episode(v1_trace(nodes=recursive_nodes(linked))))
    assert [(made["purpose"], made["subagent"]) for made in run.trace["calls"]] == [
        *(("turn", None), ("turn", 1), ("summary", None), ("summary", None), ("turn", None))
    ]
    attempts = [(c["accepted"], c["summary"], c["inferred"]) for c in run.trace["compactions"]]
    assert attempts == [(False, "", not linked), (True, "It is here.", not linked)]
    assert run.summary["compactions"] == 1


def test_a_quoted_answer_or_a_rewritten_reply_is_no_compaction():
    nodes = [
        (None, said("user", "Draft.")),
        (0, said("assistant", "A poem.")),
        (None, said("user", "Improve: A poem.")),
        (2, said("assistant", "A better poem.")),
    ]
    run = saved(v1_episode(v1_trace(nodes=nodes)))
    assert (run.summary["compactions"], run.trace["compactions"]) == (0, [])


def test_any_graph_gives_each_call_the_path_to_its_node():
    rng = random.Random(0)
    kinds = ("compaction", "compaction_attempt", "continuation", "subagent_call", "other")
    records = []
    for _ in range(300):
        size, nodes = rng.randint(2, 14), [(None, said("user", "0"))]
        for n in range(1, size):
            role = rng.choice(["assistant", "assistant", "user", "tool", "system"])
            calls = [{"id": rng.choice("ab"), "name": "f", "arguments": ""}] * rng.randint(0, 2)
            message = said(role, rng.choice([str(n), "1 2 3"]), tool_calls=calls)
            links = [(rng.choice(kinds), rng.randrange(size)) for _ in range(rng.randint(0, 2))]
            parent = rng.choice([n - 1, n - 1, rng.randrange(n), 0])
            nodes.append((parent, message, *links * (size % 2)))
        records.append(v1_episode(v1_trace(nodes=nodes)))
    run = saved(*records)
    assert not any(detail.problem for _, detail in run.reader.details(run.store.rows))
    for record, episode in zip(records, run.episodes, strict=True):
        (trace,), (ours,) = record["traces"], episode["attempts"][0]["traces"]
        for theirs, made in zip(trace["calls"], ours["calls"], strict=True):
            path, node = [], trace["nodes"][theirs["node"]]["parent"]
            while node is not None:
                path.insert(0, trace["nodes"][node]["message"]["content"])
                node = trace["nodes"][node]["parent"]
            assert [message["content"] for message in made["request"]["messages"]] == path


def mutated(value, rng):
    if rng.random() < 0.015:
        return rng.choice([None, 0, -1, 1e308, 10**30, "", "x", [], [None], {}, {"a": []}, True])
    if isinstance(value, dict):
        return {key: mutated(member, rng) for key, member in value.items() if rng.random() > 0.01}
    return [mutated(item, rng) for item in value] if isinstance(value, list | tuple) else value


def test_a_field_of_any_type_costs_at_most_its_own_line():
    rng = random.Random(1)
    timing = {"start_time": 5.0, "total": 2.0, "model": {"spans": [{"start": 5.0, "end": 6.0}]}}
    rich = v0_row(timing=timing, error={"error": "E"}, token_usage={"input_tokens": 1.0})
    for good in (rich, v1_episode(v1_trace(nodes=recursive_nodes(True), errors=[ERROR]))):
        run = saved(good, *(mutated(good, rng) for _ in range(400)))
        assert len(run.episodes) + len(run.reader.damage) == 401 and len(run.episodes) > 100
        assert run.reader.measure()
        assert command("show", run.path).returncode == 3


def test_no_header_value_or_key_is_shown():
    url = "https://user:hunter2@host/v1?key=hunter2"
    config = {"base_url": url, "env_args": {"judge_api_key": "hunter2", "max_tokens": 3}}
    config["sampling_args"] = {"extra_headers": {"X-Team": "hunter2"}}
    for record in (v0_row(), v1_episode(v1_trace())):
        run = saved(record, **config)
        shown = [run.reader.settings(), run.reader.raw(run.store.rows[0]), run.episodes]
        assert "hunter2" not in json.dumps(shown) + str(run.store.started)
        assert run.reader.settings()["env_args"]["max_tokens"] == 3


def test_a_secret_from_the_config_is_hidden_where_an_error_echoes_it():
    config = {"env_args": {"serper_key": "abc123abc123abc", "answer_key": "final_answer_column"}}
    config["client"] = {"headers": {"X-Auth": "Bearer team-0123456789"}}
    message = "x" * 280 + " team-0123456789 and abc123abc123abc"
    error = {"type": "ProviderError", "message": message}
    for record in (v0_row(error=message), v1_episode(v1_trace(ok=False, errors=[error]))):
        run = saved(record, **config)
        shown = json.dumps([run.reader.settings(), run.reader.raw(run.store.rows[0]), run.episodes])
        assert "team-" not in shown and "abc123" not in shown and "final_answer_column" in shown


def test_ids_that_contradict_the_rows_are_overruled():
    def rows(tasks):
        made = [v0_row(task, float(task == 0), id=place // 2) for place, task in enumerate(tasks)]
        return [{key: v for key, v in row.items() if key != "example_id"} for row in made]

    cycled = saved(*rows([0, 1, 2, 0, 1, 2]))
    assert [row.task for row in cycled.store.rows] == [0, 1, 2, 0, 1, 2]
    assert "inferred" in cycled.summary["caveat"]
    for tasks in ([0, 0, 1, 1, 2, 2], [0, 1, 2, 3, 4, 5]):
        run = saved(*rows(tasks))
        assert [row.task for row in run.store.rows] == [0, 0, 1, 1, 2, 2]
        assert run.summary["caveat"] is None


def test_tasks_that_only_share_an_index_stay_apart():
    mixed = saved(*map(v0_row, (0, "abc", -1, 1, "abc", 1)))
    assert [len(group.rows) for group in groups_of(mixed.store.rows)] == [1, 2, 1, 2]
    joined = saved(*(v1_episode(v1_trace(), env={"id": env}) for env in ("a", "a", "b")))
    assert [len(group.rows) for group in groups_of(joined.store.rows)] == [2, 1]
    assert joined.summary["env"] == "a, b"


def test_a_cause_keeps_its_status_and_its_exception():
    run = saved(v0_row(error='ModelError() -> BadRequestError("Error code: 400 - {}")'), v0_row())
    assert command("ls", "run", "--where", "error:400", "--json").stdout.count("\n") == 1
    assert "doesn't record retries" in command("ls", "run", "--where=-retried").stderr
    stderr = 'harness exited 1: ne 7, in f\n  File "a.py", line 2\nTypeError: no timeout\nmore'
    run = saved(v1_trace(ok=False, errors=[{"type": "HarnessError", "message": stderr}]))
    assert run.store.rows[0].error == "HarnessError: harness exited 1: TypeError: no timeout"


def test_what_is_missing_dropped_or_absurd_is_no_number():
    run = saved({"id": 0, "reward": 1e308, "token_usage": {"input_tokens": 5}})
    assert (run.summary["reward"], run.summary["output_tokens"]) == (None, None)
    assert [run.episodes[0][key] for key in ("turns", "retries")] == [None, None]
    (episode,) = saved(v1_trace(dropped="too stale")).episodes
    (trace,) = episode["attempts"][0]["traces"]
    assert (episode["reward"], trace["reward"], trace["stop"]) == (None, None, "dropped: too stale")


def test_a_config_that_is_written_after_the_rows_is_taken_up():
    reader = saved(v0_row()).reader
    write("run/metadata.json", {"env": "quiz", "num_examples": 1, "rollouts_per_example": 1})
    reader.catch_up()
    assert (reader.store.started.env, reader.store.status) == ("quiz", "finished")
