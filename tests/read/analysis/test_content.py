"""Fields that come from an episode's messages, its task and its `info`."""

import csv
import json
import random

import pytest

from support.runs import Saved, command
from support.saved import said, v0_row, v1_episode, v1_trace, write
from support.server import Say, call, tool_results
from support.simulated import tool_turn, words
from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.content.loops import Move, loops_in, repeats_itself
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import Term, parse, spelled
from vf_engine.read.store.tool_errors import inferred_error
from vf_tui.cli.where import selected

EXAMPLE = [said("user", "an example"), said("assistant", "sample reply")]
TALKS = [
    [said("assistant", "Sorry, I give up.", reasoning_content="too hard")],
    [*tool_turn("read", {"path": "a\nb/key.txt"}, "secret 42"), said("assistant", "Sorry")],
    [
        *tool_turn("divide", {}, "ZeroDivisionError: by zero"),
        said("assistant", "<think>hm</think>0"),
    ],
    [*tool_turn("read", {}, "nothing") * 3, said("assistant", "done")],
]
DATA = [{"level": "hard", "size": 3}, {"level": "very hard", "size": 10}, {"tags": ["a", "b"]}, {}]
TERMS = {
    "said:sorry": [0, 1],
    'said:"sorry, I give"': [0],
    "said:give,done": [0, 3],
    "said:/^Sorry, I|^d.n{1,2}e$/ reward>=0": [0, 3],
    "said:/SORRY/": [],
    "said:/SORRY/i -said:up": [1],
    "said:/^b/key/": [1],
    "said:sample,hard,hm,secret": [],
    "thought:hard,hm": [0, 2],
    "prompt:sample": [0, 1, 2, 3],
    'prompt:"task 2"': [2],
    r"result:/secret \d+/": [1],
    "called:READ": [1, 3],
    "-called": [0],
    "toolcalls>1": [3],
    "toolerror": [2],
    "toolerror:ZeroDivisionError": [2],
    "toolerror:KeyError": [],
    "looped": [3],
    "thought_chars>2": [0],
    "data.level:hard": [0],
    "data.level:/hard$/": [0, 1],
    "data.level!=hard": [1],
    "data.size>3": [1],
    "data.size:3.0,4": [0],
    "data.tags:b": [2],
    "-data.size": [2, 3],
}
ENV = """
class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    def read(self, path: str = "") -> str:
        "Read."
        return "secret 42" if path else "nothing"

    @vf.tool
    def divide(self) -> int:
        "Divide."
        return 1 // 0

class Data(vf.TaskData):
    info: dict

class Task(vf.Task[Data]):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.reward
    async def right(self, trace):
        trace.info["judge"] = {"mood": "calm" if self.data.idx else "cross"}
        return self.data.idx % 2

class Played(vf.Taskset[Task]):
    def load(self):
        for n, info in enumerate(DATA):
            prompt = [*EXAMPLE, {"role": "user", "content": f"task {n}"}]
            yield Task(Data(prompt=prompt, name=f"n{n}", info=info), self.config.task)

__all__ = ["Played"]
"""


def as_v0():
    prompts = ([*EXAMPLE, said("user", f"task {n}")] for n in range(4))
    rows = zip(prompts, TALKS, DATA, strict=True)
    records = (v0_row(n, n % 2, prompt=p, completion=c, info=d) for n, (p, c, d) in enumerate(rows))
    return Saved(write("v0/results.jsonl", *records).parent)


def as_v1():
    for n, (talk, data) in enumerate(zip(TALKS, DATA, strict=True)):
        messages = [*EXAMPLE, said("user", f"task {n}"), *talk]
        trace = v1_trace(n, n % 2, [(at - 1 if at else None, m) for at, m in enumerate(messages)])
        trace["nodes"][1]["sampled"] = False
        trace["task"]["data"] |= data
        write("v1/traces.jsonl", v1_episode(trace), append=True)
    return Saved("v1")


@pytest.fixture
def ours(play, server, tmp_path):
    def answer(body):
        talk = TALKS[int(body["messages"][2]["content"][-1])]
        reply = talk[2 * len(tool_results(body))]
        if calls := reply.get("tool_calls"):
            return call(
                calls[0]["function"]["name"], **json.loads(calls[0]["function"]["arguments"])
            )
        return Say(reply["content"], reasoning=reply.get("reasoning_content", ""))

    server.answer = answer
    source = f"import vf_engine as vf\nDATA, EXAMPLE = {DATA}, {EXAMPLE}\n{ENV}"
    (tmp_path / "played.py").write_text(source)
    return play("-n", 4, taskset=str(tmp_path / "played.py"))


def tasks(run, text):
    return [row.task for row in selected(run.reader, [text])[0]]


