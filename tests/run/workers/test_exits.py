"""`sys.exit` in one of an env's own tasks fails its episode, and leaves the worker alone."""

from support.runs import Saved, write_env

ENV = """
import sys

async def helper():
    try:
        await asyncio.to_thread(int, "not a number")
    except ValueError:
        sys.exit(3)

class Task(Task):
    async def setup(self, trace, runtime):
        await asyncio.create_task(helper())
"""


def test_an_exit_on_an_error_that_a_task_was_woken_with(start, tmp_path):
    start(write_env(tmp_path, ENV), "-n", 2, "-c", 1).communicate()
    store = Saved("outputs/run").store
    assert ["SystemExit(3)" in row.error for row in store.rows] == [True, True]
    assert not store.workers.ended
