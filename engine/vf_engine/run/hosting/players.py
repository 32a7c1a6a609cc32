"""What plays a job that has recorded calls: its parent's, or its own from before a cut."""

from vf_engine.events.journal import decode_event
from vf_engine.events.records import Derivation, TraceScores
from vf_engine.events.types import RunStarted
from vf_engine.read.formats.journal.episodes import ended_detail
from vf_engine.read.formats.journal.format_1 import with_failure
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.thread_inference import DAMAGE, load_episode
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.calls.recording import Recording
from vf_engine.run.engines.base import Player
from vf_engine.run.hosting.env import HostedEnv
from vf_engine.run.hosting.jobs import Job, ParentEpisode
from vf_engine.run.replay.recordings import (
    paid_exchanges,
    parent_exchanges,
    parent_recording,
    recovery_recording,
)
from vf_engine.run.replay.rescoring.player import RescorePlayer
from vf_engine.run.replay.rescoring.saved import SavedEpisode, saved_episode


def recorded_player(env: HostedEnv, run: RunStarted, job: Job, recorder: EpisodeRecorder) -> Player:
    task, derivation, parent = env.tasks[job.task], run.derivation, job.parent
    paid = paid_exchanges(ended_detail(job.number, job.own_lines)) if job.own_lines else []
    recovery = recovery_recording(paid, recorder.redactor)
    if derivation is None or parent is None:
        recorder.recording = recovery
        return env.plan.player(task, job.id, recorder)
    player: Player
    if derivation.kind == "rescore":
        saved = _prepare_rescore(parent, derivation, recorder)
        player = RescorePlayer(env.scorer, task, job.id, recorder, saved)
    else:
        detail = ended_detail(parent.origin.parent_number, parent.lines)
        forked_at = parent.origin.forked_at
        recorder.recording = parent_recording(detail, derivation, forked_at, recorder.redactor)
        recorder.earlier_scores = _scores(detail)
        player = env.plan.player(task, job.id, recorder)
    if recorder.recording is not None:
        recorder.recording.paid = recovery
    return player


def _prepare_rescore(
    parent: ParentEpisode, derivation: Derivation, recorder: EpisodeRecorder
) -> SavedEpisode:
    """The recording holds only the calls that a reward may have made."""
    try:
        events = [*map(decode_event, parent.lines)]
        detail = load_episode(parent.origin.parent_number, events)
        saved = saved_episode(events, detail, None if detail.problem else parent.row)
    except DAMAGE:
        return SavedEpisode([], None)
    if saved.finished and parent.format == 1:
        saved.finished = with_failure(saved.finished)
    traces = [detail.traces[number] for number in saved.direct_calls]
    exchanges = parent_exchanges(detail, traces, derivation)
    for request, exchange in exchanges.items():
        saved.direct_calls[detail.requests[request].event.trace] = exchange
    recorder.recording = Recording([*exchanges.values()], recorder.redactor, derivation.goes_live)
    recorder.earlier_scores = _scores(detail)
    return saved


def _scores(detail: EpisodeDetail) -> list[TraceScores]:
    return [
        TraceScores(trace.agent, trace.outcome.rewards, trace.outcome.metrics)
        for trace in detail.traces.values()
        if trace.outcome and not (trace.is_abandoned or trace.is_direct_call)
    ]
