"""Telling the user why a run on verifiers is slower than its header's path suggests."""

import logging
from time import time

from vf_engine.events.types import RecordingFailed
from vf_engine.run.calls.current import playing

logger = logging.getLogger(__name__)


class Slowness:
    def __init__(self) -> None:
        self._logged: set[str] = set()
        self._is_explained = False

    def explain(self, why: str) -> None:
        """Each goes in the log. The first that holds an episode up becomes the run's caveat, since
        later ones tend to follow from it."""
        if why not in self._logged:
            self._logged.add(why)
            logger.warning("%s", why)
        if not self._is_explained and (owner := playing.get()) and owner.recorder:
            self._is_explained = True
            owner.recorder.services.events.publish(RecordingFailed(time(), why))
