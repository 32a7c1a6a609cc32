"""`curves`: a run's figures by step or over time, on screen, as text or as JSON."""

import shutil
from argparse import Namespace
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.read.analysis import filters
from vf_engine.read.analysis.curves.axis import Axis
from vf_engine.read.analysis.curves.charts import (
    Chart,
    RunCurves,
    default_curves,
    overlaid,
    run_names,
)
from vf_engine.read.analysis.results import finish
from vf_engine.read.analysis.scope import Scope
from vf_engine.read.analysis.terms import parse as parse_filter
from vf_engine.read.formats.opening import open_run
from vf_engine.read.reader import run_for
from vf_tui.cli.arguments import add_json, add_reward, new_parser, parse
from vf_tui.cli.launch import has_terminal
from vf_tui.cli.output import read_run, status_of, write, write_json
from vf_tui.cli.status import FINISHED
from vf_tui.cli.tokenizer import add_tokenizer, choose_tokenizer
from vf_tui.cli.where import add_where, blaming
from vf_tui.render.charts import Legend, Plot, View, extent, worth_room
from vf_tui.render.lines import plain
from vf_tui.render.safe import clean_line

_PURPOSE = """\
Chart runs by training step, or over time where they have no steps. A curve is a field, the share
of a filter, no_variance, or a name in prime-rl's metrics.jsonl. With no terminal it prints them."""
_HEIGHT = 12


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("curves", _PURPOSE)
    parser.add_argument("paths", metavar="RUN", type=Path, nargs="+", help="several are overlaid")
    parser.add_argument("--curve", action="append", default=[], help="in place of the usual ones")
    parser.add_argument("--no-tui", action="store_true", help="print the charts")
    add_where(parser, "only these episodes")
    add_json(parser, "one JSON object a point")
    add_tokenizer(parser)
    add_reward(parser)
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    where = " ".join(options.where or ())
    with blaming("--where"):
        filters.needs(terms := parse_filter(where))
    if has_terminal() and not (options.json or options.no_tui):
        from vf_tui.cli.viewer import watch_curves

        choose_tokenizer(options)
        watch_curves([*map(open_run, options.paths)], options.curve, where)
        return FINISHED
    readers = [read_run(path, options.reward) for path in options.paths]
    for reader in readers:
        run_for(float("inf"), reader.trainer.read_metrics())
    axis, names = Axis.of([reader.store for reader in readers]), run_names(readers)
    runs = [(RunCurves(r, name), Scope.of(r)) for r, name in zip(readers, names, strict=True)]
    charts = [
        finish(overlaid(runs, name, axis, terms))
        for name in options.curve or default_curves(readers)
    ]
    if problem := next((chart.problem for chart in charts if chart.problem), None):
        raise InputError(problem)
    if options.json:
        _write_points(charts, axis)
    else:
        _draw(worth_room(charts, options.curve), axis)
    return status_of(*readers)


def _write_points(charts: list[Chart], axis: Axis) -> None:
    for chart in charts:
        for series in chart.series:
            line = {"curve": chart.name, "run": series.run, "kind": series.kind or None}
            line |= {"env": series.env or None, "of": series.value or None}
            for place, value, count in series.points:
                write_json({**line, axis.field: place, "value": value, "count": count or None})


def _draw(charts: list[Chart], axis: Axis) -> None:
    places, legend = extent(charts) or [0], Legend(charts)
    view, width = View(axis, places[0], places[-1], legend), shutil.get_terminal_size().columns
    lines = [line for chart in charts for line in (*Plot(chart, view, width, _HEIGHT).lines(), [])]
    for line in (*lines, *legend.lines(width)):
        write(clean_line(plain(line)).rstrip())
