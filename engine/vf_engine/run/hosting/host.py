"""Playing jobs on a loaded env, each as an asyncio task."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_engine.events.records import Error
from vf_engine.events.rows import stamped
from vf_engine.events.types import RunStarted
from vf_engine.run.calls.current import Playing, playing
from vf_engine.run.calls.listening import listen
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.services import EpisodeServices
from vf_engine.run.config.importing import blame
from vf_engine.run.engines.base import Player
from vf_engine.run.hosting.env import HostedEnv
from vf_engine.run.hosting.jobs import Job, Outcomes, Played
from vf_engine.run.hosting.processes import follow_processes

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Play:
    player: Player
    recorder: EpisodeRecorder
    owner: Playing
    task: asyncio.Task[None]
    cut_off_by: Error | None = None


class EpisodeHost:
    def __init__(
        self, env: HostedEnv, run: RunStarted, services: EpisodeServices, outcomes: Outcomes
    ) -> None:
        self._env = env
        self._run = run
        self._services = services
        self._outcomes = outcomes
        self._may_call_a_model = run.derivation is None or run.derivation.goes_live
        self.plays: dict[int, Play] = {}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """Around all its jobs. Raises InputError if the env fails to start."""
        listen()
        follow_processes()
        token = playing.set(Playing(None, self._may_call_a_model, self._env.plan.calls))
        step = "start"
        # A rescore starts no part of the env.
        is_rescore = self._run.derivation is not None and self._run.derivation.kind == "rescore"
        try:
            async with nullcontext() if is_rescore else self._env.plan.serving(self._run):
                step = "stop"
                self._context = copy_context()
                yield
        except Exception as error:
            logger.exception("the env failed to %s", step)
            if step == "start":
                raise InputError(f"the env failed to start: {blame(error)}") from None
        finally:
            playing.reset(token)

    def play(self, job: Job) -> None:
        recorder = EpisodeRecorder(
            self._services, job.number, rollout=job.rollout, spent=job.spent, plays=job.plays
        )
        try:
            player = self._player(job, recorder)
        except Exception as error:
            self._broke(job.number, error)
            return
        owner = Playing(recorder, self._may_call_a_model, self._env.plan.calls, job.id)
        owner.start_over = partial(self._start_over, job.number)
        # An episode sees the context variables that `Env.start` set.
        context = self._context.copy()
        context.run(playing.set, owner)
        task = asyncio.create_task(player.play(), context=context)
        self.plays[job.number] = Play(player, recorder, owner, task)
        task.add_done_callback(partial(self._ended, job.number))

    def _player(self, job: Job, recorder: EpisodeRecorder) -> Player:
        if job.parent is None and job.own_lines is None:
            return self._env.plan.player(self._env.tasks[job.task], job.id, recorder)
        # Imported here, so that a run with no recording starts without the reading half.
        from vf_engine.run.hosting.players import recorded_player

        return recorded_player(self._env, self._run, job, recorder)

    def cancel(self, number: int) -> None:
        if play := self.plays.get(number):
            play.task.cancel()

    def _start_over(self, number: int, cause: Error) -> None:
        if (play := self.plays.get(number)) and not play.task.cancelling():
            play.cut_off_by, play.recorder.is_cut_off = cause, True
            play.task.cancel()

    def _ended(self, number: int, task: asyncio.Task[None]) -> None:
        children = self.plays[number].owner.children
        try:
            self._report(number, self.plays.pop(number), task)
        except Exception as error:
            self._broke(number, error)
        # Once nothing refers to the episode any more.
        if children.may_be_running:
            asyncio.get_running_loop().call_soon(children.end)

    def _report(self, number: int, play: Play, task: asyncio.Task[None]) -> None:
        play.owner.start_over = None
        if play.cut_off_by is not None:
            self._outcomes.lost(number, play.cut_off_by)
            return
        if task.cancelled():
            play.player.cancelled = True
        else:
            task.result()
        finished, record = play.player.finish(self._run)
        finished.worker = self._services.worker
        row = jsonio.dumps(stamped(record, finished))
        self._outcomes.played(Played(finished, row, bool(record["traces"])))

    def _broke(self, number: int, error: BaseException) -> None:
        logger.error("an episode could not be recorded", exc_info=error)
        self._outcomes.broke(number, blame(error))
