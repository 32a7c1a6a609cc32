"""`rescore`: today's rewards and metrics, on a run's saved transcripts."""

from vf_tui.cli.again import RUN_FLAGS, chosen_episodes, parse_own
from vf_tui.cli.arguments import add_run, new_parser
from vf_tui.cli.launch import launch
from vf_tui.cli.where import add_where
from vf_tui.launching.setups import Replay

_PURPOSE = f"""\
Run your current rewards and metrics on RUN's saved transcripts and state, as a new run.
No agent or tool runs.
{RUN_FLAGS}"""


def main(arguments: list[str]) -> int:
    parser = new_parser("rescore", _PURPOSE)
    add_run(parser)
    add_where(parser, "only these episodes")
    parser.add_argument(
        "--live", action="store_true", help="let a reward make a model call that wasn't recorded"
    )
    options, flags = parse_own(parser, arguments)
    episodes = chosen_episodes(options.path, [], options.where)
    return launch(flags, Replay("rescore", options.path.absolute(), episodes, options.live))
