"""Finding the source files that make up an env: the modules that its settings name, and the
user's own modules that those import."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from vf_engine.events.records import SourceFile
from vf_engine.events.sources import digest_of
from vf_engine.run.config.importing import BUILT_IN_TASKSETS, module_name

_ENGINES = {"vf_engine", "verifiers"}
_INSTALLED = {"site-packages", "dist-packages"}


class _Module(NamedTuple):
    name: str
    path: Path

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"


def source_files(env_settings: object) -> list[SourceFile]:
    """For an env that has been loaded. Imports are read, so those inside functions count too."""
    waiting = [module for plugin in _plugins(env_settings) for module in _named_by(plugin)]
    own_packages = {module.name.partition(".")[0] for module in waiting}
    found: dict[Path, SourceFile] = {}
    while waiting:
        module = waiting.pop()
        is_library = module.name.partition(".")[0] not in own_packages
        if module.path in found or (is_library and _INSTALLED & set(module.path.parts)):
            continue
        with suppress(OSError, SyntaxError, ValueError):
            source = module.path.read_bytes()
            name = "/".join(module.path.parts[-1 - module.name.count(".") - module.is_package :])
            found[module.path] = SourceFile(name, str(module.path), digest_of(source))
            waiting += [each for name in _imports(module, source) for each in _modules(name)]
    return sorted(found.values(), key=lambda file: file.name)


def _plugins(settings: object) -> Iterator[str]:
    """Tasksets, envs, harnesses and judges have an `id`, and plugged functions an `fn`."""
    if isinstance(settings, list):
        settings = dict(enumerate(settings))
    for key, value in settings.items() if isinstance(settings, dict) else ():
        if key == "id" and isinstance(value, str):
            yield value
        elif key == "fn" and isinstance(value, str):
            yield value.rpartition(":" if ":" in value else ".")[0]
        else:
            yield from _plugins(value)


def _named_by(plugin: str) -> Iterable[_Module]:
    if plugin.endswith(".py"):
        path = Path(plugin).expanduser().resolve()
        return [_Module(path.stem.replace(".", "_"), path)]
    if plugin in BUILT_IN_TASKSETS:
        return ()
    # A built-in's id, such as `judge`, could also be the name of a file that was never loaded.
    return _modules(name) if (name := module_name(plugin)) in sys.modules else ()


def _imports(module: _Module, source: bytes) -> Iterator[str]:
    package = module.name if module.is_package else module.name.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


def _modules(name: str) -> Iterator[_Module]:
    """That module and its packages, found without running any of them."""
    top, *inner = name.split(".")
    if top in _ENGINES or top in sys.stdlib_module_names:
        return
    try:
        spec = find_spec(top)
    except (ImportError, ValueError):
        return
    if spec is None:
        return
    if spec.origin and spec.origin.endswith(".py"):
        yield _Module(top, Path(spec.origin).resolve())
    for folder in spec.submodule_search_locations or ():
        for depth in range(1, len(inner) + 1):
            place = Path(folder, *inner[:depth]).resolve()
            for path in (place / "__init__.py", place.with_suffix(".py")):
                if path.is_file():
                    yield _Module(".".join([top, *inner[:depth]]), path)


def drop_stale_bytecode(sources: Iterable[SourceFile]) -> None:
    """Python checks its cache by size and whole seconds, and so misses a quick small edit."""
    for file in sources:
        with suppress(OSError, ValueError):
            cached = cache_from_source(file.path)
            if os.stat(cached).st_mtime_ns <= os.stat(file.path).st_mtime_ns:
                os.unlink(cached)
