"""What only verifiers honours is refused when an env loads, and nothing else is."""

import pytest

import vf_engine as vf
from support import runs
from vf_engine.run.authoring.verifiers_only import MISSING

THEIRS = "import verifiers.v1 as v1\n"
REWARD = "class Task(vf.Task):\n @vf.reward\n async def r(self, trace, runtime):\n  "
ENV = "class Env(vf.SingleAgentEnv):\n async def run(self, task, agents):\n  "
TOOLS = "\nclass Task(vf.Task):\n @classmethod\n def toolsets(cls, config): return [Kit(None)]"
DATA = """
class Base(vf.Taskset):
 def __iter__(self):
  for task in super().__iter__():
   yield task.with_data({}) if task.data.idx == 1 else task
"""
SETTING = """
class Config(vf.TaskConfig):
 boxed: bool = False
class Settings(vf.TasksetConfig):
 task: Config = Config()
Base = vf.Taskset[vf.Task, Settings]
"""
OPTIONAL = SETTING + REWARD + "return await runtime.run_uv_script('') if self.config.boxed else 1"

REFUSED = {
    "Task.block has verifiers' @intercept": THEIRS
    + "class Task(vf.Task):\n @v1.intercept\n def block(self, response: vf.Response): ...",
    "Task.r has verifiers' @reward": THEIRS + "class Task(vf.Task):\n @v1.reward\n def r(self): 1",
    "Kit.t has verifiers' @tool": THEIRS
    + "class Kit(vf.Toolset):\n @v1.tool\n def t(self): 1"
    + TOOLS,
    "annotated with verifiers' Trace": THEIRS
    + "class Task(vf.Task):\n @vf.stop\n def s(self, trace: v1.Trace): ...",
    "Kit is built on verifiers' Toolset": THEIRS + "class Kit(v1.Toolset): ..." + TOOLS,
    "Task is built on verifiers' Task": THEIRS + "class Task(v1.Task): ...",
    "Env is built on verifiers' Env": THEIRS + "class Env(v1.SingleAgentEnv): ...",
    "Count is built on verifiers' State": THEIRS
    + "class Count(v1.State): ...\nclass Task(vf.Task[vf.TaskData, Count]): ...",
    "one of verifiers' judges": THEIRS + REWARD + "await v1.Judge(None).evaluate(trace=trace)",
    "Task overrides Task.score": "class Task(vf.Task):\n async def score(self, trace, runtime):\n"
    "  await super().score(trace)\n @vf.reward\n def r(self, trace): trace.rewards['a'].score",
    "overrides Task.scoring_deferred": "class Task(vf.Task):\n scoring_deferred = True",
    "Kit overrides Toolset.register": "class Kit(vf.Toolset):\n def register(self, mcp): ..."
    + TOOLS,
    "Env overrides Env.complete": "class Env(vf.SingleAgentEnv):\n def complete(self, e): ...",
    "overrides Harness.setup": "class Harness(vf.ChatHarness):\n async def setup(self, r): ...",
    "overrides Harness.launch": "class Harness(vf.Harness):\n async def launch(self, *a): ...",
    "Task.r uses Runtime.run_uv_script": REWARD + "await runtime.run_uv_script('')",
    "helper uses Runtime.expose": "def helper(box): box.expose(1)\n" + REWARD + "helper(runtime)",
    "Task.go uses Runtime.home": REWARD + "self.go(box=runtime)\n def go(self, box): box.home",
    "Runtime.read(max_bytes=...)": REWARD + "await runtime.read('a', max_bytes=1)",
    "uses Trace.model_dump": REWARD + "copy = trace\n  copy.model_dump()",
    "uses Branch.token_ids": REWARD + "return sum(len(b.token_ids) for b in trace.branches)",
    "uses Runtime.alive": REWARD + "runtime.alive('''a\nat the margin''')",
    "uses vf.Judge": REWARD + "vf.Judge()",
    "uses Agent.provision": ENV + "agents.agent.provision(task)",
    "Agent.run(runtime=...)": ENV + "await agents.agent.run(task, runtime=None)",
    "uses Task.defer_scoring": ENV + "await agents.agent.run(task.defer_scoring())",
    "Interaction.send": ENV + "async with agents.agent.interaction(task) as i: i.send('a')",
    "Task 1 sets image": DATA.format("image='python'"),
    "Task 1 sets workdir": DATA.format("workdir='/app'"),
    "Task 1 sets network_allow": DATA.format("network_allow=[]"),
    "Task 1 sets network_block": DATA.format("network_block=['a']"),
}
ACCEPTED = {
    "a reward named score": "class Task(vf.Task):\n @vf.reward\n def score(self): return 1",
    "a helper named score": REWARD + "return self.score()\n def score(self): return 1",
    "a tool named register": "class Kit(vf.Toolset):\n @vf.tool\n def register(self): ...\n"
    + TOOLS
    + "\n @vf.reward\n def r(self): return 1",
    "an attribute of its own": REWARD + "self.hooks = [1]\n  return self.hooks[0]",
    "code that no run calls": REWARD + "return 1\n def validate(self, runtime): runtime.expose(1)",
    "a static helper": REWARD + "return Task.score()\n @staticmethod\n def score(): return 1",
    "a guard": REWARD + "if hasattr(runtime, 'expose'): runtime.expose(1)\n  return 1",
    "a fallback": REWARD + "try: runtime.expose(1)\n  except AttributeError: return 1",
    "a setting that is off": OPTIONAL,
    "an early return": SETTING + REWARD + "if not self.config.boxed: return 1\n  runtime.expose(1)",
    "a class of theirs as data": THEIRS + REWARD + "return v1.TaskData(idx=1).idx",
    "another object": REWARD + "trace = vf.TaskTimeout()\n  return len(trace.model_dump()) / 4",
    "a helper of verifiers": THEIRS
    + REWARD
    + "return bool(await v1.read_answer_file_or_last_reply(runtime, 'a', trace))",
}


