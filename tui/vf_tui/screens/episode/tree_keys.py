"""The keys that move between an episode's tree and its tab, and fold the tree."""

from collections.abc import Callable

from vf_tui.keys import bind
from vf_tui.screens.common.base import Part
from vf_tui.screens.episode.tree import EpisodeTree, Node
from vf_tui.watched import Watched
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList


class TreeKeys(Part):
    BINDINGS = [
        bind("tab,shift+tab", "switch_pane", "Between the tree and the tab"),
        bind("h,left", "left", "To the tree; there, fold or go up a level"),
        bind("l,right", "right", "Unfold, or go to the tab"),
    ]

    def __init__(
        self,
        watched: Watched,
        tree: Callable[[], EpisodeTree],
        nodes: RowList[Node],
        view: PageView,
    ) -> None:
        super().__init__(watched)
        self._tree, self._list, self._view = tree, nodes, view

    def choose(self) -> None:
        node = self._list.item
        if node and node.has_children:
            self._fold(node, not self._tree().is_folded(node.subject))
        else:
            self._view.focus()

    def _fold(self, node: Node, folded: bool) -> None:
        self._tree().fold(node.subject, folded)
        self._list.show(self._tree().nodes(), node)

    def action_switch_pane(self) -> None:
        if self._view.has_focus and self._list.display:
            self._list.focus()
        else:
            self._view.focus()

    def action_left(self) -> None:
        node, nodes = self._list.item, self._list.items
        if not self._list.has_focus:
            self.action_switch_pane()
        elif node and node.has_children and not self._tree().is_folded(node.subject):
            self._fold(node, True)
        elif node and node.depth:
            self._list.go_to(nodes.index(Node(next(self._tree().ancestors(node.subject)))))

    def action_right(self) -> None:
        node = self._list.item
        if (
            self._list.has_focus
            and node
            and node.has_children
            and self._tree().is_folded(node.subject)
        ):
            self._fold(node, False)
        else:
            self._view.focus()
