import random

import pytest

import vf_engine as vf
from support.server import Say, call, cell, in_turn, prompt_tokens, refuse, tool_results, user_text

COMPACTION = "--env.agent.harness.compaction"
AT = f"{COMPACTION}.summarize-at-tokens"
RLM = ("--env.agent.harness.id", "rlm")
OVERFLOW = refuse(400, "This model's maximum context length is exceeded")

READER = """
class Tools(vf.Toolset):
    TOOL_PREFIX = None

    @vf.tool
    async def read(self, tokens: int):
        return "abc " * tokens

class Task(Task):
    def __init__(self, data, config):
        super().__init__(data.model_copy(update={"system_prompt": "Be brief."}), config)

    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]
"""


def is_summary(body):
    return body.get("tool_choice") == "none"


def model(work, summaries=("the summary",), window=None):
    """Gives `work` in turn, and `summaries` in turn when asked for one."""
    next_work, next_summary = in_turn(*work), in_turn(*summaries)

    def answer(body):
        if window and prompt_tokens(body) > window:
            return OVERFLOW
        return (next_summary if is_summary(body) else next_work)(body)

    return answer


def test_it_continues_from_the_system_prompt_and_the_summary(play, server):
    server.answer = model([call("read", tokens=100), call("read", tokens=900), "ok"])
    saved = play(AT, 1000, env=READER)
    assert [is_summary(body) for body in server.bodies] == [False, False, True, False]
    assert len(tool_results(server.bodies[2])) == 2
    system, summary = server.bodies[3]["messages"]
    assert system == {"role": "system", "content": "Be brief."} and summary["content"].endswith(
        "the summary"
    )

    trace = saved.trace
    assert trace["compactions"] == [
        {"accepted": True, "summary": "the summary", "rejection": None, "inferred": False}
    ]
    assert (trace["compaction_threshold"], saved.summary["compactions"]) == (1000, 1)
    assert [made["request"] for made in trace["calls"]] == server.bodies
    assert trace["metrics"]["peak_context_tokens"] > 1000
    nodes = saved.rows[0]["traces"][0]["nodes"]
    assert [node["semantic_parents"] for node in nodes if "semantic_parents" in node] == [
        [{"node": 2, "type": "continuation"}],
        [{"node": 4, "type": "compaction_attempt"}],
        [{"node": 7, "type": "compaction"}],
    ]
    assert nodes[8]["parent"] == 0


def test_the_kernel_outlives_a_compaction(play, server):
    server.answer = model([cell("x = 7\nprint('a' * 9000)"), cell("x"), "ok"])
    assert play(*RLM, AT, 2000).summary["compactions"] == 1
    assert tool_results(server.bodies[-1]) == ["7"]


@pytest.mark.parametrize(
    ("flags", "compactions"),
    [((), 0), ((COMPACTION, "true"), 1), (RLM, 1), ((*RLM, COMPACTION, "false"), 0)],
)
def test_it_is_on_for_rlm_and_off_for_chat_unless_switched(play, server, flags, compactions):
    server.answer = model([call("read", tokens=1), OVERFLOW, "ok"])
    saved = play(*flags, env=READER)
    assert saved.summary["compactions"] == compactions
    assert saved.trace["stop"] == ("agent_completed" if compactions else "context_overflow")
    assert saved.trace["compaction_threshold"] is None


def test_a_range_is_drawn_by_task_and_only_the_config_decides(play, monkeypatch):
    monkeypatch.setenv("RLM_SUMMARIZE_AT_TOKENS", "5")
    episodes = play(*RLM, AT, "[1000, 9000]", "-n", 3, "-r", 2).episodes
    drawn = [episode["attempts"][0]["traces"][0]["compaction_threshold"] for episode in episodes]
    assert drawn == [random.Random(idx).randint(1000, 9000) for idx in (0, 0, 1, 1, 2, 2)]
    assert play(*RLM).trace["compaction_threshold"] is None


@pytest.mark.parametrize(
    ("card", "threshold"), [({"max_model_len": 100_000}, 83_616), ({"context_length": 8192}, 4096)]
)
def test_unset_it_follows_the_advertised_window(play, server, card, threshold):
    server.models = [{"id": "other", "max_model_len": 5}, {"id": "m", **card}]
    assert play(*RLM).trace["compaction_threshold"] == threshold


@pytest.mark.parametrize(
    "value", ["0", "-5", "1.5", "true", "many", "[5]", "[9,5]", "[0,5]", "[1,2,3]", '["1","2"]']
)
def test_any_other_threshold_is_a_config_error(play, value):
    with pytest.raises(vf.InputError, match="summarize-at-tokens: expected a positive int, or"):
        play(*RLM, AT, value)


def test_cached_tokens_count_and_missing_usage_is_estimated(play, server):
    cached = {
        "prompt_tokens": 2000,
        "completion_tokens": 1,
        "prompt_tokens_details": {"cached_tokens": 1990},
    }
    server.answer = model([Say(calls=call("read", tokens=1).calls, usage=cached), "ok"])
    assert play(AT, 1000, env=READER).summary["compactions"] == 1
    server.answer = model([Say(calls=call("read", tokens=400).calls, usage=False)] * 3 + ["ok"])
    assert play(AT, 1000, env=READER).summary["compactions"] == 1


BAD_SUMMARIES = [
    Say(" ", reasoning="only thought"),
    Say("cut of", finish="length"),
    call("read", tokens=1),
]


