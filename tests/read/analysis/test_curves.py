"""Curves, and what a trainer's files say of each episode."""

import json
import random
from statistics import fmean

import pytest

from support.mazes import write_maze
from support.runs import Saved, command
from support.saved import START, training_episode, v0_row, v1_episode, v1_trace, write
from support.training import STREAM, write_demo, write_run
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import Chart, Point, RunCurves, Series
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_tui.cli.where import selected
from vf_tui.render.charts import Legend, Plot, View
from vf_tui.render.lines import width_of

SHIPPED = "run/monitors/file/traces/annotations/orchestrator.index.jsonl"


def lines_of(curves, name):
    axis = Axis.of([curves.reader.store])
    chart = finish(curves.chart(name, axis, (), Scope.of(curves.reader)))
    return {(s.kind, s.env, s.value): s.points for s in chart.series}


def points(*arguments):
    done = command("curves", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [*map(json.loads, done.stdout.splitlines())]


def ship(trace, step, advantage=0.0):
    info = {"effective": True, "ship": {"step": step}, "advantage": advantage}
    write(SHIPPED, {"trace_id": trace, "info": info}, append=True)


def test_each_kind_of_curve():
    failed = {"ok": False, "errors": [{"type": "Boom"}]}
    records = [
        training_episode(task, reward, 1) for task, reward in ((0, 1), (0, 1), (1, 0), (1, 1))
    ]
    records += [training_episode(2, 0, 1, stop_condition="error", **failed)]
    records += [training_episode(0, 0.5, 2, "eval", "maze")]
    curves, train = RunCurves(Saved(write_run("run", records)).reader, ""), ("train", "quiz", "")
    assert lines_of(curves, "reward") == {
        train: [(1, 0.75, 4)],
        ("eval", "maze", ""): [(2, 0.5, 1)],
    }
    assert lines_of(curves, "no_variance") == {train: [(1, 0.5, 2)]}
    for name, value in (("failed", 0.2), ("prompt:'question 1' reward>0", 0.2), ("right", 0.6)):
        assert lines_of(curves, name)[train] == [(1, value, 5)]
    assert lines_of(curves, "stop")["train", "quiz", "error"] == [(1, 0.2, 5)]
    assert lines_of(curves, "staleness") == {}


def test_a_label_is_a_curve():
    write_maze()
    saved = Saved("maze")
    scope = Scope.of(saved.reader)
    (name,) = scope.labels.sets
    (line,) = lines_of(RunCurves(saved.reader, ""), f"label.{name}:yes").values()
    expected = len(selected(saved.reader, [f"label.{name}:yes"])[0])
    assert expected and sum(point.value * point.count for point in line) == pytest.approx(expected)


def test_following_a_run_gives_what_opening_it_does():
    """Episodes are shipped late, in other steps, and some are annotated before they are seen."""
    rng, names = random.Random(0), ("reward", "no_variance", "trained", "advantage", "said:answer")
    reader = Saved(write_run("run", [training_episode(0, 1, 0)])).reader
    followed = RunCurves(reader, "")
    for step in range(1, 9):
        new = [
            training_episode(n % 3, rng.randrange(2), step - rng.randrange(2), id=f"{step}-{n}")
            for n in range(9)
        ]
        write_run("run", new, append=True)
        for _ in range(6):
            ship(f"{step + rng.randint(-1, 1)}-{rng.randrange(9)}", step, rng.randrange(3))
        reader.catch_up()
        opened = RunCurves(Saved("run").reader, "")
        assert [lines_of(followed, n) for n in names] == [lines_of(opened, n) for n in names]


def test_annotations_are_fields():
    records = [training_episode(task, 1, step) for task, step in ((0, 3), (1, 3), (2, 9))]
    records[0]["run"]["work"]["policy"] = {"start": 1, "end": 2}
    write_run("run", records)
    assert json.loads(command("ls", "run", "--json").stdout.split("\n")[0])["trained"] is None
    ship("agent-0", 5, -0.25)
    rows = map(json.loads, command("ls", "run", "--json").stdout.splitlines())
    assert [
        [row[key] for key in ("step", "advantage", "trained", "staleness")] for row in rows
    ] == [
        [5, -0.25, True, 3],
        [3, None, False, None],
        [9, None, None, None],
    ]
    assert len(selected(Saved("run").reader, ["trained advantage<0 staleness:3 lag:2"])[0]) == 1


def test_the_sketch_from_the_index_is_near_the_episodes(tmp_path):
    write_demo(tmp_path / "run", steps=8)
    curves = RunCurves(Saved("run").reader, "")
    list(curves.reader.trainer.read_sketch())
    (rough,) = curves.sketch("reward").series
    exact = lines_of(curves, "reward")["train", "crates", ""]
    assert sum(point.count for point in rough.points) == 8 * 32
    assert rough.mean_between(1, 8) == pytest.approx(fmean(point.value for point in exact))
    assert [point.place for point in rough.points] == [*range(1, 9)]


def test_metrics_of_overlaid_runs_and_a_resume():
    for name in "ab":
        write_run(name, [training_episode(0, 1, 1)])
    logged = [{"step": 1, "loss": 3}, {"step": 2, "loss": 2}, {"step": 2, "loss": 1, "kl": None}]
    path = write("b/monitors/file/metrics.jsonl", *logged, {"step": None, "queue": 7})
    path.write_bytes(path.read_bytes() + b'junk\n{"step": 3, "lo')
    found = points("a", "b", "--curve", "loss", "--curve", "queue", "--curve", "reward")
    assert [(p["curve"], p["run"], p["step"], p["value"]) for p in found] == [
        ("loss", "b", 1, 3),
        ("loss", "b", 2, 1),
        ("queue", "b", 2, 7),
        ("reward", "a", 1, 1),
        ("reward", "b", 1, 1),
    ]
    assert "did you mean reward" in command("curves", "a", "--curve", "rewrd").stderr


def test_a_run_without_steps_goes_by_time_or_by_task():
    def timed(n):
        return v1_trace(
            n, n % 2, timing={"start": START, "agent": {"start": START, "end": START + n}}
        )

    write("timed/traces.jsonl", *(v1_episode(timed(n)) for n in range(1, 41)))
    write("untimed/results.jsonl", *map(v0_row, range(40)))
    for run, field in (("timed", "ended"), ("untimed", "task")):
        reader = Saved(run).reader
        axis, (line,) = Axis.of([reader.store]), lines_of(RunCurves(reader, ""), "reward").values()
        assert axis.field == field and sum(point.count for point in line) == 40
        for place, _, count in line:
            assert len(selected(reader, [axis.filter(place, place)])[0]) == count


def test_smoothing_weighs_by_episodes():
    series = Series("", "", "", [Point(1, 0.0, 3), Point(2, 1.0, 1), Point(9, 5.0, 1)])
    assert [point.value for point in series.smoothed(3)] == [0.25, 0.25, 5.0]


def test_any_chart_fills_its_box():
    rng = random.Random(0)
    for _ in range(200):
        scale, base = 10.0 ** rng.randint(-12, 12), rng.choice((0, 1, -3, 1e9))
        places = sorted(rng.sample(range(-5, 2000), rng.choice((1, 2, 30))))
        line = [Point(at, base + scale * rng.choice((0, rng.uniform(-1, 1))), 1) for at in places]
        chart = Chart(
            "名\x1b", rng.choice(("score", "amount", "share")), [Series("", "", "", line)]
        )
        view = View(Axis("step"), places[0], places[-1], Legend([chart]), rng.choice((1, 5)))
        width, height = rng.randint(1, 90), rng.randint(4, 20)
        lines = Plot(chart, view, width, height).lines((places[0], places[-1]))
        assert [*map(width_of, lines)] == [width] * height


def test_compare_takes_two_steps():
    write(
        f"run/{STREAM}", *(training_episode(n, int(s == 9), s) for s in (1, 5, 9) for n in range(3))
    )
    figures = json.loads(command("compare", "run", "--steps", 1, 9, "--json").stdout)
    assert (figures["paired"], figures["delta"]) == (3, 1)
    assert "no episode in step:4" in command("compare", "run", "--steps", 1, 4).stderr
    assert "two runs or more" in command("compare", "run").stderr
