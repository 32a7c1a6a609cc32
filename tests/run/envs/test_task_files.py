"""Files of tasks: their formats, their columns, and what is refused before any call."""

import csv
import datetime
import gzip
import json
import random
import sys
from pathlib import Path

import pytest

import vf_engine as vf
from support.runs import Saved, command
from support.server import refuse
from vf_engine.run.config.flags import parse_arguments
from vf_engine.run.engines.choosing import make_plan

ROWS = [
    {"question": 'Say "é",\nplease', "answer": "007", "topic": "a;b"},
    {"question": "Half of 6?", "answer": "3", "topic": "sums"},
    {"question": "Any thoughts?", "answer": None, "topic": "chat"},
]


def write(name, rows, **dialect):
    if name.endswith(".parquet"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), name)
        return name
    with (gzip.open if name.endswith(".gz") else open)(name, "wt", newline="") as file:
        if ".jsonl" in name:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        elif ".json" in name:
            json.dump(rows, file, indent=2)
        else:
            table = csv.DictWriter(
                file, rows[0], "", "raise", "excel-tab" if ".tsv" in name else "excel", **dialect
            )
            table.writeheader()
            table.writerows(rows)
    return name


@pytest.fixture
def plan(server):
    def plan_of(*flags):
        arguments = [*map(str, flags), "-m", "m", "--client.base-url", server.url]
        return make_plan(vf.load_config(parse_arguments(arguments)))

    return plan_of


@pytest.mark.parametrize(
    "name", ["t.json", "t.csv", "t.tsv", "t.parquet", "t.jsonl.gz", "t.json.gz", "t.csv.gz"]
)
def test_every_format_gives_the_same_tasks(plan, name):
    expected, got = plan(write("t.jsonl", ROWS)), plan(write(name, ROWS))
    assert [task.data for task in got.tasks] == [task.data for task in expected.tasks]
    assert (got.env_id, got.tasks[0].data.answer) == ("t", "007")


def test_any_cell_survives_a_table(plan):
    chance = random.Random(0)
    texts = ["x" + "".join(chance.choices(',;\t"\n é\\', k=9)) + "x" for _ in range(100)]
    rows = [{"prompt": text, "answer": text} for text in texts]
    for name, dialect in (("t.csv", {}), ("t.csv", {"delimiter": ";"}), ("t.tsv", {})):
        tasks = plan(write(name, rows, **dialect)).tasks
        assert [(task.data.prompt, task.data.answer) for task in tasks] == [(t, t) for t in texts]


def test_a_table_as_a_spreadsheet_saves_it(play, server):
    text = "\ufeff\r\n,Question , ANSWER,,\r\n0,a,3.0,,\r\n,,,,\r\n1,b,TRUE,,\r\n2,c,NaN,,\r\n"
    Path("T.CSV").write_bytes(text.encode())
    server.answer = lambda body: {"a": "3", "b": "true", "c": ""}[body["messages"][0]["content"]]
    saved = play("-n", 9, "-c", 1, taskset="T.CSV")
    assert [episode["reward"] for episode in saved.episodes] == [1, 1, None]


def test_parquet_messages_lose_their_padding_and_odd_types_become_text(play, server):
    parts = [
        {"type": "text", "text": "What is it?"},
        {"type": "image_url", "image_url": {"url": "data:,"}},
    ]
    prompt = [{"role": "user", "content": parts}]
    row = {"prompt": prompt, "answer": datetime.date(2020, 1, 2), "raw": b"\xff"}
    server.answer = lambda body: "2020-01-02"
    assert play(taskset=write("t.parquet", [row])).episode["reward"] == 1
    assert server.bodies[0]["messages"] == prompt


