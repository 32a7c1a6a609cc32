"""Screens and listings leave out what says nothing, and keep their shape at any size."""

import pytest

from support.recordings import monitor_app
from support.saved import said, v0_row, write
from vf_engine.read.formats.opening import open_run
from vf_tui.cli.commands import curves, export, ls
from vf_tui.render.blocks import heading, note, prose
from vf_tui.widgets.page_view import PageView

_RULES = "You are a careful solver. Think step by step, and box your result."


@pytest.mark.parametrize(("seconds", "is_live"), [(20, True), (float("inf"), False)])
def test_the_help_lists_steering_only_while_it_can_be_done(replay, drive, seconds, is_live):
    async def script(ui):
        await ui.type("?")
        assert ("Pause or resume" in ui.text) == ("Cancel the episode" in ui.text) == is_live
        assert "Run the episode again" in ui.text and "Rescore or replay" in ui.text

    drive(replay(seconds).app(), script, size=(160, 45))


def test_the_help_offers_no_replay_of_another_programs_run(drive):
    async def script(ui):
        await ui.type("?")
        assert "Export a page" in ui.text
        assert "Rescore or replay" not in ui.text and "Run the episode again" not in ui.text

    drive(monitor_app(open_run(write("results.jsonl", v0_row()))), script, size=(160, 45))


def test_a_very_short_monitor_keeps_its_footer(replay, drive):
    async def script(ui):
        assert "? help" in ui.lines[-1] and "branch" in ui.lines[-2]

    drive(replay().app(), script, size=(80, 9))


def test_a_lone_tasks_prompt_gets_no_column(capsys):
    write("run/results.jsonl", *[v0_row(prompt=[said("user", _RULES)])] * 2)
    ls.main(["run"])
    assert capsys.readouterr().out.splitlines()[1].split() == ["t0r0", "ok", "1.00", "answer", "0"]


def test_a_long_listing_keeps_its_columns(capsys, monkeypatch):
    monkeypatch.setattr(ls, "_MOST_ROWS_READ", 2)
    write("run/results.jsonl", *map(v0_row, range(3)))
    ls.main(["run"])
    out, err = capsys.readouterr()
    titles, first, _, last = (line.split() for line in out.splitlines())
    assert titles[-2:] == ["task", "answer"] and first[-2:] == ["answer", "0"]
    assert last[-2:] == ["…", "…"] and "the first 2 rows" in err


@pytest.mark.parametrize(
    ("command", "flags"),
    [(ls, "--sort turns"), (ls, "--column turns"), (export, "--format csv --column turns")],
)
def test_a_column_says_when_a_metric_has_its_name(capsys, command, flags):
    write("run/results.jsonl", v0_row(metrics={"turns": 7}))
    command.main(["run", *flags.split()])
    assert "this run's is metric.turns" in capsys.readouterr().err


def test_printed_curves_leave_out_the_empty_ones_unless_asked(replay, capsys):
    run = str(replay().folder.path)
    curves.main([run, "--no-tui", "--where", "reward=1"])
    out = capsys.readouterr().out
    assert "─ reward ─" in out and "─ failed ─" not in out
    curves.main([run, "--no-tui", "--where", "reward=1", "--curve", "reward", "--curve", "failed"])
    assert "─ failed ─" in capsys.readouterr().out


def test_what_replaces_a_notice_is_shown_from_its_heading(replay, drive):
    async def script(ui):
        await ui.type("6")
        view = ui.app.screen.query_one(PageView)
        view.show([note("loading", "Loading…")], fresh=True)
        await ui.pilot.pause()
        view.show([heading("score", "The heading", prose("line\n" * 60))])
        await ui.pilot.pause()
        assert "The heading" in ui.text

    drive(replay().app(), script)
