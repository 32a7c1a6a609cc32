"""The whole command, in a real terminal."""

import re
import threading
from pathlib import Path

import pytest

from support.runs import Saved, command, saved_when, write_env, write_tasks
from support.saved import v0_row, write
from support.server import Raw, delta
from support.terminal import Terminal

RUN = "outputs/run"


@pytest.fixture
def terminal():
    opened = []
    yield lambda *arguments: (opened.append(Terminal(*arguments)), opened[-1])[1]
    for each in opened:
        each.close()
        each.process.kill()
        each.process.wait()
    for run in Path("outputs").glob("*"):
        command("ctl", run, "stop")


@pytest.fixture
def streaming(terminal, server, tmp_path):
    """A run under the monitor whose one reply has begun, and the events that let it go on."""
    more, end = threading.Event(), threading.Event()
    server.answer = lambda body: Raw(
        [delta(content="one "), more, delta(content="two"), end, delta("stop")]
    )
    window = terminal(
        "run", write_tasks(tmp_path, "a"), "--client.base-url", server.url, "--run.name", "run"
    )
    window.see("│ one")
    return window, more, end


def test_tokens_stream_and_the_run_ends_with_its_status(streaming, server):
    window, more, end = streaming
    window.see(server.host)
    window.see("generating")
    more.set()
    window.see("│ one two")
    end.set()
    window.see("finished")
    window.type("q")
    assert (window.exit_status(), window.is_restored) == (0, True)
    assert b"vf-tui outputs/run" in window.output


@pytest.mark.parametrize("leave", ["closed", "killed", "detached"])
def test_the_run_outlives_its_viewer_and_can_be_watched_again(streaming, terminal, leave):
    window, more, end = streaming
    if leave == "detached":
        window.type("q")
        window.see("Detach")
        window.type("d")
        assert window.exit_status() == 0 and b"Come back with: vf-tui outputs/run" in window.output
    else:
        window.close() if leave == "closed" else window.process.kill()
        window.process.wait()
    more.set()
    for again in (terminal(RUN), terminal(RUN)):
        again.see("│ one two ")
    end.set()
    assert (
        saved_when(RUN, lambda saved: saved.summary["status"] == "finished").summary["scored"] == 1
    )


def test_ctrl_c_asks_and_stopping_exits_130(streaming):
    window, _, _ = streaming
    window.type("\x03")
    window.see("Stop it")
    window.type("s")
    assert (window.exit_status(), window.is_restored) == (130, True)
    assert Saved(RUN).episode["status"] == "cancelled"


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("", ["--nope", "1"], b"unknown key"),
        ("import missing_module", [], b"failed to import"),
        ("", ["--client.api-key-var", "UNSET_KEY"], b"UNSET_KEY, which is not set"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_the_terminal_as_it_was(
    terminal, server, tmp_path, source, flags, message
):
    window = terminal(
        "run", write_env(tmp_path, source), "-n", 1, "--client.base-url", server.url, *flags
    )
    assert (window.exit_status(), window.is_restored) == (2, True)
    assert message in window.output and window.output.count(b"\n") == 1
    assert window.text.startswith("vf-tui: ")


def test_with_no_runs_the_browser_offers_the_demo_which_says_it_is_scripted(terminal):
    window = terminal()
    window.see("Press D for the demo")
    window.type("D")
    window.see("SCRIPTED ENDPOINT")
    window.see("solver generating")


def test_keys_in_one_burst_reach_the_input_or_dialog_that_the_first_one_opens(streaming):
    window, _, _ = streaming
    window.type("/running\rAlooks stuck\r")
    window.see("1 of 1")
    saved_when(RUN, lambda _: "looks stuck" in command("ls", RUN).stdout)
    window.type("qd")
    assert window.exit_status() == 0


def test_no_color_sends_no_colour(terminal, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    window = terminal(write("run/results.jsonl", v0_row()))
    window.see("answer 0")
    assert not re.search(rb"[\[;][34]8;[25];", window.output)
