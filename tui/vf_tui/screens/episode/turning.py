"""The keys that move between an episode's turns, agents and compactions."""

from collections.abc import Callable

from vf_tui.keys import bind
from vf_tui.screens.common.base import Part
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.sharing import EpisodeOnScreen
from vf_tui.screens.episode.tabs.table import TRANSCRIPT
from vf_tui.screens.episode.tabs.transcript import compaction_key
from vf_tui.watched import Watched


class Turning(Part):
    BINDINGS = [
        bind("left_square_bracket", "turn(-1)", "Previous turn", name="previous-turn"),
        bind("right_square_bracket", "turn(1)", "Next turn", name="next-turn"),
        bind("left_curly_bracket", "edge_turn(0)", "First turn", name="first-turn"),
        bind("right_curly_bracket", "edge_turn(-1)", "Last turn", name="last-turn"),
        bind("a", "agent", "Next agent"),
        bind("percent_sign", "compaction", "Next compaction"),
    ]

    def __init__(
        self, watched: Watched, episode: EpisodeOnScreen, select: Callable[[Place], None]
    ) -> None:
        super().__init__(watched)
        self._episode, self._select = episode, select

    def action_turn(self, step: int) -> None:
        episode = self._episode
        if (place := episode.place) and (requests := place.thread.requests):
            current = episode.request if episode.tab.has_page_per_request else place.request
            start = -1 if step > 0 else len(requests)
            index = (current.index if current else start) + step
            self._select(Place(place.thread, requests[max(0, min(index, len(requests) - 1))]))

    def action_edge_turn(self, index: int) -> None:
        if (place := self._episode.place) and (requests := place.thread.requests):
            self._select(Place(place.thread, requests[index]))

    def action_agent(self) -> None:
        if place := self._episode.place:
            traces = list(self._episode.detail.traces.values())
            index = traces.index(place.thread.trace)
            self._select(Place(traces[(index + 1) % len(traces)].root))

    def action_compaction(self) -> None:
        episode = self._episode
        if (place := episode.place) is None:
            return
        thread = place.thread
        compactions = [each for each in thread.compactions if each.position < len(thread.requests)]
        if not compactions:
            tell(self.app, "This conversation was never compacted.")
            return
        after = place.request.index if place.request else -1
        compaction = next((each for each in compactions if each.position > after), compactions[0])
        if not episode.tab.has_tree:
            episode.tab = TRANSCRIPT
        self._select(Place(thread, thread.requests[compaction.position]))
        episode.view.reveal(compaction_key(compaction))
