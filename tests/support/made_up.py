"""Made-up results, in the formats of verifiers and prime-rl, of an agent that queries a shop's
database. A wrong rollout leaves a condition out of its query."""

import json
import os
import random
from typing import NamedTuple

from support.recordings import START
from support.saved import delta_file, said, v0_row, v1_episode, v1_trace, write

ENV, MODEL = "shop-sql", "analyst-4b"
_SYSTEM = "You are a data analyst. Query the shop's database, and end with `Answer: VALUE`."


class Question(NamedTuple):
    text: str
    query: str
    condition: str
    """What a careless query leaves out."""
    right: str
    wrong: str


# fmt: off
_QUESTIONS = (
    Question("How many orders shipped in March?",
             "SELECT COUNT(*) FROM orders WHERE month = 3", "status = 'shipped'", "412", "468"),
    Question("What does the cheapest lamp in stock cost?",
             "SELECT MIN(price) FROM products WHERE kind = 'lamp'", "stock > 0", "24.90", "17.50"),
    Question("How many active customers live in Lisbon?",
             "SELECT COUNT(*) FROM customers WHERE city = 'Lisbon'", "is_active", "87", "131"),
    Question("What was June's revenue, without refunded orders?",
             "SELECT SUM(total) FROM orders WHERE month = 6", "NOT is_refunded", "58210", "61475"),
    Question("What is the mean rating of desks, from verified buyers?",
             "SELECT AVG(stars) FROM reviews WHERE kind = 'desk'", "is_verified", "4.2", "3.8"),
    Question("Which day had the latest express delivery to Porto?",
             "SELECT MAX(day) FROM parcels WHERE city = 'Porto'", "is_express", "28 Nov", "2 Dec"),
    Question("How many coupons expired without being used?",
             "SELECT COUNT(*) FROM coupons WHERE is_expired", "used_at IS NULL", "230", "1045"),
    Question("What is the largest first order of any customer?",
             "SELECT MAX(total) FROM orders WHERE total > 0", "nth_order = 1", "1890", "4320"),
)
# fmt: on


def _messages(task, is_right):
    question = _QUESTIONS[task]
    query = question.query + (f" AND {question.condition}" if is_right else "")
    value = question.right if is_right else question.wrong
    call = [{"id": "c", "name": "run_sql", "arguments": json.dumps({"query": query})}]
    remark = (
        f"I kept only the rows where {question.condition}." if is_right else "That query covers it."
    )
    return [
        said("system", _SYSTEM),
        said("user", question.text),
        said("assistant", tool_calls=call),
        said("tool", f"1 row: {value}", tool_call_id="c"),
        said("assistant", f"{remark}\n\nAnswer: {value}"),
    ]


def _trace(task, is_right, temperature=1.0):
    messages = _messages(task, is_right)
    nodes = [(n - 1 if n else None, message) for n, message in enumerate(messages)]
    words = len(messages[-1]["content"].split())
    trace = v1_trace(task, float(is_right), nodes, metrics={"words": words})
    question = _QUESTIONS[task]
    trace["task"]["data"] |= {"prompt": question.text, "answer": question.right}
    config = trace["agent"]["config"]
    config |= {"model": MODEL, "sampling": {"temperature": temperature}}
    config["client"]["base_url"] = "http://localhost:8000/v1"
    for turn, call in enumerate(trace["calls"]):
        prompt, reply = 380 + 7 * task + 60 * turn, 30 + 3 * task + 2 * words
        call["usage"] = {"prompt_tokens": prompt, "completion_tokens": reply}
    return trace


def _write_evals(rng):
    runs = (("hot", 0.4, 1.4), ("phrased", 0.7, 0.7), ("base", 0.5, 1.0))
    for age, (name, skill, temperature) in enumerate(runs):
        traces = [
            _trace(task, rng.random() < skill + (3.5 - task) / 5, temperature)
            for task in range(len(_QUESTIONS))
            for _ in range(4)
        ]
        episodes = (v1_episode(trace, env={"id": ENV}) for trace in traces)
        path = write(f"evals/{name}/traces.jsonl", *episodes)
        config = {"sampling": {"temperature": temperature}, "num_rollouts": 4}
        write(f"evals/{name}/configs/resolved/eval.json", {**config, "select": {"limit": 8}})
        os.utime(path, (START - 3600 * (age + 1),) * 2)


def _write_training(rng):
    episodes = [
        v1_episode(
            _trace(task, rng.random() < step / 5),
            env={"id": ENV, "name": ENV},
            run={"type": "train", "work": {"type": kind, "step": step}},
            group={"id": f"{kind}-{step}-{task}"},
        )
        for step in range(1, 5)
        for kind, tasks in (("train", range(step, step + 3)), ("eval", [0] * (step % 2 == 0)))
        for task in [*tasks] * 4
    ]
    write("rl/monitors/file/traces/stream/00000.jsonl", *episodes)
    in_flight = delta_file("rl/monitors/file/traces", _trace(7, True), step=5, env=ENV)
    os.utime(in_flight, (START + 9,) * 2)


def _old_row(task, reward, **more):
    system, user, *_, reply = _messages(task, reward == 1)
    own = {"prompt": [system, user], "completion": [reply], "answer": _QUESTIONS[task].right}
    return v0_row(task, reward, **own | more)


def _write_old_format():
    timed_out = "ModelError(Timeout('no answer in 600 s'))"
    write(
        "old/results.jsonl",
        _old_row(0, 1.0, exact=1.0, total_ms=2400.0),
        _old_row(1, 0.0, error=timed_out, completion=[]),
        _old_row(2, 0.25),
    )
    write("old/metadata.json", {"env": ENV, "model": MODEL, "sampling_args": {"max_tokens": 64}})


def write_saved_runs():
    rng = random.Random(3)
    _write_evals(rng)
    _write_training(rng)
    _write_old_format()
