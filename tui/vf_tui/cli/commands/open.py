"""`vf-tui [PATH...]`: the monitor on one run, or the browser on folders of them."""

from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.read.catalog import Catalog, default_roots
from vf_engine.read.formats.opening import locate, open_run
from vf_tui.cli.commands import demo
from vf_tui.cli.launch import has_terminal
from vf_tui.cli.status import FINISHED
from vf_tui.cli.viewer import show, watch
from vf_tui.screens.browser.screen import DEMO, BrowserScreen


def open_paths(paths: list[Path], reward: str | None = None) -> int:
    runs = [open_run(path, reward) for path in paths if locate(path)]
    if not has_terminal():
        if len(paths) == 1 and not runs and not any(paths[0].iterdir()):
            raise InputError(f"{paths[0]} is an empty folder")
        raise InputError("the screens need a terminal; `vf-tui summary`, `ls` and `show` don't")
    if len(paths) == len(runs) == 1:
        watch(runs[0])
    elif show(lambda: BrowserScreen(Catalog(paths or default_roots(), reward))) == DEMO:
        return demo.main([])
    return FINISHED
