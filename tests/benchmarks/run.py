"""The benchmarks: `python tests/benchmarks/run.py [NAME...]`. Run them on an idle machine."""

import os
import resource
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).absolute().parents[1]))

from benchmarks import (
    findings,
    logs,
    on_verifiers,
    opening,
    replaying,
    rescoring,
    running,
    screens,
    stress,
    tapping,
    training,
    workers,
)
from benchmarks.bench import HERE, Bench
from support.runs import compile_source

BENCHMARKS = (
    *(
        running.episodes,
        running.peers,
        running.release,
        running.monitored,
        running.large,
        on_verifiers.bridge,
    ),
    *(rescoring.rescore, workers.workers),
    *(opening.launch, opening.rollouts, opening.formats, opening.commands, opening.large_runs),
    *(logs.inspect_log, logs.log_commands),
    *(screens.keys, screens.transcripts, screens.features, stress.rlm, stress.soak),
    *(replaying.replay, replaying.watch),
    *(findings.content_filters, findings.findings),
    *(tapping.tap_latency, tapping.tap_streams),
    training.curves,
)


def main():
    benchmarks = {each.__name__: each for each in BENCHMARKS}
    if unknown := set(sys.argv[1:]) - set(benchmarks):
        sys.exit(f"no benchmark {unknown.pop()}; there are {', '.join(benchmarks)}")
    compile_source()
    failed = []
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    endpoint = subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdout=subprocess.PIPE)
    try:
        bench = Bench(f"http://127.0.0.1:{int(endpoint.stdout.readline())}/v1")
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for kind in ("CACHE", "DATA", "CONFIG", "STATE"):
                os.environ[f"XDG_{kind}_HOME"] = f"{folder}/{kind.lower()}"
            for name in sys.argv[1:] or benchmarks:
                try:
                    for what, figures in benchmarks[name](bench):
                        print(f"{what:<48}{figures}", flush=True)
                except (Exception, SystemExit):
                    # The rest take too long to lose.
                    traceback.print_exc()
                    failed.append(name)
    finally:
        endpoint.kill()
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
