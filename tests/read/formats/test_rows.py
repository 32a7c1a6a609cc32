"""Rows of conversations, NeMo Gym's rollouts, and our own export."""

import gzip
import json
import random
import sys
from io import BytesIO
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from support.drawing import draw_every_tab
from support.other_logs import (
    gym_row,
    inspect_sample,
    verl_row,
    write_eval,
    write_json,
    write_trial,
)
from support.recordings import Replay
from support.runs import Saved, command
from support.saved import said, v0_row, write
from vf_engine.errors import InputError
from vf_engine.read.catalog import Catalog
from vf_engine.read.formats.conversations.flat_text import split_turns
from vf_engine.read.formats.jsonl import stream
from vf_engine.read.formats.opening import open_run
from vf_tui.screens.browser.rows import Order, runs_by_env


def chat(question="2+2?", **more):
    return {"messages": [said("user", question), said("assistant", "Four.")], **more}


def write_parquet(path, *rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pyarrow.Table.from_pylist(list(rows)), path)


def ids(path, *flags):
    return [
        json.loads(line)["id"] for line in command("ls", path, "--json", *flags).stdout.splitlines()
    ]


def test_every_container_gives_the_same_episodes():
    rows = [chat(f"Q{n // 2} é", reward=n / 4, level=n, source="web") for n in range(4)]
    write("a.jsonl", *rows)
    write_json("a.json", rows)
    write_parquet("a.parquet", *rows)
    Path("a.json.gz").write_bytes(gzip.compress(json.dumps(rows).encode()))
    expected = Saved("a.jsonl").episodes
    assert [each["id"] for each in expected] == ["t0r0", "t0r1", "t1r0", "t1r1"]
    for name in ("a.json", "a.parquet", "a.json.gz"):
        assert Saved(name).episodes == expected
    assert ids("a.parquet", "--where", "data.level>1 data.source:web said:four") == ["t1r0", "t1r1"]


@pytest.mark.parametrize(
    "row",
    [
        {"conversations": [{"from": "human", "value": "Q"}, {"from": "gpt", "value": "A"}]},
        {"messages": [said("user", "Q")], "response": "A"},
        {"messages": json.dumps([said("user", "Q"), said("assistant", "A")])},
        {"messages": [said("user", [{"type": "text", "value": "Q"}]), said("assistant", "A")]},
        {"prompt": "Q", "chosen": [said("user", "Q"), said("assistant", "A")], "rejected": "B"},
        {"instruction": "Q", "input": "", "output": "A"},
        {"prompt": "Q", "completion": "A", "step": 3},
    ],
)
def test_shapes(row):
    run = Saved(write_json("a.json", [row]))
    ((_, detail),) = run.reader.details(run.store.rows)
    assert [(each.role, each.text) for each in detail.messages.values()] == [
        ("user", "Q"),
        ("assistant", "A"),
    ]
    assert [call["exact"] for call in run.trace["calls"]] == [False]
    assert (run.summary["reward"], run.summary["input_tokens"], run.summary["retried"]) == (
        None,
    ) * 3
    draw_every_tab(run)


def test_sharegpt_tools():
    turns = [
        ("human", "Q"),
        ("function_call", '{"name": "add", "arguments": {"a": 1}}'),
        ("observation", "2"),
        ("gpt", "A"),
    ]
    row = {
        "conversations": [{"from": a, "value": b} for a, b in turns],
        "tools": '[{"name": "add"}]',
    }
    first, _ = Saved(write_json("a.json", [row])).trace["calls"]
    assert first["request"]["tools"][0]["function"]["name"] == "add"
    assert [(each["name"], each["message"]["content"]) for each in first["tool_results"]] == [
        ("add", "2")
    ]


