import os
import subprocess
from types import SimpleNamespace

import pytest

from support import recordings, runs
from support.server import Server
from vf_engine.run.calls import backoff

REAL_HOME = os.path.expanduser("~")


def pytest_sessionstart():
    runs.compile_source()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's keys, login, settings or proxy, or writes outside its folder."""
    for name in list(os.environ):
        if name.upper().startswith(("OPENAI_", "PRIME_", "VF_", "NO_COLOR", "XDG_", "TMUX")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_home():
    return REAL_HOME


@pytest.fixture
def quick_backoff(monkeypatch):
    monkeypatch.setattr(backoff, "_jitter", SimpleNamespace(uniform=lambda low, high: 0.001))


@pytest.fixture
def new_server():
    servers = []
    yield lambda: (servers.append(Server()), servers[-1])[1]
    for each in servers:
        each.close()


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def play(server, tmp_path, quick_backoff):
    """Plays one task of an env, given by its source, against `server`."""

    def play_env(*flags, env="", taskset=None):
        taskset = taskset or runs.write_env(tmp_path, env)
        return runs.play(taskset, "-n", 1, "-m", "m", "--client.base-url", server.url, *flags)

    return play_env


@pytest.fixture
def start(server):
    """Starts `vf-tui run` as a process, saving to outputs/run."""
    processes = []

    def start_run(*arguments, **options):
        placed = ["--client.base-url", server.url, "-m", "m", "--run.name", "run"]
        flags = [] if "--resume" in arguments[:1] else placed
        process = subprocess.Popen(
            [runs.COMMAND, "run", *map(str, arguments), *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        processes.append(process)
        return process

    yield start_run
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def demo_events(tmp_path_factory):
    return recordings.record_demo(tmp_path_factory.mktemp("recording"))
