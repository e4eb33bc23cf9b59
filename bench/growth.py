"""How one node grows: with its tuples, backlogs, subscriptions, clients and payloads."""

import json
import resource
import time
from pathlib import Path

from hosts import Word
from trial import Trial, output_of

CHORE_PATIENCE_S = 600
CONNECTING_MS_PER_CLIENT = 0.2
SETTLING_S_PER_TUPLE = 8e-7  # a virtual machine stalls while it returns a killed node's memory
PAYLOAD_BYTES = 100
BYTES_IN_FLIGHT = 8 << 20


class Node:
    def __init__(self, trial: Trial, *, durable: bool) -> None:
        self.trial, self.durable = trial, durable
        self.loop_wait_ms = 0.0  # the longest of any request that needs no disk, in any chore
        self.start()
        self.empty_bytes = self.resident_bytes("VmRSS")

    def start(self) -> None:
        """Returns once the node has answered a request."""
        self.process = self.trial.serve_muster(durable=self.durable)
        self.tuples = self.trial.stats()["tuples"]

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> float:
        """Kills it, and returns the seconds that the next one takes to start."""
        self.stop()
        began = time.monotonic()
        self.start()
        return time.monotonic() - began

    def resident_bytes(self, key: str) -> int:
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key)) * 1024

    def gained_bytes(self, *, at_peak: bool = False) -> int:
        return self.resident_bytes("VmHWM" if at_peak else "VmRSS") - self.empty_bytes

    def chore(self, name: str, population: int) -> dict[str, float]:
        """Its time, and the longest that any request of the probes waited meanwhile."""
        words = *self.trial.generator("chore-muster"), self.trial.socket, name, population
        report = json.loads(output_of(*words, timeout_s=CHORE_PATIENCE_S))
        self.loop_wait_ms = max(self.loop_wait_ms, report["transient_ms"])
        return {
            f"{name}_s": report["seconds"],
            f"{name}_wait_ms": max(report["transient_ms"], report["durable_ms"]),
        }


def tuples(trial: Trial, population: int) -> dict[str, float]:
    node = Node(trial, durable=True)
    figures = node.chore("fill", population)
    figures["bytes_each"] = node.gained_bytes() / population
    figures["take_us"] = 1e6 / trial.load(trial.generator("keyed-muster"), population).rate
    figures |= node.chore("views", population) | node.chore("snapshot", population)
    figures["restart_s"] = node.restart()
    if node.tuples != population:
        raise OSError(f"{node.tuples} of {population} tuples were there after a restart")
    time.sleep(population * SETTLING_S_PER_TUPLE)
    for name in "index", "drain":
        figures |= node.chore(name, population)
    return figures | {"loop_wait_ms": node.loop_wait_ms, "drained_mib": node.gained_bytes() / 2**20}


def backlogs(trial: Trial, population: int) -> dict[str, float]:
    node = Node(trial, durable=True)
    figures = node.chore("queue", population) | node.chore("temporary", population)
    return figures | {"loop_wait_ms": node.loop_wait_ms}


def subscriptions(trial: Trial, count: int) -> dict[str, float]:
    figures = {}
    for kind in "selectors", "ranges":
        trial.use_tcp()
        node = Node(trial, durable=False)
        work = kind, 1, count, min(count, 10), 1_000
        sample = trial.load(trial.generator("flow-muster"), *work)
        figures[f"{kind}_per_s"] = sample.rate
        figures[f"{kind}_subscribe_s"] = sample.opening_seconds or 0
        figures[f"{kind}_mib"] = node.gained_bytes(at_peak=True) / 2**20
        node.stop()
    return figures


def cycle(trial: Trial, *work: Word, connections: int = 1) -> float:
    connecting_ms = round(connections * CONNECTING_MS_PER_CLIENT)
    generator = trial.generator("cycle-muster")
    return trial.load(generator, "items", *work, least_warm_up_ms=connecting_ms).rate


def clients(trial: Trial, count: int) -> dict[str, float]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    node = Node(trial, durable=False)
    return {
        "items_per_s": cycle(trial, count, 1, connections=count),
        "mib": node.gained_bytes(at_peak=True) / 2**20,
        "beside_idle_per_s": cycle(trial, 1, 1, PAYLOAD_BYTES, count, connections=count),
    }


def payloads(trial: Trial, size: int) -> dict[str, float]:
    figures = {}
    for kind in "durable", "memory":
        node = Node(trial, durable=kind == "durable")
        items_per_s = cycle(trial, 1, min(64, BYTES_IN_FLIGHT // size), size)
        figures[f"{kind}_per_s"] = items_per_s
        figures[f"{kind}_mib_per_s"] = items_per_s * size / 2**20
        node.stop()
    return figures
