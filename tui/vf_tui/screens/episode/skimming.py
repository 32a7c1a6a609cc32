"""The keys for getting through a long transcript."""

from collections.abc import Callable

from vf_engine.read.store.recorded import RecordedRequest
from vf_tui.keys import bind
from vf_tui.screens.common.base import Part
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.tab import EpisodeView
from vf_tui.watched import Watched


class Skimming(Part):
    BINDINGS = [
        bind("b", "brief", "One line a turn, or in full"),
        bind("ampersand", "interleave", "All agents in time order"),
        bind("m", "markdown", "Render Markdown and code"),
        bind("exclamation_mark", "next_error", "Next error or loop"),
    ]

    def __init__(
        self,
        watched: Watched,
        episode: Callable[[], EpisodeView],
        show: Callable[[Place | None], None],
    ) -> None:
        """`show` goes to a place in the transcript, or with None only draws it again."""
        super().__init__(watched)
        self._episode, self._show = episode, show

    def action_brief(self) -> None:
        episode = self._episode()
        episode.layout.is_brief ^= True
        self._show(episode.place)

    def action_interleave(self) -> None:
        episode = self._episode()
        episode.layout.is_interleaved ^= True
        self._show(episode.place)

    def action_markdown(self) -> None:
        self._episode().layout.is_styled ^= True
        self._show(None)

    def action_next_error(self) -> None:
        """In any of the episode's threads, going round at the end."""
        episode = self._episode()
        summaries = episode.summaries

        def is_wanted(request: RecordedRequest) -> bool:
            return summaries.of(request).has_error or summaries.starts_a_loop(request)

        requests = [episode.detail.requests[n] for n in sorted(episode.detail.requests)]
        here = episode.place.request if episode.place else None
        after = requests.index(here) + 1 if here in requests else 0
        if found := next(filter(is_wanted, requests[after:] + requests[:after]), None):
            self._show(Place(found.thread, found))
        else:
            tell(self.app, "No turn has an error, and it never repeats itself.")
