"""Filters, search, notes and export."""

import csv
import io
import json
import random
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.recordings import Replay
from support.runs import Saved, command
from support.saved import lines, said, v0_row, v1_episode, v1_trace, write
from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.search import search
from vf_engine.read.analysis.terms import parse, spelled
from vf_tui.cli.where import selected


@pytest.fixture
def demo(demo_events):
    Replay("demo", demo_events).close()
    return Saved("demo")


def tasks(run, text):
    return [row.task for row in selected(run.reader, [text])[0]]


def test_each_term_agrees_with_the_episodes_in_full(demo):
    def traces(episode):
        return [trace for attempt in episode["attempts"] for trace in attempt["traces"]]

    def final(episode):
        return [trace for trace in traces(episode) if not trace["abandoned"]]

    def statuses(episode):
        errors = [made["error"] for trace in traces(episode) for made in trace["calls"]]
        return {error["status_code"] for error in errors if error}

    def part(episode, name):
        return [t["rewards"][name]["score"] for t in final(episode) if t["rewards"].get(name)]

    meanings = {
        "status:failed": lambda e: e["status"] == "failed",
        "Status:OK,failed -failed": lambda e: e["status"] == "ok",
        "stop:compaction_failed": lambda e: any(t["stop"] == "compaction_failed" for t in final(e)),
        "agent:judge": lambda e: any(t["agent"] == "judge" for t in traces(e)),
        "reward<0.5": lambda e: e["reward"] is not None and e["reward"] < 0.5,
        "reward < 0.5 truncated": lambda e: e["reward"] < 0.5 and final(e)[0]["truncated"],
        "turns>13": lambda e: sum(not c["error"] for t in traces(e) for c in t["calls"]) > 13,
        "retried": lambda e: any(retry["wait"] is not None for retry in e["retries"]),
        "-compacted": lambda e: not any(c["accepted"] for t in traces(e) for c in t["compactions"]),
        "invoice=0": lambda e: 0 in part(e, "invoice"),
        "solver.reward.confirmed>=1": lambda e: 1 in part(e, "confirmed"),
        "metric.cells>7": lambda e: any(t["metrics"].get("cells", 0) > 7 for t in final(e)),
        "error:429": lambda e: 429 in statuses(e),
        "tokens>10k": lambda e: e["tokens"] > 10_000,
        "task:3,4 time<1h": lambda e: e["task"] in (3, 4),
        "t7r0": lambda e: e["task"] == 7,
    }
    for text, holds in meanings.items():
        expected = [episode["task"] for episode in demo.episodes if holds(episode)]
        assert tasks(demo, text) == expected and 0 < len(expected) < 12, text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rewrd<1", "did you mean reward"),
        ("retryed", "did you mean retried"),
        ("reward<high", "needs a number"),
        ("reward<nan", "needs a number"),
        ("reward<", "needs a value"),
        ("status:done", "one of queued"),
        ("stop>3", "not a number"),
        ("note:'open", "quote"),
    ],
)
def test_a_bad_filter_says_what_is_wrong(demo, text, cause):
    with pytest.raises(InputError, match=cause):
        tasks(demo, text)


def test_any_text_is_a_filter_or_an_error_and_terms_read_back(demo):
    rng, (rows, scope) = random.Random(0), selected(demo.reader, None, OVERVIEW_NEEDS)
    pieces = [*"-:<>=!,'\" \\1k.%", "reward", "stop", "id", "note", "group", "cells", "failed"]
    for _ in range(3000):
        try:
            terms = parse(text := "".join(rng.choices(pieces, k=rng.randint(1, 6))))
            found = filters.select(rows, terms, scope)
        except InputError:
            continue
        assert filters.select(rows, parse(spelled(terms)), scope) == found, text


def test_what_is_not_known_passes_no_comparison_and_sorts_last():
    write("results.jsonl", v0_row(0, None), v0_row(1, 0.0), v0_row(2, 1.0))
    run = Saved(".")
    assert [tasks(run, text) for text in ("reward<9", "tokens<9", "retries=0")] == [[1, 2], [], []]
    for flags, order in (((), "120"), (("--reverse",), "210")):
        listed = command("ls", ".", "--sort", "reward", "--where", "-retried", *flags).stdout
        assert "".join(re.findall(r"t(\d)r0", listed)) == order