def test_bad_summaries_are_rejected_and_the_history_is_kept(play, server):
    server.answer = model([call("read", tokens=2000), "ok"], [*BAD_SUMMARIES, "good"])
    trace = play(AT, 1000, env=READER).trace
    assert [attempt["rejection"] for attempt in trace["compactions"]] == [
        "it was empty",
        "it was cut off (length)",
        "it called a tool",
        None,
    ]
    assert len(set(server.raw_bodies[1:5])) == 1
    assert (trace["truncated"], trace["metrics"]["num_failed_compaction_attempts"]) == (False, 3)


def test_running_out_of_attempts_truncates_and_still_scores(play, server):
    server.answer = model([call("read", tokens=2000)], BAD_SUMMARIES)
    saved = play(AT, 1000, f"{COMPACTION}.max-attempts", 2, env=READER)
    trace = saved.trace
    assert (trace["stop"], trace["truncated"], trace["reward"]) == ("compaction_failed", True, 1)
    assert (len(trace["compactions"]), saved.summary["compactions"], saved.summary["failed"]) == (
        2,
        0,
        0,
    )
    assert "every summary was rejected" in trace["stop_explained"]


@pytest.mark.parametrize(
    ("summary", "flags", "advice"),
    [
        (Say(""), (), f"{COMPACTION}.max-attempts, now 2"),
        (Say("So", finish="length"), ("--sampling.max-tokens", 9), "--sampling.max-tokens, now 9"),
        (Say("So", finish="length"), (), "the server's own token limit"),
    ],
    ids=["empty", "cut off by max_tokens", "cut off by the server"],
)
def test_a_failed_compaction_names_its_real_cause(play, server, summary, flags, advice):
    server.answer = model([call("read", tokens=2000)], [summary] * 2)
    trace = play(AT, 1000, f"{COMPACTION}.max-attempts", 2, *flags, env=READER).trace
    assert advice in trace["stop_explained"]


def test_a_threshold_below_the_irreducible_prompt_stops_and_says_so(play, server):
    server.answer = model([call("read", tokens=1)])
    trace = play(AT, 5, env=READER).trace
    assert (trace["stop"], len(server.requests)) == ("compaction_failed", 3)
    assert "no compaction can get under the threshold" in trace["stop_explained"]


def test_after_max_compactions_the_context_grows_until_it_overflows(play, server):
    server.answer = model([call("read", tokens=1200)], window=4000)
    saved = play(AT, 1000, f"{COMPACTION}.max-compactions", 2, env=READER)
    assert (saved.summary["compactions"], saved.trace["stop"]) == (2, "compaction_failed")
    assert f"{COMPACTION}.max-compactions" in saved.trace["stop_explained"]


def test_a_summary_too_large_to_continue_from_does_not_loop(play, server):
    server.answer = model([call("read", tokens=1200)], ["long " * 4000], window=3000)
    trace = play(AT, 1000, env=READER).trace
    assert trace["stop"] == "compaction_failed" and "alone overflow" in trace["stop_explained"]


@pytest.mark.parametrize("advertised", [True, False])
def test_the_summary_request_fits_after_a_large_result(play, server, advertised):
    server.models = [{"id": "m", "max_model_len": 3000}] if advertised else None
    server.answer = model([call("read", tokens=2000), call("read", tokens=4500), "ok"], window=3000)
    trace = play(AT, 2500, env=READER).trace
    assert (trace["stop"], trace["compactions"][-1]["accepted"]) == ("agent_completed", True)
    refused = [body for body in server.bodies if prompt_tokens(body) > 3000]
    assert all(map(is_summary, refused)) and bool(refused) != advertised


def test_shrinking_never_parts_a_parallel_call_from_its_result(play, server):
    """The server is strict, so a parted call would fail the trace."""
    three = Say(calls=(("read", {"tokens": 30}),) * 3)
    server.answer = model([three] * 30 + ["ok"], window=2500)
    saved = play(COMPACTION, "true", env=READER)
    assert (saved.trace["stop"], saved.summary["compactions"] > 1) == ("agent_completed", True)
    first = next(filter(is_summary, server.bodies))
    assert user_text(first) == "task 0" and len(tool_results(first)) % 3 == 0


def test_a_new_user_turn_survives_the_compaction_before_it(play, server):
    source = (
        READER
        + """
class Env(vf.Env[vf.SingleAgentEnvConfig]):
    async def run(self, task, agents):
        async with agents.agent.interaction(task) as chat:
            await chat.turn()
            assert (await chat.turn("and now?")).last_reply == "second"
"""
    )
    server.answer = model(["long " * 1000, "second"])
    assert play(AT, 1000, env=source).episode["status"] == "ok"
    assert [message["content"][-8:] for message in server.bodies[2]["messages"]] == [
        "e brief.",
        " summary",
        "and now?",
    ]


def test_summaries_and_sub_agents_pass_the_hook_the_sampling_and_the_retries(play, server):
    source = """
    class Harness(vf.RLMHarness):
        def prepare_prompt(self, prompt, state):
            return [*prompt, vf.UserMessage(content="hooked")]
    """
    work = [cell("print(await rlm('a'), 'x' * 9000)"), refuse(503), "sub", "ok"]
    server.answer = model(work, [refuse(503), "the summary"])
    saved = play(AT, 2000, "--sampling.seed", 3, env=source)
    assert [(body["messages"][-1]["content"], body["seed"]) for body in server.bodies] == [
        ("hooked", 3)
    ] * 6
    assert (saved.summary["compactions"], len(saved.episode["retries"])) == (1, 2)
