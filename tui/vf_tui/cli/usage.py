"""The commands' arguments and help."""

import argparse
import sys
from pathlib import Path

_OVERVIEW = """\
Run LLM environments, and watch their rollouts live.

  vf-tui demo              a live run that needs no key and no network
  vf-tui run TASKSET ...   run an evaluation and open its monitor
  vf-tui RUN               reopen a run's folder, live or finished
  vf-tui [FOLDER...]       browse the runs there, or in ./outputs and ./environments/*/outputs
  vf-tui init NAME         write a small environment and config that run at once

  vf-tui summary RUN       the run's totals, and with --stats its statistics
  vf-tui ls RUN            one row an episode, or with --groups a task
  vf-tui show RUN [EP]     episodes in full
  vf-tui grep PATTERN RUN  one row a matching message
  vf-tui compare A B       two runs paired by task, or more in a table
  vf-tui export RUN        Markdown, chat JSONL or CSV
  vf-tui ctl RUN ACTION    pause, resume, stop, concurrency, cancel or rerun

A RUN is a folder or a file that vf-tui, verifiers or prime-rl wrote.
Each command has its own --help."""

_FILTERS = """\
FILTER is terms joined by spaces, all of which must hold; -TERM negates one:
  status:failed  stop:max_turns  agent:judge  error:429  cause:timeout  group:all-fail
  reward<0.5  turns>10  tokens>20k  time>2m  task:3,4  step>=100  kind:eval  env:NAME
  PART>0  METRIC<=3  retried  truncated  compacted  scored  starred  noted  note:TEXT"""

RUN_HELP = """\
usage: vf-tui run [TASKSET] [@ FILE.toml] [flags]
       vf-tui run --resume RUN [flags]
       vf-tui demo [flags]

TASKSET is an importable module, a .py file, or a file of tasks. Flags and TOML keys are
spelled as vf-eval's are. A flag beats the file, and None sets a key to null. A taskset that is
written on verifiers runs on verifiers, with its harnesses and runtimes; `vf-eval TASKSET -h`
lists their keys, and only --push uploads anything.

tasks
  -n N                        run the first N tasks
  -s                          shuffle them first (--select.seed, .skip, .include, .exclude)
  -r N                        rollouts of each task (1)
  -c N                        episodes at once (128)
  --env.taskset.KEY VALUE     the taskset's own settings

a file of tasks (.jsonl, .json, .csv or .tsv, each also as .gz, or .parquet)
  --scorer NAME               exact (the default), contains, last-number, math, choice or none
  --prompt-column NAME        (prompt or question); also --answer-column and --choices-column
  --answer-format FORMAT      how answers name a choice: letter, text, index or index-from-1

model
  -m NAME                     the model
  --client.base-url URL       an OpenAI-compatible endpoint; else Prime's, or OPENAI_BASE_URL
  --client.api-key-var NAME   the variable that holds its key; without it, no key is sent
  --client.headers.NAME VALUE, --client.headers-from-env.NAME VARIABLE, --client.timeout.read S
  --sampling.KEY VALUE        any key of the request body, such as temperature or max-tokens
  --call-retries N            retries of a call after a transient fault (5)

env and agents (a plain taskset's one agent is named `agent`)
  --env.id ID                 best-of-n, user-sim, judge, or a module
  --env.retries.max-retries N, --env.timeout.episode S, --env.max-concurrent-agents N
  --env.AGENT.model NAME, --env.AGENT.client.KEY VALUE, --env.AGENT.sampling.KEY VALUE
  --env.AGENT.harness.id ID   null (chat), rlm, or a module
  --env.AGENT.harness.compaction.summarize-at-tokens N
  --env.AGENT.runtime.type T  where rlm's code runs: monty (sandboxed) or subprocess
  --env.AGENT.max-turns N     also max-input-tokens, max-output-tokens, max-total-tokens
  --env.AGENT.retries.max-retries N, --env.AGENT.timeout.rollout S

output
  -o FOLDER, --run.name NAME  the run lands in FOLDER/NAME (outputs/<generated>)
  --resume RUN                run what is missing or failed in that folder
  --max-cost DOLLARS, --max-run-tokens N   pause a watched run there, and stop an unwatched one
  --no-tui                    plain progress on stderr; implied when stdout is no terminal
  --dry-run                   check everything, print the resolved config, and call nothing
  -v                          debug lines in the run's log

exit status: 0 finished, 1 every episode failed or the run could not go on, 2 bad input,
130 interrupted"""


