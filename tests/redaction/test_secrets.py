"""No piece of a credential is saved, however text is cut, and nothing else is hidden."""

import json
import random
import re

import pytest

from support import runs
from support.server import call, cell, in_turn, refuse, tool_results
from vf_engine.events.bus import Bus, LiveText
from vf_engine.redaction.credentials import variable_secrets
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import HIDDEN, argument_secrets, header_secrets, url_secrets
from vf_engine.run.rollout.clipping import ClippedOutput, cut_end
from vf_engine.run.runner.tokens import ScrubbedTokens

KEY = "QZ7-JW4ZQ8WJ2QQ9ZJW5JZ3Q6WQJ"
PIECE = re.compile("[QZJW][QZJW0-9-]{2}")
ECHO = """
class Kit(vf.Toolset):
    @vf.tool
    def echo(self, text: str):
        return text

    @vf.tool
    def show(self, before: int):
        import os
        return "x" * before + os.environ["MY_KEY"] + "y" * 400

    @vf.tool
    def keys(self):
        import os
        return (os.environ["MY_KEY"] + " ") * 400

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Kit(vf.ToolsetConfig())]
"""


def pieces(saved):
    text = (saved.path / "events.jsonl").read_text() + (saved.path / "traces.jsonl").read_text()
    return PIECE.findall(re.sub('"socket":"[^"]*"', "", text))


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)


def test_a_key_across_a_tool_results_cut(play, server, key):
    server.answer = in_turn(call("kit_show", before=90), call("kit_show", before=10), "done")
    saved = play("--env.agent.harness.max-tool-output-bytes", 200, env=ECHO)
    across, within = tool_results(server.bodies[-1])
    assert f"\n{'x' * 90}\n[... " in across and KEY in within
    assert pieces(saved) == []


def test_a_key_across_a_cells_cut(play, server, key):
    server.answer = in_turn(cell(f"print('x' * 400 + {KEY!r} + 'y' * 90)"), "done")
    saved = play("--env.agent.harness.id", "rlm", "--env.agent.harness.max-tool-output-bytes", 200)
    assert f"...]\n{'y' * 90}" in tool_results(server.bodies[-1])[0]
    assert pieces(saved) == []


def test_a_key_across_the_cut_of_a_history_that_is_shrunk(play, server, key):
    def model(body):
        is_summary = body.get("tool_choice") == "none"
        if len(json.dumps(body)) > 6000:
            return refuse(400, "This model's maximum context length is exceeded")
        if is_summary or "the summary" in str(body):
            return "the summary"
        return call("kit_keys")

    server.answer = model
    saved = play("--env.agent.harness.compaction", "true", env=ECHO)
    assert "bytes truncated" in tool_results(server.bodies[-2])[0]
    assert pieces(saved) == []


def test_a_setting_that_holds_a_password_can_be_given_again(play, monkeypatch):
    source = """
    class Settings(vf.TasksetConfig):
        database: str = ""
    Base = vf.Taskset[Task, Settings]
    """
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    setting = "--env.taskset.database", "postgres"
    saved = play(*setting, env=source)
    assert b"postgres" not in saved.all_bytes
    assert runs.command("run", "--resume", saved.path, *setting).returncode == 0


def test_a_key_that_another_part_cut_short(play, server, key):
    source = f"""
    class Task(vf.Task):
        @vf.reward
        def broken(self):
            return "x" * 68 + {KEY!r}
    """
    assert pieces(play(env=source)) == []
    server.answer = in_turn(f"It starts {KEY[:20]}, and ends {KEY[-20:]}.")
    saved = play()
    assert saved.trace["calls"][0]["reply"]["content"] == f"It starts {HIDDEN}, and ends {HIDDEN}."


def test_a_key_across_the_parts_of_a_long_log_line(server, tmp_path, key):
    source = "import os\nclass Task(Task):\n async def setup(self):\n"
    source += "  print('x' * (2**20 - 5) + os.environ['MY_KEY'])"
    env = runs.write_env(tmp_path, source)
    runs.command("run", env, "-n", 1, "--client.base-url", server.url, "--run.name", "run")
    assert f"x{HIDDEN}\n" in (tmp_path / "outputs/run/run.log").read_text()


def scattered(rng, text):
    cuts = sorted(rng.sample(range(len(text)), 12))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@pytest.mark.parametrize("secret", [KEY, "QZ7-JW"])
def test_no_cut_and_no_stream_splits_a_secret(secret):
    rng, redactor = random.Random(0), Redactor([secret])
    for _ in range(300):
        text = "".join(rng.choices([secret, "é", "ab ", "\n", "x" * 9], k=20)) + "."
        limit = rng.randint(2, 120)
        output = ClippedOutput(limit, redactor)
        bus, seen = Bus(print, print), ""
        live = bus.streaming[0, 0, 0] = LiveText()
        tokens = ScrubbedTokens(bus, redactor)
        for part in scattered(rng, text):
            output.write(part)
            live.reasoning.append(part)
            seen += "".join(delta.reasoning for delta in tokens.take())
        assert seen == text.replace(secret, HIDDEN)
        for cut in (str(output).removeprefix("Warning"), cut_end(text, limit, redactor)):
            assert not re.search("[QZJW]", redactor.values(cut))


