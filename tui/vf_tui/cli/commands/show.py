"""`show`: episodes in full."""

from argparse import Namespace

from vf_engine.errors import InputError
from vf_engine.read.analysis.reports import episode_report
from vf_engine.read.analysis.tokens.reports import load_tokens
from vf_tui.cli.arguments import add_json, add_reward, add_run, new_parser, parse
from vf_tui.cli.output import read_run, status_of, warn, write, write_json
from vf_tui.cli.status import PARTIAL
from vf_tui.cli.tokenizer import add_tokenizer, choose_tokenizer
from vf_tui.cli.turns import add_turns, chosen_turns
from vf_tui.cli.where import add_where, named_rows, selected
from vf_tui.render.episode_text import episode_text


def _options(arguments: list[str]) -> Namespace:
    parser = new_parser("show", "Print episodes in full, abandoned attempts included.")
    add_run(parser)
    add_reward(parser)
    named = "an id such as t17r0, or 17.0, or 17 for all of a task"
    parser.add_argument("episode", metavar="EPISODE", nargs="?", help=named)
    add_where(parser, "only these episodes")
    add_turns(parser)
    add_json(parser, "one JSON object a line, with every request")
    add_tokenizer(parser)
    return parse(parser, arguments)


def main(arguments: list[str]) -> int:
    options = _options(arguments)
    if options.json and options.turns is not None:
        raise InputError("--turns doesn't go with --json, which holds every request")
    turns = chosen_turns(options)
    tokenizer = choose_tokenizer(options)
    reader = read_run(options.path, options.reward)
    store = reader.store
    rows, _ = selected(reader, options.where)
    if options.episode is None:
        rows = [row for row in rows if row.status != "queued"]
    else:
        named = set(named_rows(reader, options.episode))
        rows = [row for row in rows if row in named]
    status = status_of(reader)
    for row, detail in reader.details(rows):
        if detail.problem:
            warn(f"{row.id}: {detail.problem}")
            status = PARTIAL
        if options.json:
            load_tokens(reader, row, detail, tokenizer, annotated=options.episode is not None)
            write_json(episode_report(store, row, detail, collect=iter))
        else:
            write(episode_text(store, row, detail, turns))
    return status
