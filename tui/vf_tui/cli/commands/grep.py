"""`grep`: the messages that match a pattern."""

from argparse import Namespace

from vf_engine.read.analysis.patterns import Pattern
from vf_engine.read.analysis.search import search
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import is_partial, read_run, write, write_json
from vf_tui.cli.status import FINISHED, NO_MATCH, PARTIAL
from vf_tui.cli.where import add_where, selected
from vf_tui.render.safe import clean_line


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser(
        "grep", "Print each message that matches. The exit status is 1 when none does."
    )
    parser.add_argument("pattern", metavar="PATTERN", help="a Python regular expression")
    add_run(parser)
    add_reward(parser)
    parser.add_argument("-i", "--ignore-case", action="store_true", help="match either case")
    add_where(parser, "only in these episodes")
    add_json(parser, "one JSON object a line")
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    pattern = Pattern(options.pattern, ignore_case=options.ignore_case)
    reader = read_run(options.path, options.reward)
    rows, _ = selected(reader, options.where)
    wanted, status = set(rows), NO_MATCH
    for hit, text in filter(None, search(reader, pattern)):
        if hit.row not in wanted:
            continue
        status, line = FINISHED, hit.before + hit.match + hit.after
        if options.json:
            place = {"episode": hit.row.id, "agent": hit.agent, "role": hit.role, "part": hit.part}
            step = hit.row.cohort.step if hit.row.cohort else None
            figures = {"turn": hit.turn, "step": step, "reward": hit.row.reward}
            write_json({**place, **figures, "text": text, "line": line})
        else:
            write(clean_line(f"{hit.row.id:<10} {hit.agent} {hit.role}: {line.strip()}"))
    return PARTIAL if is_partial(reader) else status
