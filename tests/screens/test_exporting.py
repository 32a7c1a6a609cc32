"""Exporting from the screen on which something was found."""

from pathlib import Path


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
