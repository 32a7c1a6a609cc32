"""Importing the modules that ids name, with errors that say what to change."""

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from vf_engine.errors import InputError, leaf_cause
from vf_engine.run.config.base import needs_verifiers
from vf_engine.run.config.task_files import A_TASK_FILE, task_file_name

DEMO_TASKSET = "ledger-audit"
BUILT_IN_TASKSETS = {DEMO_TASKSET: "vf_engine.run.demo.ledger_audit"}
_VERIFIERS_PLUGINS = {
    "bash",
    "browser_use",
    "claude_code",
    "codex",
    "hermes_agent",
    "kimi_code",
    "openclaw",
    "mini_swe_agent",
    "pi",
    "prime_agent",
    "terminus_2",
    "agentic_judge",
    "shared_agentic_judge",
    "isolated_verifier",
}
_VERIFIERS_TASKSETS = {"harbor", "nemo_gym", "openenv", "textarena"}
HOW_TO_INSTALL = (
    "install it beside vf-tui with: pip install 'verifiers==0.4.0' 'renderers<0.5' uv "
    "(the `verifiers` extra)"
)


def ships_with_verifiers(taskset_id: str) -> bool:
    return taskset_id.replace("-", "_").lower() in _VERIFIERS_TASKSETS


@contextmanager
def loading(taskset_id: str, hide: Callable[[str], str]) -> Iterator[None]:
    """Whatever an env's code raises while it loads is bad input."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(hide(f"{taskset_id} failed to load: {blame(error)}")) from error


@cache
def plugged_function(path: str) -> Any:
    """`module:function`, `module.function` or `file.py:function`."""
    module, _, name = path.rpartition(":" if ":" in path else ".")
    function = getattr(import_plugin(module, "module", {}), name, None) if module else None
    if not callable(function):
        raise InputError(f"{path!r} names no function; write module:function or file.py:function")
    return function


def taskset_module(taskset_id: str) -> ModuleType:
    module = "vf_engine.run.envs.task_file" if task_file_name(taskset_id) else taskset_id
    return import_plugin(module, "taskset", BUILT_IN_TASKSETS)


def module_name(plugin_id: str) -> str:
    """A hub id, owner/name@version, is installed as its name."""
    return plugin_id.rpartition("/")[2].partition("@")[0].replace("-", "_")


def import_plugin(plugin_id: str, kind: str, built_in: dict[str, str]) -> ModuleType:
    if plugin_id.endswith(".py"):
        path = Path(plugin_id).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"{kind} file {plugin_id} does not exist")
        name = path.stem
    else:
        path = None
        name = module_name(plugin_id)
        name = built_in.get(name.replace("_", "-"), name)
    try:
        return _import_file(path) if path else importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if _is_for_verifiers_0_1(name, path):
            raise _for_the_tap(name) from error
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if f"{missing}.".startswith("verifiers.") and not sys.modules.get("verifiers"):
            raise InputError(
                f"{plugin_id} is written on verifiers, which is missing; {HOW_TO_INSTALL}"
            ) from error
        if path or (name and not f"{name}.".startswith(f"{missing}.")):
            raise InputError(f"{kind} {plugin_id} failed to import: {blame(error)}") from error
    if name in _VERIFIERS_PLUGINS:
        raise InputError(needs_verifiers(f"the {plugin_id} {kind}"))
    choices = A_TASK_FILE if kind == "taskset" else ", ".join(built_in)
    raise InputError(
        f"no {kind} {plugin_id!r}: there is no module {name} to import. "
        f"Give an installed module, a .py file{choices and ' or '}{choices}"
    )


def _is_for_verifiers_0_1(name: str, path: Path | None) -> bool:
    """By its source, since it can seldom be imported without that version."""
    with suppress(Exception):
        spec = None if path else importlib.util.find_spec(name)
        source = (path or Path((spec and spec.origin) or "")).read_text(encoding="utf-8")
        is_newer = "verifiers.v1" in source or "vf_engine" in source
        return "def load_environment(" in source and not is_newer
    return False


def _for_the_tap(name: str) -> InputError:
    return InputError(
        f"{name} is a verifiers 0.1 environment, which only verifiers 0.1 runs. To watch it live, "
        "tap that version's vf-eval, with your URL, MODEL and KEY_VAR:\n"
        f"  vf-tui tap --client.base-url URL -- vf-eval {name} -b '{{url}}' -m MODEL -k KEY_VAR "
        "--disable-tui -s"
    )


@cache
def _import_file(path: Path) -> ModuleType:
    loaded = sys.modules.get(path.stem)
    if loaded is not None and getattr(loaded, "__file__", None) == str(path):
        return loaded
    # pydantic looks classes up by module name, and the name may be taken (`random.py`).
    name = path.stem if loaded is None else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def blame(error: BaseException) -> str:
    """An error from authored code in one line, with the place that the author can fix."""
    error = leaf_cause(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", str(Path(__file__).parents[2])))
    ]
    own = [frame for frame in frames if "/lib/python" not in frame.filename] or frames
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def exported_classes(module: ModuleType) -> list[type]:
    exports = (getattr(module, name, None) for name in getattr(module, "__all__", ()))
    return [item for item in exports if isinstance(item, type)]


def exported_class(module: ModuleType, base: type) -> Any:
    found = [cls for cls in exported_classes(module) if issubclass(cls, base)]
    if len(found) > 1:
        names = ", ".join(item.__name__ for item in found)
        raise InputError(f"{module.__name__} exports {names}; keep one {base.__name__} in __all__")
    return found[0] if found else None


def required_class(module: ModuleType, base: type) -> Any:
    if found := exported_class(module, base):
        return found
    if hasattr(module, "load_environment"):
        raise _for_the_tap(module.__name__)
    raise InputError(
        f"{module.__name__} exports no {base.__name__}: "
        f'name its subclass in __all__, as in __all__ = ["My{base.__name__}"]'
    )
