"""One run of one system: its folders, its processes, and what it measured."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hosts import PATIENCE_S, Word

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Settings:
    build: Path
    data: Path
    warm_up_ms: int
    measure_ms: int


@dataclass(frozen=True)
class Sample:
    items: int
    seconds: float
    syncs_per_request: float | None = None
    opening_seconds: float | None = None  # that it took to connect and subscribe

    @property
    def rate(self) -> float:
        return self.items / self.seconds


def output_of(*command: Word, timeout_s: float = PATIENCE_S, given: str | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, text=True, timeout=timeout_s, input=given)


class Trial:
    def __init__(self, settings: Settings, cleanup: ExitStack) -> None:
        self.settings = settings
        self.cleanup = cleanup
        self.program = settings.build / "runtime/program/muster"
        self.data = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=settings.data)))
        # Apart from the data, because a socket's path must be short.
        self.scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.socket = self.scratch / "socket"
        self.port: int | None = None

    def use_tcp(self) -> None:
        """Has server and generator meet at a free port on loopback, in place of the socket."""
        with socket.create_server((LOOPBACK, 0)) as holder:
            self.port = holder.getsockname()[1]

    @property
    def url(self) -> str:
        return f"tcp://{LOOPBACK}:{self.port}" if self.port else f"unix:{self.socket}"

    def server_accepts(self) -> bool:
        with socket.socket(socket.AF_INET if self.port else socket.AF_UNIX) as probe:
            return probe.connect_ex((LOOPBACK, self.port) if self.port else str(self.socket)) == 0

    def serve(self, *command: Word) -> subprocess.Popen[bytes]:
        """Starts a server for the rest of the trial, and waits until it listens."""
        log = self.scratch / "server.log"
        with log.open("a") as output:
            server = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output)
        self.cleanup.callback(server.wait)
        self.cleanup.callback(server.kill)
        deadline = time.monotonic() + PATIENCE_S
        while not self.server_accepts():
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"bench: {command[0]} did not start\n{log.read_text()}")
            time.sleep(0.01)
        return server

    def serve_muster(self, *, durable: bool) -> subprocess.Popen[bytes]:
        store: Word = self.data if durable else "--memory"
        return self.serve(self.program, "serve", store, "--listen", self.url)

    def stats(self) -> Any:
        return json.loads(output_of(self.program, "stats", "--url", self.url))

    @cached_property
    def key(self) -> Path:
        path = self.scratch / "key"
        output_of(self.program, "keygen", path)
        return path

    def generator(self, name: str) -> list[Word]:
        return [self.settings.build / "bench" / name]

    def load(self, generator: list[Word], *work: Word, least_warm_up_ms: int = 0) -> Sample:
        """Runs a load generator, which fails unless every item arrived."""
        times_ms = max(self.settings.warm_up_ms, least_warm_up_ms), self.settings.measure_ms
        timeout_s = sum(times_ms) / 1000 + PATIENCE_S
        place = self.url if self.port else self.socket
        report = output_of(*generator, place, *times_ms, *work, timeout_s=timeout_s)
        return Sample(**json.loads(report))


@contextmanager
def new_trial(settings: Settings) -> Iterator[Trial]:
    with ExitStack() as cleanup:
        yield Trial(settings, cleanup)
