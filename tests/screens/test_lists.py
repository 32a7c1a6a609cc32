"""What a row says of its episode: its mark, its task, its answer and the cause of its error."""

import random

import pytest

from support.recordings import monitor_app
from support.runs import Saved
from support.saved import said, training_episode, v0_row, write
from vf_engine.events.messages import Message
from vf_engine.read.analysis.final_answers import final_answer
from vf_engine.read.analysis.task_labels import Template
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.totals import Totals
from vf_tui.render.activity import cohort_cells
from vf_tui.render.gists import Gists
from vf_tui.render.lines import width_of
from vf_tui.render.marks import episode_mark
from vf_tui.render.outcomes import Outcomes
from vf_tui.render.run_text import summary_rows

_RULES = "You are a careful solver. Think step by step, and box your result.\n\n"
_REFUSAL = {"error": {"metadata": {"id": "x" * 400}, "message": "the image is too large"}}


def labels(*tasks):
    template = Template(tasks)
    return [template.label(task) for task in tasks]


def row(task, reward, question, reply, **more):
    prompt, completion = [said("user", _RULES + question)], [said("assistant", reply)]
    return v0_row(task, reward, prompt=prompt, completion=completion, **more)


@pytest.fixture
def sums():
    refused = f"ModelError(BadRequestError({f'Error code: 400 - {_REFUSAL}'!r}))"
    return write(
        "sums/results.jsonl",
        row(0, 1.0, "Add 2 to 40.", "Well, \\boxed{42}", answer="42"),
        row(1, 0.0, "Halve a dozen.", "Hmm.\nAnswer: 7", answer="6"),
        row(2, 0.0, "Name this shape.", "", error=refused),
    )


@pytest.mark.parametrize(
    ("rewards", "marks"),
    [
        ([1, 0.5, 0, -1, None], "✓◐○○◇"),
        ([0.75, 0.25], "◐◐"),
        ([1.42, 1.37, 1, 0.97], "✓✓✓◐"),
        ([4, 1, 0], "✓◐○"),
    ],
)
def test_a_mark_goes_by_the_reward_and_the_best_of_the_run(rewards, marks):
    write("run/results.jsonl", *(v0_row(task, reward) for task, reward in enumerate(rewards)))
    store = Saved("run").store
    assert "".join(episode_mark(store, each)[0] for each in store.rows) == marks


def test_a_task_is_known_by_what_sets_it_apart():
    asked = "Reply in one word, with no full stop. Tell me what is the capital of {}?"
    assert labels(*({"prompt": asked.format(c)} for c in ("Peru", "Chad", "Laos")))[0] == (
        "capital of Peru?"
    )
    named = [{"name": name, "prompt": f"Do {name}."} for name in ("fix-build", "count-lines")]
    assert labels(*named) == ["fix-build", "count-lines"]
    games = [{"prompt": "Guess my word.", "info": {"size": 5, "word": w}} for w in ("torso", "oak")]
    assert labels(*games) == ["word: torso", "word: oak"]
    assert labels({"prompt": "Only me.", "name": "1"}) == ["Only me."]


def test_a_label_is_one_line_of_the_tasks_own_words():
    rng = random.Random(5)
    words = ["a", "of", "sum.", "x\n", "\n\n", "é", "7?", "\t"]
    for _ in range(200):
        before, after = (" ".join(rng.choices(words, k=rng.randrange(12))) for _ in "ab")
        tasks = [{"prompt": f"{before} own{n} {after}"} for n in range(rng.randint(2, 5))]
        for n, label in enumerate(labels(*tasks)):
            assert f"own{n}" in label and "\n" not in label


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("First \\boxed{1}, but really \\boxed{\\frac{1}{2}}.", "\\frac{1}{2}"),
        ("<think>\\boxed{9}</think>So.\n**Answer:** B", "B"),
        ("I try a vowel.\n<guess>crane</guess>", "crane"),
        ("Here:\n```sql\nSELECT 1\n```", "SELECT 1"),
        (
            "## Report\n\nIt was **paid** twice.\n\nAnything else?",
            "It was paid twice. Anything else?",
        ),
        ("9 eggs are left.\nSo she makes $18.", "So she makes $18."),
    ],
)
def test_the_final_answer_is_picked_out(text, answer):
    assert final_answer(Message(said("assistant", text))) == answer


@pytest.mark.parametrize(
    ("arguments", "answer"), [('{"to": "a\\nb", "steps": 2}', "go(a b, 2)"), ('{"to', 'go({"to)')]
)
def test_a_last_tool_call_stands_for_the_answer(arguments, answer):
    calls = [{"id": "c", "function": {"name": "go", "arguments": arguments}}]
    assert final_answer(Message(said("assistant", tool_calls=calls))) == answer


def test_a_narrow_monitor_shows_tasks_answers_and_causes(sums, drive):
    async def script(ui):
        right, wrong, failed = (
            line for line in ui.lines if line[1:3] in ("✓ ", "○ ", "✗ ") and "·0" in line
        )
        assert right.split()[1:] == ["0·0", "Add", "2", "to", "40.", "42", "1.00"]
        assert "Halve a dozen." in wrong and "7 · expected 6" in wrong
        assert "the image is too large (ModelError 400)" in failed
        assert "✓ 1 full  ○ 1 zero  ✗ 1 failed" in ui.text

    drive(monitor_app(open_run(sums)), script)


def test_only_the_rows_near_the_cursor_are_read(drive, monkeypatch):
    reader = open_run(write("results.jsonl", *map(v0_row, range(2000))))
    read, episode = set(), reader.episode
    monkeypatch.setattr(reader, "episode", lambda each: read.add(each.task) or episode(each))

    async def script(ui):
        await ui.type("G")
        assert "answer 1999" in ui.cursor_line
        assert len(read) <= 2 * 24

    drive(monitor_app(reader), script)


def test_reading_is_taken_up_again_after_any_pause(sums):
    saved = Saved(sums)
    gists, rows = Gists(saved.reader), saved.store.rows
    for _ in range(50):
        gists.read(rows, 0)
    assert not gists.lacks(rows)
    assert [gists.known(each).answer for each in rows[:2]] == ["42", "7"]


def test_the_summary_leaves_out_what_it_has_nothing_for(sums):
    saved = Saved(sums)
    rows = summary_rows(saved.store, "sums", reader=saved.reader)
    assert rows["episodes"] == "3 finished: 1 failed" and "tokens" not in rows
    assert rows["errors"] == "1 × the image is too large (ModelError 400)"


def test_a_step_says_only_what_tells_it_from_the_others():
    episodes = [training_episode(0, 1, 1), training_episode(0, 1, 2, "eval")]
    write("rl/monitors/file/traces/stream/00000.jsonl", *episodes)
    assert [cell.strip() for cell in cohort_cells(Saved("rl").store).values()] == [
        "1",
        "2 eval",
        "step",
    ]


def test_the_bar_of_outcomes_keeps_its_width_and_hides_no_outcome():
    rng = random.Random(1)
    for _ in range(300):
        totals = Totals(failed=rng.choice([0, 1, 900]))
        totals.rewards.update({reward: rng.choice([0, 1, 500]) for reward in (0.0, 0.5, 1.0)})
        totals.episodes = totals.scored + totals.failed + rng.choice([0, 1])
        outcomes = Outcomes(totals)
        bar = outcomes.bar(8, totals.episodes + rng.choice([0, 3, 5000]))
        assert width_of(bar) == 8
        assert {ink for text, ink in bar[:-1] if text} == {
            ink for (_, ink), count in outcomes.counts.items() if count
        }
