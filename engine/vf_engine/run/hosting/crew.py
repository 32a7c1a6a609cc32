"""What plays a run's episodes, as the run sees it; and doing so in the run's own process."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

from vf_engine.errors import InputError
from vf_engine.events.sources import edited_on_disk
from vf_engine.events.types import RunStarted
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.run import RunConfig
from vf_engine.run.engines.base import OtherEngineConfig
from vf_engine.run.hosting.env import EnvSummary, HostedEnv, TaskChoice, TaskKeys
from vf_engine.run.hosting.host import EpisodeHost
from vf_engine.run.hosting.jobs import Job, Outcomes


@dataclass(frozen=True)
class RunSide:
    """All that a crew has of its run."""

    started: RunStarted
    services: EpisodeServices
    outcomes: Outcomes
    on_room: Callable[[], None]
    give_up: Callable[[str], None]
    is_watched: Callable[[], bool]
    """Whether anyone would see live tokens."""


class Crew(ABC):
    env: EnvSummary
    runs_on_uvloop = True

    @abstractmethod
    def choose_tasks(self, choice: TaskChoice) -> TaskKeys:
        """Before `serving`. Raises InputError."""

    @abstractmethod
    def serving(self, run: RunSide) -> AbstractAsyncContextManager[None]:
        """Raises InputError if the env fails to start."""

    @property
    @abstractmethod
    def has_room(self) -> bool:
        """Whether a new job would start now."""

    @abstractmethod
    def play(self, job: Job) -> None: ...

    @abstractmethod
    def cancel(self, number: int) -> None:
        """The job still ends in an outcome."""

    @abstractmethod
    async def load_edits(self) -> list[str]:
        """Later jobs get the env's source as it is now. Returns the files that had changed.
        Raises InputError."""

    def close(self) -> None:  # noqa: B027
        """For a run that never got to `serving`."""


class ThisProcess(Crew):
    """Nothing can stop code that blocks it."""

    _host: EpisodeHost

    def __init__(self, config: RunConfig | OtherEngineConfig) -> None:
        """Raises InputError."""
        self._hosted = HostedEnv(config)
        self.env = self._hosted.summary
        self.runs_on_uvloop = self._hosted.plan.runs_on_uvloop

    def choose_tasks(self, choice: TaskChoice) -> TaskKeys:
        return self._hosted.choose_tasks(choice)

    @asynccontextmanager
    async def serving(self, run: RunSide) -> AsyncIterator[None]:
        self._host = EpisodeHost(self._hosted, run.started, run.services, run.outcomes)
        async with self._host.serving():
            yield

    @property
    def has_room(self) -> bool:
        return True

    def play(self, job: Job) -> None:
        self._host.play(job)

    def cancel(self, number: int) -> None:
        self._host.cancel(number)

    async def load_edits(self) -> list[str]:
        if edited := edited_on_disk(self.env.sources):
            raise InputError(
                f"{', '.join(edited)} changed, and a run with no workers can't load it again; "
                "`vf-tui replay RUN --live` plays today's code"
            )
        return []
