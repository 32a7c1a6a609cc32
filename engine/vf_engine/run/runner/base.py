"""What every run has, whoever plays its episodes: a folder, a journal and a socket."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress
from time import time

from vf_engine.events import types as ev
from vf_engine.events.bus import Bus
from vf_engine.events.folder import RunFolder
from vf_engine.read.store.run import RunStore
from vf_engine.redaction.redactor import Redactor
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.socket import ViewerSocket

_CHANGES_A_ROW = {
    ev.AttemptStarted,
    ev.AttemptLost,
    ev.EpisodeFinished,
    ev.EpisodeRequeued,
    ev.EpisodeReopened,
}
_SPENDS = {ev.CallFinished, ev.RetryDecided, ev.CompactionFinished, ev.RequestDiverged}


class BaseRun(ABC):
    def __init__(
        self, folder: RunFolder, writer: RunWriter, store: RunStore, redactor: Redactor
    ) -> None:
        self.folder = folder
        self.store = store
        """The run's rows and totals. Of an episode in flight it knows what it has spent."""
        self.redactor = redactor
        self.bus = Bus(self._save, self._note)
        self.is_saved = True
        """False once a write has failed."""
        self._writer = writer
        self._stop: tuple[str, bool] | None = None
        """The reason, and whether the run could not go on."""

    @abstractmethod
    def stop(self, reason: str, is_fault: bool = False) -> None: ...

    @abstractmethod
    async def _play(self, socket: ViewerSocket) -> None: ...

    @abstractmethod
    async def _conclude(self) -> ev.RunFinished:
        """Completes the folder, and returns the journal's last event."""

    @abstractmethod
    def _write_failed(self, error: OSError) -> None:
        """Nothing more will be saved."""

    def close_files(self) -> None:
        self._writer.close()

    async def execute(self) -> RunStore:
        delivery = asyncio.create_task(self.bus.deliver())
        try:
            async with ViewerSocket(self.bus, self.redactor) as socket:
                try:
                    await self._play(socket)
                finally:
                    self.bus.flush()
                    self._finish(await self._conclude())
                    if not self.is_saved and self._stop:
                        await socket.tell_viewers(self._stop[0])
        finally:
            self.bus.close()
            await delivery
            self._writer.sync()
            self._writer.close()
        return self.store

    def _note(self, event: ev.Event) -> None:
        if not isinstance(event, ev.EpisodeEvent) or type(event) in _CHANGES_A_ROW:
            self.store.apply(event)
        elif type(event) in _SPENDS:
            # For an episode that its worker never gets to sum up.
            ev.count(self.store.rows[event.episode].tally, event)
            ev.count(self.store.spent, event)

    def _save(self, events: list[ev.Event]) -> None:
        if self.is_saved:
            try:
                self._writer.write(events)
            except OSError as error:
                # The journal stays a true prefix of the run, which is what resuming needs.
                self.is_saved = False
                self._write_failed(error)

    def _finish(self, finished: ev.RunFinished) -> None:
        self.bus.publish(finished)
        self.bus.flush()
        if not self.is_saved:
            with suppress(OSError):
                self._writer.repair()
                self._writer.discard_rows()
                self._writer.write([finished])
            if finished.reason is None and self._stop:
                self.store.apply(ev.RunFinished(time(), "interrupted", *self._stop))
