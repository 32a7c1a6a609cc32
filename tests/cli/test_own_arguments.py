"""A command's own options are told from `run`'s flags by its parser."""

from support import runs
from support.deriving import replay


def test_ask_takes_the_reward_to_go_by(play, server):
    flags = "--name", "n", "-m", "m", "--client.base-url", server.url, "--dry-run"
    done = runs.command("ask", play().path, "Why?", "--reward", "answered", *flags)
    assert done.returncode == 0, done.stderr


def test_a_replay_of_a_replay_takes_the_next_number(play):
    assert replay(replay(play("--run.name", "run"))).path.name == "run--replay-2"
