"""Pictures of a tap's monitor, drawn from the events of a real one."""

import pytest

from support.recordings import Replay, evened, settle
from support.server import call, in_turn, refuse


@pytest.mark.parametrize("seconds", [0, 12.6], ids=["waiting", "live"])
def test_the_monitor(snap_compare, new_tap, server, seconds):
    server.answer = in_turn(
        "Blue.", refuse(429), "Red.", refuse(400, "too long"), call("look"), "ok"
    )
    tap = new_tap("--run.name", "tapped")
    tap.chat("Name a colour.", episode="a"), tap.reward("a", 1)
    for prompt in ("Name a colour.", "Name a colour.", "Count.", "What is in the box?"):
        tap.chat(prompt)
    tap.chat("More."), tap.chat("And more.")
    events = evened(tap.end().path / "events.jsonl")
    # The last three have not ended.
    events = [e for e in events if e.get("episode", 0) < 3 or not _ends(e)]
    events[0]["concurrency"] = None
    run = Replay(
        "outputs/shown",
        [e for e in events if e["event"] != "run_finished"] if seconds else events[:1],
        seconds,
    )
    app = run.app()

    async def set_up(pilot):
        if not seconds:
            url = "http://127.0.0.1:40000/0123456789abcdef01234567/v1"
            app.main_screen.watched.store.tap_urls = {"OPENAI_BASE_URL": url}
        await settle(pilot)

    try:
        assert snap_compare(app, terminal_size=(80, 24), run_before=set_up)
    finally:
        run.close()


def _ends(event):
    return event["event"] in ("trace_finished", "attempt_finished", "episode_finished")
