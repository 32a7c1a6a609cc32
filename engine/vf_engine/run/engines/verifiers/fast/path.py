"""Which agents take the fast path, and what their harnesses are given in place of a runtime."""

import re
import tempfile
from pathlib import Path
from typing import Any

import httpx

from vf_engine.errors import InputError
from vf_engine.llm.transport import Transport, proxy_for
from vf_engine.run.authoring.runtime import Runtime
from vf_engine.run.engines.verifiers.fast.forks import ForkServer
from vf_engine.run.engines.verifiers.fast.replies import WholeReplies
from vf_engine.run.engines.verifiers.internals.names import VERSION, harnesses_of, vf
from vf_engine.run.engines.verifiers.internals.patching import TESTED_VERSIONS
from vf_engine.run.engines.verifiers.internals.program import Invocation, run_program
from vf_engine.run.engines.verifiers.internals.starting import has_chat_program, variables_in

_READ_BY_CLIENTS = re.compile(r"OPENAI_.*|SSL_.*|.*_PROXY", re.IGNORECASE)


def why_not_at_all(*, is_wanted: bool) -> str | None:
    if not is_wanted:
        return "--no-fast-path"
    return None if VERSION in TESTED_VERSIONS else "untested version"


def path_words(env: Any, *, is_wanted: bool) -> str:
    """For the header: the path that the env's agents take, and why."""
    if reason := why_not_at_all(is_wanted=is_wanted):
        return f"own path: {reason}"
    reasons, agents = {}, harnesses_of(env)
    for name, harness in agents.items():
        if not has_chat_program(harness):
            reasons[name] = f"{harness.config.id} harness"
        elif (runtime := getattr(env.config, name).runtime.type) != "subprocess":
            reasons[name] = f"{runtime} runtime"
    if not reasons:
        return "fast path"
    whose = "" if len(reasons) == len(agents) else f" for {', '.join(reasons)}"
    return f"own path{whose}: {', '.join(dict.fromkeys(reasons.values()))}"


class _Borrowed(httpx.AsyncBaseTransport):
    """Connections that outlive the client that uses them."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await self._transport.send(request)


class FastPath:
    def __init__(self) -> None:
        self.forks = ForkServer()
        self.to_verifiers = WholeReplies(self._send)
        self._transports: dict[tuple[str, str], Transport] = {}

    def chat_runtime(self, runtime: Any, variables: dict[str, str], *, has_shell: bool) -> Any:
        own = runtime.process_env(variables)
        # A model's command may kill its parent, or read its environment.
        if has_shell or any(map(_READ_BY_CLIENTS.fullmatch, own)):
            return _Forking(self, runtime)
        return _InProcess(self, runtime)

    def transport(self, url: str) -> httpx.AsyncBaseTransport | None:
        """httpx's own pool takes time by the square of its connections. It keeps the cases that
        it would treat in another way: a proxy, and a setting that we refuse."""
        try:
            address = httpx.URL(url)
            return None if proxy_for(address) else _Borrowed(self._transport_to(address))
        except (InputError, httpx.InvalidURL):
            return None

    def _transport_to(self, url: httpx.URL) -> Transport:
        if (key := (url.scheme, url.host)) not in self._transports:
            self._transports[key] = Transport(url)
        return self._transports[key]

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self._transport_to(request.url).send(request)

    async def close(self) -> None:
        await self.forks.close()
        for transport in self._transports.values():
            await transport.close()


class _InProcess:
    """The three things that a harness asks of its runtime in order to run the chat program."""

    def __init__(self, path: FastPath, runtime: Any) -> None:
        self._path, self._runtime = path, runtime
        self._files: dict[str, bytes] = {}

    async def write(self, name: str, data: bytes) -> None:
        self._files[name] = data

    async def prepare_uv_script(self, script: str, own: dict[str, str], **options: Any) -> Any:
        """The start of the command, which the harness's arguments follow."""
        return []

    async def run_program(self, argv: list[str], own: dict[str, str]) -> Any:
        status, errors = await run_program(Invocation(argv, self._files, self._path.to_verifiers))
        return vf.ProgramResult(status, "", errors)


class _Forking(_InProcess):
    _is_forked = False

    async def prepare_uv_script(self, script: str, own: dict[str, str], **options: Any) -> Any:
        self._is_forked = await self._path.forks.can_start(variables_in(self._runtime, own))
        if self._is_forked:
            return []
        for name, data in self._files.items():
            await self._runtime.write(name, data)
        return await self._runtime.prepare_uv_script(script, own, **options)

    async def run_program(self, argv: list[str], own: dict[str, str]) -> Any:
        runtime = self._runtime
        if not self._is_forked:
            return await runtime.run_program(argv, own)
        files = {name: data.decode() for name, data in self._files.items()}
        with tempfile.NamedTemporaryFile(prefix="vf-harness-", dir=Runtime.home) as output:
            child = await self._path.forks.start(
                {"arguments": argv, "files": files},
                runtime.workdir,
                variables_in(runtime, own),
                Path(output.name),
            )
            try:
                status = await child.wait()
            finally:
                child.kill()
            return vf.ProgramResult(status, "", output.read().decode(errors="replace"))
