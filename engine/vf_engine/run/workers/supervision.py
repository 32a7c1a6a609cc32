"""Watching one worker for stalls, and deciding when it must go and whose fault that is."""

import time
from collections import Counter
from dataclasses import dataclass, field
from time import monotonic

import anyio

from vf_engine.events.records import Error, Frame
from vf_engine.events.types import StackSampled
from vf_engine.run.hosting.crew import RunSide
from vf_engine.run.hosting.env import EnvSummary
from vf_engine.run.workers.link import WorkerLink
from vf_engine.run.workers.process import Death, Stall
from vf_engine.run.workers.stacks import from_own_code, own_place, stack_text

WORKER_LOST = "WorkerLost"
_LOSSES_TO_BLAME = 5
"""For a culprit that was never seen running, as when a thread that it started crashes."""
_LOOK_SECONDS = 0.25
_GRACE_SECONDS = 0.5
"""Past its timeout, for an episode that is about to notice that itself."""
_CANCEL_SECONDS = 1.0
"""How long a cancellation waits for a worker that is stalled."""
_SPARED_SECONDS = 3.0
"""Of the time that a stopping run has, for saving it after its workers are killed."""


@dataclass(frozen=True)
class Loss:
    """Why a worker is gone."""

    how: str
    """The rest of a sentence about the worker."""
    blamed: dict[int, Error] = field(default_factory=dict)
    suspects: list[int] = field(default_factory=list)
    """Episodes that may have caused it, and are to play alone."""


def _located(link: WorkerLink, stack: list[Frame]) -> tuple[Frame | None, list[Frame]]:
    """Where in the env's own code a stack is, and the part of it that its author needs."""
    place = own_place(stack, {file.path for file in link.sources})
    if place is None:
        return (stack[-1] if stack else None), stack
    return place, from_own_code(stack, place)


async def supervise(link: WorkerLink, run: RunSide, env: EnvSummary) -> Loss:
    """Returns when the worker has to be killed."""
    previous: Stall | None = None
    while True:
        await anyio.sleep(_LOOK_SECONDS)
        stall = await link.connection.stall()
        waited = monotonic() - min(link.cancelled_at.values(), default=monotonic())
        if waited > env.cleanup_seconds - _SPARED_SECONDS:
            return Loss("was replaced, because an episode would not be cancelled")
        # It must be seen twice: a run that was suspended holds up its workers too.
        if stall and previous and previous.since == stall.since:
            if loss := _verdict(link, stall, env.options.stuck_timeout):
                return loss
            if waited > _CANCEL_SECONDS:
                return Loss("was stuck, and was replaced so that an episode could be cancelled")
        elif stall and stall.episode in link.jobs:
            place, stack = _located(link, stall.stack)
            if place and stall.episode is not None:
                sampled = StackSampled(stall.episode, time.time(), stack, place, is_blocking=True)
                run.services.events.publish(sampled)
        previous = stall


def _verdict(link: WorkerLink, stall: Stall, limit: float) -> Loss | None:
    has_overrun = stall.overrun > _GRACE_SECONDS
    if not (has_overrun or stall.seconds > limit):
        return None
    place, stack = _located(link, stall.stack)
    where = f" in {place}" if place else ""
    culprit = link.alone if stall.episode is None else stall.episode
    how = f"was stuck{where}, and was replaced"
    if culprit is None or culprit not in link.jobs:
        return Loss(how, suspects=sorted(link.jobs) if culprit is None else [])
    when = "at its timeout" if has_overrun else f"after {limit:g}s (--stuck-timeout)"
    error = Error("TimeoutError", f"it was still stuck{where} {when}", None, stack_text(stack))
    return Loss(how, blamed={culprit: error})


def loss_by_death(link: WorkerLink, death: Death, losses: Counter[int]) -> Loss:
    """`losses` are each episode's since it last got a reply."""
    place, stack = _located(link, death.stack)
    how = f"{death.how} in {place}" if place else death.how
    # A worker that is killed from outside while its episode waits for a model proves nothing.
    if link.alone is None or not (
        link.alone in death.suspects or losses[link.alone] >= _LOSSES_TO_BLAME
    ):
        return Loss(how, suspects=death.suspects)
    message = f"its worker {how}, also when it played alone"
    error = Error(WORKER_LOST, message, None, stack_text(stack) if stack else None)
    return Loss(how, blamed={link.alone: error})
