"""Latency at half of the peak, as `muster bench` measures it."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from clusters import PEER_PORT, MusterCluster
from hosts import PATIENCE_S, Word, new_network
from machine import stolen_s
from trial import Trial, output_of

NODES = MEMBERS = 3


def bench(trial: Trial, *words: Word) -> list[Word]:
    return [trial.program, "bench", "--quiet", "--time", f"{trial.settings.measure_ms}ms", *words]


def patience_s(trial: Trial) -> float:
    return 2 * trial.settings.measure_ms / 1000 + PATIENCE_S


def on_node(trial: Trial, *words: Word, durable: bool = True, tcp: bool = False) -> str:
    if tcp:
        trial.use_tcp()
    trial.serve_muster(durable=durable)
    return output_of(*bench(trial, *words, "--url", trial.url), timeout_s=patience_s(trial))


def in_group(trial: Trial) -> str:
    hosts = trial.cleanup.enter_context(new_network(MEMBERS)).hosts
    addresses = [f"{host.ipv4}:{PEER_PORT}" for host in hosts]
    words = bench(
        trial, "group", "--key-file", trial.key, "--roster", ",".join(addresses), "--bind"
    )
    members = [host.start(*words, address) for host, address in zip(hosts, addresses, strict=True)]
    return min(member.communicate(timeout=patience_s(trial))[0] for member in members)


def on_cluster(trial: Trial) -> str:
    *hosts, outside = trial.cleanup.enter_context(new_network(NODES + 1)).hosts
    cluster = MusterCluster(hosts, trial.data, trial.settings.build)
    cluster.start(*hosts)
    url = cluster.urls(cluster.leader())
    clients = outside.start(*bench(trial, "jobs", "--url", url, "--key-file", cluster.key))
    return clients.communicate(timeout=patience_s(trial))[0]


@dataclass(frozen=True)
class Tail:
    title: str
    run: Callable[[Trial], str]  # returns what `muster bench` printed


TAILS = {
    "jobs": Tail("Durable jobs", lambda trial: on_node(trial, "jobs")),
    "memory": Tail(
        "Write and take in memory",
        lambda trial: on_node(trial, "tuples", "--in-flight", 64, durable=False),
    ),
    "topic": Tail("A topic", lambda trial: on_node(trial, "topic", tcp=True)),
    "queue": Tail("A persistent queue", lambda trial: on_node(trial, "queue", tcp=True)),
    "total": Tail("Total order", in_group),
    "cluster": Tail("Jobs on a cluster", on_cluster),
}


def measure(trial: Trial, name: str) -> dict[str, float]:
    began_s, stolen_before_s = time.monotonic(), stolen_s()
    lines = [json.loads(line) for line in TAILS[name].run(trial).splitlines()]
    if len(lines) != 2:
        sys.exit(f"bench: the tail of {name} could not be measured")
    stolen = 100 * (stolen_s() - stolen_before_s) / (time.monotonic() - began_s)
    half = lines[1]
    if half["unsent"]:
        sys.exit(f"bench: {name} could not keep up half of its peak, so it has no true tail")
    figures = {key.replace("_us", "_ms"): half[key] / 1000 for key in half if key.endswith("_us")}
    return {"rate": half["rate"], "stolen_percent": stolen, **figures}
