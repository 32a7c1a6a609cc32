"""A format that is not JSON lines needs one class, and one entry in the registry."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from support.runs import Saved
from support.saved import v0_row, write
from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.records import UNTIMED, Outcome
from vf_engine.read.catalog import Catalog
from vf_engine.read.formats.opening import open_run
from vf_engine.read.formats.registry import FORMATS
from vf_engine.read.formats.saved.config import SavedConfig
from vf_engine.read.formats.saved.intake import EpisodeSummary, saved_row
from vf_engine.read.formats.saved.run import SavedFormat
from vf_engine.read.formats.saved.source import SAVED_CAPABILITIES, EpisodeSource


class QuizArchive(SavedFormat, EpisodeSource):
    """A zip archive with a JSON file for each episode, whose name is the row's locator."""

    FILE_NAMES = re.compile(r".+\.quiz")
    capabilities = replace(SAVED_CAPABILITIES, records_retries=False)
    started = ev.RunStarted(0, 0.0, "", "exam", "quiz", {}, None, engine="quizmaster")

    @classmethod
    def recognises_file(cls, path):
        return zipfile.is_zipfile(path)

    def source(self, formats, redactor):
        self.rows = {}
        return self

    def read(self, intake):
        with zipfile.ZipFile(self.path) as archive:
            for name in archive.namelist():
                if name not in self.rows:
                    record, row = json.loads(archive.read(name)), saved_row()
                    row.reward, row.locator = record["mark"], name
                    self.rows[name] = intake.add(EpisodeSummary(row, task=record["question"]))
                yield
        intake.settle()

    def records(self, rows, *, as_saved=False):
        with zipfile.ZipFile(self.path) as archive:
            for row in rows:
                yield json.loads(archive.read(row.locator))

    def task_data(self, row, record):
        return {"prompt": record["question"]}

    def events(self, row, record):
        episode, spec = row.number, SavedConfig(None).run_spec()
        yield ev.AttemptStarted(episode, UNTIMED, self.task_data(row, record), "")
        yield ev.TraceStarted(episode, UNTIMED, 0, "", "agent", trainable=True, spec=spec)
        question, reply = self._conversation(record)
        yield ev.MessageAdded(episode, UNTIMED, 0, 0, question, parent=None)
        yield ev.MessageAdded(episode, UNTIMED, 0, 1, reply, parent=0)
        yield ev.RequestObserved(episode, UNTIMED, 0, request=0, tip=0, settings={"model": "m"})
        yield ev.CallStarted(episode, UNTIMED, 0, request=0)
        yield ev.CallFinished(episode, UNTIMED, 0, request=0, reply=1)
        yield ev.TraceFinished(episode, UNTIMED, 0, Outcome(True, None, False, total=row.reward))
        yield ev.AttemptFinished(episode, UNTIMED, ok=True)

    def _conversation(self, record):
        return [
            {"role": "user", "content": record["question"]},
            {"role": "assistant", "content": record["reply"]},
        ]


def add_answers(path, *answers):
    with zipfile.ZipFile(path, "a") as archive:
        for question, reply, mark in answers:
            record = {"question": question, "reply": reply, "mark": mark}
            archive.writestr(f"{len(archive.namelist())}.json", json.dumps(record))


@pytest.fixture
def exam():
    path = Path("runs/exam.quiz")
    path.parent.mkdir()
    add_answers(path, ("2+2?", "four", 1.0), ("3+3?", "seven", 0.0), ("2+2?", "4", 0.5))
    return path


@pytest.fixture
def registered():
    FORMATS.append(QuizArchive)
    yield
    FORMATS.remove(QuizArchive)


def test_it_is_refused_until_it_is_registered(exam):
    with pytest.raises(InputError, match="is a zip archive"):
        open_run(exam)


def test_it_is_opened_and_reported(exam, registered):
    run = Saved(exam.parent)
    summary = run.summary
    assert (summary["engine"], summary["episodes"], summary["reward"]) == ("quizmaster", 3, 0.5)
    assert summary["retried"] is None
    rows = run.store.rows
    assert [row.id for row in rows] == ["t0r0", "t1r0", "t0r1"]
    assert "seven" in json.dumps(run.episodes[1]) and "seven" not in json.dumps(run.episodes[0])
    assert list(run.reader.tasks(rows[1:2])) == [{"prompt": "3+3?"}]
    assert run.reader.measure() and rows[2].measurements.values == (0.5,)


def test_it_is_followed_as_it_grows(exam, registered):
    reader = open_run(exam)
    reader.catch_up()
    add_answers(exam, ("3+3?", "six", 1.0))
    assert reader.catch_up()
    assert (reader.store.rows[-1].id, reader.store.status) == ("t1r1", "running")


def test_it_is_listed_beside_other_formats(exam, registered):
    write("runs/old/results.jsonl", v0_row())
    catalog = Catalog([exam.parent])
    catalog.work(60)
    listed = {run.started.engine: run.totals.episodes for run in catalog.listings.values()}
    assert listed == {"quizmaster": 3, "verifiers 0.1": 1}
