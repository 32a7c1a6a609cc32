"""`init`: a first environment, and a config that runs it with no key."""

import keyword
import re
from importlib.util import find_spec
from pathlib import Path

from vf_engine.errors import InputError
from vf_tui.cli.arguments import new_parser, parse
from vf_tui.cli.output import write
from vf_tui.cli.status import FINISHED

_ENV = '''\
"""Spell a word backwards. Replace the tasks, the tool and the rewards with your own."""

import vf_engine as vf

__all__ = ["Words"]

WORDS = ["level", "stone", "radar", "window", "kayak", "planet"]


class WordData(vf.TaskData):
    answer: str


class Speller(vf.Toolset[vf.ToolsetConfig]):
    @vf.tool
    def letters(self, word: str) -> list[str]:
        """The letters of a word, in order."""
        return list(word)


class Word(vf.Task[WordData]):
    @classmethod
    def toolsets(cls, config):
        return [Speller(vf.ToolsetConfig())]

    @vf.reward
    async def correct(self, task: WordData, trace: vf.Trace) -> float:
        return float(task.answer in trace.last_reply.lower())

    @vf.metric
    async def length(self, trace: vf.Trace) -> float:
        return len(trace.last_reply)


class Words(vf.Taskset[Word]):
    def load(self):
        for word in WORDS:
            data = WordData(prompt=f"Spell this word backwards: {word}", answer=word[::-1])
            yield Word(data, self.config.task)


# With `import verifiers.v1 as vf` this runs on verifiers, which starts each toolset this way.
if __name__ == "__main__":
    Speller.run()
'''
_CONFIG = """\
# "scripted" is a stand-in that only repeats the prompt. For a model, name it and its endpoint.
model = "scripted"
num_rollouts = 2

# [client]
# base_url = "http://localhost:8000/v1"
# api_key_var = "MY_API_KEY"

[sampling]
temperature = 0.7
max_tokens = 512

[env.taskset]
id = "{module}.py"

[env.agent]
max_turns = 4
# A plain chat on this machine, on verifiers too. "subprocess" is no sandbox: remove that line
# before you choose a harness that runs the model's code, such as rlm.
harness.id = "null"
runtime.type = "subprocess"
"""


def main(arguments: list[str]) -> int:
    parser = new_parser("init", "Write a small environment and its config, which run at once.")
    parser.add_argument("name", metavar="NAME", help="NAME.py and NAME.toml are written here")
    write(_write_starter(parse(parser, arguments).name))
    return FINISHED


def _write_starter(name: str) -> str:
    """Returns what to do next. Raises InputError."""
    module = name.removesuffix(".py").replace("-", "_")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", module) or keyword.iskeyword(module):
        raise InputError(f"{name!r} can't name a module; use letters, digits, - and _")
    files = {Path(f"{module}.py"): _ENV, Path(f"{module}.toml"): _CONFIG.format(module=module)}
    if taken := next((path for path in files if path.exists()), None):
        raise InputError(f"{taken} already exists; choose another name")
    if find_spec(module):
        raise InputError(f"{module}.py would hide the installed module {module}; choose another")
    try:
        for path, text in files.items():
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't write {path}: {error.strerror}") from None
    return (
        f"Wrote {module}.py and {module}.toml. Run them now, on a scripted stand-in:\n\n"
        f"  vf-tui run @ {module}.toml\n\n"
        f"or on a model, by adding: -m MODEL --client.base-url URL --client.api-key-var VARIABLE"
    )
