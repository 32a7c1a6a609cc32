"""Exporting from the screen on which something was found."""

import html
from pathlib import Path

from support.mazes import write_maze
from support.recordings import monitor_app
from vf_engine.read.formats.opening import open_run


def test_the_listed_episodes_as_a_page_and_some_turns_of_one(replay, drive):
    async def script(ui):
        await ui.type("/", "truncated", "enter", "e")
        assert "Export the 2 episodes of `truncated`" in ui.text
        await ui.type("h")
        await ui.see("Saved demo-export-1.html")
        await ui.type("enter", "e", "t", "x")
        assert "turns are given as" in ui.text
        await ui.type("backspace", "2-3", "enter")
        assert "Export turns 2-3 of" in ui.text and "A CSV table" not in ui.text
        await ui.type("m")
        await ui.see("r0-1.md")

    drive(replay().app(), script)
    page = Path("demo-export-1.html").read_text()
    assert "This page holds all 2 episodes under the filter <code>truncated" in page
    (markdown,) = (path.read_text() for path in Path().glob("*.md"))
    assert "Only turns 2 to 3 of" in markdown and "turn 1**" not in markdown


def test_a_finding_is_shared_from_where_it_was_found(drive):
    write_maze()

    async def script(ui):
        await ui.type("F")
        while ui.app.screen._view.block.opens is ui.app.screen._findings[0]:
            await ui.type("j")
        findings.extend(ui.app.screen._findings)
        await ui.type("e", "h")
        await ui.see("Saved maze-export-1.html")

    findings = []
    drive(monitor_app(open_run(Path("maze"))), script)
    page = html.unescape(Path("maze-export-1.html").read_text())
    assert f'<p class="lead">{findings[1].text}</p>' in page and findings[0].filter in page
    assert f"This page holds all {findings[1].episodes} episodes" in page
