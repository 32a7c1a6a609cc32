import json

import pytest

import vf_engine as vf
from support.runs import write_tasks
from support.server import in_turn, refuse


@pytest.fixture
def tasks(tmp_path):
    return write_tasks(tmp_path, ["say ok"])


def test_best_of_n(play, server, tasks):
    server.answer = in_turn("no", "ok", "no")
    saved = play("--env.id", "best-of-n", "--env.n", 3, taskset=tasks)
    assert [trace["metrics"] for trace in saved.traces] == [
        {"best": best, "pass_at_n": 1} for best in (0, 1, 0)
    ]
    assert saved.episode["reward"] == pytest.approx(1 / 3)


def test_user_sim_hides_the_task_from_the_assistant(play, server, tasks):
    server.answer = in_turn("please agree", "ok", "###DONE###")
    saved = play("--env.id", "user-sim", taskset=tasks)
    user, assistant, _ = server.bodies
    assert "say ok" in user["messages"][0]["content"]
    assert assistant["messages"] == [{"role": "user", "content": "please agree"}]
    assert (saved.episode["reward"], saved.summary["stops"]) == (1, {"user_closed": 2})
    assert saved.traces[1]["metrics"] == {"user_turns": 2}


def test_user_sim_ends_at_the_users_turn_limit(play, tasks):
    saved = play("--env.id", "user-sim", "--env.user.max-turns", 2, taskset=tasks)
    assert saved.summary["stops"] == {"max_turns": 1, "user_closed": 1}


@pytest.mark.parametrize(
    ("verdict", "reward"),
    [("Fine.\nSCORE: 0.25", 0.25), ("score 0 at first, but\n**Score:** 3/4", 0.75)],
)
def test_the_judge_sets_the_solvers_reward(play, server, tasks, verdict, reward):
    server.answer = in_turn("ok", verdict)
    saved = play("--env.id", "judge", taskset=tasks)
    assert "[assistant]\nok" in server.bodies[1]["messages"][1]["content"]
    assert saved.episode["reward"] == reward
    assert saved.traces[0]["rewards"]["exact"] == {"score": 1, "weight": 0}


@pytest.mark.parametrize("verdict", ["Looks right.", "SCORE: 7", refuse(400)])
def test_no_verdict_leaves_the_solver_unscored(play, server, tasks, verdict):
    server.answer = in_turn("ok", verdict)
    episode = play("--env.id", "judge", taskset=tasks).episode
    assert (episode["status"], episode["reward"]) == ("failed", None)


@pytest.mark.parametrize(
    ("scorer", "answer", "reply", "reward"),
    [
        ("exact", "Paris", " Paris\n", 1),
        ("exact", "Paris", "It is Paris", 0),
        ("exact", 42.0, "42", 1),
        ("exact", 0, "0", 1),
        ("exact", ["a", "b"], "b", 1),
        ("contains", "paris", "It is Paris.", 1),
        ("last-number", 1234.5, "3 boxes cost $1,234.50.", 1),
        ("last_number", "2 + 2 = 4\n#### -4", "so 5-9 is -4", 1),
        ("last-number", 9, "pages 5-9", 1),
        ("last-number", 3, "3, or maybe 4", 0),
        ("last-number", 3, "no idea", 0),
    ],
)
def test_scorers(play, server, tmp_path, scorer, answer, reply, reward):
    (tmp_path / "t.jsonl").write_text(json.dumps({"question": "q", "answer": answer}))
    server.answer = lambda body: reply
    episode = play("--scorer", scorer, taskset="t.jsonl").episode
    assert (episode["status"], episode["reward"]) == ("ok", reward)


def test_a_task_file_as_people_save_it(play, server, tmp_path):
    lines = [
        '\ufeff{"Question": "a\u2028b", "ANSWER": "ok", "id": 7, "level": 2}',
        "",
        '{"prompt": [{"role": "user", "content": "c"}], "answer": "ok"}  ',
    ]
    (tmp_path / "t.jsonl").write_bytes("\r\n".join(lines).encode())
    saved = play("-n", 9, "-c", 1, taskset="t.jsonl")
    assert [body["messages"][0]["content"] for body in server.bodies] == ["a\u2028b", "c"]
    assert (saved.summary["scored"], saved.summary["reward"]) == (2, 1)
    assert saved.episodes[0]["task_data"]["info"] == {"level": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"prompt": "a"}\n{"prompt": ', "line 2: not JSON"),
        (b'{"text": "a"}', "line 1: no column named prompt or question; its columns are text"),
        (b'[{"prompt": "a"}]', "expected an object"),
        (b'{"prompt": [{"role": "robot"}]}', "line 1: prompt"),
        (b'{"prompt": "a", "Prompt": "b"}', "given twice"),
        ('{"prompt": "é"}'.encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"\n", "has no tasks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_task_file_names_the_line(play, tmp_path, content, message):
    (tmp_path / "t.jsonl").write_bytes(content)
    with pytest.raises(vf.InputError, match=message):
        play("-n", 9, taskset="t.jsonl")


def test_extract_boxed_answer():
    assert vf.extract_boxed_answer(r"\boxed{1} or \boxed{\frac{1}{2}}.") == r"\frac{1}{2}"
    assert [vf.extract_boxed_answer(r"a} \boxed{1", strict) for strict in (0, 1)] == [
        r"a} \boxed{1",
        "",
    ]
