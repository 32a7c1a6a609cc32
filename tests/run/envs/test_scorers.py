"""The built-in scorers, on replies as models write them."""

import json
import random
from fractions import Fraction
from pathlib import Path

import pytest

import vf_engine as vf
from support.server import Say, user_text
from vf_engine.run.envs.scorers import values
from vf_engine.run.envs.scorers.choice import chosen_letter
from vf_engine.run.envs.scorers.finding import final_expression, last_number


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    values.stop_workers()


@pytest.fixture
def scored(play, server, tmp_path):
    """Plays (answer, reply, ...) cases as one run."""

    def run(scorer, cases, *flags, **columns):
        rows = ({"prompt": f"{n}", "answer": case[0], **columns} for n, case in enumerate(cases))
        (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
        server.answer = lambda body: cases[int(user_text(body).split()[0])][1]
        saved = play("--scorer", scorer, "-n", len(cases), *flags, taskset="t.jsonl")
        return sorted(saved.episodes, key=lambda episode: episode["task"])

    return run


def journal():
    (path,) = Path("outputs").glob("*/events.jsonl")
    return path.read_text()


def misjudged(cases, episodes):
    pairs = zip(cases, episodes, strict=True)
    return [(*case, episode["reward"]) for case, episode in pairs if episode["reward"] != case[2]]


NUMBERS = [
    ("3/4", "It is 1/4", 0),
    ("3/4", "It is 3 / 4.", 1),
    ("3/4", "It is 0.75.", 1),
    (4, "It is 3/4", 0),
    (r"\frac{3}{4}", r"\boxed{\frac{1}{4}}", 0),
    (r"\frac{3}{4}", r"So $\dfrac68$ are left.", 1),
    ("1/3", "About 0.333333", 1),
    ("1/3", "About 0.33", 0),
    (r"2\sqrt{3}", r"5\sqrt{3}", 0),
    (r"2\sqrt{3}", "The side is √12 long", 1),
    (r"1+\sqrt{2}", r"We get 5 + \sqrt{2}", 0),
    (5, r"The answer is 5\sqrt{3}", 0),
    (2, "It is 2½", 0),
    (2.5, "It is 2½", 1),
    (2.5, "It takes 2 1/2 hours", 1),
    (2, "It is 2π", 0),
    (48, "The area is 48 cm^2", 1),
    (48, "48 cm²", 1),
    (48, "48 m2 in all", 1),
    (2, "The area is 48 cm^2", 0),
    (48, r"\boxed{48 cm^2}", 1),
    (48, r"\boxed{48\,\mathrm{m}^{2}}", 1),
    (48, r"The area is $48 \text{ cm}^2$.", 1),
    ("48 cm^2", "48", 1),
    (9.8, r"\boxed{9.8 \text{ m/s}^2}", 1),
    (90, r"\boxed{90^\circ}", 1),
    (7400, r"\boxed{7{,}400}", 1),
    (400, r"\boxed{7{,}400}", 0),
    (12000, r"\boxed{12,\!000}", 1),
    (12000, r"$12\,000$", 1),
    (12000, "12\u202f000", 1),
    (100000, "That is ₹1,00,000.", 1),
    (1234.5, "3 boxes cost $1,234.50.", 1),
    (18, r"\boxed{\$18.00}, since 9 eggs at $2", 1),
    (18, r"\boxed{\text{18 dollars}}", 1),
    (2, r"\boxed{1}, no: \boxed{2}", 1),
    (4, r"\boxed{3 \text{ or } 4}", 0),
    (5, r"\boxed{x = 5}", 1),
    (7, r"It goes in \boxed{}: 7", 1),
    (7, "007", 1),
    (50, "It is 50%", 1),
    (0.5, "It is 50%", 1),
    (0.001, "It is 1e-3", 1),
    ("1/1000", "It is 1e-3", 1),
    (1500, "About 1.5 × 10³ people", 1),
    (3, "About 1.5 × 10³ people", 0),
    (1e-7, "0.0000002", 0),
    (1e-7, r"\boxed{\frac{1}{5000000}}", 0),
    (10**20 + 1, str(10**20), 0),
    ("Half of 8 is 4.\n#### 4", "4", 1),
    (3, "no idea", 0),
    (3, "", 0),
    (5, "Steps:\n- 5 apples", 1),
    (5, "The answer is — 5", 1),
    (5, "So 10 - 5 = 5", 1),
    (-0.5, r"It is -\frac{1}{2}", 1),
    (-0.5, r"It is \frac{-1}{2}", 1),
    *(
        (answer, f"The balance is {spelled}.", reward)
        for answer, reward in ((-5, 1), (5, 0))
        for spelled in (
            *("-5", "−5", "–5", "－5", "− 5", "- 5", "-$5", "$-5", "−€5", "(-5)", "**-5**"),
            *("minus 5", "negative 5", r"-\$5", r"$-5$", r"\boxed{-\$5}", r"-\boxed{5}"),
        )
    ),
]


@pytest.mark.parametrize("scorer", ["last-number", "math"])
def test_numbers_are_compared_by_value(scored, scorer):
    assert misjudged(NUMBERS, scored(scorer, NUMBERS)) == []


def test_math_compares_expressions(scored):
    cases = [
        ("x^2+2x+1", r"\boxed{(x+1)^2}", 1),
        ("x^2+1", "1 + x**2", 1),
        ("x^2+1", "The answer is x^2 + 1.", 1),
        ("$x^2+1$", r"Expanding gives \(1+x^2\).", 1),
        ("x^2+1", r"\boxed{y^2+1}", 0),
        ("2ab", r"\boxed{2}", 0),
        ("2ab", r"\boxed{2ba}", 1),
        (r"\frac{\pi}{2}", r"The answer is $\pi/2$, as step 3 shows.", 1),
        (7, "The answer is 3 + 4 = 7, as step 2 shows.", 1),
        (7, "**Answer:**\n7\n\nThat took 2 steps.", 1),
        (r"\{1,2\}", r"\boxed{2, 1}", 1),
        ("[0,1)", r"\boxed{[0,1]}", 0),
        (r"\left( 3, \frac{\pi}{2} \right)", r"\boxed{(3,\frac\pi2)}", 1),
        ("3+2i", r"\boxed{2i+3}", 1),
        (r"\text{Evelyn}", r"\boxed{\text{Evelyn}}", 1),
        (r"\begin{pmatrix}1\\2\end{pmatrix}", r"\boxed{\begin{pmatrix} 1 \\ 2 \end{pmatrix}}", 1),
        (r"Add them, for $\boxed{\frac{1}{2}}$.", r"\boxed{0.5}", 1),
    ]
    episodes = scored("math", cases)
    assert misjudged(cases, episodes) == []
    assert "not_compared" not in journal()


def test_a_reply_that_cannot_be_computed_scores_0_and_says_so(scored, monkeypatch):
    monkeypatch.setattr(values, "CPU_SECONDS", 2)
    cases = [("1/2", r"\boxed{9^{9^{9^{9}}}}", 0), ("1/2", "0.5", 1)]
    episodes = scored("math", cases, "-c", 1)
    assert misjudged(cases, episodes) == []
    assert "gave up after 2s" in journal()


def test_a_broken_math_verify_fails_the_episode(scored, monkeypatch, tmp_path):
    (tmp_path / "math_verify.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    by_value, plain = scored("math", [("1/2", "0.5"), (12, "It is 12.0")])
    assert (by_value["status"], by_value["reward"]) == ("failed", None)
    # Plain numbers never reach it.
    assert plain["reward"] == 1


def test_numbers_in_any_spelling(scored):
    chance, cases = random.Random(1), []
    for _ in range(60):
        number = chance.randint(-(10**7), 10**7)
        spelled = f"{number:,}".replace(",", chance.choice([",", "", "{,}", r"\,", "\u202f"]))
        frame = chance.choice([r"\boxed{@} in 2 steps", "After 3 days: @.", "It is $@$ m^2"])
        reply = frame.replace("@", spelled.replace("-", chance.choice("-−–")))
        cases += [(number, reply, 1), (-number, reply, 0)]
    for _ in range(10):
        top, bottom = chance.randint(1, 99), chance.randint(2, 99)
        reply = f"It is {top}/{bottom}."
        cases += [(str(Fraction(top, bottom)), reply, 1), (f"{top + 1}/{bottom}", reply, 0)]
    assert misjudged(cases, scored("last-number", cases)) == []


@pytest.mark.parametrize(
    "unit", ["1", "1,", "1 ", "111 ", "{", "\\frac{", "$", "\\(", "^{", " ", "answer: ", "A ", "*"]
)
def test_a_long_loop_is_read_to_its_end(unit):
    reply = unit * 50_000 + ".\n\nThe answer is 7"
    assert (last_number(reply), final_expression(reply)) == ("7", "7")
    assert chosen_letter(reply, ["6", "7"]) == "B"


def test_exact_takes_a_typed_answer_by_value_and_text_as_written(scored):
    cases = [
        (3.0, "3.0", 1),
        (3.0, "3", 1),
        (2.5, "2.50", 1),
        (1e-7, "0.0000001", 1),
        (3, "3.1", 0),
        (3, "It is 3", 0),
        (3, "sNaN", 0),
        (False, "False", 1),
        (True, "1", 0),
        ({"a": 1, "b": 2}, '{"b":2,"a":1}', 1),
        ([1.0, 2.0], "2.0", 1),
        ("3.10", "3.1", 0),
        ("007", "7", 0),
    ]
    assert misjudged(cases, scored("exact", cases)) == []


@pytest.mark.parametrize("scorer", ["exact", "contains", "last-number", "math", "choice"])
def test_reasoning_is_not_scored(scored, scorer):
    cases = [
        ("6", "<think>5?</think>\n\n6", 1),
        ("6", "5?\n</think>\n\n6", 1),
        ("6", "<think>\\boxed{6}</think>5", 0),
        ("6", Say("<think>5, then 6", finish="length"), 0),
    ]
    assert misjudged(cases, scored(scorer, cases, choices=["5", "6"])) == []


CITIES = ["York", "New York", "Oslo", "Washington D.C."]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("C", "C"),
        ("(c).", "C"),
        ("**C. Oslo**", "C"),
        ("oslo", "C"),
        ("C. Oslo\n\nYork is in England.", "C"),
        ("C\n\nA is in England.", "C"),
        ("A is wrong, and so is B.\nAnswer: C", "C"),
        ("The answer is A. No, wait. The answer is **(C)**, not A.", "C"),
        ("Answer: C\nOption A is in England.", "C"),
        ("The answer is A because it is old.", "A"),
        ("The answer is a city: Oslo.", "C"),
        (r"Not A. \boxed{\text{C}}", "C"),
        ("A city in Norway, I think: Oslo.", "C"),
        ("It is New York.", "B"),
        ("It is Washington D.C.", "D"),
        ("Answer: A or C", None),
        ("Answer: B, C", None),
        ("A. Oslo", None),
        ("A. York\nB. New York\nC. Oslo", None),
        ("York or Oslo", None),
        ("E", None),
        ("", None),
    ],
)
def test_which_choice_a_reply_makes(reply, letter):
    assert chosen_letter(reply, CITIES) == letter


