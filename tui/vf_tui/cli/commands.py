"""The commands that work on a run that exists."""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.fields import Scope, needs_measurements, sorted_rows
from vf_engine.read.analysis.notes import Notes
from vf_engine.read.analysis.reports import episode_report, row_report, summary_report
from vf_engine.read.reader import RunReader
from vf_engine.read.store.rows import Row
from vf_tui.cli.output import (
    is_partial,
    losses,
    read_run,
    status_of,
    warn,
    write,
    write_json,
)
from vf_tui.cli.status import FINISHED, NO_MATCH, PARTIAL
from vf_tui.render.activity import row_state
from vf_tui.render.episode_text import episode_text
from vf_tui.render.export import export as exported
from vf_tui.render.lines import plain
from vf_tui.render.numbers import score, signed
from vf_tui.render.run_text import summary_text
from vf_tui.render.safe import clean_line


def selected(
    reader: RunReader, where: list[str] | None, *, measured: bool = False
) -> tuple[Sequence[Row], Scope]:
    store = reader.store
    scope = Scope(store, time.time() if store.is_live else store.last_time, Notes(reader))
    try:
        terms = filters.parse(" ".join(where or ()))
        if measured or any(term.needs_measurements for term in terms):
            reader.measure(math.inf)
        if blind_spot := filters.blind_spot(terms, scope):
            warn(f"--where: {blind_spot}")
        return filters.select(store.rows, terms, scope), scope
    except InputError as error:
        raise InputError(f"--where: {error}") from None


def summary(options: Namespace) -> int:
    reader = read_run(options.path)
    # Measuring reads lines that the first pass skips, and so may find more damage.
    chosen = (
        selected(reader, options.where, measured=True) if options.stats or options.where else None
    )
    lost = losses(reader)
    report = summary_report(reader.store)
    report |= {"skipped_lines": len(reader.damage), "partial": bool(lost)}
    text = summary_text(reader.store, reader.shown, time.time())
    if lost:
        more = f", and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        text += f"\n{'partial':<12}these figures leave out what can't be read"
        text += f"\n{'':<12}{clean_line(lost[0])}{more}"
    if chosen:
        from vf_engine.read.analysis.overview import overview
        from vf_tui.render.overview import overview_text

        report["stats"] = dict(overview(*chosen))
        text += f"\n\nWhere {' '.join(options.where or ())}:" * bool(options.where)
        text += f"\n\n{overview_text(report['stats'])}"
    write_json(report) if options.json else write(text)
    return status_of(reader)


def show(options: Namespace) -> int:
    reader = read_run(options.path)
    store, (rows, _) = reader.store, selected(reader, options.where)
    if options.episode is None:
        rows = [row for row in rows if row.status != "queued"]
    elif named := set(store.find(options.episode)):
        rows = [row for row in rows if row in named]
    else:
        example = f"; its ids look like {store.rows[0].id}" if store.rows else ""
        raise InputError(f"{options.path} has no episode {options.episode!r}{example}")
    status = status_of(reader)
    for row, detail in reader.details(rows):
        if detail.problem:
            warn(f"{row.id}: {detail.problem}")
            status = PARTIAL
        if options.json:
            write_json(episode_report(store, row, detail, collect=iter))
        else:
            write(episode_text(store, row, detail))
    return status


def ls(options: Namespace) -> int:
    reader, sort = read_run(options.path), options.sort
    rows, scope = selected(reader, options.where, measured=bool(sort) and needs_measurements(sort))
    if sort:
        rows = sorted_rows(rows, sort, scope, descending=options.reverse)
    elif options.reverse:
        rows = rows[::-1]
    if options.groups:
        _list_groups(rows, scope, options.json)
    elif options.json:
        for row in rows:
            marks = {"starred": scope.notes.is_starred(row), "note": scope.notes.text(row) or None}
            write_json(row_report(reader.store, row) | marks)
    else:
        write(f"{'id':<12} {'status':<9} {'reward':>7}  state")
        for row in rows:
            state = plain(row_state(reader.store, row, scope.now))
            state += _cohort_words(row)
            state += " ★" * scope.notes.is_starred(row) + f" {scope.notes.text(row)}".rstrip()
            write(f"{row.id:<12} {row.status:<9} {score(row.reward):>7}  {clean_line(state)}")
    return status_of(reader)


def _cohort_words(row: Row) -> str:
    if row.cohort is None:
        return ""
    env, kind, step = row.cohort
    return f" · {env} {kind}" + f" step {step}" * (step is not None)


def _list_groups(rows: Sequence[Row], scope: Scope, as_json: bool) -> None:
    from vf_engine.read.analysis.groups import group_report, groups_holding

    if not as_json:
        write(f"{'task':<8} {'verdict':<9} {'mean':>7} {'spread':>7}  advantages")
    for group in groups_holding(scope.store.rows, rows):
        if as_json:
            write_json(group_report(group))
        else:
            figures = f"{group.verdict:<9} {score(group.mean):>7} {score(group.spread):>7}"
            advantages = " ".join(signed(group.advantage(row)) for row in group.rows)
            first = group.rows[0]
            write(clean_line(f"{first.task:<8} {figures}  {advantages}{_cohort_words(first)}"))


def grep(options: Namespace) -> int:
    from vf_engine.read.analysis.patterns import Pattern
    from vf_engine.read.analysis.search import search

    pattern = Pattern(options.pattern, ignore_case=options.ignore_case)
    reader = read_run(options.path)
    rows, status = set(selected(reader, options.where)[0]), NO_MATCH
    for hit, text in filter(None, search(reader, pattern)):
        if hit.row not in rows:
            continue
        status, line = FINISHED, hit.before + hit.match + hit.after
        if options.json:
            place = {"episode": hit.row.id, "agent": hit.agent, "role": hit.role, "part": hit.part}
            write_json({**place, "text": text, "line": line})
        else:
            write(clean_line(f"{hit.row.id:<10} {hit.agent} {hit.role}: {line.strip()}"))
    return PARTIAL if is_partial(reader) else status


def export(options: Namespace) -> int:
    reader = read_run(options.path)
    rows, scope = selected(reader, options.where, measured=options.format == "csv")
    problems: list[str] = []
    for piece in exported(reader, rows, scope, options.format, problems.append):
        sys.stdout.buffer.write(piece.encode())
    for problem in problems:
        warn(problem)
    return PARTIAL if problems else status_of(reader)


def compare(options: Namespace) -> int:
    from vf_tui.cli.comparing import compare_runs

    return compare_runs(options)


def init(options: Namespace) -> int:
    from vf_tui.cli.starter import write_starter

    write(write_starter(options.name))
    return FINISHED


def ctl(options: Namespace) -> int:
    action, target = options.action, options.target
    needs = {"concurrency": "a number, at least 1", "cancel": "an episode", "rerun": "an episode"}
    number = int(target) if action == "concurrency" and target and target.isdecimal() else None
    if action in needs and (target is None or (action == "concurrency" and not number)):
        raise InputError(f"{action} needs {needs[action]}")
    if action not in needs and target is not None:
        raise InputError(f"{action} takes nothing after it")
    answer = read_run(options.path).command(Command(action, number, target))
    if not answer.ok:
        raise InputError(answer.message)
    write(answer.message)
    return FINISHED
