"""The demo's env as a file of the user's own, to edit and replay."""

from itertools import count
from pathlib import Path

from vf_engine.errors import InputError
from vf_engine.events.names import DEMO_SOURCE
from vf_engine.run.config.importing import DEMO_TASKSET


def copy_env(folder: Path) -> Path:
    """A copy that has been edited is neither overwritten nor run. Raises InputError."""
    source = Path(__file__).with_name(f"{DEMO_SOURCE}.py").read_bytes()
    # Its harness is the copy's own, and not the built-in one.
    source = source.replace(f'id="{DEMO_TASKSET}"'.encode(), b"id=__file__")
    paths = (folder / f"{DEMO_SOURCE}{f'_{n}' if n > 1 else ''}.py" for n in count(1))
    try:
        path = next(each for each in paths if not each.exists() or each.read_bytes() == source)
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
    except OSError as error:
        raise InputError(f"can't write to {folder}: {error.strerror}") from None
    return path
