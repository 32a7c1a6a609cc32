"""`replay`: today's env in full, with each request answered from a run's recording."""

from vf_tui.cli.again import RUN_FLAGS, chosen_episodes, parse_own
from vf_tui.cli.arguments import add_run, new_parser
from vf_tui.cli.launch import launch
from vf_tui.cli.where import add_where
from vf_tui.launching.setups import Replay

_PURPOSE = f"""\
Play your current env in full, tools included, as a new run. Each request that RUN recorded gets
its recorded reply. At any other, the episode fails as Diverged.
{RUN_FLAGS}"""
_SWITCHES = {
    "--live": "go on against the model from the first difference",
    "--watch": "replay again, into the same folder, whenever the env's source is saved",
    "--check": "exit with status 1 if any episode changed or diverged",
}


def main(arguments: list[str]) -> int:
    parser = new_parser("replay", _PURPOSE)
    add_run(parser)
    parser.add_argument("episodes", metavar="EPISODE", nargs="*", help="only these, such as t17r0")
    add_where(parser, "only these episodes")
    for switch, meaning in _SWITCHES.items():
        parser.add_argument(switch, action="store_true", help=meaning)
    options, flags = parse_own(parser, arguments)
    if options.watch and options.check:
        parser.error("--watch never ends, so it has no status for --check")
    episodes = chosen_episodes(options.path, options.episodes, options.where)
    replay = Replay("replay", options.path.absolute(), episodes, options.live)
    if options.watch:
        from vf_tui.cli.watching import watch_source

        return watch_source(flags, replay)
    return launch(flags, replay, fails_on_change=options.check)
