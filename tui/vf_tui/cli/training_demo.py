"""`demo --training`: a scripted training run, written while its curves are watched."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event

from vf_engine.errors import InputError
from vf_engine.events.folder import shown_path
from vf_engine.read.analysis.tokens.tokenizer import Tokenizer
from vf_engine.read.formats.opening import open_run
from vf_engine.run.demo.training.writer import STEPS, TOKENIZER, TrainingWriter
from vf_tui.cli.arguments import new_parser, parse
from vf_tui.cli.launch import has_terminal
from vf_tui.cli.output import write
from vf_tui.cli.status import FINISHED

_PURPOSE = """\
Play a small training run in prime-rl's layout, in which a reward hack appears. It is scripted:
no model is called or trained, and every figure is made up."""
_STEP_SECONDS = 0.5
_FIRST_STEPS = 4
"""They are written at once, so that there is a line to see."""


def main(arguments: list[str]) -> int:
    parser = new_parser("demo --training", _PURPOSE)
    parser.add_argument("-o", "--output-dir", type=Path, default=Path("outputs"), metavar="DIR")
    parser.add_argument("--run.name", dest="name", help="the run's folder, under DIR")
    parser.add_argument("--no-tui", action="store_true", help="write it at once, with no screen")
    options = parse(parser, arguments)
    parent = options.output_dir.expanduser()
    free = (path for n in count(1) if not (path := parent / f"training-demo-{n}").exists())
    folder = parent / options.name if options.name else next(free)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is taken; give --run.name another name")
        writer = TrainingWriter(folder)
        if has_terminal() and not options.no_tui:
            _watch(writer, folder)
            return FINISHED
        began = time.time() - STEPS * _STEP_SECONDS
        for step in range(STEPS + 1):
            writer.write_step(step, began + step * _STEP_SECONDS)
    except OSError as error:
        raise InputError(f"can't write to {folder}: {error.strerror}") from None
    shown = shown_path(folder)
    write(f"Wrote {STEPS} steps of a scripted training run, with no model, to {shown}")
    write(f"See what changed with: vf-tui findings {shown}")
    return FINISHED


def _watch(writer: TrainingWriter, folder: Path) -> None:
    """Once the screen is left, the rest is written at once."""
    from concurrent.futures import ThreadPoolExecutor

    from vf_tui.cli.viewer import watch
    from vf_tui.screens.tokens.choice import CHOICE

    has_left = Event()

    def write_the_rest() -> None:
        for step in range(_FIRST_STEPS, STEPS + 1):
            has_left.wait(_STEP_SECONDS)
            writer.write_step(step, time.time())

    for step in range(_FIRST_STEPS):
        writer.write_step(step, time.time())
    with suppress(InputError):
        CHOICE.tokenizer = Tokenizer(str(folder / TOKENIZER))
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write_the_rest)
        try:
            watch(open_run(folder))
        finally:
            has_left.set()
        writing.result()