def test_grep_reaches_reasoning_tool_calls_and_abandoned_attempts(demo):
    def hits(*arguments):
        return [
            json.loads(line) for line in command("grep", *arguments, "--json").stdout.splitlines()
        ]

    assert {hit["part"] for hit in hits("far too long", "demo")} == {"reasoning"}
    assert {hit["part"] for hit in hits(r'row\.split\(","\)', "demo")} == {"tool call"}
    # Neither a summary nor a sub-agent's turn is counted among the solver's.
    assert [
        hit["turn"]
        for hit in hits("Finding for branch 0|^Handoff for branch 0", "demo")
        if hit["agent"] == "solver"
    ] == [None, 4, 6]
    (abandoned,) = hits("argue either way", "demo")
    assert (abandoned["episode"], abandoned["agent"], abandoned["role"]) == (
        "t4r0",
        "judge",
        "assistant",
    )
    assert command("grep", "ARGUE", "demo").returncode == 1
    assert hits("-i", "ARGUE", "demo") == [{**abandoned}]
    assert command("grep", "tool_call_id|message_added", "demo").returncode == 1
    refused = command("grep", "(", "demo")
    assert (refused.returncode, "bad pattern" in refused.stderr) == (2, True)


def test_skipping_lines_never_loses_a_match():
    rng = random.Random(0)
    alphabet = ["ab", "Ab", "c", " ", '"', "\\", "/", "\n", "<", "é", "É", "中", "😀", "1", "n"]
    texts = ["".join(rng.choices(alphabet, k=rng.randint(1, 8))) for _ in range(120)]
    rows = [
        {"id": n, "completion": [said("assistant", text)], "reward": 0}
        for n, text in enumerate(texts)
    ]
    raw = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows[60:]).encode()
    Path("results.jsonl").write_bytes(
        lines(*rows[:60]).replace(b"/", b"\\/").replace(b"<", b"\\u003c") + raw
    )
    reader = Saved(".").reader
    atoms = [
        *map(re.escape, alphabet),
        ".",
        r"\d",
        "[ac]",
        "(ab|c)",
        "(?:ab)?",
        "c+",
        "c*",
        "|",
        "^",
    ]
    atoms += ["(?i:ab)", "(?!ab)", "(ab|)", "c{0,2}"]
    for _ in range(400):
        source, folds = "".join(rng.choices(atoms, k=rng.randint(1, 3))), rng.random() < 0.5
        expected = re.compile(source, re.MULTILINE | re.IGNORECASE * folds).search
        found = filter(None, search(reader, Pattern(source, ignore_case=folds)))
        assert [hit.row.task for hit, _ in found] == [
            n for n, t in enumerate(texts) if expected(t)
        ], source


def test_a_pattern_that_would_never_end_is_stopped():
    with pytest.raises(InputError, match="takes too long"):
        Pattern(r"(a|aa)+$").search("a" * 200 + "b")


def test_notes_persist_and_stay_with_their_episode_when_the_file_is_rewritten(demo):
    first, second = (v1_episode(v1_trace(0, id=name)) for name in "ab")
    path = write("theirs/traces.jsonl", first, second)
    for run in (demo, Saved("theirs")):
        Notes(run.reader).change(run.store.rows[1], starred=True)
        Notes(run.reader).change(run.store.rows[1], text="Look here")
    assert tasks(Saved("demo"), "starred note:look") == [1]
    write(path, second)
    (listed,) = command("ls", "theirs", "--where", "starred", "--json").stdout.splitlines()
    assert (json.loads(listed)["id"], json.loads(listed)["note"]) == ("t0r0", "Look here")
    assert [*path.parent.iterdir()] == [path]


def test_exports_keep_text_as_text():
    hostile = "```\n# no heading\n![x](http://host/x) <script>\x1b[2J\n`````"
    trace = v1_trace(reward=-1, nodes=[(None, said("user", "hi")), (0, said("assistant", hostile))])
    trace |= {"stop_condition": "=cmd|<b>x</b>", "metrics": {"len": -2}}
    write("traces.jsonl", v1_episode(trace), v1_episode(v1_trace(1)))

    def exported(format):
        return command("export", ".", "--where", "reward<0", "--format", format).stdout

    (row,) = csv.DictReader(io.StringIO(exported("csv")))
    assert (row["stop"], row["reward"], row["agent.metric.len"]) == (
        "'=cmd|<b>x</b>",
        "-1.0",
        "-2.0",
    )
    page = MarkdownIt().render(exported("md"))
    assert page.count("<h1>") == 1 and not re.search("<img|<script|<b>|\x1b", page)
    assert json.loads(exported("jsonl"))["messages"] == [
        said("user", "hi"),
        said("assistant", hostile),
    ]
