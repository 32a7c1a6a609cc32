"""Replaying from the screens, watching the env's source, and trusting a folder."""

import json
import shutil
import signal
import subprocess
from copy import deepcopy
from pathlib import Path

import psutil

from support.deriving import replay as replayed
from support.guessing import BUG, FIX, play_game, write_game
from support.recordings import monitor_app
from support.runs import COMMAND, Saved, command, until
from support.server import Say
from vf_engine.read.analysis.body_diffs import body_changes
from vf_engine.read.analysis.diffs import line_changes
from vf_tui.launching.trust import exposure_of, is_trusted
from vf_tui.render.episode_text import episode_markdown, episode_text


def test_one_save_checks_a_fix_in_place_and_calls_no_model(game, server, drive):
    calls, before = len(server.bodies), game.all_bytes

    async def script(ui):
        await ui.type("j", "6", "u", "w")
        await ui.see("reward 0.00 → 0.00")
        await ui.see("guess.py · replay 1")
        await ui.type("2", "{", "]")
        write_game("guess.py", (BUG, "(("))
        await ui.see("SyntaxError")
        assert "agent › turn 2" in ui.text
        write_game("guess.py", (BUG, FIX))
        await ui.see("reward 0.00 → 1.00")
        await ui.beat()
        assert "task 1" in ui.text and "agent › turn 2" in ui.text and "Syntax" not in ui.text
        await ui.type("escape")
        await ui.see("2 of 5 changed, 0.60 → 1.00")
        assert "1·0" in ui.cursor_line
        await ui.type("t", "j", "enter")
        assert "task 1" in ui.text
        write_game("guess.py")
        await ui.see("replay 3")
        await ui.see("reward 0.00 → 0.00")
        await ui.type("escape", "escape")
        await ui.see("0 of 5 changed")
        await ui.see("finished")
        await ui.type("escape")
        assert "agent · reward 0.00" in ui.text and "watching" not in ui.text

    others = set(psutil.Process().children())
    drive(monitor_app(game.reader), script)
    assert (len(server.bodies), game.all_bytes) == (calls, before)
    assert sorted(path.name for path in Path("outputs").iterdir()) == ["game", "game--replay-1"]
    ours = set(psutil.Process().children()) - others
    assert not psutil.wait_procs(ours, timeout=60)[1]


def test_a_load_error_is_shown_and_then_the_filtered_episodes_go_live(game, server, drive):
    calls = len(server.bodies)

    async def script(ui):
        write_game("guess.py", ("import vf_engine", "import no_such_module, vf_engine"))
        await ui.type("/", "task:3", "enter", "u", "s")
        await ui.see("no_such_module")
        write_game("guess.py", ('"no"', '"no!"'))
        await ui.type("escape", "u", "e", "l", "r")
        await ui.see("0 of 1 changed, 1.00 → 1.00, 1 diverged")
        await ui.type("enter")
        assert "- no" in ui.text and "+ no!" in ui.text

    drive(monitor_app(game.reader), script, size=(100, 30))
    assert len(server.bodies) == calls + 4


def test_someone_elses_run_is_imported_only_once_agreed(game, drive):
    shutil.copytree("outputs/game", "theirs")
    evil = write_game("evil.py", ("__all__", "open('imported', 'w').close()\n__all__"))
    config = json.loads(Path("theirs/config.json").read_text())
    config["env"]["taskset"]["id"] = evil
    config["client"] |= {"base_url": "http://a.invalid/[/x]\x1b", "api_key_var": "THEIR_KEY"}
    Path("theirs/config.json").write_text(json.dumps(config))

    async def script(ui):
        await ui.type("u", "r")
        assert all(said in ui.text for said in ("evil.py", "a.invalid/[/x]\\x1b", "THEIR_KEY"))
        await ui.type("escape", "enter", "E", "enter")
        assert "Trust this run?" in ui.text
        await ui.type("escape", "escape", "escape")
        assert len(ui.app.screen_stack) == 1 and not Path("imported").exists()
        config["client"]["base_url"] = "http://a.invalid/v1"
        Path("theirs/config.json").write_text(json.dumps(config))
        await ui.type("u", "r", "y")
        await ui.see("0 of 5 changed")
        await ui.see("finished")

    drive(monitor_app(Saved("theirs").reader), script, size=(160, 45))
    assert Path("imported").exists()
    # Its hosts were copied, and nobody has agreed to call them.
    assert not is_trusted(Saved("theirs--replay-1").reader)
    assert is_trusted(game.reader) and is_trusted(replayed(game).reader)


