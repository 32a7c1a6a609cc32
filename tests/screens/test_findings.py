"""Content filters, columns, groups, findings, asking and long transcripts, from the keyboard."""

import json
import re
from pathlib import Path

import pytest

from support import simulated
from support.mazes import write_duel, write_maze
from support.recordings import monitor_app
from support.runs import Saved
from support.saved import write
from support.server import user_text
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.formats.opening import open_run
from vf_tui.app import VfApp
from vf_tui.cli.where import selected
from vf_tui.screens.compare.screen import PairsScreen
from vf_tui.watched import Watched


def app_on(folder):
    return monitor_app(open_run(Path(folder)))


@pytest.fixture
def maze():
    write_maze()
    return app_on("maze")


def count(text):
    return len(selected(Saved("maze").reader, [text])[0])


def test_a_search_becomes_a_filter_with_its_share_and_its_reward(maze, drive):
    async def script(user):
        assert f"tool errors ~{count('toolerror')}" in user.text
        assert "~1 tool error" in user.cursor_line
        await user.type("f", "no exit", "enter")
        assert re.search(r"0·1 +0.00 +\d+ +assistant", user.cursor_line)
        await user.type("/")
        some = count('said:"no exit"')
        assert "said:/no exit/" in user.text
        assert f"{some} of 120 ({some / 120:.0%}) · reward 0.00 against 0." in user.text
        await user.type("/", " said:/(/")
        assert "bad pattern" in user.text

    drive(maze, script)


def test_a_column_is_remembered_and_a_group_lists_its_episodes(maze, drive):
    async def choose(user):
        await user.type("|", "level", "enter", "|", "said:door", "enter", "d", "level", "enter")
        assert re.search(r"easy +60 +60", user.cursor_line)
        await user.type("j", "enter")
        assert "60 of 120" in user.text and "hard" in user.cursor_line

    async def reopen(user):
        assert re.search(r"easy +yes", user.cursor_line)
        await user.type("|", "enter")
        assert "easy" not in user.cursor_line

    drive(maze, choose, size=(120, 24))
    drive(app_on("maze"), reopen, size=(120, 24))


def test_a_finding_opens_its_episodes_and_slices_are_compared(maze, drive):
    async def script(user):
        await user.type("F")
        assert "The tool hint always fails" in user.text and "goes with lower" in user.text
        await user.type("c", "looped", "enter", "enter")
        assert "commoner in `looped`" in user.text
        await user.type("c", "ctrl+u", "enter")
        finding = user.app.screen._findings[0]
        await user.type("enter")
        assert f"{finding.episodes} of 120" in user.text and "findings" in user.lines[2]

    drive(maze, script)


def test_the_header_counts_the_findings_of_a_live_run(drive):
    rows, now = list(simulated.rows(0, 200, habit=0.2, length=8)), [0.0]
    reader = open_run(simulated.write_run("run", rows[:4]))

    async def script(user):
        write("run/results.jsonl", *rows[4:], append=True)
        now[0] = 60.0
        while "! 1 finding" not in user.text:
            await user.beat()

    drive(monitor_app(reader, lambda: now[0]), script)


def test_a_long_transcript_is_skimmed(maze, drive):
    async def script(user):
        await user.type("enter")
        assert "move ×77 west" in user.text and "✗ hint 0" in user.text
        await user.type("!!")
        assert "error (inferred)" in user.text and "the task's answer" in user.text
        await user.type("{", "!", "b")
        assert re.search(r"\d+-\d+ move ×77 west → A wall blocks", user.cursor_line)
        await user.type("g", "enter", "U")
        assert "EXIT" not in user.text
        await user.type(">>>")
        assert "..EXIT" in user.text

    drive(maze, script, size=(150, 40))


def test_agents_are_read_in_time_order(drive):
    async def script(user):
        await user.type("|", "black.reward", "enter")
        assert re.search(r"0\.50 .* 0\.00", user.cursor_line)
        await user.type("enter", "v", "&")
        assert re.findall(r"│ (e4|e5|Nf3|Nc6)", user.text) == ["e4", "e5", "Nf3", "Nc6"]

    write_duel()
    drive(app_on("duel"), script, size=(100, 50))


def test_a_label_leads_to_its_quote_and_is_confirmed_or_corrected(maze, drive):
    async def script(user):
        await user.type("j", "enter")
        assert "gave_up: yes · model-labelled" in user.text
        assert "not in the transcript: “I give up”" in user.text
        await user.type(".")
        assert "on 1 of 1" in " ".join(line.strip() for line in user.lines)
        await user.type("V", "J", "enter")
        assert "This maze has no exit." in user.cursor_line

    drive(maze, script)
    assert count("label.gave_up:no") == 1


def test_asking_shows_its_cost_first_and_tries_ten(maze, drive, server):
    server.answer = lambda body: json.dumps({"answer": "wall blocks" in user_text(body)})

    async def script(user):
        await user.type("Q", "Stuck?", "tab", "stuck", "tab", "tab", "m", "enter")
        await user.see("no endpoint")
        await user.type("tab")
        user.app.focused.value = server.url
        await user.type("enter")
        await user.see(f"120 transcripts to {server.host}")
        assert not server.bodies
        await user.type("t")
        await user.see("label.stuck model-labelled · yes")

    drive(maze, script, size=(100, 24))
    answers = Scope.of(Saved("maze").reader).labels.sets["stuck"]
    assert len(server.bodies) == len(answers.labels) == 10 and not answers.counts[None]


def test_two_compared_runs_lead_to_what_one_of_them_does(drive):
    def watched(name, habit):
        rows = simulated.rows(0, 80, habit=habit, length=8)
        return Watched(open_run(simulated.write_run(name, rows)))

    async def script(user):
        await user.type("F")
        assert "is commoner in after: 50% of 80" in user.text
        await user.type("enter")
        assert simulated.HABIT in user.text and "40 of 80" in user.text

    runs = [watched("before", 0), watched("after", 0.5)]
    drive(VfApp(lambda: PairsScreen(runs)), script, size=(120, 24))
