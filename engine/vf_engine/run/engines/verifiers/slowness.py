"""Telling the user why a run on verifiers is slower than its header's path suggests."""

import logging
from time import time

from vf_engine.events.types import RecordingFailed
from vf_engine.run.calls.current import playing

logger = logging.getLogger(__name__)


class Slowness:
    def __init__(self) -> None:
        self._logged: set[str] = set()
        self._shown: set[str] = set()

    def explain(self, why: str) -> None:
        """Once in the log, and once as the run's caveat if it holds an episode up."""
        if why not in self._logged:
            self._logged.add(why)
            logger.warning("%s", why)
        if why not in self._shown and (owner := playing.get()) and owner.recorder:
            self._shown.add(why)
            owner.recorder.services.events.publish(RecordingFailed(time(), why))
