"""An env's code against the run: whatever one episode does, the others finish."""

import json
import os
import signal
import subprocess
import threading
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from support import runs
from support.deriving import calls_of
from support.runs import ENVS, Saved, command, saved_when, until
from support.server import after, call, tool_results, user_text

ENV = """
import ctypes, os, re, signal, subprocess
from pathlib import Path

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)

class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    {kind} act(self, task: str) -> str:
        if task == "task 0":
            {deed}
        return "done"

class Task(vf.Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.reward
    async def answered(self, trace):
        return float(trace.last_reply == "done")
"""


@pytest.fixture
def acting(start, server, tmp_path):
    """Starts a run in which the first task's tool does the deed."""
    server.answer = lambda body: (tool_results(body) or [call("act", task=user_text(body))])[0]

    def start_run(kind, deed, *flags, **options):
        env = runs.write_env(tmp_path, ENV.format(kind=kind, deed=deed))
        return start(env, *flags, **options)

    return start_run


def ended(process, status=0):
    _, errors = process.communicate(timeout=runs.PATIENCE_SECONDS)
    assert process.returncode == status, errors
    return Saved("outputs/run")


def stuck_at(saved):
    progress = saved.store.rows[0].progress
    return progress and progress.stuck


def pid_in(name):
    return int(until(lambda: Path(name).exists() and Path(name).read_text()))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("kind", "deed"), [("def", "9**9**9"), ("async def", "re.match('(a+)+b', 'a' * 99)")]
)
def test_only_the_episode_that_is_stuck_ends_at_its_timeout(acting, server, kind, deed):
    saved = ended(acting(kind, deed, "-n", 4, "--env.agent.timeout.rollout", 3))
    stuck, *others = saved.episodes
    assert (stuck["status"], [each["reward"] for each in others]) == ("failed", [1, 1, 1])
    assert "still stuck in act (env_" in stuck["error"]
    assert stuck["attempts"][0]["error"]["traceback"].splitlines()[1].endswith(", in act")
    # A call that was in flight is made again, and no other.
    finished = [c for e in saved.episodes for c in calls_of(e) if c["reply"] and not c["error"]]
    assert sum(each["source"] == "live" for each in finished) == 7
    assert sorted(row["id"] for row in saved.rows) == ["t0r0", "t1r0", "t2r0", "t3r0"]


def test_with_no_timeout_a_default_ends_it(acting):
    saved = ended(acting("async def", "time.sleep(999)", "-n", 2, "--stuck-timeout", 1))
    assert "(--stuck-timeout)" in saved.episodes[0]["error"]
    assert saved.episodes[1]["reward"] == 1
    assert [place.function for place in saved.store.workers.blockers.values()] in ([], ["act"])


def test_a_stuck_run_says_where_and_obeys(acting):
    process = acting("def", "9**9**9", "-n", 2, "-c", 1)
    sample = stuck_at(saved_when("outputs/run", stuck_at))
    assert (sample.place.function, sample.is_blocking, len(sample.stack)) == ("act", True, 1)
    assert command("ctl", "outputs/run", "cancel", "t0r0").returncode == 0
    assert [row.status for row in ended(process).store.rows] == ["cancelled", "ok"]


@pytest.mark.parametrize(
    ("kind", "deed", "function"),
    [("def", "wait_for('never')", "wait_for"), ("async def", "await asyncio.sleep(999)", "act")],
)
def test_an_episode_that_only_waits_is_located_too(acting, kind, deed, function):
    process = acting(kind, deed, "-n", 1)
    sample = stuck_at(saved_when("outputs/run", stuck_at))
    assert (sample.place.function, sample.stack[0].function) == (function, "act")
    assert not sample.is_blocking
    process.send_signal(signal.SIGINT)
    assert ended(process, 130).summary["cancelled"] == 1


@pytest.mark.parametrize(
    ("kind", "deed", "how"),
    [
        ("def", "ctypes.string_at(0)", "was ended by SIGSEGV in act"),
        ("async def", "os.kill(os.getpid(), 9)", "as when memory runs out"),
    ],
)
def test_a_crash_is_blamed_only_when_it_recurs_alone(acting, kind, deed, how):
    saved = ended(acting(kind, deed, "-n", 5))
    crashed, *others = saved.episodes
    assert how in crashed["error"] and "also when it played alone" in crashed["error"]
    assert [retry["cause"]["type"] for retry in crashed["retries"]] == ["WorkerLost"]
    assert [each["source"] for each in calls_of(crashed)] == ["live", "replayed"]
    assert [each["reward"] for each in others] == [1] * 4


def test_a_crash_that_doesnt_recur_costs_nothing(acting, server):
    once = "Path('x').exists() or (Path('x').touch(), os._exit(3))"
    saved = ended(acting("def", once, "-n", 1))
    assert (saved.summary["reward"], saved.episode["turns"], len(server.requests)) == (1, 2, 2)
    assert "exited with status 3" in saved.episode["retries"][0]["cause"]["message"]
    assert command("replay", "outputs/run", "--check").returncode == 0


