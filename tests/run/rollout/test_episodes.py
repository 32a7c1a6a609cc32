"""Envs, agents, limits, stops and scoring."""

import threading

import pytest

from support.server import Say, after, call, in_turn, refuse, tool_results, user_text

LOOPING = Say(calls=(("x", {}),), usage={"prompt_tokens": 100, "completion_tokens": 10})


def env_running(body, more=""):
    return f"""
class Env(vf.Env[vf.SingleAgentEnvConfig]):
    async def run(self, task, agents):
        {body}
{more}"""


@pytest.mark.parametrize(
    ("limit", "value", "calls"),
    [
        ("max_turns", 2, 2),
        ("max_input_tokens", 100, 1),
        ("max_output_tokens", 25, 3),
        ("max_total_tokens", 115, 2),
    ],
)
def test_a_limit_truncates_still_scores_and_is_explained(play, server, limit, value, calls):
    server.answer = lambda body: LOOPING
    flag = f"--env.agent.{limit.replace('_', '-')}"
    saved = play(flag, value)
    trace = saved.trace
    assert (trace["stop"], trace["truncated"], trace["reward"], len(trace["calls"])) == (
        limit,
        True,
        1,
        calls,
    )
    assert f"limit of {value} " in trace["stop_explained"] and flag in trace["stop_explained"]
    assert (saved.summary["truncated"], saved.summary["failed"]) == (1, 0)


def test_an_answer_on_the_last_allowed_turn_is_not_truncated(play):
    trace = play("--env.agent.max-turns", 1).trace
    assert (trace["stop"], trace["truncated"]) == ("agent_completed", False)


def test_only_the_last_successful_call_can_truncate(play, server):
    server.answer = in_turn(Say(calls=(("x", {}),), finish="length"), "ok")
    assert not play().trace["truncated"]


STOPS = """
RAN = []

class Tools(vf.Toolset):
    @vf.tool
    def delete(self):
        RAN.append(1)

class Task(Task):
    @classmethod
    def toolsets(cls, config):
        return [Tools(vf.ToolsetConfig())]

    @vf.metric
    def ran(self):
        return len(RAN)

    @vf.stop
    def also_two_turns(self, trace: vf.Trace) -> bool:
        return trace.num_turns == 2

    @vf.stop(priority=1)
    async def two_turns(self, trace: vf.Trace) -> bool:
        return trace.num_turns == 2

    @vf.stop
    def rude(self, response: vf.Response) -> bool:
        return response.message.content == "rude"

    @vf.stop
    def deletes(self, request: vf.Request) -> bool:
        return getattr(request.messages[-1], "name", None) == "tools_delete"
"""


@pytest.mark.parametrize(
    ("answer", "flags", "stop"),
    [
        (LOOPING, (), "two_turns"),
        (LOOPING, ("--env.agent.max-turns", 2), "max_turns"),
        (Say("rude", (("tools_delete", {}),)), (), "rude"),
        (call("tools_delete"), (), "deletes"),
    ],
)
def test_the_first_stop_wins_and_comes_before_the_tool(play, server, answer, flags, stop):
    server.answer = lambda body: answer
    trace = play(*flags, env=STOPS).trace
    assert (trace["stop"], trace["reward"], trace["metrics"]) == (stop, 1, {"ran": 0})


def test_a_rollout_timeout_is_a_stop_that_is_still_scored(play, server):
    server.answer = lambda body: (
        after(threading.Event(), "never") if body["messages"][1:] else call("f")
    )
    trace = play("--env.agent.timeout.rollout", 3).trace
    assert (trace["stop"], trace["reward"], trace["truncated"]) == ("agent_timeout", 1, False)
    assert "--env.agent.timeout.rollout" in trace["stop_explained"]


def test_a_scoring_timeout_leaves_the_trace_unscored(play):
    slow = """
    class Task(vf.Task):
        async def finalize(self, trace, runtime):
            trace.record_reward("part", 0.1)

        @vf.reward
        async def slow(self):
            await asyncio.sleep(99)
    """
    saved = play("--env.agent.timeout.scoring", 0.05, env=slow)
    assert (saved.trace["stop"], saved.summary["scored"], saved.summary["reward"]) == (
        "scoring_timeout",
        0,
        None,
    )


def test_an_episode_timeout_fails_it_and_names_its_flag(play, server):
    server.answer = lambda body: after(threading.Event(), "never")
    saved = play("--env.timeout.episode", 0.2)
    assert saved.episode["status"] == "failed"
    assert saved.summary["stops"] == {"cancelled": 1}
    assert "--env.timeout.episode" in saved.episode["attempts"][0]["error"]["message"]


@pytest.mark.parametrize(
    "body",
    [
        "1 / 0",
        "float('nan')",
        "float('inf')",
        "None",
        "{'a': 1, 'b': None}",
        "exit(3)",
        "exec('raise KeyboardInterrupt')",
    ],
)
def test_a_broken_reward_is_unscored_with_an_error(play, body):
    saved = play(env=f"class Task(Task):\n @vf.reward\n def broken(self): return {body}")
    assert (saved.trace["reward"], saved.trace["error"]["type"]) == (None, "TaskError")
    assert (saved.summary["failed"], saved.summary["scored"], saved.summary["reward"]) == (
        1,
        0,
        None,
    )


