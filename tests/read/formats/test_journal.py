"""Reading a run back."""

import asyncio
import json
import random
from pathlib import Path

import pytest

import vf_engine as vf
from support.recordings import Replay
from support.runs import Saved, build_run, write_env
from support.server import call, in_turn, refuse
from vf_engine.events.journal import episode_lines
from vf_engine.read.analysis.reports import episode_report, summary_report
from vf_engine.read.formats.journal import loading
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.run import RunStore

FORMATS = Path(__file__).parents[2] / "formats"


@pytest.fixture
def journal(demo_events, tmp_path):
    Replay(tmp_path / "whole", demo_events).close()
    return (tmp_path / "whole/events.jsonl").read_bytes()


def saved_as(data, folder=Path("cut")):
    folder.mkdir(exist_ok=True)
    (folder / "events.jsonl").write_bytes(data)
    return Saved(folder)


def test_a_journal_cut_at_any_byte_opens(journal):
    first_line = journal.index(b"\n")
    for size in random.Random(0).sample(range(first_line, len(journal)), 40):
        saved = saved_as(journal[:size])
        whole_lines = journal[: journal.rfind(b"\n", 0, size) + 1]
        assert saved.summary["episodes"] == whole_lines.count(b'"episode_finished"')
        assert (saved.summary["status"], saved.reader.damage) == ("interrupted", [])
        assert "running" not in {episode["status"] for episode in saved.episodes}
    with pytest.raises(vf.InputError, match="does not begin with the start of a vf-tui run"):
        saved_as(journal[: first_line - 1])


@pytest.mark.parametrize("seed", range(3))
def test_following_a_run_live_equals_reopening_it(demo_events, journal, tmp_path, seed):
    rng = random.Random(seed)
    replay = Replay(tmp_path / "live", demo_events[:2])
    reader = JournalRun(replay.folder)
    reader.catch_up()
    episodes = [reader.episode(row) for row in reader.store.rows]
    written = replay.folder.journal.stat().st_size
    with replay.folder.journal.open("ab", buffering=0) as file:
        while written < len(journal):
            written += file.write(journal[written : written + rng.choice([1, 50, 9000])])
            reader.catch_up()
            rng.choice(episodes).catch_up()
    replay.close()
    reopened = Saved(tmp_path / "whole")
    assert summary_report(reader.store) == reopened.summary
    for episode, expected in zip(episodes, reopened.episodes, strict=True):
        episode.catch_up()
        assert episode_report(reader.store, episode.row, episode.detail) == expected


def test_skimming_gives_what_reading_every_event_gives(journal, monkeypatch):
    """Over a run that was killed at a random line, resumed from nothing, and killed again."""
    lines = journal.splitlines(keepends=True)
    for seed in range(12):
        rng = random.Random(seed)
        first = lines[: rng.randrange(2, len(lines))]
        requeued = [b'{"event":"episode_requeued","episode":%d,"time":1}\n' % n for n in range(12)]
        second = [lines[0], *requeued, b"garbage\n", *lines[2 : rng.randrange(len(lines) + 200)]]
        data = b"".join(first + second * (seed % 2))
        results = []
        for limit in (0, 1 << 40):
            monkeypatch.setattr(loading, "SKIM_BYTES", limit)
            saved = saved_as(data)
            results.append((saved.summary, saved.episodes, saved.reader.damage))
        assert results[0] == results[1]


def test_a_library_subscriber_gets_every_event_that_is_saved(server, tmp_path, quick_backoff):
    server.answer = in_turn(refuse(503), call("x"), "ok")
    run = build_run(write_env(tmp_path), "-n", 30, "--client.base-url", server.url)

    async def listen():
        async with run.bus.subscribe() as batches:
            playing = asyncio.create_task(run.execute())
            events = [event async for batch in batches for event in batch]
        await playing
        return events

    events = asyncio.run(listen())
    store = RunStore(events[0])
    for event in events:
        store.apply(event)
    assert len(events) == run.folder.journal.read_bytes().count(b"\n")
    assert summary_report(store) == summary_report(run.store) == Saved(run.folder.path).summary


def test_a_damaged_line_costs_only_its_own_episode(journal):
    lines = journal.split(b"\n")
    place = next(n for n, line in enumerate(lines) if b'"request_prepared","episode":3,' in line)
    whole = saved_as(journal).episodes
    saved = saved_as(b"\n".join([*lines[:place], b"\0garbage", *lines[place + 1 :]]))
    assert saved.reader.damage[0].line == place + 1
    assert saved.summary["episodes"] == 12
    assert saved.episodes[4:] == whole[4:]


def test_a_newer_format_is_refused_clearly(journal):
    with pytest.raises(vf.InputError, match=r"has format 99.*upgrade vf-tui"):
        saved_as(journal.replace(b'"format":2', b'"format":99,"agents":"changed"', 1))


def test_an_episodes_lines_are_not_confused_with_data_that_looks_like_them():
    other = b'{"event":"x","episode":2,"time":1,"task":{"a":"b","episode":1,"time":0}}\n'
    own = b'{"event":"x","episode":1,"time":1}'
    assert list(episode_lines(other + own + b"\n" + other, 1)) == [own]


@pytest.mark.parametrize("folder", sorted(FORMATS.iterdir()), ids=lambda folder: folder.name)
def test_a_run_of_each_released_format_opens_whole(folder):
    """These runs are never regenerated. A new format adds a folder."""
    saved = Saved(folder)
    expected = json.loads((folder / "expected.json").read_text())
    assert saved.reader.damage == []
    assert expected["summary"].items() <= saved.summary.items()
    calls = [
        [len(trace["calls"]) for attempt in episode["attempts"] for trace in attempt["traces"]]
        for episode in saved.episodes
    ]
    assert calls == expected["calls"]
