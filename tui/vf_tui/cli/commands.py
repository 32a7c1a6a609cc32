"""The commands that work on a run that exists."""

import json
import sys
import time
from argparse import Namespace
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.live import Command
from vf_engine.readers.base import RunReader
from vf_engine.readers.opening import open_run
from vf_engine.readers.saved.run import SavedRun
from vf_engine.store.reports import episode_report, row_report, summary_report
from vf_tui.cli.plain import episode_text, summary_text
from vf_tui.cli.status import FINISHED
from vf_tui.text.format import counted, score
from vf_tui.text.lines import plain
from vf_tui.text.safe import clean, clean_line
from vf_tui.views.activity import row_state

_DAMAGE_SHOWN = 10


def warn(text: str) -> None:
    print(f"vf-tui: {clean_line(text)}", file=sys.stderr)


def read_run(path: Path) -> RunReader:
    reader = open_run(path)
    reader.catch_up()
    for damage in reader.damage[:_DAMAGE_SHOWN]:
        warn(f"skipped line {damage.line} of {damage.file}: {damage.why}")
    if len(reader.damage) > _DAMAGE_SHOWN:
        warn(f"skipped {counted(len(reader.damage), 'line')} in all")
    if isinstance(reader, SavedRun) and reader.store.reason:
        if not reader.store.rows:
            raise InputError(reader.store.reason)
        warn(reader.store.reason)
    return reader


def write(text: str) -> None:
    sys.stdout.buffer.write(f"{clean(text)}\n".encode())


def write_json(value: object) -> None:
    # ASCII, so that no control character reaches a terminal, and any reader can split the lines.
    sys.stdout.buffer.write(json.dumps(value).encode() + b"\n")


def summary(options: Namespace) -> int:
    reader = read_run(options.path)
    if options.json:
        write_json({**summary_report(reader.store), "skipped_lines": len(reader.damage)})
    else:
        write(summary_text(reader.store, reader.shown, time.time()))
    return FINISHED


def show(options: Namespace) -> int:
    reader = read_run(options.path)
    store = reader.store
    rows = [row for row in store.rows if row.status != "queued"]
    if options.episode is not None and not (rows := store.find(options.episode)):
        example = f"; its ids look like {store.rows[0].id}" if store.rows else ""
        raise InputError(f"{options.path} has no episode {options.episode!r}{example}")
    for row, detail in reader.details(rows):
        if detail.problem:
            warn(f"{row.id}: {detail.problem}")
        if options.json:
            write_json(episode_report(store, row, detail))
        else:
            write("\n".join(episode_text(store, row, detail)))
    return FINISHED


def ls(options: Namespace) -> int:
    store = read_run(options.path).store
    now = time.time() if store.is_live else store.last_time
    if not options.json:
        write(f"{'id':<12} {'status':<9} {'reward':>7}  state")
    for row in store.rows:
        if options.json:
            write_json(row_report(row))
        else:
            state = clean_line(plain(row_state(store, row, now)))
            write(f"{row.id:<12} {row.status:<9} {score(row.reward):>7}  {state}")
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
