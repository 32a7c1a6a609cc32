"""Installs the last commit in each way that users do, and runs the demo. Not part of the suite.

    .venv/bin/python tests/installs.py python3.11 python3.12 python3.13 python3.14

Each install gets a new venv, through uv, so this needs a package index.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from itertools import product
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
UV = sys.executable, "-m", "uv", "--quiet", "--no-python-downloads"
WAYS = "wheel", "git", "tree"
COMPANY = {"alone": "", "verifiers": "[verifiers]"}
ON_VERIFIERS = """
import verifiers.v1 as vf

__all__ = ["Tasks"]

class Task(vf.Task):
    @vf.reward
    async def replied(self, trace):
        return float(bool(trace.last_reply))

class Tasks(vf.Taskset[Task]):
    def load(self):
        yield Task(vf.TaskData(prompt="Say hello."), self.config.task)
"""


class Failed(Exception):
    pass


def run(*command, cwd=REPOSITORY, statuses=(0,)):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    if done.returncode not in statuses:
        raise Failed(f"{' '.join(map(str, command))} exited with {done.returncode}\n{done.stderr}")
    return done.stdout


def sources_in(folder):
    """What each way installs from, as a URL."""
    run("git", "archive", "--output", archive := folder / "tree.tar", "HEAD")
    with tarfile.open(archive) as tar:
        tar.extractall(tree := folder / "tree", filter="data")
    run(*UV, "build", "--python", sys.executable, "--out-dir", folder, tree)
    commit = run("git", "rev-parse", "HEAD").strip()
    run("git", "clone", "--bare", REPOSITORY, clone := folder / "clone.git")
    return {
        "wheel": next(folder.glob("*.whl")).as_uri(),
        "git": f"git+{clone.as_uri()}@{commit}",
        "tree": tree.as_uri(),
    }


def check(python, source, company, folder):
    """Raises Failed."""
    run(*UV, "venv", "--python", python, venv := folder / "venv")
    run(*UV, "pip", "install", "--python", venv, f"vf-tui{COMPANY[company]} @ {source}")

    def play(name, *arguments):
        command = venv / "bin/vf-tui"
        run(command, *arguments, "--no-tui", "--run.name", name, cwd=folder)
        summary = json.loads(run(command, "summary", f"outputs/{name}", "--json", cwd=folder))
        if summary["status"] != "finished" or not summary["reward"]:
            raise Failed(f"{name} ended as {summary}")

    play("demo", "demo")
    # The monitor's stylesheets and libraries are not needed without a screen.
    run(venv / "bin/python", "-c", "import vf_tui.app", cwd=folder)
    if company == "verifiers":
        (folder / "hello.py").write_text(ON_VERIFIERS)
        local = "--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess"
        play("hello", "run", "hello.py", "-m", "scripted", *local)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--company", nargs="+", choices=COMPANY, default=COMPANY)
    options, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory(prefix="vf-tui-installs-") as home:
        sources = sources_in(Path(home))
        for python, way, company in product(options.pythons, options.ways, options.company):
            label = f"{run(python, '--version').strip()}, {way}, {company}"
            with tempfile.TemporaryDirectory(dir=home) as folder:
                try:
                    check(python, sources[way], company, Path(folder))
                    print(f"ok      {label}", flush=True)
                except Failed as failure:
                    failures += 1
                    print(f"FAILED  {label}: {failure}", flush=True)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