@pytest.mark.parametrize("named", REFUSED)
def test_it_is_refused_by_name(tmp_path, server, named):
    with pytest.raises(vf.InputError) as refusal:
        env = runs.write_env(tmp_path, REFUSED[named])
        runs.build_run(env, "-n", 2, "--client.base-url", server.url)
    assert named in str(refusal.value) and "import verifiers.v1 as vf" in str(refusal.value)


@pytest.mark.parametrize("case", ACCEPTED)
def test_an_env_that_runs_rightly_is_not_refused(play, case):
    assert play(env=ACCEPTED[case]).summary["reward"] == 1


def test_a_dry_run_refuses_too(tmp_path, server):
    env = runs.write_env(tmp_path, OPTIONAL)
    flags = "--client.base-url", server.url, "--env.taskset.task.boxed", "true"
    done = runs.command("run", env, "-n", 1, *flags, "--dry-run")
    assert done.returncode == 2 and "Runtime.run_uv_script" in done.stderr


def test_a_reward_on_a_class_that_is_never_scored(play):
    with pytest.raises(vf.InputError, match=r"@vf\.reward does nothing on .* Env"):
        play(env="class Env(vf.SingleAgentEnv):\n @vf.reward\n def r(self): ...")


def test_a_missing_name_points_to_running_on_verifiers():
    with pytest.raises(AttributeError, match="run the env on verifiers itself"):
        vf.intercept  # noqa: B018


@pytest.mark.parametrize("kind", MISSING)
def test_the_table_covers_the_real_verifiers(kind):
    import pydantic
    import verifiers.v1 as v1

    def members(cls):
        fields = {name for base in cls.__mro__ for name in vars(base).get("__annotations__", ())}
        names = {*dir(cls), *fields} - {*dir(pydantic.BaseModel)}
        return {name for name in names if "serialize_" not in name and name[0] != "_"}

    # Set on our instances; called by no run of verifiers either; or only descriptive.
    harmless = {"Runtime": {"env"}, "Task": {"validate", "stage_verifier"}}.get(kind, set())
    lacking = members(getattr(v1, kind)) - members(getattr(vf, kind)) - harmless
    assert {name for name in lacking if not name.isupper()} <= MISSING[kind]
