"""A rollout's scratch folder, which task hooks and rewards get as `runtime`."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import anyio

from vf_engine.errors import SandboxError
from vf_engine.run.calls.children import kill_group

_HARMLESS_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ")


@dataclass(frozen=True)
class ProgramResult:
    exit_code: int
    stdout: str
    stderr: str


class Runtime:
    home: ClassVar[str | None] = None
    """Where the folders are made. A worker's is removed however the worker ends."""

    def __init__(self, env: dict[str, str]) -> None:
        self.env = env
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        """Made on first use, since most rollouts never touch it."""
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="vf-rollout-", dir=self.home)).resolve()
        return self._folder

    def process_env(self, env: dict[str, str]) -> dict[str, str]:
        """A child's variables. It may run what a model wrote, so it inherits no secrets."""
        inherited = {name: os.environ[name] for name in _HARMLESS_VARIABLES if name in os.environ}
        return {**inherited, "HOME": str(self.folder), **self.env, **env}

    async def run(self, argv: list[str], env: dict[str, str] | None = None) -> ProgramResult:
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=self.folder,
                env=self.process_env(env or {}),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxError(f"can't run {argv[0]}: {error.strerror}") from error
        try:
            stdout, stderr = await process.communicate()
        except asyncio.CancelledError:
            kill_group(process.pid)
            raise
        return ProgramResult(
            await process.wait(), stdout.decode(errors="replace"), stderr.decode(errors="replace")
        )

    async def read(self, path: str) -> bytes:
        return await anyio.Path(self.folder, path).read_bytes()

    async def write(self, path: str, data: bytes) -> None:
        target = anyio.Path(self.folder, path)
        await target.parent.mkdir(parents=True, exist_ok=True)
        await target.write_bytes(data)

    def remove(self) -> None:
        if self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
