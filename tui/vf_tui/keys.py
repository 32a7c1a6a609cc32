"""Key bindings. Each has a stable name, and feeds the help screen and the command palette."""

from textual.binding import Binding, BindingType

_SHOWN_AS = {
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "left_curly_bracket": "{",
    "right_curly_bracket": "}",
    "semicolon": ";",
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
    "asterisk": "*",
    "exclamation_mark": "!",
    "less_than_sign": "<",
    "greater_than_sign": ">",
    "vertical_line": "|",
    "ampersand": "&",
    "number_sign": "#",
    "percent_sign": "%",
    "full_stop": ".",
    "tilde": "~",
    "delete": "del",
}
_NO_KEY = "unbound-"
"""Textual has no binding without a key, so such an action gets one that no keyboard has."""


def bind(keys: str, action: str, description: str, *, name: str | None = None) -> Binding:
    """`name` is its name in `keys.toml` and in `key_table`. With no keys, the palette has it."""
    name = name or action.removeprefix("app.").replace("_", "-")
    return Binding(keys or _NO_KEY + name, action, description, show=False, id=name)


def shown_keys(keys: str) -> list[str]:
    real = (key for key in keys.split(",") if not key.startswith(_NO_KEY))
    return [_SHOWN_AS.get(key, key).replace("ctrl+", "^") for key in real]


MOVEMENT: list[BindingType] = [
    bind("j,down", "move(1)", "Down", name="down"),
    bind("k,up", "move(-1)", "Up", name="up"),
    bind("ctrl+d", "page(0.5)", "Half a page down", name="half-page-down"),
    bind("ctrl+u", "page(-0.5)", "Half a page up", name="half-page-up"),
    bind("pagedown,ctrl+f", "page(1)", "A page down", name="page-down"),
    bind("pageup,ctrl+b", "page(-1)", "A page up", name="page-up"),
    bind("g,home", "first", "To the top"),
    bind("G,end", "last", "To the end, and follow it"),
]
