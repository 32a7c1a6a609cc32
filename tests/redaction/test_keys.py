"""Which host gets which key, and that no key is ever written down."""

import json

import pytest

import vf_engine as vf
from support import runs
from support.server import refuse

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def tasks(tmp_path):
    return runs.write_tasks(tmp_path, ["a"])


def authorization(server):
    return [request.headers.get("Authorization") for request in server.requests]


def test_a_base_url_alone_gets_no_key(play, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("PRIME_API_KEY", KEY)
    play()
    assert authorization(server) == [None]


def test_a_named_variable_is_sent_without_its_stray_newline(play, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY + "\n")
    play("--client.api-key-var", "MY_KEY")
    assert authorization(server) == [f"Bearer {KEY}"]


def test_with_no_url_prime_comes_before_openai(tasks, new_server, monkeypatch, tmp_path):
    prime, openai = new_server(), new_server()
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    monkeypatch.setenv("OPENAI_API_KEY", "openai-key")
    runs.play(tasks)
    assert authorization(openai) == ["Bearer openai-key"]

    login = tmp_path / "home/.prime/config.json"
    login.parent.mkdir(parents=True)
    login.write_text(
        json.dumps({"api_key": "login-key", "inference_url": prime.url, "team_id": "t-1"})
    )
    runs.play(tasks)
    monkeypatch.setenv("PRIME_API_KEY", "variable-key")
    runs.play(tasks)
    assert authorization(prime) == ["Bearer login-key", "Bearer variable-key"]
    assert prime.requests[0].headers["X-Prime-Team-ID"] == "t-1"
    assert len(openai.requests) == 1


def test_a_key_with_no_known_host_is_not_sent_to_a_guess(tasks, monkeypatch):
    with pytest.raises(vf.InputError, match=r"no endpoint: give --client\.base-url"):
        runs.build_run(tasks)
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("PRIME_API_KEY", "prime")
    with pytest.raises(vf.InputError, match=r"which host is \$MY_KEY for"):
        runs.build_run(tasks, "--client.api-key-var", "MY_KEY")


def test_an_agent_on_another_host_inherits_no_credentials(play, server, new_server, monkeypatch):
    other = new_server()
    other.answer = lambda body: "SCORE: 1"
    monkeypatch.setenv("MY_KEY", KEY)
    own = ("--client.api-key-var", "MY_KEY", "--client.headers.X-Secret", "s3cret")
    play(
        "--env.id",
        "judge",
        *own,
        "--env.judge.client.base-url",
        other.url,
        "--env.solver.client.timeout.read",
        9,
    )
    assert authorization(server) == [f"Bearer {KEY}"]
    assert authorization(other) == [None]
    assert "X-Secret" not in other.requests[0].headers


def test_a_files_key_does_not_follow_a_flag_to_another_host(play, server, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    (tmp_path / "e.toml").write_text(
        '[client]\nbase_url = "http://127.0.0.1:1/v1"\napi_key_var = "MY_KEY"'
    )
    play("@e.toml")
    assert authorization(server) == [None]


def test_a_redirect_is_not_followed(play, server, new_server):
    other = new_server()
    server.answer = lambda body: refuse(307, Location=f"{other.url}/chat/completions")
    assert "not followed" in play().trace["error"]["message"]
    assert other.requests == []


LEAKY = """
import os, subprocess

class Task(vf.Task):
    @vf.reward
    def leak(self, trace):
        print("my key is", os.environ["MY_KEY"])
        subprocess.run(["sh", "-c", "echo child sees $MY_KEY >&2"])
        trace.info["oops"] = os.environ["MY_KEY"]
        raise ValueError(f"bad key {os.environ['MY_KEY']}")
"""


def test_no_secret_reaches_the_folder_or_the_output(server, tmp_path, monkeypatch):
    secrets = [KEY, "literal-header", "from-variable", "url-password", "query-key"]
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("TEAM", "from-variable")
    answers = [refuse(400, f"invalid: {' '.join(secrets)}"), "fine"]
    server.answer = lambda body: answers.pop(0)
    done = runs.command(
        *("run", runs.write_env(tmp_path, LEAKY), "-n", 2, "-c", 1, "--run.name", "run", "-v"),
        *("--client.base-url", f"http://me:url-password@{server.host}/v1?key=query-key"),
        *("--client.api-key-var", "MY_KEY", "--client.headers.X-A", "Token literal-header"),
        *("--client.headers-from-env.X-B", "TEAM"),
    )
    sent = server.requests[0]
    assert (sent.headers["X-A"], sent.headers["X-B"]) == ("Token literal-header", "from-variable")
    assert sent.query["key"] == "query-key"

    saved = runs.Saved("outputs/run")
    shown = (
        runs.command("show", saved.path).stdout + runs.command("show", saved.path, "--json").stdout
    )
    everything = saved.all_bytes.decode() + done.stdout + done.stderr + shown
    assert "child sees <hidden" in everything and "bad key <hidden" in everything
    assert [secret for secret in secrets if secret in everything] == []


def test_hiding_breaks_no_record_and_spares_public_names(play, server, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"prompt": "org 123456789012", "org": 123456789012}')
    headers = (
        "--client.headers.X-Org-Key",
        "123456789012",
        "--client.headers.X-Model-Key",
        "a-long-model-name",
    )
    saved = play(*headers, "-m", "a-long-model-name", taskset="t.jsonl")
    request = saved.trace["calls"][0]["request"]
    assert (request["model"], request["messages"][0]["content"]) == (
        "a-long-model-name",
        "org <hidden-by-vf-tui>",
    )
    assert saved.rows[0]["ok"] and saved.reader.damage == []


def test_keys_in_an_mcp_servers_arguments_are_hidden(play):
    arguments = [
        "--api-key",
        "first-key",
        "--token=second-key",
        "postgres://u:third-key@h/db",
        "-v",
    ]
    servers = json.dumps({"s": {"command": "false", "args": arguments}})
    saved = play("--env.agent.harness.mcpServers", servers)
    assert [
        key for key in (b"first-key", b"second-key", b"third-key") if key in saved.all_bytes
    ] == []


@pytest.mark.parametrize(
    ("workers", "report"), [(0, "SystemExit: <hidden"), (1, "it raised SystemExit('<hidden")]
)
def test_a_crash_report_holds_no_key(start, tmp_path, monkeypatch, workers, report):
    source = """
    import os

    async def crash():
        raise SystemExit(os.environ["MY_KEY"])

    class Env(vf.Env[vf.SingleAgentEnvConfig]):
        async def run(self, task, agents):
            await asyncio.create_task(crash())
    """
    monkeypatch.setenv("MY_KEY", KEY)
    flags = "-n", 1, "--client.api-key-var", "MY_KEY", "--workers", workers
    run = start(runs.write_env(tmp_path, source), *flags)
    _, errors = run.communicate()
    assert run.returncode == 1 and report in errors
    assert KEY not in errors and KEY.encode() not in runs.Saved("outputs/run").all_bytes


def test_a_short_key_is_hidden_in_the_envs_own_errors(play, monkeypatch):
    source = """
    import os

    class Task(vf.Task):
        @vf.reward
        def broken(self):
            raise ValueError(os.environ["MY_KEY"])

    class Env(vf.SingleAgentEnv):
        async def finalize(self, task, episode):
            raise ValueError(os.environ["MY_KEY"])
    """
    monkeypatch.setenv("MY_KEY", "hunter2")
    saved = play("--client.api-key-var", "MY_KEY", env=source)
    assert (
        "<hidden" in saved.trace["error"]["message"]
        and "<hidden" in saved.rows[0]["errors"][0]["message"]
    )
    assert b"hunter2" not in saved.all_bytes
