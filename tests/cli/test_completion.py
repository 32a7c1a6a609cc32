"""Finding one's way: Tab in real shells, the grouped help, and `dir` of the library."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.runs import COMMAND, command
from support.saved import v1_episode, v1_trace, write
from support.terminal import Terminal
from vf_engine.run.config.flag_listing import flags_of
from vf_engine.run.config.flags import parse_arguments
from vf_engine.run.config.run import RunConfig
from vf_tui.cli import commands
from vf_tui.cli.commands.table import PURPOSES

SHELLS = {
    "bash": (["--norc"], 'eval "$(vf-tui completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -uD; eval "$(vf-tui completion zsh)"'),
    "fish": (["--no-config"], "vf-tui completion fish | source"),
}


@pytest.fixture(autouse=True)
def saved_run(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(COMMAND).parent}:{os.environ['PATH']}")
    write("saved/traces.jsonl", v1_episode(v1_trace(7)))


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_shell(shell):
    if (program := shutil.which(shell)) is None:
        pytest.skip(f"{shell} is not on the PATH")
    flags, set_up = SHELLS[shell]
    terminal = Terminal(*flags, program=program, size=(200, 24))
    try:
        terminal.type(f"{set_up}; printf 'is %s\\n' ready\r")
        terminal.see("is ready")
        for keys, line in (
            ("vf-tui exp\t", "vf-tui export "),
            ("sav\t", "export saved/"),
            (" --form\t", "saved/ --format "),
            ("ht\t", "--format html "),
        ):
            terminal.type(keys)
            terminal.see(line)
    finally:
        terminal.process.kill()
        terminal.process.wait()
        terminal.close()


def offered(line):
    """As the shells' scripts ask."""
    asked = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
    asked |= {"_ARGCOMPLETE_STDOUT_FILENAME": "offered", "_ARGCOMPLETE_SUPPRESS_SPACE": "1"}
    assert command(env=os.environ | asked).returncode == 0
    return {*Path("offered").read_text().split("\v")}


def test_what_is_offered():
    assert offered("vf-tui ") == {*PURPOSES}
    assert offered("vf-tui show saved ") == {"t7r0"}
    assert offered("vf-tui ls saved --where trunc") == {"truncated"}
    assert offered("vf-tui run tasks.csv --scorer c") == {"contains", "choice"}
    assert {"--watch", "--no-tui", "--client.base-url", "-m"} <= offered("vf-tui replay saved -")
    assert offered("vf-tui demo --tr") == {"--training"}
    assert offered("vf-tui ask saved why --m") == {
        "--model",
        "--max-concurrent",
        "--max-cost",
        "--max-run-tokens",
    }
    assert sorted(os.listdir()) == ["offered", "saved"]


def test_each_flag_that_is_offered_sets_its_setting():
    for flag in flags_of(RunConfig, {}):
        value = parse_arguments([flag.spelling] if flag.is_switch else [flag.spelling, "1"])
        for key in flag.setting.split("."):
            value = value[key]
        assert value == (("no-" not in flag.spelling) if flag.is_switch else "1")


def test_the_help_has_every_command_and_fits_80_columns():
    modules = {path.stem for path in Path(commands.__file__).parent.glob("[a-z]*.py")}
    assert modules - {"table", "open"} == {*PURPOSES}
    text = command("--help", env=os.environ | {"COLUMNS": "80"}).stdout
    assert "Check a fix:\n  vf-tui replay" in text and max(map(len, text.splitlines())) <= 80


def test_dir_lists_the_api_and_nothing_is_loaded_before_it_is_asked_for():
    script = """
import sys, vf_engine as vf, vf_tui.cli.main
assert not {"pydantic", "argcomplete", "vf_engine.api"} & {*sys.modules}
names = {name for name in dir(vf) if not name.startswith("__")}
assert names == {*vf.__all__} >= {"Task", "reward", "Run"}
assert all(getattr(vf, name) for name in names)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
