"""`demo`: a live run that needs no key and no network. It takes `run`'s flags."""

from typing import Any

from vf_tui.cli.commands.run import HELP
from vf_tui.cli.launch import asks_for_help, launch
from vf_tui.cli.status import FINISHED
from vf_tui.launching.setups import Prepared


def main(arguments: list[str]) -> int:
    if asks_for_help(arguments):
        print(HELP)
        return FINISHED
    return launch(arguments, _set_up)


def _set_up(given: dict[str, Any], *, paced: bool) -> Prepared:
    # Only in the run's process: the monitor's has no use for the engine.
    from vf_engine.run.demo.settings import demo_settings

    return Prepared(*demo_settings(given, paced=paced))
