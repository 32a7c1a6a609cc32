"""Sending a recorded request again with other settings, and the two replies side by side."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import App

from vf_engine.errors import InputError
from vf_engine.events.messages import Message
from vf_engine.events.records import AgentSpec
from vf_engine.jsonio import Json
from vf_engine.read.store.episode import EpisodeDetail, RecordedRequest, is_redacted
from vf_engine.run.resend import Resend, edited, settings_line
from vf_tui.render.blocks import Block, note
from vf_tui.render.message_blocks import reply_blocks
from vf_tui.render.numbers import usage_text
from vf_tui.screens.common.base import LIVE_BEAT_SECONDS, Hint
from vf_tui.screens.common.dialogs import TextDialog
from vf_tui.screens.common.question import Question
from vf_tui.screens.common.sharing import tell
from vf_tui.screens.common.two_pages import TwoPages

_HINT = "such as: temperature=0 model=NAME top_p=null · empty sends it as it was"


def offer_resend(
    app: App[Any], detail: EpisodeDetail, spec: AgentSpec, request: RecordedRequest
) -> None:
    body = detail.body(request)
    variables = [f"${name}" for name in (spec.key_var, *spec.headers.values()) if name]

    def confirm(line: str | None) -> None:
        if line is None:
            return
        new = edited(body, line)
        lines = [
            f"Send {request.label} to {spec.host}? It may cost money.",
            f"Model: {new['model']}",
        ]
        if not request.is_captured:
            lines.append("The body is rebuilt, and may differ from the original.")
        if is_redacted(body):
            lines.append("The original held a secret, and a placeholder goes in its place.")
        if unsaved := [name for name, variable in spec.headers.items() if variable is None]:
            lines.append(f"These headers were not saved, and are not sent: {', '.join(unsaved)}.")
        answers = {"y": f"Send it, with {', '.join(variables) or 'no key'}"}
        if variables:
            answers["n"] = "Send it with no key"
        app.push_screen(Question("\n".join(lines), answers), lambda key: send(new, key))

    def send(new: Json, key: str | None) -> None:
        if key is not None:
            try:
                resend = Resend(spec, new, with_keys=key == "y")
            except InputError as error:
                tell(app, f"Can't send it: {error}", failed=True)
            else:
                old = _recorded(detail, request, settings_line(body))
                app.push_screen(ResendScreen(request.label, old, resend, settings_line(new)))

    above = f"Send {request.label} again. The run is not changed. It went out with:\n"
    above += settings_line(body)[:600]
    app.push_screen(
        TextDialog("change", "", _HINT, check=partial(edited, body), above=above), confirm
    )


def _recorded(detail: EpisodeDetail, request: RecordedRequest, settings: str) -> list[Block]:
    call = request.calls[-1] if request.calls else None
    reply, end = (detail.reply(call), call.end) if call else (None, None)
    blocks = [note("settings", settings), *(reply_blocks(reply) if reply else ())]
    if end is None or end.error:
        return [*blocks, note("end", f"✗ {end.error}" if end else "It has no reply.", "bad")]
    usage = f" · {usage_text(end.usage, end.estimated)}" if end.usage else ""
    return [*blocks, note("end", f"✓ {end.finish_reason or 'answered'}{usage}")]


class ResendScreen(TwoPages):
    """Leaving it ends the call."""

    def __init__(self, label: str, recorded: list[Block], resend: Resend, settings: str) -> None:
        super().__init__(
            lambda _: [(f" {label}", "strong"), (" · as recorded", "dim")],
            lambda _: [(" resent", "strong"), (" · not saved", "dim")],
        )
        self._resend, self._settings = resend, settings
        self._is_shown = False
        self.views[0].show(recorded)

    def on_mount(self) -> None:
        self.run_worker(self._resend.send())

    def hints(self) -> Iterator[Hint]:
        yield from (("dismiss", "back"), ("switch_pane", "side"), ("copy", "copy"))

    @property
    def beat_seconds(self) -> float:
        return super().beat_seconds if self._is_shown else LIVE_BEAT_SECONDS

    def advance(self) -> None:
        if self._is_shown:
            return
        resend, reply = self._resend, self._resend.reply
        self._is_shown = resend.is_done
        if resend.failure:
            end = note("end", f"✗ {resend.failure}", "bad")
        elif not resend.is_done:
            end = note("end", "…", "live")
        else:
            usage = f" · {usage_text(reply.usage, False)}" if reply.usage else ""
            end = note("end", f"✓ {reply.finish_reason}{usage}")
        said = reply_blocks(Message(reply.message_so_far())) if reply.started else []
        self.views[1].show([note("settings", self._settings), *said, end])
