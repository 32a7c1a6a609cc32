"""Taking up a saved run again: its settings and its tasks."""

import os
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.sources import changed_files
from vf_engine.jsonio import Json
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.formats.journal.unplayed import has_no_start
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.run import RunStore
from vf_engine.run.config.base import typed
from vf_engine.run.config.flags import read_config_file
from vf_engine.run.config.layers import overlay
from vf_engine.run.config.validation import flag
from vf_engine.run.hosting.crew import Crew
from vf_engine.run.hosting.env import EnvSummary, TaskChoice
from vf_engine.run.loading.sources import drop_stale_bytecode
from vf_engine.run.replay.endpoints import without_endpoints
from vf_engine.run.runner.budget import Budget

_FREE_KEYS = {
    "client",
    "max_concurrent",
    "call_retries",
    "max_cost",
    "max_run_tokens",
    "verbose",
    "fast_path",
    "rich",
    "output_dir",
    "run",
}
_FREE_ENV_KEYS = {"retries", "max_concurrent_agents"}
_FREE_AGENT_KEYS = {"client", "retries"}
"""Settings that change how a run gets its results, and not what they are."""


def resumed_settings(given: Json) -> tuple[Json, bool]:
    """The saved settings under the given ones, and whether the run was a scripted demo. Unless
    a taskset is named, it changes to the run's working directory, where saved paths hold."""
    given = dict(given)
    for path in (["env"], ["env", "taskset"], ["run"], ["client"]):
        if not isinstance(reduce(lambda table, key: table.get(key, {}), path, given), dict):
            raise InputError(f"{flag(*path)} is a table: set its keys")
    named = _named_folder(given)
    names_taskset = bool(given.get("env", {}).get("taskset", {}).get("id"))
    if has_no_start(RunFolder(named)):
        return _unstarted_settings(RunFolder(named.resolve()), given, names_taskset)
    reader = open_run(named)
    if not isinstance(reader, JournalRun):
        raise InputError(
            f"{reader.path} was written by {reader.store.started.engine}, and vf-tui never writes "
            "into another program's run; resume it with that program"
        )
    reader.require_env()
    folder, started = RunFolder(reader.folder.path.resolve()), reader.store.started
    if not names_taskset and os.path.isdir(started.workdir):
        os.chdir(started.workdir)
    drop_stale_bytecode(started.sources)
    settings = overlay(read_config_file(folder.config), given)
    if started.derivation and not started.derivation.goes_live:
        settings = without_endpoints(settings)
    return _placed(settings, folder), started.scripted


def _unstarted_settings(folder: RunFolder, given: Json, names_taskset: bool) -> tuple[Json, bool]:
    """Of a run that was killed, or out of disk, at launch."""
    if folder.config.exists():
        saved = read_config_file(folder.config)
        return _placed(overlay(saved, given), folder), saved.get("model") == "scripted"
    if not names_taskset:
        raise InputError(
            f"{folder.shown} stopped at launch, before it saved its settings; "
            "give the command that started it again"
        )
    return _placed(given, folder), False


def _placed(settings: Json, folder: RunFolder) -> Json:
    path = folder.path
    return overlay(
        settings, {"resume": True, "output_dir": str(path.parent), "run": {"dir": path.name}}
    )


def _named_folder(given: Json) -> Path:
    """From `--resume RUN`, `RUN --resume`, or the flags that first placed the run."""
    env, run = given.get("env", {}), given.get("run", {})
    if typed(named := given["resume"]) is not True:
        return Path(named).expanduser()
    positional = env.get("taskset", {}).get("id")
    if positional and RunFolder(Path(positional)).journal.is_file():
        taskset = {key: value for key, value in env["taskset"].items() if key != "id"}
        given["env"] = {**env, "taskset": taskset}
        return Path(positional)
    if name := run.get("dir") or run.get("name"):
        return Path(given.get("output_dir", "outputs")).expanduser() / str(name)
    raise InputError("--resume needs the run's folder, as in: vf-tui run --resume outputs/my-run")


def resumable_store(folder: RunFolder, crew: Crew, *, scripted: bool) -> RunStore:
    """The run so far. It gives `crew` the run's own tasks, and writes nothing. Raises InputError
    where the run may not go on like this."""
    env, options = crew.env, crew.env.options
    reader = JournalRun(folder)
    reader.catch_up()
    store = reader.store
    # The lock may be the caller's own, which makes a killed run look alive.
    store.mark_dead()
    _check_same_results(folder, env, store)
    edited = changed_files(store.started.sources, env.sources)
    if edited and not options.allow_changed_code and any(row.is_finished for row in store.rows):
        raise InputError(
            f"can't resume: {', '.join(edited)} changed, so old and new scores would be mixed. "
            f"`vf-tui replay {folder.shown} --live` plays the run on today's code, with its "
            "recorded replies; --allow-changed-code resumes it anyway"
        )
    if store.rows:
        _choose_planned_tasks(crew, store)
    if store.started.scripted != scripted:
        raise InputError("can't resume: that would mix the demo's scripted replies with a model's")
    if reason := Budget(options.max_cost, options.max_run_tokens, store.spent).exceeded:
        raise InputError(f"can't resume: {reason}; raise it, or lift it with None")
    return store


def _check_same_results(folder: RunFolder, env: EnvSummary, store: RunStore) -> None:
    """Raises InputError, naming each setting that would make old and new results differ."""
    agents, workdir = store.started.agents, Path(store.started.workdir)

    def is_free(path: tuple[str, ...]) -> bool:
        if path[0] != "env":
            return path[0] in _FREE_KEYS
        return path[1] in _FREE_ENV_KEYS or (
            path[1] in agents and bool(_FREE_AGENT_KEYS & {*path[2:3]})
        )

    def is_same_file(old: Any, new: Any) -> bool:
        paths = isinstance(old, str) and isinstance(new, str) and "\0" not in old + new
        return paths and os.path.isfile(new) and (workdir / old).resolve() == Path(new).resolve()

    changed = [
        f"{flag(*path)} (was {old!r:.60}, now {new!r:.60})"
        for path, old, new in _differences(read_config_file(folder.config), env.settings, ())
        if not is_free(path) and not is_same_file(old, new)
    ]
    changed = changed or [
        f"the sampling that the env gives {name}"
        for name, spec in env.specs.items()
        if name not in agents or agents[name].sampling != spec.sampling
    ]
    if changed:
        raise InputError(
            f"can't resume, because these would change the results: {'; '.join(changed)}"
        )


def _differences(
    old: Any, new: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        yield path, old, new


def _choose_planned_tasks(crew: Crew, store: RunStore) -> None:
    """The run's own tasks, found by content wherever they now stand, with their old numbers."""
    wanted = store.task_keys
    found = crew.choose_tasks(TaskChoice(wanted))
    name = crew.env.env_id
    if missing := [idx for idx in wanted if idx not in found]:
        raise InputError(
            f"can't resume: {name} no longer has {len(missing):,} of the run's tasks, such as "
            f"task {missing[0]}; restore their data and system prompt, or start a new run"
        )
    # A run that is made from another plays only some of the taskset.
    if not store.started.derivation and (extra := len(crew.env.task_keys) - len(wanted)) > 0:
        raise InputError(
            f"can't resume: {name} now has {extra:,} more tasks than the run planned; "
            "remove them, or start a new run"
        )
