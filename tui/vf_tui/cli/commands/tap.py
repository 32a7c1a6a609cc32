"""`tap`: recording any program's model calls, under the monitor or with plain output."""

from vf_tui.cli.launch import asks_for_help, under_monitor, wants_screen
from vf_tui.cli.status import FINISHED
from vf_tui.launching.process import RunProcess

HELP = """\
usage: vf-tui tap --client.base-url URL [flags] [-- COMMAND...]

Records what COMMAND sends to a model, through a proxy on loopback, and opens the monitor.
COMMAND gets the proxy's URL as OPENAI_BASE_URL, and in place of {url} in its arguments.
With no command, it prints its URL and serves until it is stopped.

upstreams (the program's own key is passed on, and is never saved)
  --client.base-url URL       an OpenAI-compatible endpoint
  --anthropic-url URL         an Anthropic one, as ANTHROPIC_BASE_URL and {anthropic_url}

episodes (they are inferred from shared messages, unless the program says)
  header X-Episode: NAME      the request belongs to that episode; X-Agent names its agent
  POST {url}/reward           scores it, given {"episode": NAME, "reward": 0.5}
  --end-after S               seconds of quiet after a reply until it is taken as ended (5)

output
  -o FOLDER, --run.name NAME  the run lands in FOLDER/NAME (outputs/<generated>)
  --max-cost DOLLARS, --max-run-tokens N   pause a watched run there, and stop an unwatched one
  --no-tui                    COMMAND keeps your stdin, stdout and stderr; implied off a terminal

exit status: COMMAND's, or 2 for bad input"""


def main(arguments: list[str]) -> int:
    place = arguments.index("--") if "--" in arguments else len(arguments)
    flags, command = arguments[:place], arguments[place + 1 :]
    if asks_for_help(flags):
        print(HELP)
        return FINISHED
    from vf_engine.run.config.flags import parse_arguments

    settings = parse_arguments(flags)
    if wants_screen(settings):
        return under_monitor(RunProcess("vf_tui.cli.tap_process"), settings, command)
    from vf_tui.cli.tap_process import tap_plainly

    return tap_plainly(settings, command)