def test_trl_has_parts_and_no_total_until_one_is_chosen():
    for step in (1, 2):
        row = {
            "step": step,
            "prompt": "Q",
            "completion": "A",
            "correct": step / 2,
            "brief": float("nan"),
            "advantage": 0.0,
        }
        write_parquet(f"out/completions/completions_0000{step}.parquet", row)
    run = Saved("out")
    assert (run.summary["engine"], run.summary["scored"]) == ("TRL", 0)
    assert [each["step"] for each in run.episodes] == [1, 2]
    (trace,) = run.episodes[0]["attempts"][0]["traces"]
    assert trace["rewards"] == {"correct": {"score": 0.5, "weight": None}, "brief": None}
    assert (
        json.loads(command("summary", "out", "--json", "--reward", "correct").stdout)["reward"]
        == 0.75
    )
    assert "no weights: correct 0.50, brief unscored" in command("show", "out", "t0r0").stdout
    refused = command("ls", "out", "--reward", "corect")
    assert refused.returncode == 2 and "correct" in refused.stderr


def test_verl_takes_steps_from_names_labels_its_guesses_and_is_followed():
    write("val/10.jsonl", verl_row(output="Hm.\nuser\nWell?\nassistant\nFour.", acc=True))
    write("val/2.jsonl", verl_row(score=0.0, acc=False))
    run = Saved("val")
    assert [(e["step"], e["kind"], e["turns"]) for e in run.episodes] == [
        (2, "eval", 1),
        (10, "eval", 2),
    ]
    assert run.summary["caveat"] == "turns are guessed from flat text"
    assert "guessed" in command("show", "val", "t0r1").stdout
    chosen = Saved("val", "acc")
    write("val/11.jsonl", verl_row(score=0.0, acc=True, step=12))
    chosen.reader.catch_up()
    assert [(row.cohort.step, row.reward) for row in chosen.store.rows] == [
        (2, 0),
        (10, 1),
        (12, 1),
    ]


def test_a_role_in_a_reply_is_no_turn_unless_the_model_speaks_again():
    _, replies = split_turns("user\nList them\nassistant\n", "admin\nuser\nguest")
    assert replies == [said("assistant", "admin\nuser\nguest")]
    assert split_turns("Who is the\nuser\n", "Me") is None


def test_a_table_that_is_written_anew_is_read_anew_and_one_cut_short_is_partial():
    run = Saved(write_json("a.json", [chat()]))
    path = write_json("a.json", [chat(), chat(), chat()])
    run.reader.catch_up()
    assert len(run.store.rows) == 3
    path.write_text(path.read_text()[:-20])
    run = Saved(path)
    assert len(run.store.rows) == 2 and "cut short" in run.reader.damage[0].why


def test_parquet_without_its_extra_says_what_to_install(monkeypatch):
    write_parquet("a.parquet", chat())
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"vf-tui\[parquet\]"):
        open_run("a.parquet")


def test_the_stream_finds_each_item_wherever_its_reads_end(monkeypatch):
    dice = random.Random(0)
    atoms = ['é\\"]', "x" * 40, 1234567.5e-3, True, None, {}, [], -1]
    for _ in range(300):
        monkeypatch.setattr(stream, "_FIRST_BYTES", dice.randint(3, 30))
        items = [
            dice.choice([*atoms, {"k": dice.sample(atoms, 3)}]) for _ in range(dice.randrange(8))
        ]
        data = json.dumps(
            items, indent=dice.choice([None, 1]), ensure_ascii=dice.random() < 0.5
        ).encode()
        assert [*map(json.loads, stream.JsonStream(BytesIO(data), 999).items())] == items
        with pytest.raises(ValueError, match=r"cut short|not valid JSON"):
            list(stream.JsonStream(BytesIO(data[: dice.randrange(len(data))]), 999).items())


def test_nemo_gym_joins_failures_to_their_rollouts():
    failure = {"_ng_failure_class": "timeout", "_ng_rollout_index": 1, "error": "too slow"}
    write(
        "gym/out_failures.jsonl",
        failure | {"_ng_task_index": 4},
        *[failure | {"_ng_task_index": 5}] * 2,
    )
    write("gym/out_materialized_inputs.jsonl", {"responses_create_params": {"input": "Q"}})
    write("gym/out.jsonl", gym_row(4, 1), gym_row(4, 0, 0.0))
    run = Saved("gym")
    rows = [(each["id"], each["status"], len(each["attempts"])) for each in run.episodes]
    assert rows == [("t4r1", "ok", 2), ("t5r1", "failed", 2), ("t4r0", "ok", 1)]
    assert [run.summary[key] for key in ("reward", "retried", "input_tokens")] == [0.5, 2, 60]
    first, last = run.episodes[0]["attempts"][1]["traces"][0]["calls"]
    assert (
        first["reply"]["reasoning_content"] == "I should add."
        and first["request"]["temperature"] == 0.5
    )
    assert (first["tool_results"][0]["message"]["content"], last["reply"]["content"]) == (
        "4",
        "Four.",
    )
    draw_every_tab(run)