def test_parquet_names_its_extra(plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(vf.InputError, match="pip install pyarrow"):
        plan("t.parquet")


def test_flags_name_the_columns(plan):
    name = write("t.csv", [{"Problem": "p", "target": "t", "question": "q", "answer": "a"}])
    (task,) = plan(name, "--prompt-column", "problem", "--answer-column", "target").tasks
    assert (task.data.prompt, task.data.answer) == ("p", "t")
    assert task.data.info == {"question": "q", "answer": "a"}


def test_nan_is_missing(plan):
    nan = float("nan")
    blank = dict.fromkeys(("prompt", "answer", "system_prompt", "id", "name"), nan)
    tasks = plan(write("t.jsonl", [{**blank, "question": "q"}, {"prompt": "q"}])).tasks
    assert tasks[0].with_data(idx=1).data == tasks[1].data


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"input,target\na,b", "line 2: no column named .* input, target.*prompt-column"),
        ("t.csv", b"prompt,answer\n\na, then b,c", "line 3: has 3 cell"),
        ("t.csv", b"prompt,answer\na\nb,c", "line 2: has 1 cell"),
        ("t.csv", b'prompt,answer\n"a,b\nc,d', "line 2: unexpected end of data"),
        ("t.csv", b"prompt,answer,answer\na,b,c", "two columns named answer"),
        ("t.csv", b"prompt,answer\n,b", "line 2: the prompt is empty"),
        ("t.csv", "prompt\né".encode("cp1252"), "not UTF-8"),
        ("t.csv", b"", "has no tasks"),
        ("t.json", b'{"prompt": "a"}\n{"prompt": "b"}', "line 2: .* named .jsonl"),
        ("t.json", b'{"tasks": []}', "expected an array"),
        ("t.json", b'[{"prompt": "a"}, 3]', "item 2: expected an object"),
        ("t.json", b"[" * 100_000, "nested too deeply"),
        ("t.csv.gz", b"prompt\na", "Not a gzipped file"),
        ("t.csv.gz", gzip.compress(b"prompt\na")[:-9], "ended before"),
        ("t.parquet", b"prompt\na", "can't read t.parquet"),
        ("t.xlsx", b"", r"\.csv or \.tsv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_the_cause(plan, name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(vf.InputError, match=message):
        plan(name)


@pytest.mark.parametrize(
    ("row", "flags", "message"),
    [
        ({"target": "x"}, (), "nothing to score.* question, target.*--answer-column"),
        ({}, ("--scorer", "contains"), "nothing to score"),
        ({"answer": ""}, ("--scorer", "exact"), "nothing to score"),
        ({"answer": "x"}, ("--answer-column", "gold"), "a value under gold"),
        ({"answer": "x"}, ("--scorer", "choice"), "no choices.* question, answer"),
        ({"answer": "A", "choices": ["x", "y"]}, (), "--scorer choice"),
        *(
            ({"answer": answer}, ("--scorer", "last-number"), "ambiguous")
            for answer in ("3,5", "1\u00a0234,5", "(4)", "4-")
        ),
    ],
)
def test_a_run_that_could_not_be_scored_is_refused(plan, row, flags, message):
    with pytest.raises(vf.InputError, match=message):
        plan(write("t.jsonl", [{"question": "q", **row}]), *flags)


@pytest.mark.parametrize(
    ("row", "flags"), [({"topic": "x"}, ()), ({"target": "x"}, ("--scorer", "none"))]
)
def test_prompts_alone_run_unscored(play, row, flags):
    episode = play(*flags, taskset=write("t.jsonl", [{"question": "q", **row}])).episode
    assert (episode["status"], episode["reward"]) == ("ok", None)


def test_tasks_keep_the_identities_that_saved_runs_hold(plan):
    rows = [
        {"Question": "q", "answer": 3.0, "id": 7, "choices": ["q", "3"], "x": float("nan")},
        {"prompt": [{"role": "user", "content": "c"}], "question": "q", "answer": [True, " a "]},
    ]
    planned = plan(write("t.jsonl", rows), "--scorer", "exact")
    assert [(planned.identity(task), task.key[:12]) for task in planned.tasks] == [
        ("c4dde1c17e3b983ee1b6", "7ac3eb2fcef2"),
        ("d0b6cdb1b25869b93563", "72cb6893bd0d"),
    ]


def test_a_run_that_was_saved_with_nothing_to_score_resumes(server):
    name = write("t.jsonl", [{"question": "q", "target": "x"}])
    server.answer = lambda body: refuse(400)
    command("run", name, "--scorer", "none", "--client.base-url", server.url, "--run.name", "run")
    config = Path("outputs/run/config.json")
    settings = json.loads(config.read_text())
    settings["env"]["taskset"] = {
        "id": name,
        "task": {**settings["env"]["taskset"]["task"], "scorer": "exact"},
    }
    config.write_text(json.dumps(settings))
    server.answer = lambda body: "ok"
    done = command("run", "--resume", "outputs/run")
    assert Saved("outputs/run").episode["status"] == "ok", done.stderr
