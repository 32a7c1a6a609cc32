"""What a node of a cluster needs of this machine in order to load an env: files and variables.

Only what the env names is taken, since its folder may also hold keys, checkpoints or old runs.
"""

import ast
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events.folder import JOURNAL
from vf_engine.run.config.endpoints import PRIME_KEY, prime_login
from vf_engine.run.hosting.env import EnvSummary
from vf_engine.run.workers.messages import Load

MOST_BYTES = 400 << 20
"""Ray refuses a working directory not much larger."""
_OF_PROVIDERS = ("OPENAI_", "ANTHROPIC_", "PRIME_", "HF_TOKEN")
_OF_EACH_MACHINE = ("PATH", "HOME", "USER", "SHELL", "PWD", "TMPDIR", "VIRTUAL_ENV")
_PREFIXES_OF_EACH_MACHINE = ("PYTHON", "LD_", "CUDA_", "RAY_", "XDG_")


class Shipment:
    """Its folder mirrors this machine's paths, so that relative ones still hold."""

    def __init__(self, env: EnvSummary, load: Load) -> None:
        self._env, self._load = env, load
        self._settings = [*jsonio.texts(env.settings)]
        self._literals = {file.path: _literals(Path(file.path)) for file in env.sources}
        self._import_paths = {Path(f.path).parents[f.name.count("/")]: None for f in env.sources}

    @property
    def variables(self) -> dict[str, str]:
        named = {*self._settings}.union(*self._literals.values())
        variables = {
            name: value
            for name, value in os.environ.items()
            if name in named or name.startswith(_OF_PROVIDERS)
            if name not in _OF_EACH_MACHINE and not name.startswith(_PREFIXES_OF_EACH_MACHINE)
        }
        uses_primes_key = any(spec.key_var == PRIME_KEY for spec in self._env.specs.values())
        if uses_primes_key and PRIME_KEY not in variables:
            login = prime_login()
            saved = {PRIME_KEY: "api_key", "PRIME_TEAM_ID": "team_id"}
            variables |= {name: str(login[key]) for name, key in saved.items() if login.get(key)}
        return variables

    def copy_to(self, folder: Path) -> None:
        """Raises InputError."""
        files = {file: file.stat().st_size for file in self._files()}
        if sum(files.values()) > MOST_BYTES:
            raise InputError(
                f"the env's files come to over {MOST_BYTES >> 20} MB, of which the largest is "
                f"{max(files, key=files.__getitem__)}; have it read its data from storage that "
                "every node shares"
            )
        sources, redactor = self._literals.keys(), self._env.redactor
        _mirrored(folder, self._load.folder).mkdir(parents=True)
        # Ray leaves out a folder that holds nothing.
        (_mirrored(folder, self._load.folder) / "vf-tui-working-directory").touch()
        for file in files:
            # A key travels as a variable, and never in a file that a node would keep.
            if str(file) in sources or not redactor.is_in(file.read_bytes()):
                _mirrored(folder, file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, _mirrored(folder, file))

    def _files(self) -> Iterator[Path]:
        workdir = Path(self._load.folder)
        for source in self._env.sources:
            path = Path(source.path)
            yield path
            if depth := source.name.count("/"):
                yield from _files_under(path.parents[depth - 1])
            for text in self._literals[source.path]:
                for home in (path.parent, workdir):
                    named = Path(os.path.normpath(home / text))
                    if named != home and named.is_relative_to(home):
                        yield from _files_under(named)
        for text in jsonio.texts(self._env.settings["env"]):
            if os.path.isfile(named_file := os.path.expanduser(text)):
                yield Path(os.path.abspath(named_file))

    def load_from(self, folder: Path, shipped: Path) -> Load:
        """For a worker whose copy is in `folder`. `shipped` is the copy on this machine."""

        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: moved(item) for key, item in value.items()}
            if isinstance(value, list):
                return [moved(item) for item in value]
            if isinstance(value, str) and os.path.isabs(path := os.path.expanduser(value)):
                # A plugged function is written file.py:name.
                file = path.rpartition(":")[0] if ".py:" in path else path
                is_shipped = os.path.isfile(_mirrored(shipped, file))
                return type(value)(_mirrored(folder, path)) if is_shipped else value
            return value

        import_paths = [str(_mirrored(folder, path)) for path in self._import_paths]
        workdir = str(_mirrored(folder, self._load.folder))
        return Load(moved(self._load.settings), workdir, [*import_paths, workdir])


def _mirrored(folder: Path, path: Path | str) -> Path:
    return folder / os.path.relpath(path, "/")


def _literals(source: Path) -> set[str]:
    nodes = ast.walk(ast.parse(source.read_bytes()))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def _files_under(path: Path) -> Iterator[Path]:
    """Without hidden files, virtual environments and runs."""
    if path.name.startswith((".", "__pycache__")):
        return
    if os.path.isfile(path):
        yield path
    elif os.path.isdir(path) and not any(
        (path / mark).exists() for mark in ("pyvenv.cfg", JOURNAL)
    ):
        for child in path.iterdir():
            if not (child.is_symlink() and child.is_dir()):
                yield from _files_under(child)
