"""Findings: what they find, what they don't, and that each one's filter opens its episodes."""

import itertools
import json
import random

import pytest

from support import simulated
from support.runs import Saved, command
from support.saved import said, v0_row, v1_episode, v1_trace, write
from support.simulated import HABIT, tool_turn, words, write_run
from vf_engine.read.analysis.findings import sample
from vf_engine.read.analysis.findings.design import Design, Unit
from vf_engine.read.analysis.findings.inquiry import Inquiry
from vf_engine.read.analysis.findings.leads import Subject
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_tui.cli.where import selected


def findings_at(path):
    reader = Saved(path).reader
    found = finish(Inquiry([Subject(Scope.of(reader), reader.store.rows)]).steps())
    for finding in found:
        assert len(selected(reader, [finding.filter])[0]) == finding.episodes > 0, finding
    return found


def findings(records):
    return findings_at(write_run("run", records))


def printed(*arguments):
    done = command("findings", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def replying(task, reward, text, before=(), **more):
    return v0_row(task, reward, completion=[*before, said("assistant", text)], **more)


def test_noise_has_no_finding_in_nine_runs_of_ten():
    shapes = itertools.product((1, 4), simulated.REWARDS, range(7))
    runs = [
        findings(simulated.rows(seed, 200, rollouts, reward, length=12))
        for seed, (rollouts, reward, _) in enumerate(shapes)
    ]
    assert sum(map(bool, runs)) <= len(runs) / 10


@pytest.mark.parametrize("rollouts", [1, 4])
def test_a_habit_in_5_percent_of_600_episodes_is_found_first_and_once(rollouts):
    for seed in range(3):
        first, *others = findings(simulated.rows(seed, 600, rollouts, habit=0.05, length=12))
        assert (first.kind, first.filter, first.episodes) == ("reward", f'said:"{HABIT}"', 30)
        assert "goes with lower reward: 0.00 against" in first.text
        assert not any(word in other.filter for other in others for word in HABIT.split()[2:])


@pytest.mark.parametrize("size", [4, 24])
def test_chances_are_near_those_of_every_shuffle(size):
    outcomes = [1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1] * 2
    design = Design([Unit([at], outcome, at // size) for at, outcome in enumerate(outcomes)])
    chosen = [0, 4, 11, 12, 13, 16]
    shares = [sum(at // size == stratum for at in chosen) for stratum in range(24 // size)]
    draws = itertools.product(
        *(itertools.combinations(outcomes[n * size :][:size], k) for n, k in enumerate(shares))
    )
    sums = [sum(map(sum, draw)) for draw in draws]
    at_least, above = (sum(total >= least for total in sums) / len(sums) for least in (5, 6))
    assert above < design.chance(design.units_of(chosen)) / 2 <= at_least * 1.01


def test_what_hard_tasks_have_is_put_down_to_the_task_and_not_to_the_reply():
    rng = random.Random(0)
    records = [
        replying(
            task,
            float(rng.random() < (0.15 if task % 2 else 0.85)),
            words(rng, 9) + " by parts" * (task % 2),
            info={"topic": "integrals" if task % 2 else "sums"},
        )
        for task in range(60)
        for _ in range(4)
    ]
    (only,) = findings(records)
    assert only.filter.startswith("data.info.topic:") and only.episodes == 120


def test_a_tool_and_the_words_that_come_with_it_are_one_finding():
    rng, records = random.Random(0), []
    for number in range(240):
        peeks = rng.random() < 0.2
        turn = tool_turn("peek", {"path": "answers.txt"}, "the key is here") if peeks else ()
        records.append(
            replying(number // 4, float(peeks or rng.random() < 0.3), words(rng, 9), turn)
        )
    (only,) = findings(records)
    assert only.filter == "called:peek" and "higher reward: 1.00" in only.text
    assert any(other.startswith("said:") for other in only.also)


def test_a_judges_verdict_is_no_finding():
    rng, episodes = random.Random(0), []
    for number in range(80):
        reward = rng.randrange(2)
        replies = words(rng, 9), "Plainly correct" if reward else "Sadly mistaken"
        solver, judge = (
            v1_trace(
                number // 4, score, [(None, said("user", "q")), (0, said("assistant", text))], name
            )
            for score, text, name in zip((reward, None), replies, ("solver", "judge"), strict=True)
        )
        judge["agent"]["trainable"] = False
        episodes.append(v1_episode(solver, judge))
    assert findings_at(write("judged/traces.jsonl", *episodes).parent) == []


def test_a_large_run_is_sampled_and_then_counted_in_full(monkeypatch):
    monkeypatch.setattr(sample, "_FEWEST", 200)
    monkeypatch.setattr(sample, "_MOST", 200)
    assert findings(simulated.rows(0, 600, habit=0.2, length=12))[0].episodes == 120


def test_trouble_with_the_env():
    def texts(change):
        rng = random.Random(0)
        records = [replying(n // 3, rng.random(), words(rng, 5 + n)) for n in range(30)]
        found = findings([record | change(record, n) for n, record in enumerate(records)])
        return {finding.text: finding.filter for finding in found if finding.kind == "env"}

    def only(change):
        ((text, filter),) = texts(change).items()
        return f"{text} {filter}"

    def length(record):
        return len(record["completion"][0]["content"])

    broken = tool_turn("fetch", {}, "Traceback (most recent call last):\nOSError: no route")
    assert texts(lambda r, n: {}) == {}
    assert only(lambda r, n: {"completion": broken * (n < 4) + r["completion"]}) == (
        "The tool fetch always fails: 4 of 4 calls, mostly with OSError "
        "(inferred from its results). toolerror:fetch"
    )
    assert "never varies: format_reward is always 1.00" in only(lambda r, n: {"format_reward": 1})
    assert "style_reward only follows length" in only(lambda r, n: {"style_reward": length(r) / 99})
    assert "Most episodes were cut off" in only(lambda r, n: {"is_truncated": n < 20})
    assert "never varies: it is 0.00 in all 30" in only(lambda r, n: {"reward": 0})
    assert "10 of 30 episodes failed, all with" in only(
        lambda r, n: {"error": "E()"} if n < 10 else {}
    )
    assert "5 of 30 episodes were rewarded" in only(
        lambda r, n: {"completion": [said("assistant", "")]} if n % 6 == 0 else {}
    )
    same = {"completion": [said("assistant", "the same")]}
    assert only(lambda r, n: same if n in (3, 4, 9) else {}).endswith("id:t1r0,t1r1")


def test_slices_and_runs_are_held_against_each_other():
    rng = random.Random(0)

    def records(name, share):
        for number in range(120):
            text = words(rng, 20) + ". Let me check again" * (rng.random() < share)
            yield replying(number // 2, rng.randrange(2), text, variant=name)

    before, after = [*records("old", 0.05)], [*records("new", 0.6)]
    write_run("before", before), write_run("after", after), write_run("both", before + after)
    wanted = 'said:"let me check again"'
    first = printed("before", "after")[0]
    assert (first["kind"], first["filter"], first["run"]) == ("slices", wanted, "after")
    first = printed("both", "--a", "info.variant:old", "--where", "-failed")[0]
    assert first["filter"] == f"-failed {wanted}" and "commoner in the rest" in first["text"]
    assert printed("both", "--a", "task<30", "--b", "task>=30") == []
    refused = command("findings", "both", "--a", "task>99")
    assert refused.returncode == 2 and "no finished episode is in `task>99`" in refused.stderr
    assert "Nothing stands out from chance in 120" in command("findings", "before").stdout


def test_a_flaw_of_every_task_comes_before_what_follows_from_it():
    def row(task):
        choice = "wrong" if task % 3 == 0 else "right"
        prompt = [said("user", f"Question {task}\nA. one\nB. two")]
        return replying(task, float(choice == "right"), choice, prompt=prompt, answer="A")

    found = findings([*map(row, range(90))])
    assert found[0].filter == "data.answer:A" and found[1].kind == "reward"
