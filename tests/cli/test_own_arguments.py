"""A command's own options are told from `run`'s flags by its parser."""

import pytest

from support import runs
from support.deriving import replay
from vf_tui.cli.again import parse_own
from vf_tui.cli.arguments import new_parser


def test_ask_takes_the_reward_to_go_by(play, server):
    flags = "--name", "n", "-m", "m", "--client.base-url", server.url, "--dry-run"
    done = runs.command("ask", play().path, "Why?", "--reward", "answered", *flags)
    assert done.returncode == 0, done.stderr


def test_a_replay_of_a_replay_takes_the_next_number(play):
    assert replay(replay(play("--run.name", "run"))).path.name == "run--replay-2"


@pytest.mark.parametrize("switch", ["-v", "--no-fast-path", "--allow-changed-code", "--no-tui"])
def test_a_switch_of_runs_takes_no_value_from_the_command(switch):
    parser = new_parser("replay", "")
    parser.add_argument("words", nargs="+")
    options, flags = parse_own(parser, [switch, "RUN", "-c", "2", "t1r0"])
    assert (options.words, flags) == (["RUN", "t1r0"], [switch, "-c", "2"])


@pytest.mark.parametrize(
    "flags",
    [["-v", "false"], ["--run.name=x"], ["--sampling.no-repeat-ngram-size", "2"], ["@x.toml"]],
)
def test_a_flag_of_runs_keeps_just_its_own_value(flags):
    parser = new_parser("replay", "")
    parser.add_argument("words", nargs="+")
    options, rest = parse_own(parser, [*flags, "RUN"])
    assert (options.words, rest) == (["RUN"], flags)