def test_short_keys_and_variables_are_hidden(play, server, monkeypatch):
    secrets = {
        "MINE": "sk-12",
        "DB_PASSWORD": "tiger",
        "OPENAI_API_KEY_2": "k2k2",
        "GH_PAT": "g-77",
    }
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    text = "\n".join(secrets.values())
    server.answer = in_turn(call("kit_echo", text=text), "EMPTY tigers")
    saved = play("--client.api-key-var", "MINE", env=ECHO)
    assert tool_results(server.bodies[-1]) == [text]
    last = saved.trace["calls"][-1]
    assert tool_results(last["request"]) == ["\n".join([HIDDEN] * 4)]
    assert last["reply"]["content"] == "EMPTY tigers"
    assert not re.search(rb"sk-12|tiger\b|k2k2|g-77", saved.all_bytes)


def test_a_password_that_is_one_of_our_words_breaks_nothing(play, server, monkeypatch):
    words = ["user", "tool", "agent", "stop", "content", "scoring", "episode", "function", "null"]
    for number, word in enumerate([*words, "run", "outputs", "hidden", "turn", "subprocess"]):
        monkeypatch.setenv(f"PASSWORD_{number}", word)
    server.answer = lambda body: "the user" if tool_results(body) else call("kit_echo", text="hi")
    saved = play(env=ECHO)
    assert (saved.reader.damage, saved.summary["reward"]) == ([], 1)
    assert [made["request"] for made in saved.trace["calls"]] == server.bodies
    assert saved.trace["calls"][-1]["reply"]["content"] == f"the {HIDDEN}"
    assert runs.command("run", "--resume", saved.path).returncode == 0


@pytest.mark.parametrize(
    "variable",
    [
        *("TOKENIZERS_PARALLELISM=false", "MAX_TOKENS=4096", "MAX_TOKEN=4096", "PWD=/work"),
        *("SSH_AUTH_SOCK=/tmp/ssh-1/agent.2", "OLDPWD=/work", "PATH=/bin", "SORT_KEY=created_at"),
        *("EOS_TOKEN=</s>", "API_KEY_FILE=key.txt", "PASS_RATE=0.5", "KEYBOARD=us-intl"),
        *("GIT_AUTHOR_NAME=a b", "GOOGLE_APPLICATION_CREDENTIALS=/dev/null", "USE_TOKEN=true"),
        *("OPENAI_API_KEY=EMPTY", "OPENAI_API_KEY=sk-no-key-required", "MY_API_KEY=dummy"),
    ],
)
def test_an_ordinary_variable_is_left(variable):
    name, value = variable.split("=")
    assert Redactor(variable_secrets({name: value})).values(value) == value


@pytest.mark.parametrize(
    "name", ["PGPASSWORD", "MYSQL_PWD", "DB_PASS", "hf_token", "OPENAI_KEY_PROD", "SECRET_KEY_BASE"]
)
def test_a_credential_is_known_by_its_name(name):
    assert variable_secrets({name: "hunter2"}) == ["hunter2"]


def test_credentials_among_headers_urls_and_arguments():
    headers = {
        "X-Api-Key": "one",
        "X-A": "Bearer two",
        "X-B": "a1b2c3d4e5f6a7b8",
        "X-Run": "run-42",
    }
    assert {*header_secrets(headers)} == {"one", "Bearer two", "two", "a1b2c3d4e5f6a7b8"}
    assert {*url_secrets("http://me:one@h/?sig=two&region=west")} == {"one", "two"}
    assert variable_secrets({"DATABASE_URL": "postgres://me:one@h/db"}) == ["one"]
    arguments = ["--max-tokens", "4096", "--token=one", "--header", "X-Key: two"]
    assert {*argument_secrets(arguments)} == {"one", "two"}


def test_a_harmless_header_changes_no_transcript(play, server, tmp_path):
    tasks = runs.write_tasks(tmp_path, ["Define reinforcement-learning."])
    saved = play("--client.headers.X-Project", "reinforcement-learning", taskset=tasks)
    assert saved.trace["calls"][0]["request"] == server.bodies[0]


def test_another_programs_lines_keep_their_shape():
    line = json.dumps({"role": "user", "user": "a user", "info": {"key": "user"}}).encode()
    record, torn = Redactor(["user"]).lines(line + b"\nlogin user").split(b"\n")
    assert json.loads(record) == {"role": "user", "user": f"a {HIDDEN}", "info": {"key": HIDDEN}}
    assert torn.decode() == f"login {HIDDEN}"


def test_a_body_whose_secret_was_hidden_is_not_called_exact(play, tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-staging")
    taskset = runs.write_tasks(tmp_path, ["Log in with hunter2-staging.", "Log out."])
    saved = play("-n", 2, taskset=taskset)
    calls = [episode["attempts"][0]["traces"][0]["calls"][0] for episode in saved.episodes]
    assert [(made["exact"], made["redacted"]) for made in calls] == [(False, True), (True, False)]
