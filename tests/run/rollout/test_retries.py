import json

import pytest

from support.server import call, in_turn, refuse
from vf_engine.events.records import Error
from vf_engine.run.config.retries import RetryConfig
from vf_engine.run.rollout.retries import RetryBudgets, backoff

A, B = Error("TaskError", "first"), Error("ProviderError", "busy now", 503)


def decisions(errors, times, **config):
    budgets = RetryBudgets(RetryConfig(**config), "--env.retries")
    made = [budgets.decide(errors) for _ in range(times)]
    return [decision and (decision.cause, decision.wait is not None) for decision in made]


@pytest.mark.parametrize(
    ("rule", "matches"),
    [
        ({"type": "ProviderError"}, True),
        ({"status_code": ["5xx"], "message": "^busy"}, True),
        ({"status_code": [429, 503]}, True),
        ({"type": "ProviderError", "status_code": [429]}, False),
        ({"message": "idle"}, False),
    ],
)
def test_a_rule_is_tried_against_every_error_and_its_match_is_the_cause(rule, matches):
    expected = (B, True) if matches else (A, False)
    assert decisions([A, B], 1, rules=[{**rule, "max_retries": 1}]) == [expected]


def test_a_spent_rule_does_not_fall_through():
    rules = [{"type": "ProviderError", "max_retries": 1}, {"max_retries": 5}]
    assert decisions([B], 2, max_retries=5, rules=rules) == [(B, True), (B, False)]


def test_a_rule_of_zero_forbids_only_its_own_errors():
    rules = [{"type": "TaskError", "max_retries": 0}]
    assert decisions([A], 1, max_retries=3, rules=rules) == [(A, False)]
    assert decisions([A, B], 1, max_retries=3, rules=rules) == [(B, True)]


def test_retries_are_off_by_default():
    assert decisions([A], 1) == [None]


def test_backoff_is_jittered_capped_and_never_before_retry_after():
    assert len({backoff(2) for _ in range(20)}) > 1
    assert all(15 <= backoff(5000) <= 45 and 7 <= backoff(0, 7) <= 8 for _ in range(100))


def test_an_abandoned_agent_attempt_keeps_its_transcript_and_its_spend(play, server):
    server.answer = in_turn(call("x"), refuse(400, "one"), refuse(400, "two"), "ok")
    saved = play("--env.agent.retries.max-retries", 2)
    assert [(t["abandoned"], len(t["calls"])) for t in saved.traces] == [
        (True, 2),
        (True, 1),
        (False, 1),
    ]
    assert [c["request"] for t in saved.traces for c in t["calls"]] == server.bodies
    spent = [c["usage"]["prompt_tokens"] for t in saved.traces for c in t["calls"] if c["usage"]]
    assert saved.summary["input_tokens"] == sum(spent)
    assert (saved.summary["retried"], saved.summary["stops"]) == (1, {"agent_completed": 1})
    assert saved.traces[-1]["error"] is None

    (final,) = saved.rows[0]["traces"]
    assert (final["ok"], [error["message"] for error in final["errors"]]) == (True, ["one", "two"])


TWO_AGENTS = """
class Config(vf.EnvConfig):
    first: vf.AgentConfig = vf.AgentConfig()
    second: vf.AgentConfig = vf.AgentConfig()
    raises: int = 0

class Env(vf.Env[Config]):
    played = 0

    async def run(self, task, agents):
        self.played += 1
        await agents.first.run(task)
        async with agents.second.interaction(task) as chat:
            await chat.turn()
        if self.played <= self.config.raises:
            raise ValueError(f"env {self.played}")
"""


def causes(saved):
    return [
        attempt["error"] and attempt["error"]["message"] for attempt in saved.episode["attempts"]
    ]


def test_with_no_rule_the_cause_is_the_envs_error_else_the_first_failed_traces(play, server):
    server.answer = in_turn(refuse(400, "a"), "ok", refuse(400, "b"), refuse(400, "c"), "ok")
    saved = play("--env.retries.max-retries", 2, "--env.raises", 1, env=TWO_AGENTS)
    assert causes(saved) == ["Env.run(): ValueError: env 1", "b", None]
    assert [trace["abandoned"] for trace in saved.traces] == [True] * 4 + [False] * 2
    (row,) = saved.rows
    assert row["ok"]
    assert [error["message"][-5:] for error in row["errors"]] == ["a", "env 1", "b", "c"]


def test_an_episode_rule_finds_its_error_on_any_trace(play, server):
    server.answer = in_turn(refuse(400, "a"), refuse(422, "b"), "ok")
    rules = json.dumps([{"status_code": [422], "max_retries": 1}])
    saved = play("--env.retries.rules", rules, "--env.raises", 1, env=TWO_AGENTS)
    assert causes(saved) == ["b", None]
    assert saved.episode["retries"][0]["rule"] == "--env.retries rule 1 (status 422)"


def test_agent_retries_do_not_apply_to_an_interaction(play, server):
    server.answer = in_turn("ok", refuse(400))
    saved = play("--env.second.retries.max-retries", 3, env=TWO_AGENTS)
    assert (saved.episode["status"], len(server.requests)) == ("failed", 2)
