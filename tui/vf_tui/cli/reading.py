"""The commands that print a run."""

import json
import sys
import time
from argparse import Namespace
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.store.follower import RunFollower, find_run
from vf_engine.store.reports import episode_report, summary_report
from vf_tui.cli.plain import episode_text, summary_text
from vf_tui.cli.status import FINISHED
from vf_tui.text.format import counted
from vf_tui.text.safe import clean


def read_run(path: Path) -> RunFollower:
    follower = RunFollower(find_run(path))
    follower.catch_up()
    if damaged := follower.damaged_lines:
        where = f"{follower.folder.journal}, from line {damaged[0]}"
        print(
            clean(f"vf-tui: skipped {counted(len(damaged), 'damaged line')} in {where}"),
            file=sys.stderr,
        )
    return follower


def write(text: str) -> None:
    sys.stdout.buffer.write(f"{clean(text)}\n".encode())


def write_json(value: object) -> None:
    # ASCII, so that no control character reaches a terminal, and any reader can split the lines.
    sys.stdout.buffer.write(json.dumps(value).encode() + b"\n")


def summary(options: Namespace) -> int:
    follower = read_run(options.path)
    if options.json:
        write_json(summary_report(follower.store))
    else:
        write(summary_text(follower.store, follower.folder, time.time()))
    return FINISHED


def show(options: Namespace) -> int:
    follower = read_run(options.path)
    store = follower.store
    rows = [row for row in store.rows if row.status != "queued"]
    if options.episode is not None and not (rows := store.find(options.episode)):
        example = f"; its ids look like {store.rows[0].id}" if store.rows else ""
        raise InputError(f"{options.path} has no episode {options.episode!r}{example}")
    for row, detail in follower.details(rows):
        if options.json:
            write_json(episode_report(store, row, detail))
        else:
            write("\n".join(episode_text(store, row, detail)))
    return FINISHED
