"""An RLM agent's system prompt."""

import platform
from collections.abc import Sized

from vf_engine.jsonio import Json
from vf_engine.run.authoring.messages import Tool
from vf_engine.run.harnesses.rlm.functions import signature

_OPENING = """\
You work through one tool, `ipython`, which runs Python in a kernel whose variables last from \
cell to cell. Keep long material in variables and print only what you need to see. Top-level \
`await` works, and `asyncio` is imported. When you are done, reply without calling the tool: \
that reply is your answer."""
_PYTHONS = {
    "monty": """\
The kernel is Monty, a sandboxed subset of Python. It has no `yield`, no third-party packages \
and no network, and its only files are those in its working folder. Of the standard library you \
can import re, json, math, collections, itertools, functools, datetime, random, statistics, csv, \
decimal, base64, hashlib, dataclasses and pathlib.""",
    "subprocess": f"The kernel is CPython {platform.python_version()}, in a folder of its own.",
}
_SUBAGENTS = """\
`await rlm(prompt, **variables)` gives a job to a sub-agent and returns its answer as a string. \
It sees nothing of yours but that prompt and those variables. Run several at once with \
`await asyncio.gather(...)`, and await them in the cell that starts them."""


def system_prompt(
    runtime: str, tools: list[Tool], variables: Json, *additions: str | None, delegates: bool
) -> str:
    functions = [f"- `await {signature(tool)}` {tool.description}".rstrip() for tool in tools]
    loaded = [f"- `{name}`: {_shape(value)}" for name, value in variables.items()]
    sections = (
        _OPENING,
        _PYTHONS[runtime],
        _SUBAGENTS if delegates else None,
        "\n".join(["These async functions need no import:", *functions]) if functions else None,
        "\n".join(["These variables are already set:", *loaded]) if loaded else None,
        *additions,
    )
    return "\n\n".join(section for section in sections if section)


def _shape(value: object) -> str:
    unit = "characters" if isinstance(value, str) else "items"
    size = f" of {len(value):,} {unit}" if isinstance(value, Sized) else ""
    return type(value).__name__ + size
