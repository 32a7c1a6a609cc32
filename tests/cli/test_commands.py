"""`vf-tui` as a process: its output and its exit statuses."""

import json
import subprocess
import sys

import pytest

from support.runs import COMMAND, Saved, command, write_env, write_tasks
from support.server import refuse, user_text
from vf_tui.cli.commands.table import NAMES


@pytest.fixture
def flags(server):
    return ("--client.base-url", server.url, "-m", "m", "--run.name", "run")


def test_the_demo_shows_everything_with_no_key():
    done = command("demo", "--run.name", "demo")
    assert done.returncode == 0
    assert "a scripted endpoint, not a model" in done.stdout
    saved = Saved("outputs/demo")
    assert saved.summary["episodes"] == 24
    assert {"compaction_failed", "max_turns", "agent_completed"} <= saved.summary["stops"].keys()
    retries = [retry for episode in saved.episodes for retry in episode["retries"] if retry["wait"]]
    assert {retry["level"] for retry in retries} == {"call", "agent", "episode"}
    traces = [t for episode in saved.episodes for a in episode["attempts"] for t in a["traces"]]
    assert {c["accepted"] for trace in traces for c in trace["compactions"]} == {True, False}
    solver, judge = traces[:2]
    assert solver["reward"] == 1 and solver["metrics"]["num_subagent_calls"] == 2
    assert solver["calls"][2]["request"]["messages"][-1]["content"].startswith("Reminder")
    assert {key["source"] for key in judge["sampling"].values()} == {"env", "agent"}


def test_the_demo_runs_on_a_real_endpoint_when_given_one(server, flags):
    done = command("demo", "-n", 1, *flags)
    assert "scripted" not in done.stdout
    assert server.bodies[0]["model"] == "m" and "chat_template_kwargs" not in server.bodies[0]


def test_run_then_summary_ls_and_show(server, flags, tmp_path):
    replies = {"a": "ok", "b": "\x1b]0;title\x07 \u202e [/x]", "c": refuse(400, "no")}
    server.answer = lambda body: replies[user_text(body)]
    done = command("run", write_tasks(tmp_path, "abc"), *flags)
    assert done.returncode == 0
    assert server.host in done.stderr and "t2r0 failed: no (ProviderError 400)" in done.stderr
    assert "0.50 (2 scored; 0.33 counting the 1 failed)" in done.stdout
    assert {path.name for path in (tmp_path / "outputs/run").iterdir()} == {
        *("config.json", "events.jsonl", "run.log", "traces.jsonl")
    }

    summary = json.loads(command("summary", "outputs/run/traces.jsonl", "--json").stdout)
    expected = {
        "status": "finished",
        "episodes": 3,
        "failed": 1,
        "scored": 2,
        "reward": 0.5,
        "cost": None,
    }
    assert expected.items() <= summary.items()
    listed = map(json.loads, command("ls", "outputs/run", "--json").stdout.splitlines())
    assert [(row["status"], row["reward"]) for row in listed] == [
        ("ok", 1),
        ("ok", 0),
        ("failed", None),
    ]

    shown = command("show", "outputs/run").stdout
    assert "\\x1b]0;title\\x07 \\u202e [/x]" in shown and "\x1b" not in shown
    for name in ("t1r0", "1.0", "1"):
        episode = json.loads(command("show", "outputs/run", "--json", name).stdout)
        assert episode["attempts"][0]["traces"][0]["calls"][0]["reply"]["content"] == replies["b"]
    assert command("show", "outputs/run", "9").returncode == 2


def test_a_module_in_the_working_folder_runs_by_its_hyphenated_name(flags, tmp_path):
    (tmp_path / write_env(tmp_path)).rename(tmp_path / "my_env.py")
    assert command("run", "my-env", "-n", 1, *flags).returncode == 0


def test_every_episode_failing_exits_1(server, flags, tmp_path):
    server.answer = lambda body: refuse(400)
    assert command("run", write_tasks(tmp_path, "ab"), *flags).returncode == 1


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        ("", ["--samplng.x", "1"], "did you mean --sampling?"),
        ("print('noise')\nimport not_installed", [], "failed to import: ModuleNotFoundError"),
        ("def f(:", [], "failed to import: SyntaxError"),
        (
            "class Task(vf.Task):\n def __init__(self, *_): exit('set DATA')",
            [],
            "SystemExit: set DATA",
        ),
        ("raise SystemExit(0)", [], "failed to import: SystemExit"),
        (
            "class Task(vf.Task):\n def __init__(self, *_): 1 / 0",
            [],
            "failed to load: ZeroDivisionError",
        ),
        ("", ["--client.api-key-var", "UNSET_KEY"], "names UNSET_KEY, which is not set"),
        ("", ["-o", "/dev/null/x"], "can't write to"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(server, flags, tmp_path, source, more, message):
    done = command("run", write_env(tmp_path, source), "-n", 1, *flags, *more)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert message in line
    assert not (tmp_path / "outputs").exists() and not server.requests


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "no taskset"),
        (["run", "nothing-here"], "no module nothing_here"),
        (["run", "json"], "exports no Taskset"),
        (["summary", "missing"], "does not exist"),
        (["summary", "."], "is an empty folder"),
    ],
)
def test_bad_usage(arguments, message):
    done = command(*arguments)
    assert done.returncode == 2 and message in done.stderr


def test_a_dry_run_prints_the_config_and_touches_nothing(server, flags, tmp_path):
    done = command(
        "run", write_tasks(tmp_path, "a"), *flags, "--dry-run", "--client.headers.X-A", "private"
    )
    assert json.loads(done.stdout)["model"] == "m" and "private" not in done.stdout
    assert not (tmp_path / "outputs").exists() and not server.requests


def test_an_envs_noise_goes_to_the_log(flags, tmp_path):
    source = """
    import logging, subprocess, warnings
    print("noise at import")

    class Task(vf.Task):
        @vf.reward
        def loud(self):
            warnings.warn("noise as a warning")
            logging.getLogger("env").info("noise in a logger")
            subprocess.run("echo noise from a child; echo noise on its stderr >&2", shell=True)
            return 1
    """
    done = command("run", write_env(tmp_path, source), "-n", 1, *flags)
    assert "noise" not in done.stdout + done.stderr
    log = (tmp_path / "outputs/run/run.log").read_text()
    for place in ("at import", "as a warning", "in a logger", "from a child", "on its stderr"):
        assert f"noise {place}" in log


def test_output_piped_into_head_ends_quietly(play):
    path = play("-n", 300).path
    done = subprocess.run(
        f"'{COMMAND}' show '{path}' --json | head -n 1", shell=True, capture_output=True
    )
    assert (done.stderr, json.loads(done.stdout)["id"]) == (b"", "t0r0")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("vf_engine.api, vf_engine.run.harnesses.rlm.tree", {"textual", "vf_tui", "openai"}),
        (
            "vf_tui.cli.commands.open",
            {"openai", "pydantic", "httpx", "aiohttp", "vf_engine.run.runner"},
        ),
        (
            ", ".join(f"vf_tui.cli.commands.{name}" for name in sorted(NAMES)),
            {"textual", "pydantic"},
        ),
        ("vf_tui.cli.run_process", {"textual", "openai", "mcp", "pydantic_monty"}),
    ],
)
def test_imports_point_one_way(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert unwanted.isdisjoint(loaded)
