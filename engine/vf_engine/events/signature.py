"""Knowing a run that this user's own vf-tui made, from one that came from someone else.

A run's folder names code to import, and a host to send a key to. Anyone can write such a folder,
but only the user has the secret that signs it.
"""

import hmac
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from vf_engine import jsonio
from vf_engine.events.folder import RunFolder
from vf_engine.events.types import RunStarted

_SECRET_BYTES = 32


def _secret_file() -> Path:
    return user_state_path("vf-tui") / "secret"


def _signature(folder: RunFolder, started: RunStarted) -> str:
    """Raises OSError."""
    if len(secret := _secret_file().read_bytes()) < _SECRET_BYTES:
        return ""
    # The path is signed too: a copy that comes back may hold other replies for the tools to run.
    signed = jsonio.dumps([str(folder.journal.resolve()), started.id, started.workdir])
    return hmac.new(secret, signed + folder.config.read_bytes(), "sha256").hexdigest()


def sign(folder: RunFolder, started: RunStarted) -> str:
    """Empty where the user has no home to keep a secret in."""
    path = _secret_file()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(os.urandom(_SECRET_BYTES))
    with suppress(OSError):
        return _signature(folder, started)
    return ""


def is_own(folder: RunFolder, started: RunStarted) -> bool:
    with suppress(OSError):
        return bool(started.signature) and started.signature == _signature(folder, started)
    return False