def test_choices_are_shown_and_answers_may_be_a_letter_an_index_or_the_text(scored, server):
    cases = [("C", "C", 1), ("(c)", "C", 1), (2, "C", 1), ("oslo", "C", 1), (0, "C", 0)]
    assert misjudged(cases, scored("choice", cases, choices=CITIES)) == []
    assert "\n\nA. York\nB. New York\nC. Oslo\nD. " in user_text(server.bodies[0])


@pytest.mark.parametrize(
    "columns",
    [
        {"options": '["x", "y"]'},
        {"choices": "['x', 'y']"},
        {"Choices": {"A": "x", "B": "y", "C": None}},
        {"choices": {"text": ["x", "y"], "label": ["A", "B"]}},
        {"A": "x", "B": "y"},
    ],
)
def test_the_shapes_of_choices(scored, server, columns):
    assert scored("choice", [("B", "y")], **columns)[0]["reward"] == 1
    assert "A. x\nB. y\n\n" in user_text(server.bodies[0])


def test_an_answer_that_could_be_two_choices_is_refused(scored, server):
    numbers = ["1", "2", "3"]
    with pytest.raises(vf.InputError, match=r"line 1: .* ambiguous.* B or C.*--answer-format"):
        scored("choice", [(2, "B")], choices=numbers)
    with pytest.raises(vf.InputError, match="line 2: the answer 4 names none"):
        scored("choice", [(1, "A"), (4, "D")], "-n", 1, choices=CITIES)
    assert server.bodies == []
    for form, letter in (("text", "B"), ("index", "C"), ("index-from-1", "B")):
        (episode,) = scored("choice", [(2, letter)], "--answer-format", form, choices=numbers)
        assert episode["reward"] == 1
    # 0 is no choice's text, so this file's answers are indices.
    cases = [(2, "C", 1), (0, "A", 1)]
    assert misjudged(cases, scored("choice", cases, choices=numbers)) == []


def test_a_number_names_the_choice_of_its_value_and_not_only_an_index(scored):
    with pytest.raises(vf.InputError, match="A or B"):
        scored("choice", [(1.0, "A")], choices=["1.0", "2.5"])