def test_rewards_are_weighted_and_the_config_can_reweigh_or_add_them(play, tmp_path):
    (tmp_path / "extra.py").write_text("def length(trace): return len(trace.last_reply)")
    source = (
        "class Task(Task):\n @vf.reward(weight=-0.5)\n def parts(self): return {'a': 1, 'b': 2}"
    )
    rewards = "--env.taskset.task.rewards"
    trace = play(
        f"{rewards}.answered.weight", 10, f"{rewards}.length.fn", "extra.py:length", env=source
    ).trace
    assert set(trace["rewards"]) == {"answered", "a", "b", "length"}
    assert trace["reward"] == 10 - 1.5 + 2


def test_the_runs_reward_leaves_out_failed_and_unscored_episodes(play, server):
    source = """
    class Task(vf.Task):
        @vf.reward
        def by_number(self, task):
            return {} if task.idx == 3 else task.idx
    """
    server.answer = lambda body: refuse(400) if user_text(body) == "task 0" else "ok"
    saved = play("-n", 4, "-r", 2, env=source)
    summary = saved.summary
    assert (summary["episodes"], summary["failed"], summary["scored"]) == (8, 2, 4)
    assert (summary["reward"], summary["reward_with_failed"]) == (1.5, 1.0)
    assert len({row["id"] for row in saved.rows}) == 8


def test_nested_task_groups_show_the_leaf_cause(play):
    source = env_running(
        "async with asyncio.TaskGroup() as group:\n            group.create_task(inner())",
        "async def inner():\n    raise ExceptionGroup('g', [KeyError('the leaf')])",
    )
    error = play(env=source).episode["attempts"][0]["error"]
    assert error["message"] == "Env.run(): KeyError: 'the leaf'"


def test_an_env_that_runs_no_agent_fails(play):
    assert (
        "without running any agent"
        in play(env=env_running("pass")).episode["attempts"][0]["error"]["message"]
    )


def test_an_agent_that_the_env_left_behind_is_cancelled(play, server):
    server.answer = lambda body: after(threading.Event(), "never")
    source = env_running(
        "await asyncio.gather(agents.agent.run(task), fail())", "async def fail():\n    1 / 0"
    )
    saved = play(env=source)
    assert (saved.episode["status"], saved.trace["stop"]) == ("failed", "cancelled")


@pytest.mark.parametrize(
    ("flags", "most"), [(("-c", 2), 2), (("-c", 2, "--env.max-concurrent-agents", 3), 6)]
)
def test_concurrency_limits(play, server, flags, most):
    reached = threading.Event()

    def answer(body):
        if server.in_flight == most:
            threading.Timer(0.1, reached.set).start()
        return after(reached, "ok")

    server.answer = answer
    assert play("--env.id", "best-of-n", "-n", 4, *flags).summary["episodes"] == 4
    assert server.most_in_flight == most


def test_sync_tools_and_rewards_block_no_other_episode(play, server):
    """All 60 must be inside the tool at once, and then inside the reward, for any to go on."""
    source = """
    EVERYONE = threading.Barrier(60, timeout=50)

    class Mine(vf.State):
        seen: str = ""

    class Shared(vf.Toolset[vf.ToolsetConfig, Mine]):
        @vf.tool
        def meet(self, name: str):
            self.state.seen = name
            EVERYONE.wait()
            return self.state.seen

    class Task(vf.Task[vf.TaskData, Mine]):
        @vf.reward
        def own_state(self, task, trace):
            EVERYONE.wait()
            return trace.state.seen == trace.tool_messages[0].content == task.prompt

    class Base(vf.Taskset):
        @classmethod
        def toolsets(cls, config):
            return [Shared(vf.ToolsetConfig())]
    """
    server.answer = lambda body: (
        "ok" if tool_results(body) else call("shared_meet", name=user_text(body))
    )
    summary = play("-n", 60, env=source).summary
    assert (summary["scored"], summary["reward"]) == (60, 1)


def test_hooks_run_in_order_with_a_scratch_folder(play):
    source = """
    ORDER = []

    class Task(vf.Task):
        async def setup(self, trace, runtime):
            ORDER.append("task setup")
            await runtime.write("a/b.txt", b"hello")

        async def finalize(self, trace, runtime):
            ORDER.append((await runtime.run(["cat", "a/b.txt"], {})).stdout)

        @vf.reward
        async def scored(self):
            ORDER.append("reward")
            return 1

    class Env(vf.Env[vf.SingleAgentEnvConfig]):
        async def start(self):
            ORDER.append("start")

        async def setup(self, agents):
            ORDER.append("env setup")

        async def run(self, task, agents):
            await agents.agent.run(task)

        async def finalize(self, task, episode):
            episode.traces[0].info.update(order=ORDER, odd={1: object, (2, 3): 4})
            episode.traces[0].record_reward("late", 2)
    """
    saved = play(env=source)
    assert saved.rows[0]["traces"][0]["info"]["order"] == [
        "start",
        "env setup",
        "task setup",
        "hello",
        "reward",
    ]
    assert saved.trace["reward"] == saved.episode["reward"] == 3


def test_a_tool_can_return_an_image_and_can_time_out(play, server):
    source = """
    class Tools(vf.Toolset):
        @vf.tool
        def look(self):
            return ["here", vf.ImageUrlContentPart(image_url={"url": "data:image/png;base64,AA=="})]

        @vf.tool
        async def hang(self):
            await asyncio.sleep(99)

    class Task(Task):
        @classmethod
        def toolsets(cls, config):
            return [Tools(vf.ToolsetConfig())]
    """
    server.answer = in_turn(Say(calls=(("tools_look", {}), ("tools_hang", {}))), "ok")
    play("--env.agent.harness.tool-timeout", 1, env=source)
    picture, late = tool_results(server.bodies[1])
    assert [part["type"] for part in picture] == ["text", "image_url"]
    assert late == "error: tools_hang took longer than 1 seconds"
