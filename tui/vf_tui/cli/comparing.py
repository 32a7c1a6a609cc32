"""`compare`: two runs task by task, or more in a table."""

import math
from argparse import Namespace

from vf_engine.analysis.comparison import Comparison, Side, standing, varying_settings
from vf_engine.analysis.fields import field, field_if_any, needs_facts, unknown
from vf_engine.readers.base import run_for
from vf_tui.cli.commands import selected
from vf_tui.cli.output import read_run, write, write_json
from vf_tui.cli.status import FINISHED
from vf_tui.text.lines import Line, plain, sized
from vf_tui.text.safe import clean_line
from vf_tui.views.comparison import PairTable, RunTable, comparison_lines

_CHANGES_SHOWN = 20


def compare_runs(options: Namespace) -> int:
    readers, name = [read_run(path) for path in (options.path, *options.others)], options.metric
    chosen = [selected(each, options.where, measured=needs_facts(name)) for each in readers]
    metrics = [field_if_any(name, scope) for _, scope in chosen]
    if all(metric is unknown for metric in metrics):
        field(name, chosen[0][1])
    lines: list[Line]
    if len(readers) > 2:
        runs = [*map(standing, readers, (rows for rows, _ in chosen), metrics)]
        settings = varying_settings(readers)
        report = {"runs": runs, "settings": settings}
        lines = RunTable(readers, runs, settings, name).lines()
    else:
        sides = [Side(reader, rows) for reader, (rows, _) in zip(readers, chosen, strict=True)]
        comparison = Comparison(*sides)
        for steps in (*(side.steps() for side in sides), comparison.steps(*metrics)):
            run_for(math.inf, steps)
        changed = [pair for pair in comparison.pairs if pair.delta]
        report = comparison.report()
        report["changed"] = [
            {"task_a": p.a.rows[0].task, "task_b": p.b.rows[0].task, "a": p.value_a, "b": p.value_b}
            for p in changed
        ]
        lines, table = comparison_lines(report, readers, name), PairTable(readers[0])
        lines += [[], table.header(0)] * bool(changed)
        lines += [sized([(" ", ""), *table.line(p, 0)], 100) for p in changed[:_CHANGES_SHOWN]]
        if (more := len(changed) - _CHANGES_SHOWN) > 0:
            lines.append([(f"… and {more:,} more, which --json lists", "")])
    if options.json:
        write_json({"metric": name, **report})
    else:
        write("\n".join(clean_line(plain(line)).rstrip() for line in lines))
    return FINISHED
