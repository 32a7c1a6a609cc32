"""`run`: an evaluation, under the monitor or with plain output."""

from typing import Any

from vf_tui.cli.launch import asks_for_help, launch
from vf_tui.cli.status import FINISHED
from vf_tui.launching.setups import Prepared

HELP = """\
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
  -m NAME                     the model; `scripted` needs no endpoint, and with `human` you reply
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

workers
  --workers N                 processes that play the episodes (1); with 0, the run's own does
  --ray ADDRESS               play them on a Ray cluster, in --workers actors
  --stuck-timeout S           the longest that the env's code may block a worker (300)
  --no-fast-path              on verifiers, let it start a process for each harness and tool server

output
  -o FOLDER, --run.name NAME  the run lands in FOLDER/NAME (outputs/<generated>)
  --resume RUN                run what is missing or failed in that folder
  --allow-changed-code        resume although the env's source has changed
  --max-cost DOLLARS, --max-run-tokens N   pause a watched run there, and stop an unwatched one
  --no-tui                    plain progress on stderr; implied when stdout is no terminal
  --dry-run                   check everything, print the resolved config, and call nothing
  -v                          debug lines in the run's log

exit status: 0 finished, 1 every episode failed or the run could not go on, 2 bad input,
130 interrupted"""


def main(arguments: list[str]) -> int:
    if asks_for_help(arguments):
        print(HELP)
        return FINISHED
    return launch(arguments, _set_up)


def _set_up(given: dict[str, Any], *, paced: bool) -> Prepared:
    if given.get("model") == "scripted" and "client" not in given:
        from vf_engine.run.demo.settings import with_new_endpoint

        return Prepared(with_new_endpoint(given, paced=paced), scripted=True)
    return Prepared(given)
