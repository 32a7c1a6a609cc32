"""A resume goes on from the replies that were paid for."""

from support import runs
from support.server import call, refuse, tool_results


def resumed_after_a_kill(saved):
    """The kill came between the end of the last call and that of its episode."""
    folder = saved.reader.folder
    journal = folder.journal
    lines = journal.read_bytes().splitlines(keepends=True)
    last = max(place for place, line in enumerate(lines) if b'"call_finished"' in line)
    journal.write_bytes(b"".join(lines[: last + 1]))
    folder.traces.write_bytes(b"")
    return runs.play("@", folder.config, "--resume", "--run.dir", folder.path.name)


def test_a_refusal_that_was_about_to_fail_the_episode_is_asked_again(play, server):
    server.answer = lambda body: refuse(400) if tool_results(body) else call("x")
    saved = play()
    server.answer = lambda body: "ok"
    assert resumed_after_a_kill(saved).summary["scored"] == 1
    assert len(server.requests) == 3


def test_one_that_the_episode_went_on_from_is_replayed(play, server):
    server.answer = lambda body: refuse(400) if len(server.requests) == 1 else "ok"
    saved = play("--env.agent.retries.max-retries", 1)
    assert resumed_after_a_kill(saved).summary["scored"] == 1
    assert len(server.requests) == 2
