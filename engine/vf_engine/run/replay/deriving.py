"""What a replay, a rescore or a fork of a saved run plays, and with which settings."""

import os
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from vf_engine.coerce import as_dict
from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.records import Derivation, DerivationKind, DerivedEpisode
from vf_engine.jsonio import Json
from vf_engine.read.analysis.forks import FORK_ROLLOUTS, expected_calls, turns_of
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.formats.opening import open_run
from vf_engine.read.store.rows import Row
from vf_engine.run.config.flags import read_config_file
from vf_engine.run.config.layers import overlay
from vf_engine.run.loading.sources import drop_stale_bytecode
from vf_engine.run.replay.endpoints import without_endpoints
from vf_engine.run.replay.replacing import discard_replay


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
    parent: JournalRun
    only_selected: bool
    """The flags select tasks, and episodes of the others are left out."""
    play_first: list[str] = field(default_factory=list)
    """Ids of episodes that someone is waiting to see."""
    replaces: str | None = None
    """The id of an earlier replay in its folder, which it takes the place of."""

    @property
    def scripted(self) -> bool:
        """The parent's endpoint was the demo's scripted one."""
        return self.parent.store.started.scripted

    @property
    def task_keys(self) -> dict[int, str]:
        """The parent's, by which its tasks are found again."""
        return {each.task: self.parent.store.task_keys[each.task] for each in self.episodes}

    def keep_found_tasks(self, found: Container[int], env_id: str) -> None:
        """Raises InputError."""
        if self.only_selected:
            self.episodes = [episode for episode in self.episodes if episode.task in found]
            if not self.episodes:
                raise InputError("the flags select none of the tasks that were recorded")
        elif missing := [idx for idx in self.task_keys if idx not in found]:
            raise InputError(
                f"{env_id} no longer has {len(missing):,} of the run's tasks, such as task "
                f"{missing[0]}; restore them, or leave them out with --where"
            )

    def make_room(self, folder: RunFolder, patience: float) -> None:
        """Raises InputError."""
        if self.replaces:
            discard_replay(folder, self.replaces, patience)


def open_parent(path: Path) -> JournalRun:
    """Raises InputError."""
    reader = open_run(path)
    if not isinstance(reader, JournalRun):
        raise InputError(
            f"{reader.shown} has no journal of vf-tui's, so its requests were not recorded "
            "exactly; run its env with `vf-tui run` first"
        )
    reader.require_env()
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
    requests = turns_of(detail, options.agent)
    if not (turns := len(requests)):
        raise InputError(f"{row.id} has no turn to fork at")
    if options.turn is not None and not 1 <= options.turn <= turns:
        raise InputError(f"--turn {options.turn}: {row.id} has turns 1 to {turns:,}")
    if options.turn is None and (options.reply is not None or options.message is not None):
        raise InputError("--reply and --message are for one turn; name it with --turn")
    each_turn = _positive(given.get("num_rollouts", FORK_ROLLOUTS))
    rollouts = count()
    chosen = range(1, turns + 1) if options.turn is None else [options.turn]
    episodes = [_episode(row, next(rollouts), turn) for turn in chosen for _ in range(each_turn)]
    derivation = Derivation(
        "fork",
        _location(parent),
        parent.store.started.id,
        goes_live=True,
        agent=options.agent,
        reply=options.reply,
        message=options.message,
        expected_calls=expected_calls(
            detail,
            [requests[turn - 1] for turn in chosen],
            each_turn,
            is_typed=options.reply is not None,
        ),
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
    # A replay of `run--replay-1` is `run--replay-2`.
    stem = re.sub(rf"--{derivation.kind}-\d+$", "", folder.name)
    name = _free_name(home, f"{stem}--{derivation.kind}")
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
    drop_stale_bytecode(started.sources)
    return DerivedRun(settings, derivation, episodes, parent, only_selected="select" in given)


def _free_name(home: Path, stem: str) -> str:
    return next(name for number in count(1) if not (home / (name := f"{stem}-{number}")).exists())
