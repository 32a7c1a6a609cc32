"""A large run is read on every core, and then from the cache. Neither may change an answer."""

import gzip
import json
import os
import random
import shutil
from pathlib import Path

import psutil
import pytest

from support.runs import Saved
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
from vf_engine.read import disk_cache, parallel
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.overview import OVERVIEW_NEEDS, overview_of
from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.results import as_json, finish
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.search import search
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.analysis.terms import parse
from vf_engine.read.formats.journal import loading
from vf_engine.read.formats.opening import open_run
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.verifiers_v0 import records as v0
from vf_engine.read.formats.verifiers_v1 import records as v1
from vf_engine.read.store.measurements import MeasurementSheet
from vf_tui.render.csv_table import csv_table

KEY = "sk-0123456789abcdefghijklmnop"
CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def forks(monkeypatch):
    """Calling it makes every run count as large. It returns a list that each fork adds to."""
    made, fork = [], os.fork

    def enlarge():
        monkeypatch.setattr(parallel, "WORTH_BYTES", 1)
        monkeypatch.setattr(parallel, "PART_BYTES", 5000)
        monkeypatch.setattr(loading, "SKIM_BYTES", 0)
        monkeypatch.setattr(disk_cache, "SETTLED_SECONDS", 0)
        monkeypatch.setattr(os, "fork", lambda: (made.append(1), fork())[1])
        return made

    return enlarge


