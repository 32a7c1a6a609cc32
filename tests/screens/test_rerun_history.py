"""What the screens say of a re-run that has given no result."""

import pytest

from support.recordings import START


@pytest.fixture
def requeued(demo_events):
    """The demo's events, with episode 0 queued again just before the run would have ended."""
    *events, ending = demo_events
    now = {"episode": 0, "time": ending["time"]}
    return [*events, {"event": "episode_requeued", **now}], now


def test_a_queued_rerun_keeps_its_reward_and_says_that_it_waits(replay, drive, requeued):
    events, now = requeued

    async def script(ui):
        await ui.press("G")
        assert "re-run queued" in ui.cursor_line and "1.00" in ui.cursor_line
        assert "12/12" in ui.text

    drive(replay(now["time"] - START, events).app(), script)


def test_the_retries_tab_calls_a_cancelled_rerun_cancelled(replay, drive, requeued):
    events, now = requeued
    began = {"event": "attempt_started", **now, "task": {}, "key": ""}
    stopped = {"event": "run_finished", "time": now["time"], "status": "interrupted"}

    async def script(ui):
        await ui.press("enter 5")
        await ui.beat()
        assert "⊘ cancelled, so attempt 1 stands" in ui.text and "reward 1.00" in ui.lines[0]

    drive(replay(events=[*events, began, stopped]).app(), script)
