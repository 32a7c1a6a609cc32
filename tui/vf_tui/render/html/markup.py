"""Building HTML. A plain string is always text, so nothing from outside can become markup."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

from vf_tui.render.lines import Line
from vf_tui.render.safe import clean

_VOID = {"meta", "img", "link", "wbr"}


class Html(str):
    """Markup of our own. Joining or formatting it gives a plain string, and so text again."""


Child: TypeAlias = "str | Iterable[Child] | None"


def joined(*children: Child) -> Html:
    return Html("".join(map(_markup, children)))


def _markup(child: Child) -> str:
    if isinstance(child, Html):
        return child
    if isinstance(child, str):
        return escape(clean(child), quote=False)
    return joined(*child) if child else ""


def tag(name: str, /, *children: Child, **attributes: str | float | bool | None) -> Html:
    """`name` may end in classes, as in `p.dim.small`. An attribute's `_` stands for `-`."""
    name, *classes = name.split(".")
    start = name
    for key, value in {"class": " ".join(filter(None, classes)) or None, **attributes}.items():
        if value is True:
            start += f" {key}"
        elif value is not None and value is not False:
            start += f' {key.replace("_", "-")}="{escape(clean(str(value)))}"'
    return Html(f"<{start}>" if name in _VOID else f"<{start}>{joined(*children)}</{name}>")


def link(anchor: str, *children: Child) -> Html:
    """To a place on the page. It has no other kind of link."""
    return tag("a", children, href=f"#{anchor}")


def inked(line: Line) -> Html:
    """A line of the screens. Their inks are the page's classes."""
    return joined(
        tag(f"span.{ink}", text) if ink and isinstance(ink, str) else text for text, ink in line
    )


def percent(share: float) -> str:
    return f"{100 * share:z.2f}%"
