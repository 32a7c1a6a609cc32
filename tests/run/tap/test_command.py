"""`vf-tui tap` as a process, with a command."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from support.runs import COMMAND, Saved, command, saved_when, until
from support.server import call, whole_reply
from support.terminal import Terminal

RUN = Path("outputs/run")
KEY = "sk-live-0a1b2c3d4e5f6g7h8i9j"
PRELUDE = f"""
import json, os, signal, subprocess, sys, time, urllib.request

def ask(text):
    body = json.dumps({{"model": "m", "messages": [{{"role": "user", "content": text}}]}})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {{"Authorization": "Bearer {KEY}"}}
    return urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)).read()

def leave_a_daemon():
    daemon = subprocess.Popen(["sleep", "300"], start_new_session=True)
    open("pids", "w").write(f"{{os.getpid()}} {{daemon.pid}}")
"""


@pytest.fixture
def tapping(server):
    """The arguments that tap a script."""

    def arguments(source, *flags):
        Path("agent.py").write_text(PRELUDE + source)
        placed = ["--client.base-url", server.url, "--run.name", "run", *flags]
        return ["tap", *placed, "--", sys.executable, "agent.py"]

    return arguments


@pytest.fixture
def terminal():
    made = []
    yield lambda *arguments: (made.append(Terminal(*arguments)), made[-1])[1]
    for each in made:
        each.process.kill(), each.process.wait(), each.close()


def is_gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_command_has_the_urls_the_streams_and_the_exit_status(tapping):
    source = f"""
url = os.environ["OPENAI_BASE_URL"]
print(input(), sys.argv[1] == "u=" + url, "ANTHROPIC_BASE_URL" in os.environ)
print("early {KEY}", file=sys.stderr)
ask("hi"), leave_a_daemon()
print("late:{KEY}", sys.argv[1], end="")
sys.exit(7)
"""
    # Nothing listens at this proxy, which the program must be told to leave out.
    variables = {**os.environ, "http_proxy": "http://127.0.0.1:1", "no_proxy": "", "NO_PROXY": ""}
    done = command(*tapping(source), "u={url}", input="typed\n", env=variables)
    assert done.returncode == 7, done.stderr
    first, last = done.stdout.split("\n")
    assert first == "typed True False" and last.count("<hidden-by-vf-tui>") == 2
    saved = Saved(RUN)
    assert (saved.summary["status"], saved.episode["status"]) == ("finished", "ok")
    assert "status 7" in saved.summary["reason"] and KEY.encode() not in saved.all_bytes
    assert all(word in (RUN / "run.log").read_text() for word in ("typed", "early", "late"))
    if sys.platform == "linux":
        assert all(map(is_gone, Path("pids").read_text().split()))
    for again in ("run --resume RUN", "replay RUN"):
        refused = command(*again.replace("RUN", str(RUN)).split())
        assert refused.returncode == 2 and "recorded by a tap" in refused.stderr


def test_ctrl_c_reaches_the_command_once_and_it_may_go_on(tapping, terminal):
    source = """
signal.signal(signal.SIGINT, lambda *_: print("caught"))
print("it said", input("name? "))
ask("after")
"""
    window = terminal(*tapping(source, "--no-tui"))
    window.see("name?")
    window.type("\x03")
    window.see("caught")
    window.type("me\n")
    assert window.exit_status() == 0
    assert window.text.count("caught") == 1 and "it said me" in window.text
    assert Saved(RUN).summary["status"] == "finished"


def test_the_monitor_shows_the_log_and_passes_on_ctrl_c(tapping, terminal, server):
    server.answer = lambda body: call("slow")
    window = terminal(*tapping("ask('hi'), print('from the program'), time.sleep(300)"))
    window.see("in tool slow")
    window.type("L")
    window.see("from the program")
    window.type("\x03")
    assert window.exit_status() == 130 and window.is_restored
    saved = Saved(RUN)
    assert (saved.summary["status"], saved.episode["status"]) == ("interrupted", "cancelled")
    assert b"KeyboardInterrupt" in saved.all_bytes


def test_it_outlives_its_terminal(tapping, terminal):
    source = """
print("waiting")
while not os.path.exists("closed"): time.sleep(0.01)
print("unseen"), ask("hi")
"""
    window = terminal(*tapping(source, "--no-tui"))
    window.see("waiting")
    window.close()
    Path("closed").touch()
    assert window.process.wait(60) == 0 and Saved(RUN).episode["status"] == "ok"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_command_ends_with_the_tap(tapping, number, status):
    source = "open('pid', 'w').write(str(os.getpid())), ask('hi'), time.sleep(300)"
    with subprocess.Popen([COMMAND, *tapping(source)], stdin=subprocess.DEVNULL) as process:
        saved_when(RUN, lambda saved: saved.store.spent.turns)
        process.send_signal(number)
    assert process.returncode == status and Saved(RUN).summary["status"] == "interrupted"
    until(lambda: is_gone(Path("pid").read_text()))


def test_a_budget_stops_an_unwatched_command(tapping, server):
    done = command(*tapping("while True: ask('hi')", "--max-run-tokens", 25))
    assert done.returncode != 0 and "--max-run-tokens reached" in done.stderr
    assert len(server.requests) == 3


def test_with_no_command_it_serves_until_it_is_stopped(server):
    arguments = [COMMAND, "tap", "--client.base-url", server.url, "--run.name", "run"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            httpx.post(f"{url}/chat/completions", json={"messages": []}, trust_env=False)
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, Saved(RUN).episode["status"]) == (0, "ok")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-- true", "name the endpoint"),
        ("--client.base-url URL -- no-such-program", "no such program"),
        ("--client.base-url URL true", "after --"),
        ("--client.base-url http://me:pw@127.0.0.1:1 -- true", "adds no credentials"),
        ("--anthropic-url URL -- echo {url}", "needs --client.base-url"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_no_run(server, arguments, cause):
    done = command("tap", *arguments.replace("URL", server.url).split())
    assert done.returncode == 2 and cause in done.stderr and not Path("outputs").exists()


@pytest.mark.parametrize("imports", ["", "import not_installed"])
def test_a_verifiers_0_1_env_is_given_a_tap_command(server, imports):
    Path("old_env.py").write_text(f"{imports}\ndef load_environment(): ...")
    refusal = command("run", "old_env.py", "--client.base-url", server.url).stderr
    words = shlex.split(refusal.splitlines()[-1])
    assert words[:2] == ["vf-tui", "tap"] and words[5:9] == ["vf-eval", "old_env", "-b", "{url}"]


def test_the_manuals_example(server):
    page = (Path(__file__).parents[3] / "docs/guide/tap.md").read_text(encoding="utf-8")
    Path("tapped.py").write_text(page.split("```python\n")[1].partition("```")[0])
    server.answer = lambda body: whole_reply("yes")
    placed = "--client.base-url", server.url, "--run.name", "run"
    variables = {**os.environ, "OPENAI_API_KEY": KEY}
    done = command("tap", *placed, "--", sys.executable, "tapped.py", env=variables)
    saved = Saved(RUN)
    assert (done.returncode, saved.summary["reward"]) == (0, 1), done.stderr
    assert saved.store.started.agents["agent"].key_var == "OPENAI_API_KEY"
