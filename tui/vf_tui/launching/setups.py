"""What each command makes of the user's settings.

These are pickled for the run's process, and only there do they import the running half.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from vf_engine.coerce import as_dict
from vf_engine.jsonio import Json

if TYPE_CHECKING:
    from vf_engine.run.replay.deriving import DerivedRun


class Prepared(NamedTuple):
    settings: Json
    scripted: bool = False
    """The replies are those of the demo's script."""
    derived: "DerivedRun | None" = None
    reruns: tuple[str, ...] = ()


class SetUp(Protocol):
    def __call__(self, given: Json, *, paced: bool) -> Prepared:
        """`paced` asks a scripted endpoint to take its time, as someone is watching."""


def resumed(given: Json, *, paced: bool) -> Prepared:
    """The set-up for `--resume`, whichever command it is given to."""
    from vf_engine.run.runner.resuming import resumed_settings

    settings, was_scripted = resumed_settings(given)
    if was_scripted and "base_url" not in given.get("client", {}):
        from vf_engine.run.demo.settings import with_new_endpoint

        return Prepared(with_new_endpoint(settings, paced=paced), scripted=True)
    return Prepared(settings)


@dataclass(frozen=True)
class Rerun:
    """Some episodes of a run that has ended, again, on the env's code as it is now."""

    run: Path
    episodes: str
    """As the user typed it, or "failed"."""

    def __call__(self, given: Json, *, paced: bool) -> Prepared:
        prepared = resumed({**given, "resume": str(self.run)}, paced=paced)
        settings = {**prepared.settings, "allow_changed_code": True}
        return Prepared(settings, prepared.scripted, reruns=(self.episodes,))


@dataclass(frozen=True)
class Replay:
    """A replay or a rescore."""

    kind: Literal["replay", "rescore"]
    parent: Path
    episodes: tuple[int, ...] | None = None
    """By row number. None is all."""
    live: bool = False
    play_first: tuple[str, ...] = ()
    replaces: str | None = None
    """The id of an earlier replay, whose folder it takes."""

    def __call__(self, given: Json, *, paced: bool) -> Prepared:
        from vf_engine.run.replay.deriving import derive_replay, open_parent

        parent = open_parent(self.parent)
        rows = parent.store.rows
        chosen = rows if self.episodes is None else [rows[number] for number in self.episodes]
        derived = derive_replay(self.kind, parent, chosen, given, live=self.live)
        derived.play_first, derived.replaces = [*self.play_first], self.replaces
        return _prepared(derived, given, paced)


@dataclass(frozen=True)
class Fork:
    parent: Path
    episode: int
    """Its row's number."""
    turn: int | None
    """From 1. None forks from every turn."""
    agent: str | None = None
    reply: str | None = None
    message: str | None = None

    def __call__(self, given: Json, *, paced: bool) -> Prepared:
        from vf_engine.run.replay.deriving import ForkOptions, derive_fork, open_parent

        parent = open_parent(self.parent)
        options = ForkOptions(self.turn, self.agent, self.reply, self.message)
        derived = derive_fork(parent, parent.store.rows[self.episode], options, given)
        return _prepared(derived, given, paced)


def _prepared(derived: "DerivedRun", given: Json, paced: bool) -> Prepared:
    names_a_url = "base_url" in as_dict(given.get("client"))
    if derived.scripted and derived.derivation.goes_live and not names_a_url:
        from vf_engine.run.demo.settings import with_new_endpoint

        return Prepared(with_new_endpoint(derived.settings, paced=paced), True, derived)
    return Prepared(derived.settings, derived.scripted, derived)
