"""`demo`: a live run that needs no key and no network. It takes `run`'s flags."""

from typing import Any

from vf_tui.cli.commands.run import HELP
from vf_tui.cli.launch import launch


def main(arguments: list[str]) -> int:
    return launch(arguments, _set_up, help=HELP)


def _set_up(given: dict[str, Any], *, paced: bool) -> tuple[dict[str, Any], bool]:
    # Only in the run's process: the monitor's has no use for the engine.
    from vf_engine.run.demo.settings import demo_settings

    return demo_settings(given, paced=paced)
