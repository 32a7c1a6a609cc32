"""The selected place in an episode, kept while the episode grows or is played again."""

from time import monotonic

from vf_engine.read.store.episode import EpisodeDetail
from vf_tui.screens.episode.places import Place, latest_place, main_place, place_at, same_place

_STAY_SECONDS = 1.0
"""How long the last replay's page is kept for the next to finish, so that it doesn't flicker."""


class Selection:
    def __init__(self, *, follows_work: bool) -> None:
        self.place: Place | None = None
        self.follows_work = follows_work
        """Until the user moves, it goes wherever the episode is at work."""
        self._stays_until = 0.0
        self._is_on_old_replay = False
        self._left_at: Place | None = None
        """Where the user was in the replay that this one replaced, until they move."""

    def move_to(self, place: Place) -> None:
        self.place, self.follows_work = place, False
        self._left_at = place if self._is_on_old_replay else None

    def expect_new_replay(self) -> None:
        self.follows_work = False
        self._left_at = self._left_at or self.place
        self._stays_until, self._is_on_old_replay = monotonic() + _STAY_SECONDS, True

    def waits_for_new_replay(self, *, has_ended: bool) -> bool:
        self._is_on_old_replay &= monotonic() < self._stays_until and not has_ended
        return self._is_on_old_replay

    def carry_over(self, detail: EpisodeDetail) -> None:
        """To the same episode, read again."""
        if self.place:
            self.place = place_at(detail, self.place.address)

    def update(self, detail: EpisodeDetail, *, is_loaded: bool, has_ended: bool) -> None:
        if self._left_at:
            self.place = same_place(detail, self._left_at)
            self._left_at = None if has_ended else self._left_at
        if self.follows_work:
            self.place = latest_place(detail)
        elif self.place is None and is_loaded:
            self.place = main_place(detail)
