"""`compare`: two runs, or two steps of one, task by task; or more runs in a table."""

import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path
from textwrap import wrap

from vf_engine.errors import InputError
from vf_engine.jsonio import Json
from vf_engine.read.analysis.comparison import compare_two
from vf_engine.read.analysis.field_types import ReadNumber, unknown
from vf_engine.read.analysis.fields import number_field
from vf_engine.read.analysis.ranking import rank_runs
from vf_engine.read.analysis.results import as_json, finish
from vf_engine.read.analysis.task_content import Side
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import is_partial, read_run, status_of, write, write_json
from vf_tui.cli.where import add_where, selected, warn_of_namesakes
from vf_tui.render.comparison import PairTable, RankingTable, paired_lines
from vf_tui.render.lines import Line, plain, sized
from vf_tui.render.safe import clean_line

_CHANGES_SHOWN = 20


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("compare", "Compare two runs, paired by task content, or more in a table.")
    add_run(parser, "RUN_A")
    add_reward(parser)
    parser.add_argument("others", metavar="RUN_B", type=Path, nargs="*", help="one run or more")
    parser.add_argument("--steps", metavar=("A", "B"), type=int, nargs=2, help="two steps of RUN_A")
    parser.add_argument("--a", metavar="FILTER", help="or any slice of it")
    parser.add_argument("--b", metavar="FILTER", help="and the slice to hold that against")
    parser.add_argument("--metric", default="reward", help="any number of a FILTER (reward)")
    add_where(parser, "only these episodes of each run")
    add_json(parser, "one JSON object")
    return parse(parser, arguments)


def _slices(options: Namespace) -> list[str]:
    """Empty where whole runs are compared. Raises InputError."""
    slices = [each for each in (options.a, options.b) if each]
    slices += [f"step:{step}" for step in options.steps or ()]
    if len(slices) != (0 if options.others else 2):
        raise InputError("give two runs or more; or one, with --steps A B or with --a and --b")
    return slices


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    slices = _slices(options)
    readers = [read_run(path, options.reward) for path in (options.path, *options.others)]
    name = options.metric
    metric = number_field(name)
    chosen = [selected(each, options.where, metric.needs) for each in readers]
    if slices:
        readers *= 2
        chosen = [selected(readers[0], [*(options.where or ()), s], metric.needs) for s in slices]
        for own, (rows, _) in zip(slices, chosen, strict=True):
            if not rows:
                raise InputError(f"{readers[0].shown} has no episode in {own}")
    warn_of_namesakes([name], chosen[0][1])
    metrics = [metric.reader_if_any(scope) for _, scope in chosen]
    if all(each is unknown for each in metrics):
        # Raises the error that names the nearest field.
        metric.reader(chosen[0][1])
    sides = [Side(reader, rows) for reader, (rows, _) in zip(readers, chosen, strict=True)]
    for side in sides:
        finish(side.steps())
    width = shutil.get_terminal_size().columns
    compare = _many if len(sides) > 2 else partial(_two, slices=slices or ["", ""])
    report, lines = compare(sides, metrics, name, width)
    if options.json:
        write_json({"metric": name, **report, "partial": any(map(is_partial, readers))})
    else:
        for text in (clean_line(plain(line)).rstrip() for line in lines):
            write("\n".join(wrap(text, width, subsequent_indent="    ", break_on_hyphens=False)))
    return status_of(*readers)


def _many(
    sides: list[Side], metrics: list[ReadNumber], name: str, width: int
) -> tuple[Json, list[Line]]:
    ranking, order = finish(rank_runs(sides, metrics, is_score=number_field(name).is_score))
    table = RankingTable(ranking, order, [side.reader for side in sides], name)
    return as_json(ranking), table.lines(width)


def _two(
    sides: list[Side], metrics: list[ReadNumber], name: str, width: int, slices: list[str]
) -> tuple[Json, list[Line]]:
    figures, pairs = finish(compare_two(sides, metrics, is_score=number_field(name).is_score))
    readers = [side.reader for side in sides]
    changed = [pair for pair in pairs if pair.delta]
    lines, table = paired_lines(figures, readers, name, slices), PairTable(readers[0])
    if changed:
        lines += [[], table.header(width)]
    lines += [sized([(" ", ""), *table.line(p, width)], width) for p in changed[:_CHANGES_SHOWN]]
    if (more := len(changed) - _CHANGES_SHOWN) > 0:
        lines.append([(f"… and {more:,} more, which --json lists", "")])
    return as_json(figures), lines
