"""What commands print: all that was saved, as it was written, and a word where some is lost."""

import csv
import io
import json
import random
import sys
import tracemalloc
from pathlib import Path

import pytest

from support.recordings import Replay
from support.runs import Saved, command
from support.saved import (
    compress,
    lines,
    said,
    training_episode,
    v0_row,
    v1_episode,
    v1_trace,
    write,
)
from vf_engine.read.analysis import fields
from vf_engine.read.analysis.columns import Column, sorted_rows
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_engine.read.analysis.reports import chat_report, summary_report
from vf_engine.read.analysis.results import finish
from vf_tui.cli.commands import show
from vf_tui.cli.where import selected
from vf_tui.render import csv_table
from vf_tui.render.json_text import json_pieces, json_text
from vf_tui.render.numbers import money, score, signed
from vf_tui.render.overview import overview_text
from vf_tui.render.safe import UNSAFE
from vf_tui.screens.episode.header import tab_buttons

TRANSCRIPTS = [("show",), ("show", "--json"), *(("export", "--format", f) for f in ("md", "jsonl"))]


def printed(name, path, *flags):
    done = command(name, path, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("how", TRANSCRIPTS, ids=" ".join)
def test_nothing_that_was_saved_is_dropped(how):
    call = {"id": "c", "name": "look", "arguments": "{}"}
    nodes = [
        (None, said("user", "首都は？")),
        (0, said("assistant", tool_calls=[call])),
        (1, said("tool", "the last result", tool_call_id="c")),
        (2, said("user", "the game is over")),
    ]
    trace = v1_trace(
        nodes=nodes, info={"judge": "a remark", "odd": float("nan")}, metrics={"hops": 2}
    )
    trace["task"]["data"]["answer"] = "東京"
    text = printed(how[0], write("traces.jsonl", v1_episode(trace)), *how[1:])
    for saved in ("首都は？", "the last result", "the game is over", "a remark", "hops", "東京"):
        assert saved in text
    if "json" in how[-1]:
        json.loads(text, parse_constant=pytest.fail)


def test_a_conversation_ends_with_what_the_env_said_last():
    ending = [said("assistant", "7"), said("user", "Correct.")]
    path = write("results.jsonl", v0_row(completion=ending))
    assert json.loads(printed("export", path, "--format", "jsonl"))["messages"][-2:] == ending
    (trace,) = json.loads(printed("show", path, "--json"))["attempts"][0]["traces"]
    assert trace["unsent_messages"] == ending[1:]


def test_an_export_keeps_what_came_before_a_compaction(demo_events):
    Replay("demo", demo_events).close()
    reader = Saved("demo").reader
    for row, detail in reader.details(reader.store.rows):
        chat = chat_report(reader.store, row, detail)
        kept = [
            m for c in (chat, *chat["other_agents"]) for m in c["messages"] + c["other_messages"]
        ]
        if not any(trace.is_abandoned for trace in detail.traces.values()):
            assert all(message.wire in kept for message in detail.messages.values())
    assert reader.store.totals.compactions


def rows_of(text):
    return [*csv.DictReader(io.StringIO(text))]


def test_a_table_has_each_episodes_info():
    infos = [{}, {"city": "東京"}, {}, {"n": 2}]
    path = write("traces.jsonl", *(v1_episode(v1_trace(n, info=i)) for n, i in enumerate(infos)))
    rows = rows_of(printed("export", path, "--format", "csv"))
    assert [json.loads(row["info"] or "{}") for row in rows] == infos


def test_json_is_as_written_and_safe():
    rng, letters = random.Random(0), 'a東😀"\\\n\x1b\x7f\x85\x9b\u2028\u202e\ud800'
    for _ in range(300):
        word = "".join(rng.choices(letters, k=6))
        text = json_text({word: [word]})
        assert json.loads(text.encode()) == {word: [word]}
        assert not UNSAFE.search(text) and len(text.splitlines()) == 1
        assert text.count("東") == 2 * word.count("東")
        lazy = {word: (item for item in ({"x": (x for x in ())}, word)), "end": None}
        assert "".join(json_pieces(lazy)) == json_text({word: [{"x": []}, word], "end": None})


def test_a_long_episodes_json_is_never_held_whole(monkeypatch):
    nodes = [
        (n - 1 if n else None, said(("user", "assistant")[n % 2], "y" * 1000)) for n in range(400)
    ]
    path = write("traces.jsonl", v1_episode(v1_trace(nodes=nodes)))
    with Path("shown.json").open("w") as file:
        monkeypatch.setattr(sys, "stdout", file)
        tracemalloc.start()
        show.main([str(path), "--json"])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < Path("shown.json").stat().st_size / 5
    (trace,) = json.loads(Path("shown.json").read_bytes())["attempts"][0]["traces"]
    assert [len(call["request"]["messages"]) for call in trace["calls"]] == [*range(1, 400, 2)]


def own_names(tasks):
    def parts(task):
        return {"all": 1} | {f"test_{task}_{n}": n for n in range(5)}

    episodes = (v1_episode(v1_trace(task, rewards=parts(task))) for task in range(tasks))
    reader = Saved(write(f"{tasks}.jsonl", *episodes)).reader
    return reader, *selected(reader, None, OVERVIEW_NEEDS)


def test_reward_names_that_differ_by_task_cost_linear_work():
    def calls_made(tasks):
        (reader, rows, scope), events = own_names(tasks), []
        sys.setprofile(lambda *_: events.append(None))
        try:
            fields.measure_names(scope)
            sorted_rows(rows, Column.named("test_1_1"), scope, descending=True)
            overview_text(finish(overview_of(rows, scope)))
            "".join(csv_table.csv_table(reader, rows, scope))
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls_made(120) < 4.5 * calls_made(30)


def test_names_beyond_a_spreadsheets_width_share_a_column(monkeypatch):
    monkeypatch.setattr(csv_table, "_MOST_COLUMNS", 50)
    monkeypatch.setattr(csv_table, "_COLUMNS_KEPT", 2)
    last = rows_of("".join(csv_table.csv_table(*own_names(20))))[-1]
    assert last["agent.reward.all"] == "1.0"
    assert json.loads(last["other_scores"]) == {f"agent.reward.test_19_{n}": n for n in range(5)}


def test_no_zero_has_a_sign():
    assert {score(-0.0), signed(-0.0), score(0.3 - 0.1 - 0.2), signed(0.1 + 0.2 - 0.3)} == {"0.00"}
    assert (money(-0.0), score(-0.001)) == ("$0.0000", "-0.001")
    path = write("results.jsonl", *[v0_row(0, -0.0, penalty=-0.0)] * 2, *[v0_row(1, 0.1)] * 3)
    for name, *flags in (
        ("ls",),
        ("ls", "--groups"),
        ("summary", "--stats"),
        ("export", "--format", "csv"),
    ):
        text = printed(name, path, *flags)
        assert "-0.0" not in text and "e-1" not in text


@pytest.mark.parametrize("damage", ["a bad line", "a chunk cut short"])
def test_a_run_that_lost_episodes_is_partial(damage):
    stream = Path("run/monitors/file/traces/stream")
    write(stream / "00000.jsonl", *(training_episode(task, 1, 1) for task in range(20)))
    path = write(stream / "00001.jsonl", *(training_episode(task, 1, 2) for task in range(20)))
    if damage == "a bad line":
        path.write_bytes(b"{oops\n".join(path.read_bytes().split(b"\n", 1)))
    else:
        compress(path)
        packed = Path(f"{path}.zst")
        packed.write_bytes(packed.read_bytes()[: packed.stat().st_size // 2])
    done = command("summary", "run", "--json")
    assert (done.returncode, json.loads(done.stdout)["partial"]) == (3, True)
    assert "\npartial " in command("summary", "run").stdout
    others = [("ls",), ("show",), ("export", "--format", "csv"), ("compare", "run")]
    assert {command(name, "run", *flags).returncode for name, *flags in others} == {3}
    assert command("grep", "question", "run").returncode == 3


def test_a_last_line_that_is_being_written_is_no_loss():
    Path("results.jsonl").write_bytes(lines(v0_row(0), v0_row(1))[:-20])
    assert json.loads(printed("summary", "results.jsonl", "--json"))["partial"] is False


def test_inferred_compactions_are_labelled():
    reader = Saved(write("traces.jsonl", v1_episode(v1_trace()))).reader
    rows, scope = selected(reader, None, OVERVIEW_NEEDS)
    for tally in (rows[0].tally, reader.store.spent):
        tally.compactions = tally.inferred_compactions = 2
    reader.store.totals.compacted, reader.store.totals.inferred_compactions = 1, 2
    assert summary_report(reader.store)["inferred_compactions"] == 2
    assert "inferred in 1" in overview_text(finish(overview_of(rows, scope)))
    assert (
        rows_of("".join(csv_table.csv_table(reader, rows, scope)))[0]["inferred_compactions"] == "2"
    )
    assert "⇲~2" in str(tab_buttons("transcript", rows[0], 120))
