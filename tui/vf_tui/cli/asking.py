"""Carrying out `ask`: choosing its episodes, following the run, and saying how it went."""

import random
import signal
from argparse import Namespace
from collections.abc import Sequence

import anyio

from vf_engine.errors import INTERRUPTED, InputError
from vf_engine.jsonio import Json
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.content.readings import FINGERPRINT
from vf_engine.read.analysis.labels import new_question
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Needs, Scope
from vf_engine.read.store.rows import Row
from vf_engine.run.asking.asker import Asker
from vf_engine.run.asking.prompts import response_format
from vf_engine.run.config.layers import overlay
from vf_tui.cli.output import read_run, status_of, warn, write, write_json
from vf_tui.cli.progress import FAILURES_SHOWN, LINE_SECONDS
from vf_tui.cli.status import FAILED
from vf_tui.cli.where import blaming, prepared
from vf_tui.render.labels import agreement_text, counts_text, estimate_text
from vf_tui.render.numbers import compact, counted, money

_FOLLOW_SECONDS = 1.0


class Asking:
    def __init__(self, options: Namespace, settings: Json) -> None:
        question = new_question(options.name, options.question, options.answer)
        if options.schema:
            settings = overlay(
                {"sampling": {"response_format": response_format(question)}}, settings
            )
        self._options = options
        self._reader = read_run(options.path, options.reward)
        self._scope = Scope.of(self._reader)
        if not options.replace:
            self._scope.labels.check_unchanged(question)
        self._asker = Asker(self._scope, question, settings, options.window)
        self._terms = prepared("--where", options.where, self._scope)
        self._wanted = 0

    def _chosen(self) -> Sequence[Row]:
        scope, size = self._scope.moved_on(), self._options.n
        with blaming("--where"):
            finish((filters.needs(self._terms) | Needs.of(FINGERPRINT)).meet(scope))
            rows = [
                r for r in filters.select(scope.store.rows, self._terms, scope) if r.is_finished
            ]
        if size is None or size >= len(rows):
            return rows
        return sorted(random.Random(0).sample(rows, size), key=lambda row: row.number)

    def run(self) -> int:
        options, asker, chosen = self._options, self._asker, self._chosen()
        if not (chosen or (options.follow and self._scope.store.is_live)):
            raise InputError(
                "no finished episode " + ("matches --where" if self._terms else "is here")
            )
        rows = (
            chosen
            if options.replace
            else asker.unlabelled(chosen, unknown_too=options.retry_unknown)
        )
        estimate = asker.estimate(rows)
        if options.dry_run:
            if options.json:
                write_json(estimate._asdict())
            else:
                write(f"It would send {estimate_text(*estimate)}")
            return status_of(self._reader)
        if rows:
            warn(f"sending {estimate_text(*estimate)}")
        with asker.claiming(replace=options.replace):
            anyio.run(self._ask, rows)
        return self._report()

    async def _ask(self, rows: Sequence[Row]) -> None:
        problem: Exception | None = None
        async with anyio.create_task_group() as group:
            group.start_soon(self._show_progress)
            group.start_soon(self._stop_on_a_signal)
            try:
                await self._ask_and_follow(rows)
            except (InputError, OSError) as error:
                # Raised within the task group, it would come out as an exception group.
                problem = error
            group.cancel_scope.cancel()
        if problem:
            raise problem

    async def _ask_and_follow(self, rows: Sequence[Row]) -> None:
        asker, reader = self._asker, self._reader
        while True:
            self._wanted += len(rows)
            await asker.ask(rows)
            if asker.stopped or not (self._options.follow and reader.store.is_live):
                return
            await anyio.sleep(_FOLLOW_SECONDS)
            reader.catch_up()
            if reader.restarts:
                raise InputError("the run was deleted or replaced")
            rows = asker.unlabelled(self._chosen())

    async def _show_progress(self) -> None:
        asker, shown = self._asker, ""
        while True:
            await anyio.sleep(LINE_SECONDS)
            done = f"{asker.labelled + len(asker.problems):,}/{self._wanted:,}"
            line = f"{done} · {counts_text(asker.labels)} · {compact(asker.tokens)} tokens"
            if line != shown:
                warn(shown := line)

    async def _stop_on_a_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async for number in signals:
                self._asker.stop(f"interrupted by {number.name}")

    def _report(self) -> int:
        asker, labels, spent = self._asker, self._asker.labels, self._asker.spent
        name, failed = labels.question.name, len(asker.problems)
        for row, problem in list(asker.problems.items())[:FAILURES_SHOWN]:
            warn(f"{row.id} has no answer: {problem}")
        if asker.stopped:
            reason = asker.stopped.replace("--resume", "ask again")
            warn(f"{reason}; the same command goes on from here")
        if self._options.json:
            counts = {"labelled": len(labels.labels), "unknown": labels.counts[None]}
            work = {"asked": asker.labelled, "failed": failed, "stopped": asker.stopped}
            write_json({"name": name, **counts, **work, "tokens": spent.tokens, "cost": spent.cost})
        else:
            write(f"label.{name}, model-labelled: {counts_text(labels)}")
            parts = [
                f"asked about {counted(asker.labelled, 'episode')}",
                f"{compact(spent.tokens)} tokens",
            ]
            parts += [money(spent.cost)] if spent.cost is not None else []
            parts += [f"{failed:,} failed"] if failed else []
            write(" · ".join(filter(None, [*parts, agreement_text(labels)])))
        if asker.stopped and not asker.is_fault:
            return INTERRUPTED
        return FAILED if failed or asker.is_fault else status_of(self._reader)
