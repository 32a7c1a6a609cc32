"""Choosing what plays a job, and which recording it gets."""

from vf_engine.events.records import TraceScores
from vf_engine.events.types import RunStarted
from vf_engine.read.formats.journal.episodes import ended_detail
from vf_engine.run.calls.recorder import EpisodeRecorder
from vf_engine.run.engines.base import Player
from vf_engine.run.hosting.env import HostedEnv
from vf_engine.run.hosting.jobs import Job
from vf_engine.run.replay.recordings import paid_exchanges, parent_recording, recovery_recording


def new_player(env: HostedEnv, run: RunStarted, job: Job, recorder: EpisodeRecorder) -> Player:
    paid = paid_exchanges(ended_detail(job.number, job.own_lines)) if job.own_lines else []
    if run.derivation and job.origin and job.parent_lines is not None:
        parent = ended_detail(job.origin.parent_number, job.parent_lines)
        recorder.recording = parent_recording(
            parent, run.derivation, job.origin.forked_at, recorder.redactor
        )
        recorder.recording.paid = recovery_recording(paid, recorder.redactor)
        recorder.earlier_scores = [
            TraceScores(trace.agent, trace.outcome.rewards, trace.outcome.metrics)
            for trace in parent.traces.values()
            if trace.outcome and not (trace.is_abandoned or trace.is_direct_call)
        ]
    else:
        recorder.recording = recovery_recording(paid, recorder.redactor)
    return env.plan.player(env.tasks[job.task], job.id, recorder)
