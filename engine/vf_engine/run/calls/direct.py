"""A model call that an env's own code makes, as a judge inside a reward does."""

from vf_engine.events import types as ev
from vf_engine.events.records import AgentSpec, Outcome, SamplingKey
from vf_engine.events.sampling import sampling_keys
from vf_engine.jsonio import Json
from vf_engine.redaction.settings import public_url
from vf_engine.run.calls.observed import ObservedTrace
from vf_engine.run.calls.recorder import EpisodeRecorder


class DirectCall:
    """It is recorded as a trace of one call."""

    def __init__(self, episode: EpisodeRecorder, name: str, url: str, body: Json) -> None:
        self._recorder = recorder = episode.new_trace()
        keys = [
            SamplingKey(key, {}, None, value, "set by its caller")
            for key, value in sampling_keys(body).items()
        ]
        spec = AgentSpec(str(body.get("model")), public_url(url), "none", keys)
        recorder.emit(
            ev.TraceStarted(
                *recorder.stamp(),
                id="",
                agent=name,
                trainable=False,
                is_direct_call=True,
                spec=spec,
            )
        )
        self.request = ObservedTrace(recorder, agent=None).begin(url, body)
        self.request.on_end = self._ended
        self._is_over = False

    def _ended(self) -> None:
        request = self.request
        assert request.call is not None
        reply = None if request.failure else request.call.reply.message_so_far()
        request.finish(reply, None, request.failure)
        self.close()

    def close(self) -> None:
        if self._is_over:
            return
        self._is_over = True
        self.request.cut_off()
        call = self.request.call
        errors = [call.error] if call and call.error else []
        outcome = Outcome(ok=call is not None and not errors, stop=None, errors=errors)
        self._recorder.emit(ev.TraceFinished(*self._recorder.stamp(), outcome))
