"""Where a reply is typed: one box of text, or a box for each of a tool's parameters."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import VerticalScroll

from vf_engine import jsonio
from vf_engine.errors import InputError
from vf_tui.render.lines import Line, joined
from vf_tui.screens.episode.reply.schemas import Parameter, Tool
from vf_tui.widgets.bars import Bar
from vf_tui.widgets.text_box import TextBox

_TEXT = ""
"""The name of a plain reply's box."""


class ReplyBoxes(VerticalScroll, can_focus=False, inherit_bindings=False):
    DEFAULT_CSS = "ReplyBoxes { height: auto; max-height: 50vh; }"

    def __init__(self) -> None:
        super().__init__()
        self.tool: Tool | None = None
        self._boxes = {_TEXT: _text_box()}
        self._labels: dict[str, Bar] = {}

    def compose(self) -> ComposeResult:
        for name, box in self._boxes.items():
            yield from [self._labels[name], box] if name in self._labels else [box]

    async def switch_to(self, tool: Tool | None) -> None:
        self.tool, self._labels = tool, {}
        self._boxes = {} if tool else {_TEXT: _text_box()}
        for parameter in tool.parameters if tool else ():
            default = "" if parameter.default is None else f"default: {parameter.default}"
            box = self._boxes[parameter.name] = TextBox(placeholder=default, enter_submits=True)
            box.choices = parameter.choices
            self._labels[parameter.name] = Bar(partial(_label, parameter, box))
        await self.recompose()
        self.screen.set_focus(next(iter(self._boxes.values()), None))

    @property
    def typed(self) -> dict[str, str]:
        return {name: box.value for name, box in self._boxes.items()}

    def fill(self, typed: dict[str, str]) -> None:
        for name, box in self._boxes.items():
            box.value = typed.get(name, "")
        self.screen.set_focus(next(iter(self._boxes.values()), None))

    def text(self) -> str:
        """The reply, or the tool's arguments as JSON. Raises InputError."""
        if self.tool is None:
            return self.typed[_TEXT]
        return jsonio.dumps(self.tool.arguments(self.typed)).decode()

    def on_text_area_changed(self) -> None:
        for label in self._labels.values():
            label.redraw()


def _text_box() -> TextBox:
    return TextBox(placeholder="Your reply. ^j starts a new line.", enter_submits=True)


def _label(parameter: Parameter, box: TextBox, _width: int) -> list[Line]:
    try:
        if box.value:
            parameter.value_of(box.value)
    except InputError as error:
        return [[(f"✗ {error}", "bad")]]
    parts: list[Line] = [
        [(parameter.name, "strong")],
        [("required", "warn")] if parameter.is_required else [],
        [(parameter.schema.kind(), "dim")],
        [("↑↓ choose", "dim")] if box.choices else [],
        [(parameter.description, "dim")] if parameter.description else [],
    ]
    return [joined(parts)]