def listed(*arguments):
    done = command(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_each_term_finds_the_same_episodes_in_every_format(ours):
    for run in (ours, as_v0(), as_v1()):
        assert {text: tasks(run, text) for text in TERMS} == TERMS, run.path
    assert [tasks(ours, text) for text in ("name:n1,n2", "info.judge.mood:cross")] == [[1, 2], [0]]
    assert tasks(as_v0(), "info.size<5") == [0]
    for text, cause in {
        "data.info.levl:hard": "did you mean data.info.level",
        "said:/(/": "bad pattern",
        "said": "needs a value",
        "said>3": "takes a pattern",
        "data.size>big": "needs a number",
        "label.x:yes": "has no labels",
    }.items():
        with pytest.raises(InputError, match=cause):
            tasks(ours, text)


def test_any_field_groups_sorts_and_is_a_column(ours):
    def groups(by):
        found = listed("summary", ours.path, "--by", by)
        for group in found:
            assert len(tasks(ours, group["filter"])) == group["episodes"]
        return [(each["value"], each["episodes"], each["scored"], each["reward"]) for each in found]

    assert groups("called") == [("read", 2, 2, 1), ("divide", 1, 1, 0), (None, 1, 1, 0)]
    assert groups("data.size") == [(3, 1, 1, 0), (10, 1, 1, 1), (None, 2, 2, 0.5)]
    assert groups("said:give") == [(False, 3, 3, 2 / 3), (True, 1, 1, 0)]
    shown = ["--column", "data.tags", "--column", "looped"]
    rows = listed("ls", ours.path, "--sort", "data.level", "--reverse", *shown)
    assert [row["task"] for row in rows] == [1, 0, 2, 3]
    assert rows[2]["fields"] == {"data.tags": ["a", "b"], "looped": False}
    table = command("export", ours.path, "--format", "csv", *shown).stdout.splitlines()
    assert [row["looped"] for row in csv.DictReader(table)] == ["False"] * 3 + ["True"]
    (hit,) = listed("grep", "done", ours.path)
    assert (hit["turn"], hit["step"], hit["reward"]) == (4, None, 1)


def test_the_overview_has_each_tool_and_the_reward_of_each_stop(ours):
    for run, is_inferred in ((ours, False), (as_v1(), True)):
        stats = listed("summary", run.path, "--stats")[0]["stats"]
        figures = [(t["name"], t["episodes"], t["calls"], t["errors"]) for t in stats["tools"]]
        assert figures == [("read", 2, 4, 0), ("divide", 1, 1, 1)]
        assert stats["tools"][1]["errors_inferred"] == is_inferred
        assert (stats["tools"][0]["seconds"] is None) == is_inferred
        assert [(stop["count"], stop["reward"]) for stop in stats["stops"]] == [(4, 0.5)]


def test_a_filter_keeps_up_with_a_run_that_grows():
    run, terms = as_v0(), parse("said:sorry")
    scope = Scope.of(run.reader)
    for task in range(4, 7):
        write("v0/results.jsonl", v0_row(task, completion=TALKS[0]), append=True)
        run.reader.catch_up()
        finish(filters.needs(terms).meet(scope))
        found = filters.select(run.store.rows, terms, scope)
        assert [row.task for row in found] == [0, 1, *range(4, task + 1)]


def test_any_phrase_or_regex_reads_back():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices([*"ab ,:/\\\"'<=-", "said:"], k=rng.randint(1, 6)))
        terms = [Term("said", ":", text, form="phrase"), Term("reward", "<", "1")]
        assert parse(spelled(terms))[0].pattern.phrases == (text,), text
        terms[0] = Term("said", ":", terms[0].pattern.source, form="regex")
        first, last = parse(spelled(terms))
        assert first.pattern.search(text) == (0, len(text)) and last == terms[1], text


def test_loops_are_told_from_progress_and_from_tables():
    def loops(actions, answers=None):
        return [*loops_in([*map(Move, actions, answers or "." * len(actions))])]

    assert loops("xaaay") == [range(1, 4)] and loops("xababab") == [range(1, 7)]
    assert loops("aaaa", "1234") == loops("aabaab") == [] != loops("aaaaa", "12345")
    rng = random.Random(0)
    for _ in range(50):
        before, unit = words(rng, rng.randrange(99)), words(rng, rng.randint(1, 30)) + " "
        assert repeats_itself(before + unit * (5 + 200 // len(unit)))
        assert not repeats_itself(f"{before}\n{'-' * 200}\n{'0 0 0 0 ' * 99}{unit}")


def test_an_error_is_inferred_only_from_a_result_that_is_one():
    results = {
        "Error executing tool x: no": "ToolError",
        '{"error": "not found"}': "ToolError",
        "out\nTraceback (most recent call last):\n  x\njson.JSONDecodeError: y": "JSONDecodeError",
        "0 errors": None,
        "Error rates fell": None,
        '{"error": null}': None,
    }
    assert {text: (e := inferred_error(text)) and e.type for text in results} == results
