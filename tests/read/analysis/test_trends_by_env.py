"""Each env of a training run has its own trends."""

from support import training
from support.runs import Saved
from support.saved import training_episode
from support.training import HABIT, rising, write_run
from vf_engine.read.analysis.findings.inquiry import Inquiry
from vf_engine.read.analysis.findings.leads import Subject
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope


def in_env(name, episodes):
    for episode in episodes:
        yield episode | {"env": {"name": name}, "group": {"id": name + episode["group"]["id"]}}


def trends(records):
    reader = Saved(write_run("run", records)).reader
    return finish(Inquiry([Subject(Scope.of(reader), reader.store.rows)]).trends())


def test_a_habit_of_one_env_is_named_with_it_and_not_diluted():
    hacked = in_env("code", training.episodes(1, 40, rising(15, 10)))
    found = trends([*hacked, *in_env("math", training.episodes(2, 40))])
    (habit,) = (each for each in found if HABIT in each.filter)
    assert habit.filter == f'env:code said:"{HABIT}"' and habit.text.startswith("[code] ")
    assert habit.after > 0.55 and not any("math" in each.filter for each in found)


def test_a_shift_in_the_mix_of_envs_is_no_trend():
    def steps(episodes, wanted):
        return (each for each in episodes if each["run"]["work"]["step"] in wanted)

    short = steps(training.episodes(1, 40), range(25))
    long = steps(training.episodes(2, 40, lambda _: 1, lambda _: 60), range(16, 41))
    assert trends([*in_env("short", short), *in_env("long", long)]) == []


def test_an_env_that_is_only_evaluated_is_held_against_all_training():
    records = []
    for step in range(1, 31):
        for task in range(8):
            reward = float(task < 1 + step // 4 * (step > 10))
            records += [training_episode(task, reward, step, env=env) for env in ("a", "b")]
        if step % 5 == 1:
            records += [training_episode(n, float(n < 4), step, "eval", "held") for n in range(40)]
    assert [each.filter for each in trends(records)] == ["kind:eval env:held"]
