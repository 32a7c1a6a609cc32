"""Asking about many episodes, and storing each answer as it comes."""

import fcntl
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

from vf_engine.errors import InputError
from vf_engine.events.records import HUMAN, Tally
from vf_engine.jsonio import Json
from vf_engine.llm.models import ModelList
from vf_engine.read.analysis.labels import Label, LabelSet, Question
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.store.rows import Row
from vf_engine.run.asking.batch import Reply, new_run, play
from vf_engine.run.asking.case import LEAST_ROOM, Case
from vf_engine.run.asking.prompts import Prompt, room_in
from vf_engine.run.asking.replies import read_verdict
from vf_engine.run.config.endpoints import resolve_endpoint
from vf_engine.run.config.env import EnvConfig
from vf_engine.run.config.run import RunConfig
from vf_engine.run.config.validation import flag, validated
from vf_engine.run.runner.budget import Budget
from vf_engine.run.runner.run import Run

TAKEN_SETTINGS = {
    *("model", "client", "sampling", "max_concurrent", "call_retries"),
    *("max_cost", "max_run_tokens", "output_dir"),
}
_AT_ONCE = 16
"""A budget cancels the calls in flight, which may still be paid for."""
_USUAL_WINDOW = 32_000
_BATCH_PROMPTS, _BATCH_TOKENS = 2000, 10_000_000
_ESTIMATED_FROM = 200
_REPLY_TOKENS = 120


class Estimate(NamedTuple):
    host: str
    key_var: str | None
    episodes: int
    calls: int
    tokens: int


