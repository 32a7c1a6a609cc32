"""Writing a run's folder."""

import fcntl
import re
from typing import Any

from vf_engine import jsonio
from vf_engine.authoring.trace import new_id
from vf_engine.config.agent import AgentConfig
from vf_engine.config.hiding import without_secrets
from vf_engine.config.run import RunConfig
from vf_engine.errors import InputError
from vf_engine.events.folder import RunFolder
from vf_engine.events.journal import encode_events
from vf_engine.events.types import Event
from vf_engine.jsonio import Json
from vf_engine.runner.secrets import Scrubber


def default_run_name(config: RunConfig) -> str:
    agents: list[Any] = [getattr(config.env, name) for name in config.env.agent_defaults()]
    harnesses = dict.fromkeys(_stem(agent.harness.id) for agent in agents)
    parts = (config.env.env_id, config.model.replace("/", "--"), "+".join(harnesses))
    return re.sub(r"[^\w.+-]", "-", "--".join(parts).lower())[:200] + f"--{new_id()[:8]}"


def _stem(plugin_id: str) -> str:
    return plugin_id.rpartition("/")[2].removesuffix(".py")


def resolved_settings(config: RunConfig) -> Json:
    """Every setting, in a form that `@ config.json` reads back with the same sampling layers."""
    settings: Json = config.model_dump(mode="json")
    settings["sampling"] = config.sampling.layer()
    for name in config.env.agent_defaults():
        agent: AgentConfig = getattr(config.env, name)
        saved = settings["env"][name]
        saved["sampling"] = agent.sampling_override
        if agent.client is not None:
            saved["client"] = agent.client.model_dump(mode="json", exclude_unset=True)
    hidden: Json = without_secrets(settings)
    return hidden


class RunWriter:
    """Holds the run's lock for as long as it is open."""

    def __init__(self, folder: RunFolder, settings: Json, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._rows: list[bytes] = []
        taken = InputError(f"{folder.path} already holds a run; choose another --run.name")
        try:
            folder.path.mkdir(parents=True, exist_ok=True)
            if folder.traces.exists() or folder.config.exists() or folder.journal.exists():
                raise taken
            self._journal = folder.journal.open("xb")
            fcntl.flock(self._journal, fcntl.LOCK_EX)
            self._traces = folder.traces.open("xb")
            text = jsonio.pretty(settings).encode(errors="backslashreplace")
            folder.config.write_bytes(scrubber.records(text) + b"\n")
        except OSError as error:
            raise InputError(f"can't write to {folder.path}: {error.strerror}; change -o") from None

    def add_row(self, row: Json) -> None:
        self._rows.append(jsonio.dumps(row))

    def write(self, events: list[Event]) -> None:
        # Rows first: once the journal calls an episode finished, its row is on disk.
        if self._rows:
            self._traces.write(self._scrubber.records(b"\n".join([*self._rows, b""])))
            self._traces.flush()
            self._rows.clear()
        self._journal.write(self._scrubber.records(encode_events(events)))
        self._journal.flush()

    def close(self) -> None:
        self._traces.close()
        self._journal.close()
