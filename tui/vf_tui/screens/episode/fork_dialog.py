"""What to change at a turn, and how many forks to make of it."""

from collections.abc import Iterator
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Label

from vf_engine.errors import InputError
from vf_engine.events.records import HUMAN
from vf_engine.jsonio import Json
from vf_engine.read.analysis.forks import FORK_ROLLOUTS, expected_calls, turns_of
from vf_engine.read.analysis.intervals import FEWEST_TASKS
from vf_engine.read.formats.journal.run import JournalRun
from vf_engine.read.store.episode import EpisodeDetail
from vf_engine.read.store.recorded import RecordedRequest
from vf_engine.read.store.rows import Row
from vf_tui.keys import bind
from vf_tui.launching.process import Launch
from vf_tui.launching.sampling_line import changed_sampling, sampling_line
from vf_tui.launching.setups import Fork
from vf_tui.render.lines import Line
from vf_tui.render.numbers import counted
from vf_tui.render.run_text import expected_calls_text
from vf_tui.render.safe import clean_line
from vf_tui.screens.common.base import Hint
from vf_tui.screens.common.form import Form
from vf_tui.screens.episode.places import Place, place_name
from vf_tui.screens.launch.starting import start_from
from vf_tui.widgets.bars import Bar, TallBar
from vf_tui.widgets.text_box import TextBox

_MOST_FORKS = 10_000


class ForkDialog(Form):
    BINDINGS = [bind("ctrl+t", "every_turn", "Fork at every turn, or at this one")]
    DEFAULT_CSS = """
    ForkDialog VerticalScroll { height: auto; max-height: 70vh; margin-bottom: 1; }
    ForkDialog Bar.one-turn { margin-top: 1; }
    ForkDialog TextBox.one-turn { min-height: 2; max-height: 20vh; }
    ForkDialog.-every-turn .one-turn { display: none; }
    """

    def __init__(
        self, run: JournalRun, row: Row, detail: EpisodeDetail, agent: str, turn: RecordedRequest
    ) -> None:
        """`agent` is as `--agent` takes it."""
        super().__init__()
        self._run, self._row, self._detail = run, row, detail
        self._agent, self._turn = agent, turn
        self._turns = turns_of(detail, agent)
        self._spec = spec = run.store.spec_of(turn.thread.trace)
        self._old_sampling = {key.key: key.value for key in spec.sampling if key.value is not None}
        self._count = TextBox(str(FORK_ROLLOUTS), enter_submits=True)
        self._model = TextBox(spec.model, enter_submits=True)
        self._sampling = TextBox(
            sampling_line(self._old_sampling),
            placeholder="none set; such as temperature=0.7",
            enter_submits=True,
        )
        sent, reply = turn.thread.sent(turn), detail.last_reply(turn)
        last = detail.messages[sent[-1]] if sent else None
        self._role = last.role if last else "none"
        self._message = TextBox(last.text if last else "")
        called = ", ".join(call.name for call in reply.tool_calls) if reply else ""
        self._reply = TextBox(
            reply.text if reply else "", placeholder=f"(it called {called})" if called else ""
        )
        self._frame = Vertical()
        self._bars = [Bar(self._message_title), Bar(self._reply_title), TallBar(self._outlook)]

    def compose(self) -> ComposeResult:
        message_title, reply_title, outlook = self._bars
        boxes = {"Forks": self._count, "Model": self._model, "Sampling": self._sampling}
        with self._frame:
            with VerticalScroll(can_focus=False):
                yield from (Horizontal(Label(name), box) for name, box in boxes.items())
                for widget in (message_title, self._message, reply_title, self._reply):
                    yield widget.add_class("one-turn")
            yield outlook

    def on_mount(self) -> None:
        self._count.select_all()
        self._redraw()

    def hints(self) -> Iterator[Hint]:
        yield from (("submit", "start"), ("app.focus_next", "next"))
        yield "every_turn", "one turn" if self._is_every_turn else "every turn"
        yield from (("editor", "$EDITOR"), ("dismiss", "back"))

    @property
    def _is_every_turn(self) -> bool:
        return self.has_class("-every-turn")

    def _message_title(self, _width: int) -> list[Line]:
        state = ("as recorded", "dim") if self._message.edited is None else ("✎ edited", "accent")
        return [[("Last message", "strong"), (f" · {self._role} · ", "dim"), state]]

    def _reply_title(self, _width: int) -> list[Line]:
        state = "✎ yours stands for the model's", "accent"
        if self._reply.edited is None:
            state = "the model writes a new one, unless you edit this", "dim"
        return [[("Reply", "strong"), (" · ", "dim"), state]]

    def _outlook(self, width: int) -> list[Line]:
        try:
            count, _ = self._rollouts(), self._settings()
        except InputError as error:
            return [[(f"✗ {error}", "bad")], [], self.key_line(width)]
        turns = self._turns if self._is_every_turn else [self._turn]
        calls = expected_calls(self._detail, turns, count, is_typed=self._fork().reply is not None)
        forks = counted(count * len(turns), "fork")
        if self._is_every_turn:
            forks += f", {count:,} at each of {counted(len(turns), 'turn')}"
        where = f"at {self._spec.host}" if self._spec.host else ""
        if self._model.value.strip() == HUMAN:
            where = "you write this agent's replies"
        elif self._run.store.started.scripted:
            where = "on the scripted endpoint"
        return [
            [(forks, "strong"), (f" · {where}" if where else "", "dim")],
            [(expected_calls_text(calls), "warn")],
            self.key_line(width),
        ]

    def _rollouts(self) -> int:
        typed = self._count.value.strip()
        if not (typed.isdecimal() and len(typed) < 9 and 1 <= int(typed) <= _MOST_FORKS):
            raise InputError(f"Forks needs a whole number from 1 to {_MOST_FORKS:,}")
        return int(typed)

    def _settings(self) -> Json:
        """Only what was changed, and only for this agent. Raises InputError."""
        agent: Json = {}
        if not (model := self._model.value.strip()):
            raise InputError(f"Model needs a name; {HUMAN} lets you write the replies")
        if model != self._spec.model:
            agent["model"] = model
        if sampling := changed_sampling(self._old_sampling, self._sampling.value):
            agent["sampling"] = sampling
        changed = {"env": {self._turn.thread.trace.agent: agent}} if agent else {}
        return {"num_rollouts": self._rollouts(), **changed}

    def _fork(self) -> Fork:
        fork = partial(Fork, self._run.path.absolute(), self._row.number, agent=self._agent)
        if self._is_every_turn:
            return fork(None)
        return fork(self._turn.ordinal, reply=self._reply.edited, message=self._message.edited)

    @on(TextBox.Changed)
    def _redraw(self) -> None:
        turn = None if self._is_every_turn else self._turn
        where = place_name(Place(self._turn.thread, turn)) + ("" if turn else " › every turn")
        self._frame.border_title = Content(clean_line(f"Fork {self._row.id} at {where}"))
        for bar in self._bars:
            bar.redraw()

    def action_every_turn(self) -> None:
        self.toggle_class("-every-turn")
        if self._is_every_turn and self._count.edited is None:
            # Fewer give no interval.
            self._count.value = str(FEWEST_TASKS)
        self._count.focus().select_all()
        self._redraw()

    def action_submit(self) -> None:
        """It stays open under the wait, so that a failure to load loses no edit."""
        try:
            launch = partial(Launch, self._fork(), self._settings())
        except InputError:
            self.app.bell()
        else:
            start_from(self.app, self._run, "Fork", launch, goes_live=True, on_start=self.dismiss)
