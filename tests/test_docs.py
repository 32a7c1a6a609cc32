"""The manual's examples run, and its links lead somewhere."""

import asyncio
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.deriving import scores
from support.runs import Saved, build_run, command
from support.server import after, call, cell, tool_results, user_text
from vf_engine.events.types import CallStarted

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(language):
    texts = (page.read_text(encoding="utf-8") for page in PAGES)
    return [code for text in texts for code in re.findall(rf"```{language}\n(.*?)```", text, re.S)]


@pytest.fixture(autouse=True)
def example_files(server, tmp_path):
    for code in examples("python"):
        (tmp_path / code.split("\n")[0].removeprefix("# ")).write_text(code)

    def capable_model(body):
        prompt = user_text(body)
        if results := tool_results(body):
            return results[0]
        if "needle" in prompt:
            return cell("document[-2:]")
        return "yes" if "polite" in prompt else call("shelf_count", item=prompt.split()[2])

    server.answer = capable_model


@pytest.mark.parametrize(
    ("name", "reward"), [("shelf", 1), ("review", 1.2), ("reminder", 1), ("haystack", 1)]
)
def test_an_example_env(server, name, reward):
    done = command("run", f"{name}.py", "--client.base-url", server.url, "--run.name", "run")
    assert Saved("outputs/run").summary["reward"] == reward, done.stderr
    assert (b"Answer now." in server.raw_bodies[-1]) == (name == "reminder")
    command("rescore", "outputs/run")
    assert scores(Saved("outputs/run--rescore-1")) == scores(Saved("outputs/run"))


def move_to_verifiers(*files):
    for file in map(Path, files):
        file.write_text(file.read_text().replace("import vf_engine ", "import verifiers.v1 "))


def test_the_examples_run_on_verifiers(server):
    """`review.py` plays `shelf.py`'s tasks, tools, stop and reward."""
    move_to_verifiers("shelf.py", "review.py")
    flags = ["--client.base-url", server.url, "--run.name", "run", "-n", 1]
    for agent in ("solver", "critic"):
        flags += [f"--env.{agent}.harness.id", "null", f"--env.{agent}.runtime.type", "subprocess"]
    done = command("run", "review.py", *flags)
    saved = Saved("outputs/run")
    assert saved.store.started.engine.startswith("verifiers")
    assert saved.summary["reward"] == 1.2, done.stderr
    command("rescore", "outputs/run")
    assert scores(Saved("outputs/run--rescore-1")) == scores(saved)


def test_inits_env_runs_on_verifiers():
    command("init", "my-env")
    move_to_verifiers("my_env.py")
    done = command("run", "@", "my_env.toml", "-n", 1, "-r", 1, "--run.name", "run")
    saved = Saved("outputs/run")
    assert saved.store.started.engine.startswith("verifiers")
    assert saved.summary["reward"] == 1, done.stderr


@pytest.mark.parametrize(
    ("ending", "cause"),
    [("pass", "end that module with"), ("raise OSError('no disk')", "status 1: OSError: no disk")],
)
def test_a_tool_server_that_never_comes_up_is_named(ending, cause):
    command("init", "my-env")
    move_to_verifiers(env := Path("my_env.py"))
    env.write_text(env.read_text().replace("Speller.run()", ending))
    command("run", "@", "my_env.toml", "-n", 1, "-r", 1, "--run.name", "run")
    message = Saved("outputs/run").trace["error"]["message"]
    assert "the tool server Speller exited" in message and cause in message


def test_the_library_example(server):
    output = subprocess.check_output([sys.executable, "evaluate.py", server.url], text=True)
    assert output.startswith("ok 1.0\nok 1.0\n1.0 ")


def test_leaving_the_events_early_stops_the_run(server):
    server.answer = lambda body: after(threading.Event(), "never")
    run = build_run("shelf.py", "--client.base-url", server.url)

    async def main():
        async with run.events() as events:
            async for event in events:
                if isinstance(event, CallStarted):
                    break

    asyncio.run(main())
    summary = Saved(run.folder.path).summary
    assert (summary["status"], summary["cancelled"]) == ("interrupted", 2)


def test_init_writes_an_env_that_runs_at_once(server):
    assert "vf-tui run @ my_env.toml" in command("init", "my-env").stdout
    assert command("run", "@", "my_env.toml", "--run.name", "first").returncode == 0
    summary = Saved("outputs/first").summary
    assert (summary["scored"], summary["reward"], summary["scripted"]) == (12, 0.5, True)
    server.answer = lambda body: "enots"
    command("run", "@", "my_env.toml", "--client.base-url", server.url, "--run.name", "real")
    assert (len(server.bodies), Saved("outputs/real").summary["scripted"]) == (12, False)
    for name, cause in (
        ("my-env", "already exists"),
        ("json", "would hide"),
        ("../x", "can't name"),
    ):
        assert cause in command("init", name).stderr


CONFIGS = [text for text in examples("toml") if not text.startswith("[project]")]


@pytest.mark.parametrize("text", CONFIGS, ids=lambda text: text.split("\n")[0])
def test_an_example_config(server, tmp_path, text):
    (tmp_path / "example.toml").write_text(text)
    done = command(
        "run", "shelf.py", "@", "example.toml", "--client.base-url", server.url, "--dry-run"
    )
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not link.exists()] == []


def test_ci_runs_the_readmes_test_command():
    (line,) = (
        line for line in PAGES[0].read_text(encoding="utf-8").split("\n") if line.endswith("pytest")
    )
    assert line in (ROOT / ".ci/run").read_text()
