"""A rollout's scratch folder, which task hooks and rewards get as `runtime`."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import anyio

from vf_engine.errors import SandboxError

_HARMLESS_VARIABLES = ("PATH", "LANG", "LC_ALL", "TZ")


@dataclass(frozen=True)
class ProgramResult:
    exit_code: int
    stdout: str
    stderr: str


class Runtime:
    def __init__(self, env: dict[str, str]) -> None:
        self.env = env
        self._folder: Path | None = None

    @property
    def folder(self) -> Path:
        """Made on first use, since most rollouts never touch it."""
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="vf-rollout-")).resolve()
        return self._folder

    def process_env(self, env: dict[str, str]) -> dict[str, str]:
        """A child's variables. It may run what a model wrote, so it inherits no secrets."""
        inherited = {name: os.environ[name] for name in _HARMLESS_VARIABLES if name in os.environ}
        return {**inherited, "HOME": str(self.folder), **self.env, **env}

    async def run(self, argv: list[str], env: dict[str, str] | None = None) -> ProgramResult:
        try:
            done = await anyio.run_process(
                argv, cwd=self.folder, env=self.process_env(env or {}), check=False
            )
        except OSError as error:
            raise SandboxError(f"can't run {argv[0]}: {error.strerror}") from error
        return ProgramResult(
            done.returncode,
            done.stdout.decode(errors="replace"),
            done.stderr.decode(errors="replace"),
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
