"""What can be done on a screen right now: the help, the palette and the footer all list these."""

from dataclasses import dataclass, field
from typing import Any

from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from vf_tui.key_table import SECTIONS
from vf_tui.keys import shown_keys

OTHER = "Keys"
"""The section of an action that the table doesn't list, such as a dialog's."""
_SECTION_OF = {name: title for title, names in SECTIONS.items() for name in names}
_PLACES = {name: place for place, name in enumerate(_SECTION_OF)}


@dataclass
class Offer:
    binding: Binding
    node: DOMNode
    """The screen, or the pane, that runs it."""
    keys: list[str] = field(default_factory=list)
    """As they are shown."""

    @property
    def name(self) -> str:
        return self.binding.id or ""

    @property
    def first_key(self) -> str:
        """The palette's own, if it has none."""
        return self.keys[0] if self.keys else ":"

    @property
    def section(self) -> str:
        return _SECTION_OF.get(self.name, OTHER)

    @property
    def other_words(self) -> str:
        return SECTIONS.get(self.section, {}).get(self.name, "")

    async def run(self) -> None:
        """The screens that lie over its own are closed first."""
        app, screen = self.node.app, self.node.screen
        while screen in app.screen_stack[:-1]:
            await app.pop_screen()
        await app.run_action(self.binding.action, self.node)


def offers(screen: Screen[Any]) -> list[Offer]:
    found: dict[str, Offer] = {}
    for key, active in screen.active_bindings.items():
        if active.binding.id and active.node is not screen.app:
            offer = found.setdefault(active.binding.action, Offer(active.binding, active.node))
            offer.keys += shown_keys(key)
    # One whose key another action has taken for now can still be chosen from the palette.
    for binding in screen.BINDINGS:
        if not isinstance(binding, Binding) or binding.action in found:
            continue
        if "(" not in binding.action and screen.check_action(binding.action, ()):
            found[binding.action] = Offer(binding, screen)
    return in_order([*found.values()])


def in_order(offers: list[Offer]) -> list[Offer]:
    return sorted(offers, key=lambda offer: _PLACES.get(offer.name, -1))
