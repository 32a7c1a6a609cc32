"""prime-rl's runs: steps, ids and plans, alike when watched and when opened later."""

import random
import shutil
from pathlib import Path

import pytest

from support.runs import Saved
from support.saved import compress, delta_file, training_episode, v1_episode, v1_trace, write

TRACES = Path("run/monitors/file/traces")
CHUNK = TRACES / "stream/00000.jsonl"


def arrived(task, dispatched, arrival, kind="train"):
    info = {"kind": kind, "arrival": {"step": arrival}}
    return {"id": f"e{task}", **training_episode(task, 1, dispatched, kind, info=info)}


def shipped(task, step):
    return {"trace_id": f"agent-{task}", "info": {"effective": True, "ship": {"step": step}}}


def places(run):
    """Each episode's id, step and status, which a fresh viewer must agree on."""
    run.reader.catch_up()
    watched, reopened = (
        (sorted((row.id, row.cohort, row.status) for row in store.rows), set(store.cohorts))
        for store in (run.store, Saved(run.path).store)
    )
    assert watched[0] == reopened[0]
    assert len({row.id for row in run.store.rows}) == len(run.store.rows)
    return {row.id: row.cohort and row.cohort.step for row in run.store.rows}


@pytest.mark.parametrize(
    "name", ["orchestrator.index.jsonl", "orchestrator/00000.jsonl", "orchestrator.jsonl"]
)
def test_an_episode_counts_under_the_step_that_shipped_it(name):
    annotations = TRACES / "annotations" / name
    write(CHUNK, arrived(0, 1, 2), arrived(1, 1, 2), arrived(2, 0, 3, "eval"))
    run = Saved("run")
    assert places(run) == {"t0r0": 2, "t1r0": 2, "t2r0": 0}
    write(annotations, shipped(0, 3), shipped(2, 1), shipped(3, 5))
    assert places(run) == {"t0r0": 3, "t1r0": 2, "t2r0": 0}
    write(CHUNK, arrived(3, 2, 4), append=True)
    write(annotations, shipped(1, 3), append=True)
    if "/" in name:
        compress(annotations)
    assert places(run) == {"t0r0": 3, "t1r0": 3, "t2r0": 0, "t3r0": 5}
    assert ({cohort.step for cohort in run.store.cohorts}, run.reader.damage) == ({0, 3, 5}, [])


def test_an_arrival_in_the_annotations_yields_to_a_ship():
    write(CHUNK, training_episode(0, 1, 1), training_episode(1, 1, 1))
    arrivals = [{"trace_id": f"agent-{n}", "info": {"arrival": {"step": 2}}} for n in (0, 1)]
    write(TRACES / "annotations/orchestrator.index.jsonl", shipped(0, 3), *arrivals)
    assert places(Saved("run")) == {"t0r0": 3, "t1r0": 2}


def test_token_arrays_are_not_read_but_lost_steps_are_reported():
    write(CHUNK, arrived(0, 1, 2))
    index = write(TRACES / "annotations/orchestrator.index.jsonl", shipped(0, 3))
    for producer in ("orchestrator", "trainer"):
        write(TRACES / f"annotations/{producer}/00000.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd")
    assert (places(Saved("run")), Saved("run").reader.damage) == ({"t0r0": 3}, [])
    index.unlink()
    assert [each.file.parent.name for each in Saved("run").reader.damage] == ["orchestrator"]


def test_the_older_writer_ships_by_a_second_copy():
    write("run/rollouts/step_1/train/all/traces.jsonl", arrived(0, 1, 1), arrived(1, 1, 1))
    write("run/rollouts/step_1/train/effective/traces.jsonl", arrived(0, 1, 1))
    run = Saved("run")
    assert places(run) == {"t0r0": 1, "t1r0": 1}
    write("run/rollouts/step_2/train/all/traces.jsonl", arrived(2, 1, 2))
    write("run/rollouts/step_2/train/effective/traces.jsonl", arrived(1, 1, 1), arrived(2, 1, 2))
    assert places(run) == {"t0r0": 1, "t1r0": 2, "t2r0": 2}


def test_an_eval_that_lands_after_later_steps_takes_the_same_ids():
    write("run/rollouts/step_2/train/all/traces.jsonl", arrived(7, 2, 2))
    run = Saved("run")
    write("run/rollouts/step_1/eval/all/traces.jsonl", arrived(7, 1, 1, "eval"))
    assert places(run) == {"t7r0": 1, "t7r1": 2}


def pending(name, task, **more):
    dispatch = {"id": name, "kind": "train", "env": "quiz", "step": 5, "task": task}
    return write(TRACES / f"live/pending/{name}.json", {**dispatch, **more})


