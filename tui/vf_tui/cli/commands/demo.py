"""`demo`: a live run that needs no key and no network. It takes `run`'s flags."""

from pathlib import Path
from typing import Any

from vf_tui.cli.commands.run import HELP
from vf_tui.cli.launch import asks_for_help, launch
from vf_tui.cli.status import FINISHED
from vf_tui.launching.setups import Prepared


def main(arguments: list[str]) -> int:
    if "--training" in arguments:
        from vf_tui.cli import training_demo

        return training_demo.main([word for word in arguments if word != "--training"])
    if asks_for_help(arguments):
        print(f"{HELP}\n\n`vf-tui demo --training` plays a scripted training run instead.")
        return FINISHED
    return launch(arguments, _set_up)


def _set_up(given: dict[str, Any], *, paced: bool) -> Prepared:
    # Only in the run's process: the monitor's has no use for the engine.
    from vf_engine.run.config.base import typed
    from vf_engine.run.config.layers import overlay
    from vf_engine.run.demo.copying import copy_env
    from vf_engine.run.demo.settings import demo_settings

    if not typed(given.get("dry_run")):
        source = copy_env(Path(str(given.get("output_dir", "outputs"))).expanduser())
        given = overlay({"env": {"taskset": {"id": str(source)}}}, given)
    return Prepared(*demo_settings(given, paced=paced))
