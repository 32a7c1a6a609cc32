"""Key bindings. Each has a stable id, and feeds the help screen and the command palette."""

from textual.binding import Binding, BindingType

_SHOWN_AS = {
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "escape": "esc",
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "plus": "+",
    "minus": "-",
    "equals_sign": "=",
    "slash": "/",
    "colon": ":",
}


def bind(keys: str, action: str, description: str, group: str | None = None) -> Binding:
    """`group` is its heading on the help screen."""
    heading = Binding.Group(group) if group else None
    return Binding(keys, action, description, show=False, id=action, group=heading)


def shown_keys(keys: str) -> list[str]:
    return [_SHOWN_AS.get(key, key).replace("ctrl+", "^") for key in keys.split(",")]


MOVEMENT: list[BindingType] = [
    bind("j,down", "move(1)", "Down"),
    bind("k,up", "move(-1)", "Up"),
    bind("ctrl+d", "page(0.5)", "Half a page down"),
    bind("ctrl+u", "page(-0.5)", "Half a page up"),
    bind("pagedown,ctrl+f", "page(1)", "A page down"),
    bind("pageup,ctrl+b", "page(-1)", "A page up"),
    bind("g,home", "first", "To the top"),
    bind("G,end", "last", "To the end, and follow it"),
]
