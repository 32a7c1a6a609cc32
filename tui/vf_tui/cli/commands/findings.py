"""`findings`: what stands out in a run, between two slices of it, or between two runs."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from textwrap import fill

from vf_engine.errors import InputError
from vf_engine.read.analysis.findings.inquiry import Inquiry
from vf_engine.read.analysis.findings.leads import Finding, Subject
from vf_engine.read.analysis.results import as_json
from vf_engine.read.analysis.terms import parse as parse_filter
from vf_engine.read.reader import RunReader, run_for
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, write, write_json
from vf_tui.cli.where import add_where, prepared, selected
from vf_tui.render.findings import basis_text, filter_line
from vf_tui.render.lines import plain
from vf_tui.render.safe import clean_line

_PURPOSE = """\
Say what stands out, strongest first, each with a filter that finds its episodes: what goes with
high or low reward, trouble with the env, and trends over training steps. Given slices or a second
run, say how they differ. No model is called."""
_PROGRESS_SECONDS = 0.5


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("findings", _PURPOSE)
    add_run(parser)
    add_reward(parser)
    parser.add_argument(
        "other", metavar="RUN_B", type=Path, nargs="?", help="a run to hold it against"
    )
    add_where(parser, "only these episodes")
    parser.add_argument("--a", metavar="FILTER", action="append", help="one slice")
    parser.add_argument("--b", metavar="FILTER", action="append", help="the other (the rest)")
    add_json(parser, "one JSON object a line")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    if options.b and not options.a:
        raise InputError("--b needs --a, the slice to hold it against")
    if options.a and options.other:
        raise InputError("give two runs, or slices of one, but not both")
    readers = [read_run(path, options.reward) for path in (options.path, options.other) if path]
    inquiry = _inquiry(readers, options)
    findings = _with_progress(inquiry)
    if options.json:
        for finding in findings:
            write_json(as_json(finding))
        return status_of(*readers)
    width = shutil.get_terminal_size().columns
    for finding in findings:
        write(fill(clean_line(finding.text), width, break_on_hyphens=False))
        write(f"    {clean_line(plain(filter_line(finding, names_run=len(readers) > 1)))}\n")
    write(basis_text(inquiry.sample, len(findings)))
    return status_of(*readers)


def _inquiry(readers: list[RunReader], options: Namespace) -> Inquiry:
    subjects = []
    for reader in readers:
        rows, scope = selected(reader, options.where)
        subjects.append(Subject(scope, rows, parse_filter(" ".join(options.where or ()))))
    if not options.a:
        return Inquiry(subjects)
    (whole,) = subjects
    a = prepared("--a", options.a, whole.scope)
    return Inquiry.into_slices(whole, a, options.b and prepared("--b", options.b, whole.scope))


def _with_progress(inquiry: Inquiry) -> list[Finding]:
    findings: list[Finding] = []

    def work() -> Iterator[None]:
        findings.extend((yield from inquiry.steps()))

    steps, is_shown = work(), False
    while not run_for(_PROGRESS_SECONDS, steps):
        if is_shown := sys.stderr.isatty():
            print(f"\r\x1b[K{inquiry.progress}", end="", file=sys.stderr, flush=True)
    if is_shown:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
    return findings