def trace(rng, number):
    nodes = [(None, said("user", f"question {number // 2} " + "so " * rng.randrange(3000)))]
    if rng.random() < 0.4:
        nodes += [
            (0, said("assistant", tool_calls=[CALL])),
            (1, said("tool", "Error: secret text")),
        ]
    nodes.append((len(nodes) - 1, said("assistant", rng.choice(["maybe", "surely", "é"]))))
    more = {"metrics": {"length": rng.randrange(9)}, "info": rng.choice([{}, {"a": number}])}
    if rng.random() < 0.2:
        error = {"type": "ProviderError", "message": f"bad key {KEY} {rng.randrange(3)}"}
        more |= {"ok": False, "errors": [{"type": "Earlier"}, error], "stop_condition": "error"}
    made = v1_trace(number // 2, rng.choice([0, 0.5, 1, None]), nodes, **more)
    if rng.random() < 0.2:
        usage = {"prompt_tokens": 3, "completion_tokens": 1}
        made["calls"].insert(0, {"error": {"type": "Busy", "status_code": 429}, "usage": usage})
    return made | {"id": f"trace-{number}"}


def old_row(rng, number):
    timing = {"start_time": 5.0, "total": 2.0, "model": {"spans": [{"start": 5.0, "end": 6.5}]}}
    error = f"ModelError('{KEY}')" if rng.random() < 0.2 else None
    row = v0_row(number // 2, rng.random(), error=error, timing=timing, metrics={"length": number})
    return {key: value for key, value in row.items() if key != "example_id"}


def traces(rng, count=60):
    return [v1_episode(trace(rng, number)) for number in range(count)]


def plain(rng):
    return write("run/traces.jsonl", *traces(rng)).parent


def damaged(rng):
    whole = lines(*traces(rng, 20))
    write("run/traces.jsonl").write_bytes(whole + b"{oops\n\n" + whole + whole[:200])
    return "run"


def zipped(rng):
    Path("traces.jsonl.gz").write_bytes(gzip.compress(lines(*traces(rng))))
    return "traces.jsonl.gz"


def chunks(rng):
    for step in range(3):
        episodes = [
            training_episode(n // 2, 0, step) | {"traces": [trace(rng, 20 * step + n)]}
            for n in range(20)
        ]
        path = write(f"run/monitors/file/traces/stream/{step:05}.jsonl", *episodes)
        if step < 2:
            compress(path)
    return "run"


def old(rng):
    return write("run/results.jsonl", *(old_row(rng, number) for number in range(60))).parent


def table(rng):
    Path("rows.json").write_text(json.dumps([old_row(rng, number) for number in range(60)]))
    return "rows.json"


def journal(_rng):
    return shutil.copytree(next((FORMATS / "2").rglob("events.jsonl")).parent, "run")


def answers(path):
    """Whatever a pass over the run can tell."""
    run = Saved(path)
    scope, rows = Scope.of(run.reader), run.store.rows
    finish(OVERVIEW_NEEDS.meet(scope))
    found = {}
    for text in ("said:maybe", "looped", "reply_chars>5", "toolerror", "data.prompt:/1/"):
        finish(filters.needs(parse(text)).meet(scope))
        found[text] = [row.id for row in filters.select(rows, parse(text), scope)]
    side = Side(run.reader, rows)
    finish(side.steps())
    hits = filter(None, search(run.reader, Pattern("e [a-z]|sure")))
    return {
        "summary": run.summary,
        "damage": run.reader.damage,
        "episodes": run.episodes,
        "overview": as_json(finish(overview_of(rows, scope))),
        "csv": "".join(csv_table(run.reader, rows, scope)),
        "tasks": [(task.core, task.frame, task.index) for task in side.tasks],
        "hits": [(hit.row.id, hit[1:], text) for hit, text in hits],
        **found,
    }


def cached_bytes():
    return b"".join(path.read_bytes() for path in disk_cache.folder().glob("*"))


@pytest.mark.parametrize("make", [plain, damaged, zipped, chunks, old, table, journal])
def test_forks_and_the_cache_give_the_answers_of_one_process(make, forks, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    path = make(random.Random(make.__name__))
    expected = answers(path)
    assert KEY not in repr(expected) and not disk_cache.folder().exists()
    made = forks()
    assert answers(path) == expected
    at_first = len(made)
    assert answers(path) == expected
    assert 0 < len(made) - at_first < at_first
    made.clear()
    assert Saved(path) and (not made or make in (damaged, table))
    assert not psutil.Process().children()


def test_the_cache_holds_no_text_of_a_message_or_an_error(forks):
    forks()
    answers(plain(random.Random(0)))
    kept = cached_bytes()
    assert b"length" in kept
    assert not any(text in kept for text in (KEY.encode(), b"bad key", b"secret text", b"question"))


def test_nothing_is_cached_that_names_a_secret(forks, monkeypatch):
    forks()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    answers(write("run/traces.jsonl", v1_episode(v1_trace(stop_condition=KEY))).parent)
    assert KEY.encode() not in cached_bytes()


def test_a_file_that_changes_and_keeps_its_size_and_time_is_read_again(forks):
    forks()
    file = write("run/traces.jsonl", v1_episode(v1_trace(reward=0.25, metrics={"length": 1})))
    before, status = answers("run"), file.stat()
    file.write_bytes(file.read_bytes().replace(b"0.25", b"0.75").replace(b'th": 1', b'th": 2'))
    while file.stat().st_ctime_ns == status.st_ctime_ns:
        file.touch()
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = answers("run")
    assert (before["summary"]["reward"], after["summary"]["reward"]) == (0.25, 0.75)
    assert ",1.0," in before["csv"] and ",1.0," not in after["csv"]


def test_a_file_that_was_just_written_is_not_cached(forks, monkeypatch):
    forks()
    monkeypatch.setattr(disk_cache, "SETTLED_SECONDS", 3600)
    answers(plain(random.Random(0)))
    assert not cached_bytes()


def test_a_cache_that_is_damaged_deleted_or_in_the_way_changes_nothing(forks):
    forks()
    rng = random.Random(0)
    expected = answers(plain(rng))
    for entry in disk_cache.folder().iterdir():
        data = bytearray(entry.read_bytes())
        data[rng.randrange(len(data))] ^= 1
        entry.write_bytes(data)
    assert answers("run") == expected
    shutil.rmtree(disk_cache.folder())
    disk_cache.folder().touch()
    assert answers("run") == expected


def test_the_cache_is_bounded(forks, monkeypatch):
    forks()
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 200_000)
    answers(plain(random.Random(0)))
    assert 0 < len(list(disk_cache.folder().iterdir())) <= 3


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_run_that_was_read_elsewhere_is_still_followed(forks, is_cached):
    forks()
    rng = random.Random(0)
    file, last = plain(rng) / "traces.jsonl", lines(v1_episode(v1_trace(99)))
    with file.open("ab", buffering=0) as writer:
        writer.write(last[:50])
        if is_cached:
            Saved("run")
        run = Saved("run")
        writer.write(last[50:])
    run.reader.catch_up()
    assert (len(run.store.rows), run.store.rows[-1].task, run.reader.restarts) == (61, 99, 0)
    write(file, *traces(rng, 90))
    run.reader.catch_up()
    assert (len(run.store.rows), run.reader.restarts) == (90, 1)


def test_the_work_of_a_fork_that_dies_is_done_again(forks, monkeypatch):
    expected = answers(plain(random.Random(0)))
    forks()
    parent, pack, sent = os.getpid(), parallel.Packer.pack, []

    def dying(self, result):
        sent.append(1)
        if os.getpid() != parent and len(sent) > 2:
            os.kill(os.getpid(), 9)
        return pack(self, result)

    monkeypatch.setattr(parallel.Packer, "pack", dying)
    assert answers("run") == expected


def test_closing_a_run_half_read_leaves_no_process(forks):
    made = forks()
    reader = open_run(plain(random.Random(0)))
    while not made:
        reader.catch_up(0)
    reader.close()
    assert not psutil.Process().children()


def test_measuring_a_record_gives_what_its_events_would():
    rng = random.Random(0)

    def facts(sheet):
        made = sheet.measurements()
        return made.shape, made.values, sorted(made.latencies), made.wasted, sheet.infos

    for number in range(200):
        several = [trace(rng, number) for _ in range(rng.randint(1, 3))]
        for each in several:
            each["timing"]["start"] += rng.random()
        record = v1_episode(*several, errors=rng.choice([[], [{"type": "EnvError"}]]))
        events = v1.events(v1.parse(lines(record)), 0, SavedConfig(None))
        assert facts(v1.measure(v1.skim(lines(record)))) == facts(MeasurementSheet.of(events))
        record = old_row(rng, number)
        events = v0.events(record, 0, SavedConfig(None))
        assert facts(v0.measure(lines(record))) == facts(MeasurementSheet.of(events))


def test_a_tool_is_counted_however_its_call_was_saved():
    call = {"from": "function_call", "value": '{"name": "look", "arguments": {}}'}
    turns = [{"from": "human", "value": "hi"}, call, {"from": "observation", "value": "3"}]
    write("chats.jsonl", {"conversations": turns})
    scope = Scope.of(Saved("chats.jsonl").reader)
    finish(OVERVIEW_NEEDS.meet(scope))
    assert [tool.name for tool in finish(overview_of(scope.store.rows, scope)).tools] == ["look"]


def test_a_chunk_that_is_sealed_while_it_waits_for_its_turn_is_read(forks):
    made = forks()
    reader = open_run(chunks(random.Random(0)))
    while not reader.store.rows:
        reader.catch_up(0)
    compress(Path("run/monitors/file/traces/stream/00002.jsonl"))
    reader.catch_up()
    assert made and (len(reader.store.rows), reader.damage) == (60, [])


def test_a_phrase_is_found_in_arguments_that_were_saved_as_an_object():
    call = {"id": "c", "name": "add", "arguments": {"terms": [101, 202]}}
    row = v0_row(completion=[said("assistant", tool_calls=[call])])
    Path("results.jsonl").write_text(json.dumps(row, separators=(",", ":")))
    assert any(search(Saved("results.jsonl").reader, Pattern("101, 202")))
