"""Reading the gists of a list's rows, a little at each beat."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from vf_engine.read.store.rows import Row
from vf_tui.render.gists import Gists
from vf_tui.watched import SLICE_SECONDS, Watched
from vf_tui.widgets.row_list import RowList

ItemT = TypeVar("ItemT")


class GistsInView(Generic[ItemT]):
    def __init__(
        self,
        gists: Gists,
        watched: Watched,
        items: RowList[ItemT],
        rows_of: Callable[[ItemT], Iterable[Row]],
    ) -> None:
        self._gists, self._watched, self._list, self._rows_of = gists, watched, items, rows_of

    def _rows(self) -> Iterator[Row]:
        """A screenful each way from the cursor, so that a page is read before it is turned to."""
        items, cursor, page = self._list.items, self._list.index, self._list.app.size.height
        places = [*range(cursor, min(len(items), cursor + page))]
        places += range(cursor - 1, max(-1, cursor - page), -1)
        return (row for place in places for row in self._rows_of(items[place]))

    @property
    def is_behind(self) -> bool:
        replays = self._watched.replays
        # A watch that is loading is about to empty the run's folder.
        return not (replays and replays.is_loading) and self._gists.lacks(self._rows())

    def advance(self) -> bool:
        """Returns whether there is something new to draw."""
        if not self.is_behind:
            return False
        self._gists.read(self._rows(), SLICE_SECONDS / 2)
        self._list.refresh()
        return True