def test_no_episode_is_charged_for_anothers_time(acting, server):
    blocking = threading.Event()

    def answer(body):
        if tool_results(body):
            return "done" if user_text(body) == "task 0" else after(blocking, "done")
        return call("act", task=user_text(body))

    server.answer = answer
    deed = "Path('blocking').touch(); time.sleep(4)"
    source = (
        ENV.format(kind="async def", deed=deed)
        + """
    def __init__(self, data, config):
        limit = vf.TaskTimeout(agent=None if data.prompt == "task 0" else 3)
        super().__init__(data.model_copy(update={"timeout": limit}), config)
"""
    )
    Path("charged.py").write_text(runs.PREAMBLE + source + runs.TASKSET)
    flags = "-n", 3, "-m", "m", "--client.base-url", server.url, "--run.name", "run"
    with subprocess.Popen([runs.COMMAND, "run", "charged.py", *map(str, flags)]):
        until(Path("blocking").exists)
        blocking.set()
    saved = Saved("outputs/run")
    assert (saved.summary["reward"], saved.summary["stops"]) == (1, {"agent_completed": 3})
    assert [place.function for place in saved.store.workers.blockers.values()] == ["act"]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_timeout_by_signal_works_in_either_kind_of_function(start, tmp_path, kind):
    source = f"""
    import signal

    class Task(vf.Task):
        @vf.reward
        {kind} in_time(self, trace):
            trace.info["times"] = trace.info.get("times", 0) + 1
            try:
                signal.signal(signal.SIGALRM, lambda *_: 1 / 0)
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                9**9**9
            except ZeroDivisionError:
                return trace.info["times"]
            except BaseException:
                return 0
    """
    saved = ended(start(runs.write_env(tmp_path, source), "-n", 3))
    assert (saved.summary["reward"], saved.summary["live_calls"]) == (1, 3)


SLEEPER = "'sleep 999 & echo $! > pid; wait'"


@pytest.mark.parametrize(
    ("kind", "deed"),
    [
        ("def", f"subprocess.run({SLEEPER}, shell=True)"),
        ("def", "os.system('sleep 999 & echo $! > pid')"),
        ("async def", f"await (await asyncio.create_subprocess_shell({SLEEPER})).wait()"),
    ],
)
def test_what_an_episode_started_ends_with_it(acting, server, kind, deed):
    acts, never = server.answer, threading.Event()
    server.answer = lambda body: acts(body) if user_text(body) == "task 0" else after(never, "")
    process = acting(kind, deed, "-n", 2)
    child = pid_in("pid")
    command("ctl", "outputs/run", "cancel", "t0r0")
    until(lambda: is_gone(child))
    assert process.poll() is None


def test_a_server_that_the_env_keeps_outlasts_the_episode_that_started_it(start, tmp_path):
    source = """
    import functools, subprocess

    server = functools.cache(lambda: subprocess.Popen(["sleep", "999"]))

    class Task(vf.Task):
        @vf.reward
        def is_up(self, trace):
            trace.info["pid"] = server().pid
            time.sleep(0.1)
            return server().poll() is None
    """
    saved = ended(start(runs.write_env(tmp_path, source), "-n", 2, "-c", 1))
    assert saved.summary["reward"] == 1
    assert is_gone(saved.episodes[0]["attempts"][0]["traces"][0]["info"]["pid"])


