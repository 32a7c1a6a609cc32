"""`compare`: two runs task by task, or more in a table."""

import math
import shutil
from argparse import Namespace
from pathlib import Path
from textwrap import wrap

from vf_engine.jsonio import Json
from vf_engine.read.analysis.comparison import Comparison, Pair, varying_settings
from vf_engine.read.analysis.fields import (
    Field,
    field,
    field_if_any,
    is_score,
    needs_measurements,
    unknown,
)
from vf_engine.read.analysis.ranking import Ranking
from vf_engine.read.analysis.task_content import Side
from vf_engine.read.reader import run_for
from vf_tui.cli.arguments import add_json, add_run, new_parser, parse
from vf_tui.cli.output import is_partial, read_run, status_of, write, write_json
from vf_tui.cli.where import add_where, selected
from vf_tui.render.comparison import PairTable, RunTable, comparison_lines
from vf_tui.render.lines import Line, plain, sized
from vf_tui.render.safe import clean_line

_CHANGES_SHOWN = 20


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("compare", "Compare two runs, paired by task content, or more in a table.")
    add_run(parser, "RUN_A")
    parser.add_argument("others", metavar="RUN_B", type=Path, nargs="+", help="one run or more")
    parser.add_argument("--metric", default="reward", help="any number of a FILTER (reward)")
    add_where(parser, "only these episodes of each run")
    add_json(parser, "one JSON object")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    readers, name = [read_run(path) for path in (options.path, *options.others)], options.metric
    chosen = [selected(each, options.where, measured=needs_measurements(name)) for each in readers]
    metrics = [field_if_any(name, scope) for _, scope in chosen]
    if all(metric is unknown for metric in metrics):
        field(name, chosen[0][1])
    sides = [Side(reader, rows) for reader, (rows, _) in zip(readers, chosen, strict=True)]
    for side in sides:
        run_for(math.inf, side.steps())
    width = shutil.get_terminal_size().columns
    compare = _many if len(sides) > 2 else _two
    report, lines = compare(sides, metrics, name, width)
    if options.json:
        write_json({"metric": name, **report, "partial": any(map(is_partial, readers))})
    else:
        for text in (clean_line(plain(line)).rstrip() for line in lines):
            write("\n".join(wrap(text, width, subsequent_indent="    ", break_on_hyphens=False)))
    return status_of(*readers)


def _many(
    sides: list[Side], metrics: list[Field], name: str, width: int
) -> tuple[Json, list[Line]]:
    ranking, settings = Ranking(), varying_settings([side.reader for side in sides])
    run_for(math.inf, ranking.steps(sides, metrics, is_score=is_score(name)))
    report = {"runs": [each.report() for each in ranking.standings], "settings": settings}
    return report, RunTable(ranking, settings, name).lines(width)


def _two(sides: list[Side], metrics: list[Field], name: str, width: int) -> tuple[Json, list[Line]]:
    comparison, readers = Comparison(*sides), [side.reader for side in sides]
    run_for(math.inf, comparison.steps(*metrics, is_score=is_score(name)))
    changed = [pair for pair in comparison.pairs if pair.delta]
    report = {**comparison.report(), "changed": [*map(_change, changed)]}
    lines, table = comparison_lines(report, readers, name), PairTable(readers[0])
    if changed:
        lines += [[], table.header(width)]
    lines += [sized([(" ", ""), *table.line(p, width)], width) for p in changed[:_CHANGES_SHOWN]]
    if (more := len(changed) - _CHANGES_SHOWN) > 0:
        lines.append([(f"… and {more:,} more, which --json lists", "")])
    return report, lines


def _change(pair: Pair) -> Json:
    return {
        "task_a": pair.a.rows[0].task,
        "task_b": pair.b.rows[0].task,
        "a": pair.value_a,
        "b": pair.value_b,
        "paired_by": pair.basis,
    }
