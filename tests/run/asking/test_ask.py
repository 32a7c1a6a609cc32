"""`ask`, through the command and a real server."""

import json
import subprocess
import threading
from pathlib import Path

import pytest

from support import runs
from support.runs import Saved, command, until
from support.saved import said, v0_row, v1_episode, v1_trace, write
from support.server import after, refuse, user_text
from vf_engine.read.analysis.labels import Review, new_question
from vf_engine.read.analysis.scope import Scope
from vf_engine.run.asking.replies import read_verdict

SIGN = "I give up"


def verdict(answer, *quotes):
    return json.dumps({"reason": "because", "quotes": quotes, "answer": answer})


def reader(body):
    return verdict("yes", SIGN, "never said") if SIGN in user_text(body) else verdict("no")


def saved(*replies, start=0):
    rows = (
        v0_row(n, 0.4375, completion=[said("assistant", r)]) for n, r in enumerate(replies, start)
    )
    write("run/results.jsonl", *rows, append=True)


@pytest.fixture
def ask(server):
    server.answer = reader

    def arguments(*flags, question="Did it quit?", window=("--window", "32000")):
        flags += window
        return [
            "ask",
            "run",
            question,
            "--name",
            "quit",
            "-m",
            "m",
            "--client.base-url",
            server.url,
            *flags,
        ]

    def run(*flags, **named):
        return command(*arguments(*flags, **named))

    run.arguments = arguments
    return run


def labels(*flags):
    lines = command("ls", "run", "--json", *flags).stdout.splitlines()
    return [json.loads(line)["labels"].get("quit") for line in lines]


def answers():
    scope = Scope.of(Saved("run").reader)
    return [scope.labels.report(row).get("quit", {}).get("answer", "-") for row in scope.store.rows]


def test_answers_become_a_field_and_are_never_paid_for_twice(ask, server):
    saved("fine", f"Well.\n{SIGN}", "mumble")
    server.answer = lambda body: "Hard to say." if "mumble" in user_text(body) else reader(body)
    assert json.loads(ask("--dry-run", "--json").stdout)["calls"] == 3 and not server.bodies
    done = ask()
    assert done.returncode == 0 and "model-labelled: yes 1 · no 1 · unknown 1" in done.stdout
    assert not any(b"0.4375" in body for body in server.raw_bodies)
    (quitter,) = labels("--where", "label.quit:yes")
    assert quitter["quotes"] == [
        {"text": SIGN, "found": True},
        {"text": "never said", "found": False},
    ]
    assert ask().returncode == 0 and len(server.bodies) == 3

    scope = Scope.of(Saved("run").reader)
    for row in scope.store.rows[:2]:
        scope.labels.add(Review("quit", scope.labels.key(row), "yes"))
    assert answers() == ["yes", "yes", None] and scope.labels.sets["quit"].agreement == (1, 2)

    refused = ask(question="Was it rude?")
    assert refused.returncode == 2 and "--replace" in refused.stderr
    server.answer = lambda body: verdict("no")
    assert ask("--retry-unknown").returncode == 0 and answers() == ["yes", "yes", "no"]


def test_a_long_transcript_is_read_whole_in_parts_that_fit(ask, server):
    pieces = [f"w{number}é" for number in range(3000)]
    saved(" ".join([*pieces[:1500], SIGN, *pieces[1500:]]))
    read = []

    def answer(body):
        if len(user_text(body)) > 5000:
            return refuse(400, "This model's maximum context length is 2000 tokens.")
        read.append(user_text(body))
        return reader(body)

    server.answer = answer
    server.models = [{"id": "m", "max_model_len": 4000}]
    assert ask(window=()).returncode == 0 and answers() == ["yes"]
    assert max(len(user_text(body)) for body in server.bodies) < 3 * 4000
    assert set(pieces) <= {word for text in read for word in text.split()}


def test_a_budget_stops_it_and_the_same_command_goes_on(ask, server):
    saved(*(f"reply {number}" for number in range(8)))
    stopped = ask("--max-run-tokens", 500, "-c", 1)
    assert stopped.returncode == 1 and "--max-run-tokens reached" in stopped.stderr
    paid = answers().count("no")
    assert 0 < paid < 8
    server.raw_bodies.clear()
    assert ask("-o", "kept").returncode == 0 and len(server.bodies) == 8 - paid
    assert [Saved(run).summary["episodes"] for run in Path("kept").iterdir()] == [8 - paid]


def test_a_judge_and_the_runs_own_endpoint_are_left_out(ask, server, new_server):
    other = new_server()
    judge = v1_trace(
        0, None, [(None, said("user", "q")), (0, said("assistant", "SCORE 1"))], "judge"
    )
    judge["agent"]["trainable"] = False
    judge["agent"]["config"]["client"]["base_url"] = other.url
    write("run/traces.jsonl", v1_episode(v1_trace(), judge))
    refused = command("ask", "run", "Did it quit?", "--name", "quit", "-m", "m")
    assert refused.returncode == 2 and "no endpoint" in refused.stderr
    server.answer = lambda body: refuse(401)
    assert ask().returncode == 1 and answers() == ["-"]
    assert b"SCORE" not in server.raw_bodies[0] and not other.requests


def test_it_follows_a_live_run_to_its_end(ask, server, new_server, tmp_path):
    policy, go_on = new_server(), threading.Event()
    policy.answer = lambda body: after(go_on, SIGN) if user_text(body) == "late" else "ok"
    tasks = runs.write_tasks(tmp_path, ["early", "late"])
    playing = [
        "run",
        tasks,
        "-m",
        "m",
        "--client.base-url",
        policy.url,
        "-o",
        ".",
        "--run.name",
        "run",
    ]
    processes = [subprocess.Popen([runs.COMMAND, *playing])]
    try:
        runs.saved_when("run", lambda run: run.store.done)
        processes.append(subprocess.Popen([runs.COMMAND, *ask.arguments("--follow")]))
        until(lambda: answers() == ["no", "-"])
        go_on.set()
        assert [each.wait(runs.PATIENCE_SECONDS) for each in processes] == [0, 0]
    finally:
        for each in processes:
            each.kill()
    assert answers() == ["no", "yes"] and len(server.bodies) == 2


@pytest.mark.parametrize(
    ("kind", "reply", "answer"),
    [
        ("yes-no", f"Sure {{x}}:\n```json\n{verdict('Yes.')}\n```", "yes"),
        ("yes-no", f"<think>{verdict('yes')}</think>{verdict(False)}", "no"),
        ("yes-no", "No", "no"),
        ("yes-no", "No idea", None),
        ("yes-no", verdict("yes and no"), None),
        ("yes-no", verdict("yes") + verdict("no"), None),
        ("yes-no", verdict(["yes"]), None),
        ("yes-no", verdict("no")[:-3], None),
        ("number", verdict("2.5"), 2.5),
        ("number", verdict(float("nan")), None),
        ("number", verdict(True), None),
        ("Logic,Typo", verdict("typo"), "Typo"),
        ("1,2,3", verdict(2), "2"),
    ],
)
def test_an_unclear_answer_is_unknown(kind, reply, answer):
    assert read_verdict(new_question("q", "?", kind), reply).answer == answer
