import json

import pytest

import vf_engine as vf
from support.runs import build_run, write_env, write_tasks
from vf_engine.run.config.flags import parse_arguments

OWN_FIELDS = """
class Config(vf.EnvConfig):
    rounds: int = 1
    label: str = ""
    tags: list[str] = []
    strict: bool = True
    solver: vf.AgentConfig = vf.AgentConfig(max_turns=3, timeout={"scoring": 5})
    retries: vf.RetryConfig = vf.RetryConfig(rules=[{"type": "EnvError", "max_retries": 1}])

class Env(vf.Env[Config]):
    async def run(self, task, agents): ...
"""


def load(*arguments):
    return vf.load_config(parse_arguments([*map(str, arguments)]))


@pytest.fixture
def tasks(tmp_path):
    return write_tasks(tmp_path, ["a", "b"])


def test_short_flags(tasks):
    config = load(tasks, "-m", "007", "-n", 5, "-r=2", "-c", "None", "-s", "-o", "there", "-v")
    assert (config.model, config.select.limit, config.num_rollouts) == ("007", 5, 2)
    assert (config.max_concurrent, config.select.shuffle, config.verbose) == (None, True, True)
    assert str(config.output_dir) == "there"


def test_sampling_flags_get_the_types_that_servers_want(tasks):
    flags = "--sampling.no-repeat-ngram-size 3 --sampling.stop 1 2 "
    flags += "--sampling.user 7 --sampling.a.b false"
    layer = load(tasks, *flags.split()).sampling.layer()
    assert layer == {"no_repeat_ngram_size": 3, "stop": ["1", "2"], "user": "7", "a": {"b": False}}


def test_a_subclassed_harness_config_finds_its_harness_and_a_table_turns_compaction_on(tmp_path):
    source = """
    class Noted(vf.RLMHarnessConfig):
        note: str = ""

    class Harness(vf.RLMHarness[Noted]): ...

    class Config(vf.EnvConfig):
        agent: vf.AgentConfig = vf.AgentConfig(harness=Noted(note="mine", compaction=False))

    class Env(vf.Env[Config]):
        async def run(self, task, agents): ...
    """
    env = write_env(tmp_path, source)
    harness = load(env, "--env.agent.harness.compaction.max-attempts", 2).env.agent.harness
    assert (harness.id, harness.note, harness.compaction.enabled) == (env, "mine", True)
    assert not load(env).env.agent.harness.compaction.enabled


def test_the_taskset_may_follow_flags(tasks):
    assert load("--no-tui", "-n", 1, "-s", tasks).env.taskset.id == tasks


def test_an_envs_own_fields_get_their_types_and_keep_the_authors_defaults(tmp_path):
    env = load(
        write_env(tmp_path, OWN_FIELDS),
        *("--env.rounds", "4", "--env.label", "true", "--env.tags", "1", "b", "--no-env.strict"),
        *("--env.solver.timeout.rollout", "9", "--env.retries.max-retries", "2"),
        *("--env.solver.harness.id", "null"),
    ).env
    assert (env.rounds, env.label, env.tags, env.strict) == (4, "true", ["1", "b"], False)
    assert (env.solver.max_turns, env.solver.timeout.scoring, env.solver.timeout.rollout) == (
        3,
        5,
        9,
    )
    assert (env.retries.max_retries, len(env.retries.rules)) == (2, 1)


