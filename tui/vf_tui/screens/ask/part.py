"""The key that asks a model about the listed episodes, and the line that follows its progress."""

from collections.abc import Callable

from vf_tui.keys import bind
from vf_tui.launching.asking import AskProcess, AskRequest
from vf_tui.preferences import remember, remembered
from vf_tui.render.labels import agreement_text, counts_text
from vf_tui.render.lines import Line, fitting
from vf_tui.screens.common.base import Part
from vf_tui.screens.common.question import Question
from vf_tui.watched import Watched

_REMEMBERED = ("model", "url", "key_var")


class Asking(Part):
    BINDINGS = [bind("Q", "ask", "Ask a model about each episode")]

    def __init__(self, watched: Watched, show_column: Callable[[str], None]) -> None:
        super().__init__(watched)
        self._show_column = show_column
        self._request: AskRequest | None = None
        self._process: AskProcess | None = None
        self._totals: tuple[int, list[str]] = -1, []
        """The labels' version, and the words for them."""

    @property
    def is_asking(self) -> bool:
        return self._process is not None and self._process.status is None

    def stop(self) -> None:
        if self._process:
            self._process.stop()

    def lines(self, width: int) -> list[Line]:
        if not (self._request and self._process):
            return []
        name, labels, status = self._request.name, self.watched.labels, self._process.status
        if labels.version != self._totals[0]:
            answers = labels.sets.get(name)
            words = [counts_text(answers), agreement_text(answers)] if answers else []
            self._totals = labels.version, words
        parts: list[tuple[int, Line]] = [
            (0, [(f"label.{name} ", "strong"), ("model-labelled", "dim")]),
            (0, [("asking…", "live")] if status is None else []),
        ]
        parts += [(rank, [(text, "")]) for rank, text in enumerate(self._totals[1], 1) if text]
        problem: list[Line] = [[(f" {self._process.last_words}", "bad")]] if status else []
        return [[(" ", ""), *fitting(parts, width - 2)], *problem]

    def action_ask(self) -> None:
        if self.is_asking:
            question = Question(
                "The model is still answering.", {"s": "Stop, and keep its answers"}
            )
            self.app.push_screen(question, lambda key: self.stop() if key else None)
            return
        # Only now, since a text area is slow to import.
        from vf_tui.screens.ask.dialog import AskDialog

        last = self._request or AskRequest(
            **dict(zip(_REMEMBERED, remembered("ask"), strict=False))
        )
        self.app.push_screen(AskDialog(self.watched, last, self._start))

    def _start(self, request: AskRequest, arguments: list[str]) -> None:
        self._request, self._process, self._totals = request, AskProcess(arguments), (-1, [])
        # A URL with a user or a query may hold a secret.
        url = "" if {"@", "?"} & set(request.url) else request.url
        remember("ask", [request.model, url, request.key_var])
        self._show_column(f"label.{request.name}")
