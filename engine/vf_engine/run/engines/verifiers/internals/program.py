"""verifiers' own chat program, the one behind `null` and `bash`, loaded so that one process can
run it many times at once."""

import argparse
import logging
import sys
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import httpx
import openai
from openai.types.chat import ChatCompletionChunk

from vf_engine.run.engines.verifiers.internals.patching import StandIn, around

_MESSAGES_FILE = "initial_messages_file"
_BODY_ORDER = ("model", "stream", "messages", "stream_options", "tool_choice", "tools")
"""As openai 3 writes them, which is what uv installs for the program."""


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]
    files: dict[str, bytes]
    """What the harness would have written in its working folder."""
    transport: httpx.AsyncBaseTransport
    """To verifiers' interception server."""


_invocation: ContextVar[Invocation] = ContextVar("invocation")


async def run_program(invocation: Invocation) -> tuple[int, str]:
    """The exit status and the error output that its process would have had."""
    token = _invocation.set(invocation)
    try:
        await load_program().main()
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else 1
        return status, "".join(traceback.format_exception(end.__cause__ or end))
    except Exception as error:
        return 1, "".join(traceback.format_exception(error))
    finally:
        _invocation.reset(token)
    return 0, ""


class _Parser(argparse.ArgumentParser):
    def parse_args(self, *_: Any, **__: Any) -> Any:
        """Gives itself, so that the program's flags are declared only once."""
        return self


class AsyncOpenAI(openai.AsyncOpenAI):
    """The SDK's, with its retries, headers and errors. Its `create` spends most of its time on
    walking a conversation that is plain JSON already. The class's name is sent in a header."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The SDK would look it up on a thread, for each new client.
        self._platform = _platform()

    @property
    def chat(self) -> Any:
        return SimpleNamespace(completions=SimpleNamespace(create=self._create))

    async def _create(self, *, extra_headers: Any, **fields: Any) -> Any:
        return await self.post(
            "/chat/completions",
            body={key: fields[key] for key in sorted(fields, key=_BODY_ORDER.index)},
            options={"headers": extra_headers or {}, "security": {"bearer_auth": True}},
            cast_to=openai.types.chat.ChatCompletion,
            stream=True,
            stream_cls=openai.AsyncStream[ChatCompletionChunk],
        )


@cache
def _platform() -> Any:
    return openai._base_client.get_platform()


def _http_client(*, verify: object = None, **options: Any) -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=_invocation.get().transport, **options)


@cache
def share_certificates_with_mcp() -> None:
    """Loading them for each client would take longer than all the rest of an episode."""
    import httpx2
    from mcp.shared import _httpx_utils

    context = httpx2.create_ssl_context()

    def client(**options: Any) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(verify=context if _invocation.get(None) else True, **options)

    vars(_httpx_utils)["httpx2"] = StandIn(httpx2, AsyncClient=client)


def _connect_mcp(connect: Callable[..., Any], *arguments: Any) -> Any:
    share_certificates_with_mcp()
    return connect(*arguments)


def _arguments(parser: _Parser) -> argparse.Namespace:
    arguments = argparse.ArgumentParser.parse_args(parser, (call := _invocation.get()).arguments)
    if name := getattr(arguments, _MESSAGES_FILE):
        unwritten = SimpleNamespace(read_bytes=lambda: call.files[name], unlink=lambda: None)
        setattr(arguments, _MESSAGES_FILE, unwritten)
    return arguments


def _is_not_the_programs(record: logging.LogRecord) -> bool:
    """In a process of its own, it logs nothing below a warning."""
    return record.levelno >= logging.WARNING or _invocation.get(None) is None


@cache
def load_program() -> Any:
    """Its three modules are copied into one, as verifiers bundles them. They stay as they are."""
    program = type(sys)("verifiers_chat_program")
    for name in ("mcp", "compaction", "core"):
        module: Any = import_module(f"verifiers.v1.harnesses.utils.{name}")
        exec(module.__loader__.get_code(module.__name__), vars(program))
    path: Callable[..., Any] = program.Path

    def as_path(given: Any) -> Any:
        return given if isinstance(given, SimpleNamespace) else path(given)

    vars(as_path)["cwd"] = program.Path.cwd
    vars(program)["argparse"] = StandIn(argparse, ArgumentParser=_Parser)
    vars(program).update(
        parse_args=partial(_arguments, program.parse_args()),
        Path=as_path,
        AsyncOpenAI=AsyncOpenAI,
        DefaultAsyncHttpxClient=_http_client,
        httpx=StandIn(httpx, AsyncClient=_http_client),
        # It prints the cause of its SystemExit, which `run_program` reports.
        traceback=StandIn(traceback, print_exc=lambda: None),
    )
    around(program, "connect_mcp")(_connect_mcp)
    for library in ("httpx", "httpx2", "openai._base_client"):
        logging.getLogger(library).addFilter(_is_not_the_programs)
    return program
