"""What a replay, a rescore or a fork of a saved run plays, and with which settings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from vf_engine.coerce import as_dict
from vf_engine.errors import InputError
from vf_engine.events.records import Derivation, DerivationKind, DerivedEpisode
from vf_engine.jsonio import Json
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.rows import Row
from vf_engine.redaction.settings import HIDDEN
from vf_engine.run.config.flags import read_config_file
from vf_engine.run.config.layers import overlay
from vf_engine.run.engines.base import Plan, find_tasks
from vf_engine.run.replay.recordings import turns_of

FORK_ROLLOUTS = 4
_NO_ENDPOINT = "http://replayed.invalid/v1"


@dataclass(frozen=True)
class ForkOptions:
    turn: int | None
    """From 1. None forks from every turn."""
    agent: str | None = None
    reply: str | None = None
    message: str | None = None


@dataclass
class DerivedRun:
    """Give `Run` this, with the config that `settings` loads as."""

    settings: Json
    derivation: Derivation
    episodes: list[DerivedEpisode]
    task_keys: dict[int, str]
    """The parent's, by which its tasks are found again."""
    scripted: bool
    """The parent's endpoint was the demo's scripted one."""
    only_selected: bool
    """The flags select tasks, and episodes of the others are left out."""
    play_first: list[str] = field(default_factory=list)
    """Ids of episodes that someone is waiting to see."""


def open_parent(path: Path) -> JournalRun:
    """Raises InputError."""
    reader = open_run(path)
    if not isinstance(reader, JournalRun):
        raise InputError(
            f"{reader.shown} has no journal of vf-tui's, so its requests were not recorded "
            "exactly; run its env with `vf-tui run` first"
        )
    reader.catch_up()
    return reader


def derive_replay(
    kind: DerivationKind, parent: JournalRun, rows: Sequence[Row], given: Json, *, live: bool
) -> DerivedRun:
    """A replay or a rescore of those of `rows` that have a result. Raises InputError."""
    if "num_rollouts" in given:
        raise InputError(f"-r: a {kind} keeps the episodes that were recorded; fork makes more")
    episodes = [
        _episode(row, row.rollout, None) for row in rows if row.standing in ("ok", "failed")
    ]
    if not episodes:
        raise InputError(f"there is no finished episode to {kind}")
    derivation = Derivation(kind, _location(parent), parent.store.started.id, goes_live=live)
    return _derived(parent, derivation, episodes, given)


def derive_fork(parent: JournalRun, row: Row, options: ForkOptions, given: Json) -> DerivedRun:
    """Raises InputError."""
    ((_, detail),) = parent.details([row])
    turns = len(turns_of(detail, options.agent))
    if not turns:
        raise InputError(f"{row.id} has no turn to fork at")
    if options.turn is not None and not 1 <= options.turn <= turns:
        raise InputError(f"--turn {options.turn}: {row.id} has turns 1 to {turns:,}")
    if options.turn is None and (options.reply is not None or options.message is not None):
        raise InputError("--reply and --message are for one turn; name it with --turn")
    each_turn = _positive(given.get("num_rollouts", FORK_ROLLOUTS))
    rollouts = count()
    episodes = [
        _episode(row, next(rollouts), turn)
        for turn in (range(1, turns + 1) if options.turn is None else [options.turn])
        for _ in range(each_turn)
    ]
    derivation = Derivation(
        "fork",
        _location(parent),
        parent.store.started.id,
        goes_live=True,
        agent=options.agent,
        reply=options.reply,
        message=options.message,
    )
    return _derived(parent, derivation, episodes, {**given, "num_rollouts": len(episodes)})


def _positive(given: object) -> int:
    if not str(given).isdecimal() or int(str(given)) < 1:
        raise InputError(f"-r needs a whole number from 1, not {given!r}")
    return int(str(given))


def _episode(row: Row, rollout: int, forked_at: int | None) -> DerivedEpisode:
    return DerivedEpisode(
        row.task, rollout, row.number, row.id, row.standing, row.reward, forked_at
    )


def _location(parent: JournalRun) -> str:
    return str(parent.folder.opened_as.resolve())


def _derived(
    parent: JournalRun, derivation: Derivation, episodes: list[DerivedEpisode], given: Json
) -> DerivedRun:
    """Unless a taskset is named, it changes to the parent's working directory, where saved paths
    hold."""
    started, folder = parent.store.started, parent.folder.path.resolve()
    if "resume" in given:
        raise InputError(f"--resume: to go on with a {derivation.kind}, use `vf-tui run --resume`")
    saved = read_config_file(parent.folder.config)
    home = Path(given.get("output_dir", folder.parent)).expanduser().absolute()
    name = _free_name(home, f"{folder.name}--{derivation.kind}")
    placed = {
        "output_dir": str(home),
        "run": {"name": name, "dir": None, **as_dict(given.get("run"))},
    }
    settings = overlay(overlay(saved, given), placed)
    if not derivation.goes_live:
        settings = without_endpoints(settings)
    names_taskset = as_dict(as_dict(given.get("env")).get("taskset")).get("id")
    if not names_taskset and os.path.isdir(started.workdir):
        os.chdir(started.workdir)
    keys = {episode.task: parent.store.task_keys[episode.task] for episode in episodes}
    return DerivedRun(settings, derivation, episodes, keys, started.scripted, "select" in given)


def _free_name(home: Path, stem: str) -> str:
    return next(name for number in count(1) if not (home / (name := f"{stem}-{number}")).exists())


def without_endpoints(settings: Json) -> Json:
    """For a run that calls no model, and so must not need a key or a header that wasn't saved."""
    env = {
        name: {**agent, "client": _offline(agent["client"])}
        if as_dict(agent).get("client")
        else agent
        for name, agent in as_dict(settings.get("env")).items()
    }
    return {**settings, "client": _offline(as_dict(settings.get("client"))), "env": env}


def _offline(client: Json) -> Json:
    url, key_var = client.get("base_url"), client.get("api_key_var")
    offline = {
        name: value for name, value in client.items() if name not in ("headers", "api_key_var")
    }
    offline["base_url"] = url if url and HIDDEN not in url else _NO_ENDPOINT
    # A key that is there is still a secret to hide.
    return {**offline, "api_key_var": key_var} if key_var and os.getenv(key_var) else offline


def bind_tasks(plan: Plan, derived: DerivedRun) -> None:
    """Gives `plan` the parent's tasks. One whose data was edited, as when a wrong answer is
    fixed, is known by its number. Raises InputError."""
    selected = {plan.identity(task) for task in plan.tasks} if derived.only_selected else None
    found = find_tasks(plan, derived.task_keys)
    if len(found) < len(derived.task_keys):
        unchanged = {*derived.task_keys.values()}
        for task in chain(plan.tasks, plan.every_task()):
            if task.data.idx in derived.task_keys and plan.identity(task) not in unchanged:
                found.setdefault(task.data.idx, task)
    if selected is not None:
        found = {idx: task for idx, task in found.items() if plan.identity(task) in selected}
        derived.episodes = [episode for episode in derived.episodes if episode.task in found]
        if not found:
            raise InputError("the flags select none of the tasks that were recorded")
    elif missing := [idx for idx in derived.task_keys if idx not in found]:
        raise InputError(
            f"{plan.env_id} no longer has {len(missing):,} of the run's tasks, such as task "
            f"{missing[0]}; restore them, or leave them out with --where"
        )
    plan.tasks = [task.with_data(idx=idx) for idx, task in sorted(found.items())]
