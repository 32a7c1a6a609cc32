"""A tap as a run: from its first request to the end of its command."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable
from time import monotonic, time

import anyio
from msgspec.structs import replace

from vf_engine.errors import InputError
from vf_engine.events import types as ev
from vf_engine.events.folder import RunFolder
from vf_engine.events.records import Tally
from vf_engine.events.signature import sign
from vf_engine.read.store.capabilities import Capabilities
from vf_engine.read.store.run import RunStore
from vf_engine.redaction.redactor import Redactor
from vf_engine.redaction.settings import argument_secrets, masked, url_secrets
from vf_engine.run.authoring.trace import new_id
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.run import new_run_name
from vf_engine.run.runner.admission import RunAdmission
from vf_engine.run.runner.base import BaseRun
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.output import RunWriter
from vf_engine.run.runner.pause import Pause
from vf_engine.run.runner.sink import RunSink
from vf_engine.run.runner.socket import ViewerSocket
from vf_engine.run.tap.config import TapConfig
from vf_engine.run.tap.episodes import Episodes
from vf_engine.run.tap.peers import can_tell_users_apart
from vf_engine.run.tap.program import Echo, Program
from vf_engine.run.tap.proxy import BACKLOG, Proxy
from vf_engine.run.tap.rescue import Rescue
from vf_engine.run.tap.rows import saved_rows
from vf_engine.run.tap.steering import TapSteering
from vf_engine.run.tap.upstreams import ANTHROPIC, OPENAI, Upstream
from vf_engine.run.workers.process import raise_open_file_limit

logger = logging.getLogger(__name__)

STOP_SECONDS = 10.0
"""How long a command that was told to stop has, before it is killed."""
_INSISTENT_PRESSES, _INSISTENT_SECONDS = 3, 5.0
_CAN_NOT_RUN = 126
"""As a shell has it."""


class Tap(BaseRun):
    def __init__(
        self, config: TapConfig, command: list[str], *, echo: Echo | None, watched: bool
    ) -> None:
        """Claims a port and the run's folder. Raises InputError."""
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=BACKLOG)
        named = {OPENAI: config.client.base_url, ANTHROPIC: config.anthropic_url}
        port = self._listener.getsockname()[1]
        upstreams = [Upstream(url, variable, port) for variable, url in named.items() if url]
        self.urls = {upstream.variable: upstream.tap_url for upstream in upstreams}
        """By the variable that a program reads each from."""
        self._program = Program(command, self.urls, echo) if command else None
        hidden = [secret for url in named.values() for secret in url_secrets(url or "")]
        hidden += [*argument_secrets(command), *(upstream.secret for upstream in upstreams)]
        redactor, started = Redactor(hidden), _start_of(config, self._program)
        folder = RunFolder(config.folder(started.name))
        writer = RunWriter(folder, redactor, resume=False, can_resume=False)
        try:
            writer.save_settings(masked(config.model_dump(mode="json")))
        except OSError as error:
            raise InputError(f"can't write to {folder.path}: {error.strerror}") from None
        started.signature = sign(folder, started)
        super().__init__(folder, writer, RunStore(started, Capabilities.of(started)), redactor)

        self.on_new_secret: Callable[[], object] = lambda: None
        self._watched = watched
        self._stopped = asyncio.Event()
        self._presses: list[float] = []
        self._status: int | None = None
        """The command's, or minus the signal that ended it."""
        self._unrecorded = 0
        self._loss: str | None = None
        """Why the journal stops short."""
        self._socket: ViewerSocket | None = None
        self._rescue = Rescue(folder)
        pause, sink = Pause(), RunSink(self.bus, redactor, may_be_blocked=False)
        budget = Budget(config.max_cost, config.max_run_tokens, Tally())
        self._steering = TapSteering(self.bus, pause, budget, self.stop)
        sink.on_call_finished = self._steering.call_finished
        admission = RunAdmission(self.store, self.bus, pause, self.stop, is_resumed=False)
        services = EpisodeServices(sink, admission, redactor, call_retries=0)
        self._episodes = Episodes(services, config.end_after)
        shows_a_url = self._program is not None and self._program.shows_a_url
        self._proxy = Proxy(
            upstreams,
            self._episodes,
            pause,
            redactor,
            refuses_strangers=shows_a_url and can_tell_users_apart(self._listener.getsockname()),
            on_new_secret=lambda: self.on_new_secret(),
            on_unrecorded=self._note_unrecorded,
        )

    def stop(self, reason: str, is_fault: bool = False, *, by: int = signal.SIGINT) -> None:
        """Pass on no more calls, and end the command."""
        if self._steering.is_stopping:
            return
        self._stop, self._steering.is_stopping = (reason, is_fault), True
        self._stopped.set()
        if self._program:
            self._program.send(by)
            asyncio.get_running_loop().call_later(STOP_SECONDS, self._program.send, signal.SIGKILL)
        self._proxy.refuse_calls(reason)

    def signalled(self, number: signal.Signals) -> None:
        """Ctrl-C is for the command to answer, and it may well go on."""
        if self._program is None or number != signal.SIGINT:
            self.stop(f"interrupted by {number.name}", by=number)
            return
        now = monotonic()
        self._presses = [*(at for at in self._presses if now - at < _INSISTENT_SECONDS), now]
        is_insistent = len(self._presses) >= _INSISTENT_PRESSES
        self._program.send(signal.SIGKILL if is_insistent else signal.SIGINT)

    async def _play(self, socket: ViewerSocket) -> None:
        self._socket = socket
        self._rescue.stand_by()
        self.bus.publish(replace(self.store.started, time=time(), socket=socket.path))
        socket.serve(self._steering, awaits_viewer=self._watched)
        async with self._proxy.serving(self._listener):
            if self._program is None:
                raise_open_file_limit()
                await self._stopped.wait()
            elif not self._stop:
                self._status = await self._run(self._program)
        self._steering.is_stopping = True

    async def _run(self, program: Program) -> int:
        try:
            program.start(self.redactor)
        except OSError as error:
            self._stop = f"can't run {program.name}: {error.strerror}", True
            return _CAN_NOT_RUN
        # Only now, so that the command has the limit that the user gave it.
        raise_open_file_limit()
        return await anyio.to_thread.run_sync(program.wait)

    async def _conclude(self) -> ev.RunFinished:
        finished = self._last_event()
        self._episodes.end_all(is_cut_short=finished.reason is not None)
        self.bus.flush()
        if self.is_saved:
            try:
                await anyio.to_thread.run_sync(self._writer.save_rows, saved_rows(self.folder))
            except Exception as error:
                # The journal has it all, and the command's status must still get out.
                self._warn(f"can't write traces.jsonl: {error}")
        self._rescue.dismiss()
        return (
            replace(finished, status="interrupted", reason=self._loss) if self._loss else finished
        )

    def _last_event(self) -> ev.RunFinished:
        reason, is_fault = self._stop or (None, False)
        if self._program is None and not is_fault:
            # Being stopped is the only way that it can end.
            return ev.RunFinished(time(), "finished", exit_status=0)
        if (status := self._status) is None:
            return ev.RunFinished(time(), "interrupted", reason, is_fault)
        if status < 0:
            reason = reason or f"the command was ended by signal {-status}"
        elif status and self._presses:
            reason = reason or "interrupted by SIGINT"
        if reason:
            as_a_shell = 128 - status if status < 0 else status
            return ev.RunFinished(time(), "interrupted", reason, is_fault, as_a_shell)
        reason = f"the command exited with status {status}; see its log" if status else None
        return ev.RunFinished(time(), "finished", reason, exit_status=status)

    def _write_failed(self, error: OSError) -> None:
        self._loss = f"can't write to the run's folder ({error.strerror}), so calls passed unsaved"
        self._warn(self._loss)
        if self._socket is not None:
            self._socket.last_words = self._loss

    def _note_unrecorded(self, why: str) -> None:
        self._unrecorded += 1
        self._warn(f"calls were not recorded in full ({self._unrecorded:,} faults): {why}")

    def _warn(self, warning: str) -> None:
        warning = self.redactor.error(warning)[:300]
        logger.warning("%s", warning)
        self.bus.publish(ev.RecordingFailed(time(), warning))


def _start_of(config: TapConfig, program: Program | None) -> ev.RunStarted:
    env = program.name if program else "any program"
    return ev.RunStarted(
        format=ev.FORMAT_VERSION,
        time=time(),
        id=new_id(),
        name=config.run.name or new_run_name(f"{ev.TAP}--{env}" if program else ev.TAP),
        env=env,
        agents={},
        concurrency=None,
        workdir=os.getcwd(),
        engine=ev.TAP,
    )