class Asker:
    def __init__(
        self, scope: Scope, question: Question, settings: Json, window: int | None = None
    ) -> None:
        """`settings` are `run`'s. Nothing is taken from the run that is asked about: it may come
        from anyone. Raises InputError."""
        if odd := sorted(settings.keys() - TAKEN_SETTINGS):
            raise InputError(f"ask doesn't take {flag(odd[0])}")
        if settings.get("model") in (None, HUMAN):
            raise InputError("name the model that is to answer, with -m")
        self._settings = {"max_concurrent": _AT_ONCE, **settings}
        self._config = validated(RunConfig, {**self._settings, "env": EnvConfig()})
        self._endpoint = resolve_endpoint(self._config.client)
        self._scope, self._question, self._window = scope, question, window
        self._room = self._room_in(window or _USUAL_WINDOW)
        self.spent = Tally()
        self.labelled = 0
        self.problems: dict[Row, str] = {}
        """Why each of these has no label. They are tried again by the next `ask`."""
        self.stopped: str | None = None
        self.is_fault = False
        self._run: Run | None = None

    def _room_in(self, window: int) -> int:
        if (room := room_in(window, self._question)) < LEAST_ROOM:
            raise InputError(f"a window of {window:,} tokens leaves no room for a transcript")
        return room

    @property
    def labels(self) -> LabelSet:
        stored = self._scope.labels.sets.get(self._question.name)
        return stored if stored and stored.question == self._question else LabelSet(self._question)

    @property
    def tokens(self) -> int:
        """Spent so far."""
        return self.spent.tokens + (self._run.store.spent.tokens if self._run else 0)

    def unlabelled(self, rows: Sequence[Row], *, unknown_too: bool = False) -> list[Row]:
        labels, key = self.labels, self._scope.labels.key
        return [
            row
            for row in rows
            if row.status in ("ok", "failed")
            and row not in self.problems
            and (key(row) not in labels.labels or (unknown_too and labels.answer(key(row)) is None))
        ]

    def estimate(self, rows: Sequence[Row]) -> Estimate:
        """It calls nothing."""
        some = rows[:: len(rows) // _ESTIMATED_FROM + 1]
        steps = [case.next_step("") for case in self._cases(some) if not case.problem]
        prompts = [prompt for step in steps if isinstance(step, list) for prompt in step]
        scale = len(rows) / max(1, len(some))
        tokens = sum(prompt.tokens + _REPLY_TOKENS for prompt in prompts)
        host = urlsplit(self._endpoint.url("")).netloc
        calls = round(len(prompts) * scale)
        return Estimate(host, self._endpoint.key_var, len(rows), calls, round(tokens * scale))

    @contextmanager
    def claiming(self, *, replace: bool) -> Iterator[None]:
        """Store the question, and keep any other process from asking it. Raises InputError."""
        labels, name = self._scope.labels, self._question.name
        lock = labels.path.with_suffix(f".{name}.lock")
        try:
            lock.parent.mkdir(parents=True, exist_ok=True)
            with lock.open("w") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                try:
                    labels.catch_up()
                    if replace or self.labels is not labels.sets.get(name):
                        labels.add(self._question)
                    yield
                finally:
                    lock.unlink(missing_ok=True)
        except BlockingIOError:
            raise InputError(f"another process is already asking {name}") from None
        except OSError as error:
            raise InputError(
                f"can't write {error.filename or labels.path}: {error.strerror}"
            ) from None

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        if self._run:
            self._run.stop(reason)

    async def ask(self, rows: Sequence[Row]) -> None:
        """Raises InputError or OSError."""
        if rows and self._window is None:
            listed = await ModelList(self._endpoint).context_window(self._config.model)
            self._window = listed or _USUAL_WINDOW
            self._room = self._room_in(self._window)
        waiting: list[Case] = []
        cases = self._cases(rows)
        while not self.stopped and (batch := self._next_batch(waiting, cases)):
            await self._send(batch)
            waiting = [
                case for case in dict.fromkeys(case for case, _ in batch) if not case.is_over
            ]

    def _cases(self, rows: Sequence[Row]) -> Iterator[Case]:
        scope = self._scope
        for transcript in scope.contents.reader.transcripts(rows):
            yield Case(self.labels, transcript, scope.labels.key(transcript.row), self._room)

    def _next_batch(self, waiting: list[Case], cases: Iterator[Case]) -> list[tuple[Case, Prompt]]:
        batch = [(case, prompt) for case in waiting for prompt in self._advance(case)]
        tokens = 0
        while (
            len(batch) < _BATCH_PROMPTS and tokens < _BATCH_TOKENS and (case := next(cases, None))
        ):
            prompts = self._advance(case)
            batch += [(case, prompt) for prompt in prompts]
            tokens += sum(prompt.tokens for prompt in prompts)
        return batch

    def _advance(self, case: Case) -> list[Prompt]:
        """Store its label, or return what it still needs."""
        if case.is_over:
            return []
        if case.problem:
            self.problems[case.transcript.row] = case.problem
        elif isinstance(step := case.next_step(self._config.model), Label):
            self._scope.labels.add(step)
            self.labelled += 1
        else:
            return step
        case.is_over = True
        return []

    def _settings_now(self) -> Json:
        """The budgets are of all the batches together."""
        config, left = self._config, dict(self._settings)
        if config.max_run_tokens:
            left["max_run_tokens"] = config.max_run_tokens - self.spent.tokens
        if config.max_cost:
            left["max_cost"] = config.max_cost - (self.spent.cost or 0)
        return left

    async def _send(self, batch: list[tuple[Case, Prompt]]) -> None:
        budget = Budget(self._config.max_cost, self._config.max_run_tokens, self.spent)
        if budget.exceeded:
            self.stopped, self.is_fault = budget.exceeded, True
            return
        overflowed: set[Case] = set()
        left = Counter(case for case, _ in batch)
        with TemporaryDirectory(prefix="vf-tui-ask-") as folder:
            prompts = [prompt for _, prompt in batch]
            run = self._run = new_run(prompts, self._settings_now(), Path(folder))
            try:
                await play(run, partial(self._take, batch, left, overflowed))
            finally:
                self._run = None
                self.spent.add(run.store.spent)
        for case in overflowed:
            case.shrink()
        ended = run.store.ended
        if overflowed and not run.store.spent.turns:
            # The engine gives up where every call is refused, but smaller parts may yet fit.
            self._room = min(case.room for case in overflowed)
        elif ended and ended.reason and (left.total() or not run.store.spent.turns):
            self.stopped = self.stopped or budget.exceeded or ended.reason
            self.is_fault = ended.is_fault

    def _take(
        self,
        batch: list[tuple[Case, Prompt]],
        left: Counter[Case],
        overflowed: set[Case],
        reply: Reply,
    ) -> None:
        case, prompt = batch[reply.place]
        left[case] -= 1
        if reply.is_overflow and case.room > LEAST_ROOM:
            overflowed.add(case)
        elif reply.error:
            case.problem = reply.error
        else:
            verdict = read_verdict(self._question, reply.text, was_cut_off=reply.was_cut_off)
            if part := case.take(prompt, verdict):
                self._scope.labels.add(part)
        if not left[case]:
            self._advance(case)
