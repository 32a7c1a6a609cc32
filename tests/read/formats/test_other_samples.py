"""Other programs' logs, where a copy of them lies beside the checkout. None of them is in it."""

import csv
from pathlib import Path

import pytest

from support.drawing import draw_every_tab
from support.runs import Saved

SAMPLES = Path(__file__).absolute().parents[4] / "shared" / "logs"
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are absent")
PARTS = {"trl": "correct", "harbor/mock-multi-reward": "tests"}
"""Their files hold no total, so they are scored only by a part."""


def test_every_log_gives_its_totals_and_draws():
    with (SAMPLES / "manifest.tsv").open() as table:
        for expected in csv.DictReader(table, delimiter="\t"):
            name, run = expected["path"], Saved(SAMPLES / expected["path"])
            part = PARTS.get(expected["format"]) or PARTS.get(name)
            mean = None if part else expected["mean_reward"]
            assert run.summary["episodes"] == int(expected["episodes"]), name
            assert run.summary["reward"] == (pytest.approx(float(mean), abs=1e-6) if mean else None)
            assert Saved(run.path, part).summary["scored"] == int(expected["scored"]), name
            assert run.reader.damage == []
            draw_every_tab(run, run.store.rows[:12])
