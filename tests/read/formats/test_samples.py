"""Public runs, where a copy of them lies beside the checkout. None of them is in it."""

import csv
from pathlib import Path

import pytest

from support.runs import Saved, command
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.table import TABS, EpisodePages
from vf_tui.themes import DARK
from vf_tui.widgets.page import Page
from vf_tui.widgets.painter import Painter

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
    page = Page()
    page.lay_out(Painter(DARK.to_color_system().generate(), True), 100)
    for expected in expectations():
        run = Saved(SAMPLES / expected["run"])
        for row, detail in run.reader.details(run.store.rows):
            assert detail.problem is None
            pages = EpisodePages(run.store, row, detail)
            threads = [each for trace in detail.traces.values() for each in trace.threads.values()]
            for place in [*map(Place, threads)] or [None]:
                for tab in TABS:
                    if update := pages.update(tab, place, False, True):
                        page.replace(update[0])
                        assert update[0] and page.end
                        assert all(page.clamp(page.start_of(n)) for n in range(len(update[0])))
