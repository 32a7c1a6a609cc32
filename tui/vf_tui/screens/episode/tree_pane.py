"""The pane that holds an episode's tree, and the keys that enter, fold and hide it."""

from vf_tui.keys import bind
from vf_tui.render.lines import Line
from vf_tui.render.marks import full_reward
from vf_tui.screens.common.base import Part
from vf_tui.screens.episode.places import Place
from vf_tui.screens.episode.tabs.tab import EpisodeView
from vf_tui.screens.episode.tree import EpisodeTree, Node
from vf_tui.watched import Watched
from vf_tui.widgets.page_view import PageView
from vf_tui.widgets.row_list import RowList

ROOMY_CELLS = 110
"""On a narrower screen, the tree is there only while it has the focus."""


class TreePane(Part):
    BINDINGS = [
        bind("tab,shift+tab", "switch_pane", "To the tree, or back to the tab"),
        bind("h,left", "left", "To the tree; there, fold or go up a level"),
        bind("l,right", "right", "Unfold, or go to the tab"),
        bind("v", "tree", "Show or hide the tree"),
    ]

    def __init__(self, watched: Watched, view: PageView) -> None:
        super().__init__(watched)
        self.nodes: RowList[Node] = RowList(self._line)
        self._view = view
        self._is_wanted: bool | None = None
        """None until the user has said."""
        self._goes_with_tab = True

    def load(self, episode: EpisodeView) -> None:
        self._episode = episode
        self._tree = EpisodeTree(lambda: episode.summaries)
        self._listed: object = None

    def _line(self, node: Node, width: int) -> Line:
        return self._tree.line(node, width, full_reward(self.watched.store))

    def update(self, place: Place | None, *, goes_with_tab: bool) -> None:
        detail = self._episode.detail
        if self._listed != (detail, detail.version):
            self._listed = detail, detail.version
            self._list(place)
        self._goes_with_tab = goes_with_tab
        self.show_or_hide()

    def show_or_hide(self) -> None:
        # One turn of one agent makes a tree that says nothing.
        is_of_use = self.app.size.width >= ROOMY_CELLS and len(self.nodes.items) > 2
        is_wanted = is_of_use if self._is_wanted is None else self._is_wanted
        has_focus = self.nodes.screen.focused is self.nodes
        self.nodes.display = self._goes_with_tab and (is_wanted or has_focus)

    def reveal(self, place: Place) -> None:
        self._tree.reveal(place.request or place.thread)
        self._list(place)

    def _list(self, place: Place | None) -> None:
        nodes, nearest = self._tree.nodes(), None
        if place:
            subject = place.request or place.thread
            shown = {node.subject for node in nodes}
            # A selection that is folded away is shown on the nearest node above it.
            nearest = next(
                (s for s in (subject, *self._tree.ancestors(subject)) if s in shown), None
            )
        self.nodes.show(nodes, Node(nearest) if nearest else None)

    def choose(self) -> None:
        node = self.nodes.item
        if node and node.has_children:
            self._fold(node, not self._tree.is_folded(node.subject))
        else:
            self._view.focus()

    def _fold(self, node: Node, folded: bool) -> None:
        self._tree.fold(node.subject, folded)
        self.nodes.show(self._tree.nodes(), node)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._goes_with_tab

    def action_tree(self) -> None:
        self._is_wanted = not self.nodes.display
        self._view.screen.set_focus(self._view)
        self.show_or_hide()

    def action_switch_pane(self) -> None:
        self.nodes.display = True
        self._view.screen.set_focus(self.nodes if self._view.has_focus else self._view)

    def action_left(self) -> None:
        node, nodes = self.nodes.item, self.nodes.items
        if not self.nodes.has_focus:
            self.action_switch_pane()
        elif node and node.has_children and not self._tree.is_folded(node.subject):
            self._fold(node, True)
        elif node and node.depth:
            self.nodes.go_to(nodes.index(Node(next(self._tree.ancestors(node.subject)))))

    def action_right(self) -> None:
        node = self.nodes.item if self.nodes.has_focus else None
        if node and node.has_children and self._tree.is_folded(node.subject):
            self._fold(node, False)
        else:
            self._view.focus()
