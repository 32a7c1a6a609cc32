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
}


def bind(
    keys: str, action: str, description: str, group: str | None = None, name: str | None = None
) -> Binding:
    """`group` is its heading on the help screen, and `name` is its name in `keys.toml`."""
    name = name or action.removeprefix("app.").replace("_", "-")
    heading = Binding.Group(group) if group else None
    return Binding(keys, action, description, show=False, id=name, group=heading)


def shown_keys(keys: str) -> list[str]:
    return [_SHOWN_AS.get(key, key).replace("ctrl+", "^") for key in keys.split(",")]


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
