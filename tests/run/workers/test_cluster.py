"""Workers on Ray. It looks for outside addresses as it starts, so all of this is run again inside
a network namespace that has nothing but loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest

from support.runs import Saved, command, saved_when, until
from support.server import after, call, tool_results

KEY = "sk-for-the-cluster-0123456789"
IS_ISOLATED = "IS_IN_NAMESPACE" in os.environ
isolated_only = pytest.mark.skipif(not IS_ISOLATED, reason="run by test_in_a_namespace")
ENV = """
import json, os
from pathlib import Path
import vf_engine as vf
from marks import FULL

__all__ = ["Tasks"]

class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def look(self) -> str:
        print("the key is", os.environ["THE_KEY"])
        return "a door"

class Task(vf.Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.reward
    def marked(self, trace):
        trace.info["file"] = __file__
        return 9**9**9 if self.data.prompt == "hang" else FULL

class Tasks(vf.Taskset[Task]):
    def load(self):
        for prompt in json.loads((Path(__file__).parent / "data" / "prompts.json").read_text()):
            yield Task(vf.TaskData(prompt=prompt))
"""


def in_a_namespace(*words):
    script = 'ip link set lo up && exec "$@"'
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
    variables = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    variables |= {"IS_IN_NAMESPACE": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    return subprocess.run(
        [*unshare, "sh", "-c", script, "sh", *words], env=variables, capture_output=True, text=True
    )


@pytest.mark.timeout(400)
@pytest.mark.skipif(IS_ISOLATED or not find_spec("ray"), reason="needs the ray extra")
def test_in_a_namespace():
    if not shutil.which("unshare") or in_a_namespace("true").returncode:
        pytest.skip("needs a network namespace")
    done = in_a_namespace(sys.executable, "-m", "pytest", "-n0", "-q", "--tb=short", __file__)
    assert "2 passed" in done.stdout and done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def cluster(monkeypatch):
    assert [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] == ["lo"]
    from ray.cluster_utils import Cluster

    # Its sockets need a short path.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        small = {"object_store_memory": 80 << 20}
        head = {"num_cpus": 0, "include_dashboard": False, **small}
        made = Cluster(initialize_head=True, head_node_args=head)
        made.folder = Path(folder)
        made.nodes = [made.add_node(num_cpus=1, **small) for _ in range(2)]
        try:
            yield made
        finally:
            made.shutdown()


@isolated_only
def test_a_lost_node_costs_no_episode(cluster, start, server, tmp_path, monkeypatch):
    (home := tmp_path / "env" / "data").mkdir(parents=True)
    (home / "prompts.json").write_text(json.dumps([*"abcdefg", "hang"]))
    (home / "keys.txt").write_text(KEY)
    (home.parent / "unrelated.txt").write_text("not the env's")
    (home.parent / "marks.py").write_text("FULL = 2")
    (home.parent / "doors.py").write_text(ENV)
    monkeypatch.setenv("THE_KEY", KEY)
    released = threading.Event()
    server.answer = lambda body: after(released, "done") if tool_results(body) else call("look")
    flags = "--ray", cluster.address, "--client.api-key-var", "THE_KEY"
    process = start(home.parent / "doors.py", *flags, "--env.agent.timeout.scoring", 2)
    until(lambda: len(server.requests) == 16 or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    assert (
        len(saved_when("outputs/run", lambda s: s.store.spent.turns == 8).store.workers.started)
        == 2
    )
    cluster.remove_node(cluster.nodes[0])
    until(lambda: len(server.requests) == 20)
    released.set()
    assert process.wait() == 0
    saved = Saved("outputs/run")
    *played, hung = saved.episodes
    assert [episode["reward"] for episode in played] == [2] * 7
    assert "still stuck in marked (doors.py" in hung["error"]
    assert sorted(row["id"] for row in saved.rows) == [f"t{task}r0" for task in range(8)]
    assert sum(not tool_results(body) for body in server.bodies) == 8
    assert any("lost with its node" in each.cause for each in saved.store.workers.ended.values())
    assert str(cluster.folder) in played[0]["attempts"][-1]["traces"][0]["info"]["file"]
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    assert "[t0r0] the key is" in Path("outputs/run/run.log").read_text()
    on_disk = [path for path in cluster.folder.rglob("*") if path.is_file()]
    assert not [path for path in on_disk if KEY.encode() in path.read_bytes()]
    assert KEY.encode() not in saved.all_bytes
    assert "unrelated.txt" not in {path.name for path in on_disk}


@isolated_only
def test_an_unreachable_cluster_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    done = command("demo", "--ray", address)
    assert (done.returncode, f"--ray {address}" in done.stderr) == (2, True)
    # The demo's copy of its env, and no run.
    assert [path.name for path in Path("outputs").iterdir()] == ["ledger_audit.py"]
