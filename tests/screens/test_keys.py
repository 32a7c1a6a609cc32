"""A key means the same on every screen, and the help and the palette find each action."""

import re
from collections import defaultdict

import pytest

from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.key_table import SECTIONS, TOGETHER
from vf_tui.keymap import SCREENS, VIEWS, default_keys, keymap
from vf_tui.keys import shown_keys
from vf_tui.preferences import keys_path
from vf_tui.screens.common.palette import matching
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

MEANINGS = {
    "open what is under the cursor": "choose activate",
    "left, or back": "left back switch-pane",
    "right, or in": "right open switch-pane",
    "the next pane": "switch-pane down next-block",
    "the previous pane": "switch-pane up previous-block",
    "further left": "scroll-left far-left",
    "further right": "scroll-right far-right",
    "the previous part": "previous-turn previous-step previous-log",
    "the next part": "next-turn next-step next-log",
    "the next one": "next-episode next-match next-trend next-token",
    "the one before": "previous-match previous-trend previous-token",
    "narrow it down": "filter find as-filter",
    "mark or fold what is under the cursor": "mark baseline range fold",
    "compare": "compare original slices",
    "go to the trouble": "next-error divergence",
    "hide the other panes": "toggle-preview tree enlarge",
    "another metric": "metric scale",
    "reverse": "reverse swap",
    "add a field": "columns add-curve",
    "show others along with it": "interleave overlay",
    "this task's reward, step by step": "task-steps by-turn",
}
"""The only actions that may share a key."""
BOUND = default_keys(*SCREENS, RowList, PageView, *VIEWS.values())


def test_a_key_has_one_meaning():
    names_of = defaultdict(set)
    for name, keys in BOUND:
        for key in shown_keys(keys):
            names_of[key].add(name)
    openers = {*SECTIONS["Look at the whole run"], "log", "stack", "tokens"}
    meanings = [set(names.split()) for names in MEANINGS.values()]
    # The key that opens a screen also closes it.
    meanings += [{opener, "back"} for opener in openers]
    mixed = {
        key: names
        for key, names in names_of.items()
        if len(names) > 1 and not any(names <= meaning for meaning in meanings)
    }
    assert not mixed


def test_an_action_has_the_same_key_everywhere():
    keys_of = defaultdict(list)
    for name, keys in BOUND:
        keys_of[name].append(set(keys.split(",")))
    assert not {name: keys for name, keys in keys_of.items() if not set.intersection(*keys)}


def test_the_table_lists_each_action_once():
    listed = [name for names in SECTIONS.values() for name in names]
    assert sorted(listed) == sorted({name for name, _ in BOUND})
    assert {name for names in TOGETHER for name in names} <= set(listed)


@pytest.mark.parametrize("keys", ["", "enter"], ids=["monitor", "episode"])
def test_the_palette_knows_a_newcomers_words(replay, drive, keys):
    wanted = {
        "rerun": "rerun",
        "re-run failed": "rerun-failed",
        "stop": "stop",
        "share": "export",
        "exprot": "export",
        "why": "findings",
        "why did it fail": "findings",
        "theme": "theme",
        "light": "dark-or-light",
        "logs": "log",
        "chart": "curves",
        "reward": "score",
        "exit": "quit",
    }

    async def script(ui):
        await ui.press(keys)
        offers = ui.app.screen.offers()
        assert {text: matching(offers, text)[0].name for text in wanted} == wanted
        assert not matching(offers, "xyzzy")

    drive(replay().app(), script)


def test_the_whole_run_is_a_key_or_a_word_away_from_an_episode(replay, drive):
    async def script(ui):
        await ui.type("enter", "t")
        assert type(ui.app.screen).__name__ == "GroupsScreen"
        await ui.type(":", "dashboard", "enter")
        assert [type(screen).__name__ for screen in ui.app.screen_stack[1:]] == ["OverviewScreen"]
        await ui.type(":", "light", "enter")
        assert ui.app.theme == "vf-light"
        await ui.type(":", "theme", "enter", "nord", "enter")
        assert ui.app.theme == "nord"

    drive(replay().app(), script)


def test_the_footer_is_short_and_the_help_fits_a_wide_screen(replay, drive):
    async def script(ui):
        await ui.type("enter")
        assert len(re.split(r"\s{2,}", ui.lines[-1].strip())) == 6 + 2
        await ui.type("?")
        assert re.search("Open and find.*Read an episode.*Look at the whole run", ui.text)
        assert "Marks" in ui.text and "next-turn" not in ui.text
        await ui.type("tab")
        assert "next-turn" in ui.text

    drive(replay().app(), script, size=(160, 45))


def test_keys_toml_brings_an_old_key_back_and_gives_a_key_to_any_action(replay, drive):
    keys_path().parent.mkdir(parents=True, exist_ok=True)
    keys_path().write_text('tree = "t"\nmetric = "m"\ndark-or-light = "I"\nfindings = "$"')
    reader = open_run(replay().folder.path)

    async def script(ui):
        await ui.type("enter", "t", "I")
        assert "sub-agent 1" in ui.text and ui.app.theme == "vf-light"
        await ui.type("$")
        assert type(ui.app.screen).__name__ == "FindingsScreen"

    drive(VfApp(lambda: MonitorScreen(Watched(reader)), keymap()), script)
