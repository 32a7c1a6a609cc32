import copy
import random

import pytest

from vf_engine.events.records import TOKEN_LIMITS
from vf_engine.run.config.sampling import merge_sampling


def merged(run=None, env=None, agent=None):
    result = merge_sampling({"run": run or {}, "env": env or {}, "agent": agent or {}})
    return result.sent, {key.key: key.source for key in result.keys}


def test_a_later_layer_changes_only_its_own_keys():
    sent, sources = merged(
        {"temperature": 0.9, "top_p": 0.95, "kwargs": {"think": True, "style": "terse"}},
        {"temperature": 0.0},
        {"kwargs": {"think": False}},
    )
    assert sent == {"temperature": 0.0, "top_p": 0.95, "kwargs": {"think": False, "style": "terse"}}
    assert sources == {
        "temperature": "env",
        "top_p": "run",
        "kwargs.think": "agent",
        "kwargs.style": "run",
    }


def test_null_removes_a_key_and_a_later_layer_can_restore_it():
    run = {"top_p": 0.9, "seed": 1, "kwargs": {"a": 1, "b": 2}}
    sent, sources = merged(run, {"top_p": None, "seed": None}, {"seed": 2, "kwargs": {"a": None}})
    assert sent == {"seed": 2, "kwargs": {"b": 2}}
    assert (sources["top_p"], sources["kwargs.a"]) == ("env", "agent")


@pytest.mark.parametrize("tag", ["id", "type"])
def test_a_table_of_another_kind_replaces_the_old_one_whole(tag):
    run = {"thinking": {tag: "enabled", "budget": 100}}
    assert merged(run, agent={"thinking": {tag: "off"}})[0] == {"thinking": {tag: "off"}}
    assert merged(run, agent={"thinking": {tag: "enabled"}})[0] == run


def test_extra_body_counts_as_the_top_level():
    sent, _ = merged({"top_k": 1, "extra_body": {"min_p": 0.1}}, {"extra_body": {"top_k": 2}})
    assert sent == {"top_k": 2, "min_p": 0.1}


@pytest.mark.parametrize(("first", "second"), [TOKEN_LIMITS, TOKEN_LIMITS[::-1]])
def test_the_token_limit_goes_under_the_winning_spelling(first, second):
    assert merged({first: 10}, {second: 20}) == ({second: 20}, {second: "env"})
    assert merged({first: 10}, {second: None})[0] == {}


def random_layer(rng, depth=0):
    layer = {}
    for key in rng.sample(["a", "b", "c", "type"], rng.randint(0, 3)):
        nested = depth < 2 and key != "type" and rng.random() < 0.5
        layer[key] = random_layer(rng, depth + 1) if nested else rng.choice([None, 0, 1, "x", [1]])
    if depth == 0 and rng.random() < 0.5:
        layer[rng.choice(TOKEN_LIMITS)] = rng.choice([None, 5, 9])
    return layer


def leaves(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def test_the_merge_keeps_its_laws():
    for seed in range(1500):
        rng = random.Random(seed)
        layers = {source: random_layer(rng) for source in ("run", "env", "agent")}
        untouched = copy.deepcopy(layers)
        result = merge_sampling(layers)
        sent = dict(leaves(result.sent))

        assert layers == untouched
        assert None not in sent.values()
        assert len(sent.keys() & TOKEN_LIMITS) <= 1
        assert {key.key: key.value for key in result.keys if key.value is not None} == sent
        for key, value in leaves(layers["agent"]):
            assert value == {} or sent.get(key) == value
        assert merged(result.sent)[0] == result.sent
        assert merged(result.sent, layers["agent"])[0] == result.sent
        assert merged(merged(layers["run"], layers["env"])[0], layers["agent"])[0] == result.sent
        for key in result.keys:
            assert key.value is None or key.layers[key.source] == key.value

        for value in sent.values():
            if isinstance(value, list | dict):
                value.clear()
        assert layers == untouched


TWO_AGENTS = """
SHARED = {"kwargs": {"think": True}}

class Config(vf.EnvConfig):
    solver: vf.AgentConfig = vf.AgentConfig(sampling=SHARED)
    judge: vf.AgentConfig = vf.AgentConfig(
        model="big", sampling={**SHARED, "temperature": 0, "max_tokens": 9}
    )

class Env(vf.Env[Config]):
    async def run(self, task, agents):
        await agents.solver.run(task)
        await agents.judge.run(task)
        assert SHARED == {"kwargs": {"think": True}}
"""


def test_each_agent_sends_its_own_merge_and_reports_its_sources(play, server):
    saved = play(
        *("--sampling.temperature", "0.9", "--sampling.top-p", "0.5", "--sampling.top-k", "20"),
        *("--env.judge.sampling.kwargs.think", "false", "--env.judge.sampling.top-p", "None"),
        *("--env.judge.sampling.max-completion-tokens", "64"),
        env=TWO_AGENTS,
    )
    plumbing = ("messages", "stream", "stream_options")
    solver, judge = ({k: v for k, v in body.items() if k not in plumbing} for body in server.bodies)
    assert solver == {
        "model": "m",
        "temperature": 0.9,
        "top_p": 0.5,
        "top_k": 20,
        "kwargs": {"think": True},
    }
    assert judge == {
        "model": "big",
        "temperature": 0,
        "top_k": 20,
        "kwargs": {"think": False},
        "max_completion_tokens": 64,
    }
    assert saved.episode["status"] == "ok"
    assert saved.traces[1]["sampling"] == {
        "temperature": {"value": 0, "source": "env"},
        "top_k": {"value": 20, "source": "run"},
        "kwargs.think": {"value": False, "source": "agent"},
        "max_completion_tokens": {"value": 64, "source": "agent"},
    }


def test_a_server_that_refuses_stream_options_can_be_spared_them(play, server):
    play("--sampling.stream-options", "None")
    assert "stream_options" not in server.bodies[0]
