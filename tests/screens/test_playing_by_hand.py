"""Writing the replies of the model `human`."""

import subprocess
from pathlib import Path

import pytest
from platformdirs import user_config_path

from support.guessing import write_game
from support.recordings import monitor_app
from support.runs import COMMAND, Saved, saved_when, write_env
from vf_engine.errors import InputError
from vf_tui.app import VfApp
from vf_tui.keymap import keymap
from vf_tui.screens.episode.reply.schemas import tools_of
from vf_tui.screens.monitor.screen import MonitorScreen
from vf_tui.watched import Watched

DUET = """
class Config(vf.EnvConfig):
    left: vf.AgentConfig = vf.AgentConfig()
    right: vf.AgentConfig = vf.AgentConfig()
    max_concurrent_agents: int = 2

class Env(vf.Env[Config]):
    async def run(self, task, agents):
        await asyncio.gather(agents.left.run(task), agents.right.run(task))
"""


@pytest.fixture
def by_hand():
    processes = []

    def start(env, *flags):
        arguments = [COMMAND, "run", env, "-m", "human", "--run.name", "run", *map(str, flags)]
        processes.append(subprocess.Popen(arguments, stdout=subprocess.DEVNULL))
        return saved_when("outputs/run", lambda saved: saved.store.running).reader

    yield start
    for process in processes:
        process.kill(), process.wait()


def test_whole_games_are_played_in_one_dialog(by_hand, drive):
    async def script(ui):
        await ui.see("2 requests are waiting for you")
        await ui.type("j", "enter", "enter")
        await ui.see("t1r0 agent › turn 1 · 1 more waiting")
        await ui.type("ctrl+t", "enter", "enter")
        assert "number is required" in ui.text
        await ui.type("x")
        assert "number: expected integer" in ui.text
        await ui.type("backspace", "7", "tab", "down", "down", "enter")
        await ui.see("t1r0 agent › turn 2")
        assert "│ yes" in ui.text
        await ui.type("ctrl+t", "enter", "So:", "ctrl+j", "6", "enter")
        await ui.see("t1r0 ended: ✓ reward 1.00")
        await ui.see("t0r0 agent › turn 1")
        await ui.type("5", "enter")
        await ui.see("━ ○ reward 0.00")
        await ui.type("again", "enter")
        assert "not waiting" in ui.text

    drive(monitor_app(by_hand(write_game("guess.py"), "-n", 2)), script)
    call, answer = Saved("outputs/run").episodes[1]["attempts"][0]["traces"][0]["calls"]
    assert call["reply"]["tool_calls"][0]["function"]["arguments"] == '{"number":7,"side":"below"}'
    assert (answer["reply"]["content"], answer["source"]) == ("So:\n6", "typed")


def test_two_agents_are_answered_in_any_order_with_the_users_keys(by_hand, drive):
    (folder := user_config_path("vf-tui")).mkdir(parents=True)
    (folder / "keys.toml").write_text('reply = "I"\nnext-waiting = "f2"')
    reader = by_hand(write_env(Path.cwd(), DUET), "-n", 1)

    async def script(ui):
        await ui.see("2 requests are waiting")
        assert "I reply" in ui.text
        await ui.type("I")
        await ui.see("f2 next")
        await ui.see("› turn 1")
        if "t0r0 left" in ui.text:
            await ui.type("f2")
        await ui.type("R", "enter")
        await ui.see("t0r0 left")
        await ui.type("L", "enter")
        await ui.see("━ ✓ reward 1.00")

    drive(VfApp(lambda: MonitorScreen(Watched(reader)), keymap()), script)
    replies = {t["agent"]: t["calls"][0]["reply"]["content"] for t in Saved("outputs/run").traces}
    assert replies == {"left": "L", "right": "R"}


POINT = {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}
NAMES = {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]}


@pytest.mark.parametrize(
    ("schema", "typed", "outcome"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, '""', ""),
        ({"type": "integer"}, "true", InputError("expected integer")),
        ({"type": "number"}, "NaN", InputError("expected number")),
        ({"type": "number"}, "1e999", InputError("expected number")),
        ({"type": "number", "maximum": 1}, "1.5", InputError("at most 1")),
        ({"type": ["boolean", "null"]}, "null", None),
        ({"enum": ["1", "b"]}, "1", "1"),
        ({"enum": ["a", "b"]}, "c", InputError("expected a . b")),
        (NAMES, '["a"]', ["a"]),
        (NAMES, "[1]", InputError("item 1: expected string")),
        ({"$ref": "#/$defs/Point"}, '{"x": 1}', {"x": 1}),
        ({"$ref": "#/$defs/Point"}, "{}", InputError("x is required")),
        ({"$ref": "#/properties/p"}, "[2]", [2]),
    ],
)
def test_what_is_typed_is_checked_against_the_schema(schema, typed, outcome):
    root = {"properties": {"p": schema}, "$defs": {"Point": POINT}}
    dialects = [
        {"function": {"name": "t", "parameters": root}},
        {"name": "t", "input_schema": root},
    ]
    chat, anthropic = tools_of({"tools": dialects})
    assert chat == anthropic and chat.arguments({}) == {}
    if isinstance(outcome, InputError):
        with pytest.raises(InputError, match=str(outcome)):
            chat.arguments({"p": typed})
    else:
        assert chat.arguments({"p": typed}) == {"p": outcome}
