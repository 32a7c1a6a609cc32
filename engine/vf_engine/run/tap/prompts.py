"""A request's conversation, as digests by which it can be compared with others."""

from contextlib import suppress
from functools import cached_property
from hashlib import blake2b

import msgspec

from vf_engine.events.messages import images_of, text_of, tool_calls_of
from vf_engine.jsonio import Json
from vf_engine.llm.dialects.base import Dialect
from vf_engine.run.calls.observed import digest, messages_of

SYSTEM_ROLES = ("system", "developer")


def parsed_arguments(written: str) -> object:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(written)
    return written


def likeness(message: Json) -> bytes:
    """What is left of a message when a program sends it again, perhaps without its reasoning, with
    its arguments formatted anew, or with a cache marker moved."""
    if message["role"] != "assistant":
        content = message["content"]
        said = [text_of(message), *images_of(message)] if type(content) is list else [content]
        return digest([message["role"], said, message.get("tool_call_id")])
    calls = [(c.id, c.name, parsed_arguments(c.arguments)) for c in tool_calls_of(message)]
    return digest([text_of(message).strip(), calls])


class Prompt:
    def __init__(self, url: str, dialect: Dialect, body: Json, size: int) -> None:
        """`size` is the body's, in bytes."""
        self.url, self.dialect, self.body, self.size = url, dialect, body, size
        self.messages = messages_of(dialect, body)
        self.earlier_turns = dialect.earlier_turns(body)
        self.likenesses = [*map(likeness, self.messages)]
        self.prefixes = [b""]
        """Of no message, of the first, of the first two, and so on."""
        for each in self.likenesses:
            self.prefixes.append(blake2b(self.prefixes[-1] + each, digest_size=16).digest())
        self.replies = [n for n, each in enumerate(self.messages) if each["role"] == "assistant"]
        """The places of the model's own messages."""
        self.settings = digest({**body, dialect.conversation_key: None})

    @property
    def model(self) -> str:
        return str(self.body.get("model") or "")

    @cached_property
    def role(self) -> bytes:
        """What tells one agent of a program from another: its model, tools and system prompt."""
        return digest([self.model, self.body.get("tools"), self.text(*SYSTEM_ROLES)])

    def text(self, *roles: str) -> str:
        return "\n\n".join(text_of(each) for each in self.messages if each["role"] in roles)

    def as_task(self) -> Json:
        """The data of the task that an episode which opens with it is taken to have."""
        asked = [each for each in self.messages if each["role"] not in SYSTEM_ROLES]
        is_plain = len(asked) == 1 and asked[0]["role"] == "user" and not images_of(asked[0])
        task: Json = {"prompt": text_of(asked[0]) if is_plain else asked}
        if system := self.text(*SYSTEM_ROLES):
            task["system_prompt"] = system
        return task
