"""Workers on a Ray cluster.

Each actor only looks after an ordinary worker process on its node. So the env's code has a main
thread of its own, and the actor still answers while that code is stuck.
"""

import asyncio
import logging
import math
import os
import shutil
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from vf_engine.errors import InputError
from vf_engine.events.records import SourceFile
from vf_engine.run.hosting.env import EnvSummary
from vf_engine.run.workers.machines import Machines, WorkerFailedToStart
from vf_engine.run.workers.messages import Load
from vf_engine.run.workers.process import Connection, Death, Stall, WorkerProcess, print_line
from vf_engine.run.workers.shipping import Shipment

_CONNECT_SECONDS = 8
_UPLOAD_BYTES_A_SECOND = 1 << 20


class WorkerActor:
    async def start(self, variables: dict[str, str]) -> tuple[str, int, str]:
        """The variables come as a call's arguments, because Ray logs those of a runtime_env."""
        loop = asyncio.get_running_loop()
        self._printed: asyncio.Queue[bytes] = asyncio.Queue()
        # What it prints may hold a key, so it goes to the run and not to the node's logs.
        self._worker = WorkerProcess(
            variables=variables,
            printed=lambda line: loop.call_soon_threadsafe(self._printed.put_nowait, line),
        )
        _, pid = await self._worker.open()
        return ray.util.get_node_ip_address(), pid, os.getcwd()

    async def send(self, data: bytes) -> None:
        self._worker.send(data)

    async def receive(self) -> bytes:
        return await self._worker.receive()

    async def printed(self) -> list[bytes]:
        """The last is empty once there will be no more."""
        first = await self._printed.get()
        return [first, *(self._printed.get_nowait() for _ in range(self._printed.qsize()))]

    async def stall(self) -> Stall | None:
        return await self._worker.stall()

    async def kill(self) -> None:
        self._worker.kill()

    async def close(self) -> Death:
        death = await self._worker.close()
        self._printed.put_nowait(b"")
        return death


class ActorConnection:
    def __init__(self, actor: Any, host: str, pid: int) -> None:
        self._actor = actor
        self._place = host, pid
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
        self._sending = asyncio.create_task(self._send_in_order())
        self._printing = asyncio.create_task(self._copy_output())

    async def open(self) -> tuple[str, int]:
        return self._place

    def send(self, data: bytes) -> None:
        self._unsent.put_nowait(data)

    async def _send_in_order(self) -> None:
        """Ray may start an async actor's calls in any order."""
        with suppress(RayError):
            while True:
                first = await self._unsent.get()
                rest = [self._unsent.get_nowait() for _ in range(self._unsent.qsize())]
                await self._actor.send.remote(b"".join([first, *rest]))

    async def _copy_output(self) -> None:
        with suppress(RayError):
            while True:
                lines = await self._actor.printed.remote()
                print_line(b"".join(lines))
                if not lines[-1]:
                    return

    async def receive(self) -> bytes:
        with suppress(RayError):
            data: bytes = await self._actor.receive.remote()
            return data
        return b""

    async def let_gather(self, seconds: float) -> None:
        """It does so while each call travels."""

    async def stall(self) -> Stall | None:
        with suppress(RayError):
            stall: Stall | None = await self._actor.stall.remote()
            return stall
        return None

    def kill(self) -> None:
        self._actor.kill.remote()

    async def close(self) -> Death:
        self._sending.cancel()
        death = Death(f"was lost with its node, {self._place[0]}", [], [])
        with suppress(RayError):
            death = await self._actor.close.remote()
        await self._printing
        ray.kill(self._actor)
        return death


class Cluster(Machines):
    is_local = False

    def __init__(self, address: str, env: EnvSummary, load: Load) -> None:
        """Raises InputError."""
        if ray.is_initialized():
            raise InputError("Ray is already connected here, so the env's code can't be shipped")
        self._shipment = Shipment(env, load)
        self._shipped = Path(tempfile.mkdtemp(prefix="vf-shipped-"))
        try:
            self._shipment.copy_to(self._shipped)
            _connect(address, self._shipped)
            cpus = int(ray.available_resources().get("CPU", 0))
            if not cpus:
                raise InputError(f"--ray {address}: the cluster has no free CPU")
        except BaseException:
            self.close()
            raise
        nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
        self.usual_workers = min(nodes, cpus)
        # More workers than CPUs share them, rather than wait for ever.
        share = 1 / math.ceil((env.options.workers or 1) / cpus)
        self._actor_class = ray.remote(num_cpus=share, scheduling_strategy="SPREAD")(WorkerActor)

    async def new_worker(self, sources: list[SourceFile]) -> tuple[Connection, Load]:
        """It waits until some node has room."""
        actor: Any = self._actor_class.remote()
        try:
            host, pid, folder = await actor.start.remote(self._shipment.variables)
        except RayError as error:
            raise WorkerFailedToStart(
                f"Ray could not start a worker; each node needs vf-tui[ray], in this version: "
                f"{str(error).strip().rpartition(chr(10))[2]}"
            ) from None
        load = self._shipment.load_from(Path(folder), self._shipped)
        return ActorConnection(actor, host, pid), load

    def close(self) -> None:
        shutil.rmtree(self._shipped, ignore_errors=True)
        if ray.is_initialized():
            ray.shutdown()


def _connect(address: str, folder: Path) -> None:
    """Ray itself goes on trying for minutes. Raises InputError."""
    connected: Future[object] = Future()

    def connect() -> None:
        try:
            connected.set_result(
                ray.init(
                    address,
                    runtime_env={"working_dir": str(folder)},
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
            )
        except Exception as error:
            connected.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    size = sum(file.stat().st_size for file in folder.rglob("*"))
    try:
        connected.result(_CONNECT_SECONDS + size / _UPLOAD_BYTES_A_SECOND)
    except TimeoutError:
        raise InputError(f"--ray {address}: no Ray cluster answered there") from None
    except Exception as error:
        raise InputError(f"--ray {address}: {error}") from None