def test_all_that_a_config_would_run_or_send_is_listed(game):
    server = {"command": "sh", "args": ["-c", "boom"], "env": {"TOKEN": "${SECRET}"}}
    harness = {"mcpServers": {"x": server}, "forward-env": ["HOME_KEY"]}
    judge = {"harness": harness, "client": {"headers_from_env": {"X": "HEADER_KEY"}}}
    config = {
        "scorer": "s.py:score",
        "env": {"judge": judge},
        "client.base-url": "http://b.invalid",
    }
    game.reader.folder.config.write_text(json.dumps(config))
    exposure = exposure_of(game.reader)
    assert {"sh", "boom", "s.py:score", str(Path.cwd())} <= {value for _, value in exposure.code}
    variables = " ".join(value for _, value in exposure.variables)
    assert all(name in variables for name in ("SECRET", "HOME_KEY", "HEADER_KEY", "PRIME_API_KEY"))
    assert dict(exposure.hosts)["client.base_url"] == "http://b.invalid"
    assert "default" in dict(exposure.hosts)["env.judge.client"]
    assert not is_trusted(game.reader)


def test_a_replayed_call_is_marked_and_has_no_cost_or_latency(server, drive):
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "cost": 0.25}
    server.answer = lambda body: Say("It is 11", usage=usage)
    first = play_game(server, write_game("guess.py"), "-n", 1)
    for run, is_replayed in ((first, False), (replayed(first), True)):
        ((row, detail),) = run.reader.details(run.store.rows)
        for text in (form(run.store, row, detail) for form in (episode_text, episode_markdown)):
            assert ("turn 1, replayed" in text, "0.25" in text) == (is_replayed, not is_replayed)
        run.reader.measure()
        assert bool(row.measurements.first_tokens) != is_replayed

    async def script(ui):
        for keys in ("k", "1", "2", "6", "7"):
            await ui.type(keys)
            assert "replayed" in ui.text and "$" not in ui.text and "first token" not in ui.text

    drive(monitor_app(run.reader), script)


def test_the_score_tab_tells_carried_new_and_gone_parts_apart(replay, games, drive):
    events = deepcopy(games["replay"])
    for event in events:
        if event["event"] == "trace_finished":
            event["outcome"] |= {"carried": ["found"], "metrics": {"words": 3}}

    async def script(ui):
        await ui.type("6")
        lines = {" ".join(line.strip(" ▐").split()) for line in ui.lines}
        assert {"words – 3 new", "questions 4 – gone"} <= lines
        assert "found 0.00 ✓ 1.00 ▆▆▆▆▆▆▆▆▆▆ × 1 1.00 carried over" in lines

    drive(replay(events=events).app(), script)


def test_bodies_of_any_dialect_are_compared():
    output = {"type": "function_call_output", "call_id": "c", "output": "one\ntwo"}
    old = {"input": ["hello", output], "instructions": "a", "seed": 1}
    new = {"input": ["hello", output | {"output": "one\n2"}], "top_p": 1, "seed": 2}
    changes = body_changes(old, new, "input")
    (message,) = changes.messages
    assert message.position == 2 and line_changes(message)[-2:] == [("-", "two"), ("+", "2")]
    assert [(c.role, c.kind) for c in changes.settings] == [
        ("instructions", "removed"),
        ("top_p", "added"),
    ]


def test_a_plain_watch_outlasts_broken_and_endless_code(game):
    write_game("guess.py", (BUG, "(("))
    with open("said", "w") as said:
        watch = subprocess.Popen(
            [COMMAND, "replay", game.path, "--watch"], stdout=said, stderr=said
        )

    def see(words):
        until(lambda: words in Path("said").read_text(), words)

    try:
        see("SyntaxError")
        Path("helper.py").write_text("open('stuck', 'w').close()\nimport time; time.sleep(600)")
        write_game("guess.py", ("__all__", "import helper\n__all__"))
        until(Path("stuck").exists)
        Path("helper.py").write_text("raise ValueError('not yet')")
        write_game("guess.py", ("__all__", "import helper\n__all__"), (BUG, FIX))
        see("not yet")
        Path("helper.py").write_text("")
        see("2 of 5 changed, 0.60 → 1.00")
    finally:
        watch.send_signal(signal.SIGINT)
        watch.wait()


def test_the_demo_has_a_bug_to_fix_in_a_file_of_the_users():
    source = Path("outputs/ledger_audit.py")
    assert f"bug in {source}" in command("demo", "-n", 2, "--run.name", "demo").stdout
    fixed = source.read_text().replace(
        "amount in trace.last_reply", 'amount in trace.last_reply.replace(",", "")'
    )
    source.write_text(fixed)
    assert "1 of 2 changed, 0.90 → 1.00" in command("replay", "outputs/demo").stdout
    assert "ledger_audit_2.py" in command("demo", "-n", 1).stdout and source.read_text() == fixed