def parse(arguments: list[str]) -> argparse.Namespace:
    name = arguments[0] if arguments else ""
    if name not in _COMMANDS:
        return _parse_open(arguments)
    description, add_arguments = _COMMANDS[name]
    parser = argparse.ArgumentParser(
        f"vf-tui {name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_arguments(parser)
    parser.set_defaults(command=name)
    words = arguments[1:]
    # A filter may begin with a dash, which argparse would take for an option.
    while "--where" in words[:-1]:
        place = words.index("--where")
        words[place : place + 2] = [f"--where={words[place + 1]}"]
    return parser.parse_intermixed_args(words)


def _parse_open(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "vf-tui", description=_OVERVIEW, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "paths", metavar="PATH", type=Path, nargs="*", help="a run, or folders of runs"
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    parser.set_defaults(command="open")
    options = parser.parse_args(arguments)
    if options.version:
        from importlib.metadata import version

        print(f"vf-tui {version('vf-tui')}")
        sys.exit()
    return options


def _run(parser: argparse.ArgumentParser, name: str = "RUN") -> None:
    parser.add_argument("path", metavar=name, type=Path, help="a run's folder or file")


def _reading(parser: argparse.ArgumentParser, as_json: str | None, where: str) -> None:
    parser.add_argument("--where", metavar="FILTER", action="append", help=where)
    parser.epilog = _FILTERS
    if as_json:
        parser.add_argument("--json", action="store_true", help=as_json)


def _summary(parser: argparse.ArgumentParser) -> None:
    _run(parser)
    parser.add_argument("--stats", action="store_true", help="add all that the overview shows")
    _reading(parser, "one JSON object", "add the statistics of only these episodes")


def _show(parser: argparse.ArgumentParser) -> None:
    _run(parser)
    named = "an id such as t17r0, or 17.0, or 17 for all of a task"
    parser.add_argument("episode", metavar="EPISODE", nargs="?", help=named)
    _reading(parser, "one JSON object a line, with every request", "only these episodes")


def _ls(parser: argparse.ArgumentParser) -> None:
    _run(parser)
    parser.add_argument("--sort", metavar="FIELD", help="lowest first, by any number of a FILTER")
    parser.add_argument("--reverse", action="store_true", help="the other way round")
    parser.add_argument("--groups", action="store_true", help="one row a task, with advantages")
    _reading(parser, "one JSON object a line", "only these episodes")


def _grep(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pattern", metavar="PATTERN", help="a Python regular expression")
    _run(parser)
    parser.add_argument("-i", "--ignore-case", action="store_true", help="match either case")
    _reading(parser, "one JSON object a line", "only in these episodes")


def _compare(parser: argparse.ArgumentParser) -> None:
    _run(parser, "RUN_A")
    parser.add_argument("others", metavar="RUN_B", type=Path, nargs="+", help="one run or more")
    parser.add_argument("--metric", default="reward", help="any number of a FILTER (reward)")
    _reading(parser, "one JSON object", "only these episodes of each run")


def _export(parser: argparse.ArgumentParser) -> None:
    _run(parser)
    formats = "md: transcripts (the default); jsonl: chat conversations; csv: a table"
    parser.add_argument("--format", choices=("md", "jsonl", "csv"), default="md", help=formats)
    _reading(parser, None, "only these episodes")


def _init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="NAME.py and NAME.toml are written here")


def _ctl(parser: argparse.ArgumentParser) -> None:
    _run(parser)
    actions = ("pause", "resume", "stop", "concurrency", "cancel", "rerun")
    parser.add_argument("action", choices=actions, metavar="ACTION", help=", ".join(actions))
    parser.add_argument(
        "target",
        metavar="N|EPISODE",
        nargs="?",
        help="for concurrency a number; for cancel and rerun an episode, or `rerun failed`",
    )


_COMMANDS = {
    "ls": ("Print one row for each episode.", _ls),
    "grep": ("Print each message that matches. The exit status is 1 when none does.", _grep),
    "compare": ("Compare two runs, paired by task content, or more in a table.", _compare),
    "export": ("Write episodes to stdout.", _export),
    "init": ("Write a small environment and its config, which run at once.", _init),
    "ctl": ("Steer a live run.", _ctl),
    "summary": ("Print a run's totals.", _summary),
    "show": ("Print episodes in full, abandoned attempts included.", _show),
}
