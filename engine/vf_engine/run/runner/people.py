"""The calls that wait for a person to write the reply."""

import asyncio
import os
from collections import defaultdict
from dataclasses import dataclass

from vf_engine import jsonio
from vf_engine.coerce import as_dict, as_dicts
from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_engine.jsonio import Json
from vf_engine.llm.wire import tool_call


@dataclass
class _Waiting:
    tools: list[str]
    reply: asyncio.Future[Json]


class People:
    def __init__(self) -> None:
        self._waiting: dict[int, dict[int, _Waiting]] = defaultdict(dict)
        """By episode and request, oldest first."""

    def is_waiting(self, episode: int) -> bool:
        return bool(self._waiting.get(episode))

    async def ask(self, episode: int, request: int, settings: Json) -> Json:
        # The Chat dialect nests a tool's name, and the others don't.
        tools = [as_dict(each.get("function")) or each for each in as_dicts(settings.get("tools"))]
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[episode][request] = _Waiting([str(each.get("name")) for each in tools], reply)
        try:
            return await reply
        finally:
            self._waiting[episode].pop(request, None)

    def answer(self, episode: int, command: Command) -> None:
        """Raises InputError."""
        calls = self._waiting[episode]
        request = next(iter(calls), -1) if command.number is None else command.number
        if request not in calls or calls[request].reply.done():
            raise InputError("that call is no longer waiting for a reply")
        message: Json = {"role": "assistant", "content": command.text or ""}
        if command.tool is not None:
            made = _checked_call(command.tool, command.text or "{}", calls[request].tools)
            message = {"role": "assistant", "content": None, "tool_calls": [made]}
        calls.pop(request).reply.set_result(message)


def _checked_call(name: str, arguments: str, offered: list[str]) -> object:
    if name not in offered:
        raise InputError(
            f"there is no tool {name!r}; the tools are: {', '.join(offered) or 'none'}"
        )
    try:
        is_object = isinstance(jsonio.loads(arguments.encode(errors="backslashreplace")), dict)
    except (ValueError, RecursionError):
        is_object = False
    if not is_object:
        raise InputError('a tool\'s arguments are one JSON object, such as {"item": "tea"}')
    return tool_call(os.urandom(5).hex()[:9], name, arguments)
