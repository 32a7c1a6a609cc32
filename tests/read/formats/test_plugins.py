"""The example of docs/guide/add-a-format.md, found through its entry point."""

import json
import os
import re
import tomllib
from pathlib import Path

from support.runs import command

PAGE = (Path(__file__).absolute().parents[3] / "docs/guide/add-a-format.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_example_opens_its_files_and_a_broken_package_is_only_reported():
    ((group, entries),) = tomllib.loads(block("toml"))["project"]["entry-points"].items()
    lines = [f"{name} = {value}" for name, value in (entries | {"broken": "absent:Format"}).items()]
    installed = Path("site/vf_tui_quiz-1.0.dist-info")
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: vf-tui-quiz\nVersion: 1.0\n")
    (installed / "entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
    Path("site/vf_tui_quiz.py").write_text(block("python"))
    Path("exam.jsonl").write_text(block("json"))
    assert command("summary", "exam.jsonl").returncode == 2
    variables = os.environ | {"PYTHONPATH": "site"}
    done = command("summary", "exam.jsonl", "--json", env=variables)
    summary = json.loads(done.stdout)
    assert (summary["engine"], summary["episodes"], summary["reward"]) == ("quizmaster", 2, 0.5)
    assert "the format broken can't be loaded" in done.stderr
    found = command(
        "ls", "exam.jsonl", "--json", "--where", "data.topic:maths said:seven", env=variables
    )
    assert json.loads(found.stdout)["id"] == "t1r0"