def test_nothing_is_left_after_kill_9(start, tmp_path):
    source = """
    import os, pathlib

    class Task(vf.Task):
        @vf.reward
        async def spin(self, runtime):
            here = os.getcwd()
            await runtime.run(["sh", "-c", f"setsid sleep 999 >&- 2>&- & echo $! > {here}/daemon"])
            pathlib.Path("worker").write_text(str(os.getpid()))
            9**9**9
    """
    (scratch := tmp_path / "scratch").mkdir()
    variables = os.environ | {"TMPDIR": str(scratch)}
    process = start(runs.write_env(tmp_path, source), "-n", 1, env=variables)
    left = [pid_in("worker"), pid_in("daemon")]
    left += [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    process.kill()
    until(lambda: all(map(is_gone, left)) and not [*scratch.iterdir()])


def test_output_is_kept_under_its_episode_and_errors_start_at_the_authors_frame(start, tmp_path):
    source = """
    import logging

    def parse(text):
        return float(text)

    class Task(vf.Task):
        @vf.reward
        def exact(self, trace):
            print("half", end=" ")
            time.sleep(0.05)
            print(self.data.prompt)
            logging.getLogger("mine").info("scored")
            return parse(trace.last_reply)
    """
    saved = ended(start(runs.write_env(tmp_path, source), "-n", 2), status=1)
    lines = Path("outputs/run/run.log").read_text().splitlines()
    first, second = [line for line in lines if line.startswith("[t1r0] ")]
    assert (first, second.endswith("mine: scored")) == ("[t1r0] half task 1", True)
    error = saved.episodes[0]["attempts"][0]["error"]
    assert "in exact(): ValueError" in saved.episodes[0]["error"]
    assert error["traceback"].splitlines()[1].endswith(", in exact")


def test_a_breakpoint_opens_a_debugger(server, tmp_path):
    source = """
    class Task(vf.Task):
        @vf.reward
        def marked(self, trace):
            marks = [0]
            breakpoint()
            return marks[0]
    """
    flags = "-n", 1, "-m", "m", "--client.base-url", server.url, "--run.name", "run"
    typed = "p trace.last_reply * 2\nmarks[0] = 3\nc\n"
    done = command("run", runs.write_env(tmp_path, source), *flags, input=typed)
    assert "(Pdb) 'okok'" in done.stdout
    assert Saved("outputs/run").summary["reward"] == 3


def test_a_rerun_after_an_edit_plays_the_new_code(start, server, tmp_path):
    never = threading.Event()
    server.answer = lambda body: "ok" if user_text(body) == "task 0" else after(never, "ok")
    env = Path(runs.write_env(tmp_path))
    process = start(env, "-n", 2)
    saved_when("outputs/run", lambda saved: saved.store.totals.episodes == 1)
    source = env.read_text()
    env.write_text(source + "(")
    assert "SyntaxError" in command("ctl", "outputs/run", "rerun", "t0r0").stderr
    env.write_text(source.replace("1.0", "2.0"))
    assert env.name in command("ctl", "outputs/run", "rerun", "t0r0").stdout
    saved_when("outputs/run", lambda saved: saved.store.rows[0].reward == 2)
    never.set()
    saved = ended(process)
    assert [row.reward for row in saved.store.rows] == [2, 1]
    assert f"different versions of {env.name}" in saved.summary["caveat"]
    assert command("ctl", "outputs/run", "rerun", "t1r0").returncode == 0
    saved = saved_when("outputs/run", lambda saved: not saved.store.is_live)
    assert (saved.summary["reward"], saved.summary["status"], len(saved.rows)) == (2, "finished", 2)


def test_workers_share_the_runs_tasks_and_limits(start, server, tmp_path):
    source = """
    import uuid

    class Task(vf.Task):
        def __init__(self, data, config):
            super().__init__(data.model_copy(update={"prompt": uuid.uuid4().hex}), config)
    """
    flags = "-n", 6, "-r", 4, "-c", 4, "--workers", 2
    ended(start(runs.write_env(tmp_path, source), *flags))
    listed = [
        json.loads(line) for line in command("ls", "outputs/run", "--json").stdout.splitlines()
    ]
    assert {row["worker"] for row in listed} == {1, 2}
    assert len({user_text(body) for body in server.bodies}) == 6
    assert (len(server.requests), server.most_in_flight <= 4) == (24, True)


def test_events_larger_than_the_channel_arrive_whole(start, server, tmp_path):
    server.answer = lambda body: "long " * 400_000
    assert ended(start(runs.write_env(tmp_path), "-n", 8)).summary["scored"] == 8


def test_a_file_that_the_env_left_open_is_written_and_its_exit_handlers_run(start, tmp_path):
    opens = "kept = open('kept', 'w'); kept.write('all of it')"
    registers = "import atexit, os; atexit.register(os.mkdir, 'handled')"
    for name, source in (("a", opens), ("b", registers)):
        assert start(runs.write_env(tmp_path, source), "-n", 1, "-o", name).wait() == 0
    assert (Path("kept").read_text(), Path("handled").is_dir()) == ("all of it", True)


def test_a_program_can_ask_for_workers(play):
    saved = play("-n", 4, "--workers", 2)
    assert {episode["worker"] for episode in saved.episodes} == {1, 2}


def test_an_env_that_dies_while_loading_is_named(start, tmp_path):
    process = start(runs.write_env(tmp_path, "import os; os._exit(7)"), "-n", 1)
    assert "exited with status 7 while it was loading" in process.communicate()[1]


@pytest.mark.skipif(not find_spec("verifiers"), reason="needs the verifiers extra")
def test_on_verifiers_a_killed_worker_costs_no_finished_call(start, server):
    never = threading.Event()
    server.answer = lambda body: "ok" if len(body["messages"]) == 1 else after(never, "ok")
    script = "--env.agent.harness.id", "on_verifiers", "--env.agent.harness.script", "twice"
    process = start(ENVS / "on_verifiers.py", "-n", 2, "--workers", 2, *script)
    until(lambda: len(server.requests) == 4)
    workers = saved_when("outputs/run", lambda saved: saved.store.spent.turns == 2).store.workers
    os.kill(workers.started[2].pid, signal.SIGKILL)
    until(lambda: len(server.requests) == 5)
    never.set()
    assert (ended(process).summary["reward"], len(server.requests)) == (1, 5)
