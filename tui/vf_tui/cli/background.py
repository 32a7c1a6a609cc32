"""The process that plays a run for the monitor."""

import sys

from vf_tui.cli.startup import importing_aiohttp, start_quickly

if __name__ == "__main__":
    start_quickly()
    with importing_aiohttp():
        from vf_tui.cli.run_process import run_for_monitor

    sys.exit(run_for_monitor())
