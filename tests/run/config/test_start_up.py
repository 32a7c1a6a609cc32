"""What a plain chat run doesn't need, it doesn't load."""

import os
import subprocess
import sys

from support import runs

UNNEEDED = {
    *("difflib", "tomllib", "importlib.metadata"),
    "vf_engine.read.analysis.scope",
    "vf_engine.read.formats.journal.run",
    "vf_engine.read.reader",
    "vf_engine.run.engines.native.scorer",
    "vf_engine.run.harnesses.compaction",
    "vf_engine.run.harnesses.rlm.tree",
    "vf_engine.run.replay",
    "vf_engine.run.runner.resuming",
}
PLUGIN = """
class Plugin:
    def new_schema_validator(self, *_):
        print("heard")
        return None, None, None

plugin = Plugin()
"""


def test_a_plain_run_loads_only_what_it_uses(server, tmp_path):
    flags = "-n", "1", "--client.base-url", server.url, "--run.name", "run"
    command = sys.executable, "-X", "importtime", "-m", "vf_tui", "run", runs.write_env(tmp_path)
    done = subprocess.run([*command, *flags], capture_output=True, text=True, check=True)
    lines = done.stderr + (tmp_path / "outputs/run/run.log").read_text()
    loaded = {line.rpartition("|")[2].strip() for line in lines.splitlines()}
    assert "vf_engine.run.harnesses.chat" in loaded
    assert not loaded & UNNEEDED


def test_a_plugin_of_pydantics_that_is_installed_is_still_loaded(tmp_path):
    (tmp_path / "listener.py").write_text(PLUGIN)
    (info := tmp_path / "listener-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: listener\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pydantic]\nlistener = listener:plugin\n")
    code = "import vf_engine as vf; vf.AgentConfig()"
    variables = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert b"heard" in subprocess.check_output([sys.executable, "-c", code], env=variables)