def test_a_flag_beats_the_file_under_any_spelling(tasks, tmp_path):
    text = """
        model = "file"
        rollouts_per_example = 3
        rich = {}
        [select]
        n = 9
        [sampling]
        temperature = 0.1
        top_k = 1
        max_tokens = 5
        top_p = "None"
    """
    (tmp_path / "eval.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    flags = ("--sampling.max-completion-tokens", 7, "--sampling.extra-body", '{"top_k": 2}')
    config = load(tasks, "-m", "flag", "-n", 1, *flags, "@", "eval.toml")
    assert (config.model, config.num_rollouts, config.select.limit) == ("flag", 3, 1)
    assert config.sampling.layer() == {
        "temperature": 0.1,
        "top_k": 2,
        "top_p": None,
        "max_completion_tokens": 7,
    }


def test_the_saved_config_reads_back_as_the_same_run(tmp_path):
    env = write_env(tmp_path, OWN_FIELDS.replace("max_turns=3", "sampling={'seed': 1, 'a': 2}"))
    flags = (
        "-n",
        1,
        "--client.base-url",
        "http://127.0.0.1:1/v1",
        "--env.solver.sampling.a",
        "None",
    )
    first = build_run(env, *flags)
    second = build_run("@", first.folder.config, "--run.name", "again")
    assert second.env.specs["solver"] == first.env.specs["solver"]
    assert json.loads(first.folder.config.read_text())["env"]["solver"]["sampling"] == {"a": None}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--env.agent.max-turnz 3",
            "--env.agent.max-turnz: unknown key; did you mean --env.agent.max-turns?",
        ),
        ("--temperature 1", "did you mean --sampling.temperature?"),
        ("--env.agnet.model x", "did you mean --env.agent?"),
        (
            "--env.agent.harness.id rlm --env.agent.harness.max-dept 1",
            "--env.agent.harness.max-depth?",
        ),
        ("-n many", "--select.limit: input should be a valid integer"),
        ("-n", "--select.limit needs a value"),
        ("-c 0", "--max-concurrent: input should be greater than 0"),
        ("--sampling 1", "--sampling: is a table"),
        ("--sampling.extra-headers.A sk-abc123", "extra_headers would be sent, and saved"),
        ("--clean", "--clean: vf-tui never deletes a run"),
        ("--sampling.n 2", "use -r"),
        ("--sampling.temperature nan", "--sampling.temperature"),
        ("--client.base-url localhost:8000", "--client.base-url: expected an http(s) URL"),
        ("--client.api-key-var sk-abc123", "the name of the variable that holds the key"),
        (
            "--env.agent.runtime.type docker",
            "--env.agent.runtime: the docker runtime needs verifiers",
        ),
        ("--env.agent.harness.id bash", "the bash harness needs verifiers"),
        ("--push", "--push: this setting needs verifiers"),
        ("--env.id nothing", "no env 'nothing'"),
        (
            '--env.retries.rules [{"message":"(","max_retries":1}]',
            "--env.retries.rules.0.message: not a regex",
        ),
        ("--select.include.idx x", "neither a position nor a slice"),
        ("--scorer fuzzy", "'last-number', 'math', 'choice' or 'none'"),
        ("@ missing.toml", "can't read the config missing.toml"),
        ("other.jsonl", "unexpected argument 'other.jsonl'"),
    ],
)
def test_bad_settings_name_their_flag(tasks, flags, message):
    with pytest.raises(vf.InputError) as refusal:
        load(tasks, *flags.split())
    assert message in str(refusal.value)
    assert "sk-abc123" not in str(refusal.value)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-n 3", [0, 1, 2]),
        ("-n 2 --select.skip 3", [3, 4]),
        ("--select.include.idx 1,4:8:2 --select.exclude.idx 4", [1, 6]),
        # The order that verifiers gives for the same flags.
        ("--select.include.idx 0:5 -s -n 3", [2, 1, 0]),
    ],
)
def test_selection_bounds_an_infinite_taskset(tmp_path, flags, expected):
    run = build_run(write_env(tmp_path), "--client.base-url", "http://127.0.0.1:1", *flags.split())
    assert [*run.env.task_keys] == expected


@pytest.mark.parametrize("flags", [[], ["-s", "-n", "2"]])
def test_an_unbounded_infinite_taskset_is_refused(tmp_path, flags):
    with pytest.raises(vf.InputError, match="Tasks is infinite"):
        build_run(write_env(tmp_path), "--client.base-url", "http://127.0.0.1:1", *flags)