def test_a_pending_task_has_its_own_index():
    write(CHUNK, arrived(999, 1, 1))
    pending("a", "idx=412"), pending("b", "idx=412"), pending("c", "fix-the-build", group="g")
    run = Saved("run")
    assert places(run).keys() == {"t999r0", "t412r0", "t412r1", "t1000r0"}
    write(CHUNK, arrived(1000, 1, 1), append=True)
    assert places(run).keys() == {"t999r0", "t412r0", "t412r1", "t1000r0", "t1001r0"}
    assert run.store.find("t1000")[0].status == "ok"
    delta_file(TRACES, v1_trace(3), group="g")
    assert places(run).keys() == {"t999r0", "t412r0", "t412r1", "t1000r0", "t3r0", "t3r1"}


def test_a_delta_file_that_lingers_is_no_second_episode():
    delta_file(TRACES, v1_trace(4))
    write(CHUNK, arrived(4, 1, 1))
    assert places(Saved("run")) == {"t4r0": 1}


@pytest.mark.parametrize("seed", range(4))
def test_invented_numbers_never_displace_real_ones(seed):
    rng, indexes, waiting = random.Random(seed), [], []
    write(CHUNK)
    run = Saved("run")
    for turn in range(25):
        index = rng.choice([None, rng.randrange(turn + 1)])
        trace = v1_trace(id=f"trace-{turn}")
        trace["task"] = {"type": "Task", "data": {"idx": index}, "key": f"key-{rng.randrange(4)}"}
        if rng.random() < 0.3:
            waiting.append(pending(f"d{turn}", rng.choice([f"idx={turn}", f"name-{turn % 3}"])))
        elif waiting and rng.random() < 0.3:
            waiting.pop(rng.randrange(len(waiting))).unlink()
        else:
            write(CHUNK, v1_episode(trace, run={"work": {"step": 1}}), append=True)
            indexes.append(index)
        places(run)
        for row, index in zip(run.store.rows, indexes, strict=False):
            assert row.task not in indexes if index is None else row.task == index


def test_an_eval_has_its_latest_settings_and_its_plan():
    for attempt in (2, 10):
        settings = {"model": f"m{attempt}", "source": [], "client": {"headers": {"X-Key": "shh"}}}
        write(f"run/configs/attempt_{attempt}/resolved/eval.json", settings)
    write(CHUNK, arrived(0, 0, 0, "eval"))
    run = Saved("run")
    assert run.reader.settings()["model"] == "m10" and "shh" not in str(run.reader.settings())
    write("run/monitors/file/plan.json", {"quiz": {"0": 1}, "other": {"0": 1}})
    run.reader.catch_up()
    assert (run.store.planned, run.store.status) == (2, "unknown")
    write(CHUNK, arrived(1, 0, 0, "eval"), append=True)
    run.reader.catch_up()
    assert (run.store.status, run.store.started.env) == ("finished", "quiz")


def test_a_training_run_is_not_finished_with_its_first_eval():
    write("run/configs/attempt_1/resolved/orchestrator.json", {"train": {}, "max_steps": 9})
    write("run/monitors/file/plan.json", {"quiz": {"0": 1}})
    write(CHUNK, arrived(0, 0, 0, "eval"))
    run = Saved("run")
    assert (run.reader.settings()["max_steps"], run.store.status) == (9, "unknown")


def write_run(kind, reward):
    episodes = [training_episode(task, reward, 1, env=f"env{reward}") for task in range(3)]
    write("run/configs/resolved/eval.json", {"model": f"m{reward}"})
    path = write(CHUNK if "chunk" in kind else "run/traces.jsonl", *episodes)
    if "sealed" in kind:
        compress(path)


@pytest.mark.parametrize("is_seen_gone", [True, False])
@pytest.mark.parametrize("second", ["file", "sealed file", "chunk", "sealed chunk"])
@pytest.mark.parametrize("first", ["file", "sealed file", "chunk", "sealed chunk"])
def test_a_run_that_is_redone_is_read_again(first, second, is_seen_gone):
    write_run(first, 1)
    run = Saved("run")
    old = run.store.rows[0]
    shutil.rmtree("run")
    if is_seen_gone:
        run.reader.catch_up()
        assert "is gone" in run.store.reason
    write_run(second, 0)
    assert next(run.reader.details([old]))[1].problem
    run.reader.catch_up(), run.reader.catch_up()
    assert (run.store.totals.episodes, run.store.totals.reward, run.store.reason) == (3, 0, None)
    assert (run.store.started.env, run.reader.settings()) == ("env0", {"model": "m0"})
    assert run.episodes[0]["reward"] == 0


def test_a_key_that_only_a_later_env_has_is_hidden_in_its_errors():
    key = "sk-later-0123456789abcdef"
    errors = [{"type": "ProviderError", "message": f"bad key {key}"}]
    failed = training_episode(1, None, 1, env="other", ok=False, errors=errors)
    failed["traces"][0]["agent"]["config"]["client"]["headers"] = {"X-Api-Key": key}
    write(CHUNK, arrived(0, 1, 1), failed)
    run = Saved("run")
    assert "bad key" in run.store.rows[1].error
    assert key not in run.store.rows[1].error + str(run.episodes)
