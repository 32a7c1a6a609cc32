"""Public runs, where a copy of them lies beside the checkout. None of them is in it."""

import csv
from pathlib import Path

import pytest

from support.drawing import draw_every_tab
from support.runs import Saved, command

SAMPLES = Path(__file__).absolute().parents[4] / "shared" / "runs"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are absent")


def expectations():
    with (SAMPLES / "expected.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def test_every_run_gives_its_totals():
    for expected in expectations():
        run = Saved(SAMPLES / expected["run"])
        for key in ("episodes", "failed", "scored", "reward"):
            wanted = pytest.approx(float(expected[key]), abs=1e-6) if expected[key] else None
            assert run.summary[key] == wanted, expected["run"]
        assert run.reader.damage == []
    done = command("summary", SAMPLES / "v0/lfs-pointer")
    assert (done.returncode, "Git LFS" in done.stderr) == (2, True)


def test_every_tab_of_every_episode_draws():
    for expected in expectations():
        draw_every_tab(Saved(SAMPLES / expected["run"]))
