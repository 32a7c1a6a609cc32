"""The manual's examples run, and its links lead somewhere."""

import asyncio
import re
import shlex
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from support.deriving import scores
from support.runs import Saved, build_run, command, play
from support.server import after, call, cell, tool_results, user_text
from support.terminal import Terminal
from vf_engine.events.types import CallStarted

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"


def read(page):
    return page.read_text(encoding="utf-8")


def examples(language, pages=PAGES):
    pattern = rf"```{language}\n(.*?)```"
    return [code for page in pages for code in re.findall(pattern, read(page), re.S)]


def commands(page):
    """The arguments of each `vf-tui` line, without a comment or a redirection."""
    lines = "".join(examples("sh", [page])).splitlines()
    typed = (line.partition(" > ")[0] for line in lines if line.startswith("vf-tui "))
    return [shlex.split(line, comments=True)[1:] for line in typed]


@pytest.fixture(autouse=True)
def example_files(server, tmp_path):
    for code in examples("python"):
        (tmp_path / code.split("\n")[0].removeprefix("# ")).write_text(code)
    (tmp_path / "tasks.csv").write_text(*examples("csv"))

    def capable_model(body):
        prompt = user_text(body)
        if results := tool_results(body):
            return results[0]
        if "give up before trying" in str(body):
            return '{"reason": "It answered.", "quotes": [], "answer": "no"}'
        if not body.get("tools") and "polite" not in prompt:
            return "SCORE: 1"
        if "needle" in prompt:
            return cell("document[-2:]")
        return "yes" if "polite" in prompt else call("shelf_count", item=prompt.split()[2])

    server.answer = capable_model


def edit_as_shown(diff):
    old, new = (line[1:] for line in diff.splitlines())
    env = Path("receipts.py")
    assert old in read(env)
    env.write_text(read(env).replace(old, new))


def test_the_tutorial_can_be_followed_with_no_key():
    run, list_changed, list_worse, check, export = commands(TUTORIAL)
    decimals, commas = examples("diff", [TUTORIAL])

    with closing(Terminal(*run)) as terminal:

        def see(words):
            assert words in read(TUTORIAL)
            terminal.see(words)

        see("finished")
        see("reward 0.50")
        terminal.type("/reward<1\r")
        terminal.see("6 of 12")
        terminal.type("\r")
        terminal.see("Transcript")
        see("$4.50")
        terminal.type("6")
        see('"50"')
        terminal.type("u")
        terminal.see("Rescore")
        terminal.type("w")
        terminal.see("1 replayed")
        edit_as_shown(decimals)
        see("reward 1.00")
        terminal.type("\x1b")
        see("4 of 12 changed")
        edit_as_shown(commas)
        see("6 of 12 changed, 0.50 → 1.00")
        terminal.see("finished")
        terminal.type("q")
        assert terminal.exit_status() == 0

    def listed(arguments):
        return re.findall(r"^t(\d)r\d", command(*arguments).stdout, re.M)

    assert (listed(list_changed), listed(list_worse)) == (list("113344"), [])
    assert "Ben paid $4.50" in command(*export).stdout
    assert command(*check).returncode == 0
    Path("receipts.py").write_text(*examples("python", [TUTORIAL]))
    assert command(*check).returncode == 1


# These wait for a person, or need a cluster, a provider, or a run that only the reader has.
NOT_RUN = {"--watch", "ctl", "--ray", "tap", "my-taskset", "path/to/run", "path/to/folder"}
GUIDES = [
    page for page in PAGES if page != TUTORIAL and any(map(NOT_RUN.isdisjoint, commands(page)))
]


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_pages_commands_succeed(server, page):
    if page.stem == "training":
        command("demo", "--training", "--run.name", "example")
    else:
        capable = server.answer
        server.answer = lambda body: "Sold out." if "jam" in user_text(body) else capable(body)
        play("shelf.py", "-r", 2, "--client.base-url", server.url, "--run.name", "example")
        server.answer = capable
    values = dict.fromkeys(("RUN", "RUN_A", "RUN_B"), "outputs/example") | {"URL": server.url}
    for arguments in filter(NOT_RUN.isdisjoint, commands(page)):
        if arguments[0] != "demo":
            done = command(*(values.get(word, word) for word in arguments))
            assert done.returncode == 0, (arguments, done.stderr)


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


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.S)


def links(page):
    """Each local link, as its file and its anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / (path or page.name)).resolve(), anchor) for path, anchor in found]


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = [
        (page.name, str(target), anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(PAGES[0])}
    assert [page for page in PAGES[1:] if page.resolve() not in linked] == []


def test_ci_runs_the_readmes_test_command():
    (line,) = (line for line in read(PAGES[0]).split("\n") if line.endswith("pytest"))
    assert line in (ROOT / ".ci/run").read_text()