def test_our_export_reopens_whole(demo_events):
    Replay("run", demo_events)
    exported = command("export", "run", "--format", "jsonl").stdout
    Path("export.jsonl").write_text(exported)
    again = command("export", "export.jsonl", "--format", "jsonl").stdout
    for old, new in zip(exported.splitlines(), again.splitlines(), strict=True):
        assert json.loads(new) == json.loads(old) | {"worker": None}
    original, reopened = Saved("run"), Saved("export.jsonl")
    for key in (
        "env",
        "episodes",
        "failed",
        "reward",
        "truncated",
        "retried",
        "compactions",
        "stops",
        "input_tokens",
    ):
        assert reopened.summary[key] == original.summary[key]
    draw_every_tab(reopened)
    part = next(iter(json.loads(exported.splitlines()[0])["rewards"]))
    assert Saved("run", part).summary["reward"] == Saved("export.jsonl", part).summary["reward"]
    assert Saved("run", part).summary["reward"] != original.summary["reward"]


def test_tasks_pair_across_tools():
    write_eval("a.eval", [inspect_sample(1, metadata={"level": 1}), inspect_sample(2)])
    write("b.jsonl", *(chat(f"Question {n}?", answer="4", reward=0, pred=n) for n in (2, 1)))
    report = json.loads(command("compare", "a.eval", "b.jsonl", "--json").stdout)
    assert report["paired_by"] == {"content": 2}


def test_a_repository_is_searched_for_all_of_them_and_for_nothing_else():
    write_eval("repo/logs/a.eval", [inspect_sample()])
    write_trial("repo/jobs/job", "a__1111111", {"reward": 1})
    write("repo/gym/out.jsonl", gym_row())
    write("repo/gym/out_failures.jsonl", {"_ng_failure_class": "timeout"})
    write("repo/verl/1.jsonl", verl_row())
    write("repo/old/results.jsonl", v0_row())
    write_json("repo/data/chats.json", [chat()])
    write("repo/data/tasks.jsonl", {"messages": [said("user", "Q")]})
    write_json("repo/config.json", {"reward": "exact", "messages": {"hello": "Hallo"}})
    catalog = Catalog([Path("repo")])
    catalog.work(60)
    found = sorted(run.started.engine for run in catalog.listings.values())
    assert found == ["Harbor", "Inspect", "NeMo Gym", "conversations", "verifiers 0.1", "verl"]


def test_the_browser_sorts_with_unknown_rewards_last():
    for name, reward in (("low", 0.1), ("none", None), ("high", 0.9)):
        write(f"runs/{name}.jsonl", chat(reward=reward))
    catalog = Catalog([Path("runs")])
    catalog.work(60)

    def names(order):
        envs = runs_by_env(catalog.listings.values(), "", order)
        return [run.path.stem for runs in envs.values() for run in runs]

    assert names(Order("reward")) == ["high", "low", "none"]
    assert names(Order("reward", is_reversed=True)) == ["low", "high", "none"]


def test_an_export_with_no_task_data_keeps_its_ids_and_failures():
    """As 0.1.0 writes it."""
    write(
        "export.jsonl",
        chat(id="t2r0", task=2, rollout=0, status="ok", reward=1.0, other_agents=[]),
        chat(id="t2r1", task=2, rollout=1, status="failed", reward=None, other_agents=[]),
    )
    summary = Saved("export.jsonl").summary
    assert ids("export.jsonl") == ["t2r0", "t2r1"]
    assert (summary["failed"], summary["reward"]) == (1, 1.0)
