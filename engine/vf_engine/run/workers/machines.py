"""Where a run's workers are started."""

from vf_engine.events.records import SourceFile
from vf_engine.run.loading.sources import drop_stale_bytecode
from vf_engine.run.workers.messages import Load
from vf_engine.run.workers.process import Connection, WorkerProcess


class WorkerFailedToStart(Exception):
    """Another try may work, as when a node was lost just then."""


class Machines:
    """This one. A cluster is a subclass."""

    usual_workers = 1
    is_local = True

    def __init__(self, load: Load, terminal: int | None = None) -> None:
        self._load = load
        self._terminal = terminal

    async def new_worker(self, sources: list[SourceFile]) -> tuple[Connection, Load]:
        """With what it is to load. Raises WorkerFailedToStart."""
        drop_stale_bytecode(sources)
        return WorkerProcess(terminal=self._terminal), self._load

    def close(self) -> None:
        pass
