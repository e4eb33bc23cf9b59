"""What the machine allows with no program in the way, and the ceilings that this puts on cases."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from trial import Trial, output_of

MOST_MS = 150
RUNS = 3


@dataclass(frozen=True)
class Limit:
    title: str
    words: str  # for load/bare.c
    is_latency: bool = False


LIMITS = {
    "append": Limit("Appending 4 KiB, and `fdatasync`", "sync append 4096", True),
    "overwrite": Limit("The same over blocks already written", "sync overwrite 4096", True),
    "unix": Limit("A round trip on a Unix socket, on one core", "trips unix one", True),
    "unix-across": Limit("The same between two cores", "trips unix two", True),
    "tcp-across": Limit("The same with TCP", "trips tcp two", True),
    "udp-across": Limit("The same with UDP", "trips udp two", True),
    "unix-50": Limit("Echoes of 100 bytes, on 50 Unix sockets", "echoes unix 50 100"),
    "unix-batches": Limit("Echoes of 6,400 bytes, on the same", "echoes unix 50 6400"),
    "tcp-50": Limit("Echoes of 100 bytes, on 50 TCP connections", "echoes tcp 50 100"),
    "tcp-bulk": Limit("Echoes of 40,000 bytes, on 10 TCP connections", "echoes tcp 10 40000"),
    "datagrams": Limit("1,200-byte datagrams, one to a call", "datagrams single"),
    "segments": Limit("The same, sent with `UDP_SEGMENT`", "datagrams segmented"),
    "coalesced": Limit("And received with `UDP_GRO`", "datagrams coalesced"),
}


def measure(trial: Trial, name: str) -> dict[str, float]:
    """The best of a few runs, since whatever disturbs one can only slow it."""
    time_ms = min(trial.settings.measure_ms, MOST_MS)
    command = *trial.generator("bare"), trial.data, time_ms // 5, time_ms
    reports = [json.loads(output_of(*command, *LIMITS[name].words.split())) for _ in range(RUNS)]
    return {"per_s": max(report["items"] / report["seconds"] for report in reports)}


@dataclass(frozen=True)
class Ceiling:
    reason: str
    of: Callable[[Mapping[str, float]], float]  # the case's figure, from each limit's rate


def synced(rates: Mapping[str, float], in_flight: int, echoes: str) -> float:
    """Durable requests a second, if each sync covers all in flight and the sockets keep up."""
    return min(in_flight * rates["overwrite"], rates[echoes])


CEILINGS = {
    "jobs": Ceiling(
        "3 requests a job; 50 to a sync, or an echo each",
        lambda rates: synced(rates, 50, "unix-50") / 3,
    ),
    "jobs-pipelined": Ceiling(
        "3 requests a job; 64 to a sync", lambda rates: 64 * rates["overwrite"] / 3
    ),
    "memory": Ceiling(
        "2 requests an item; 64 to an echo", lambda rates: 64 * rates["unix-batches"] / 2
    ),
    "keyed": Ceiling("A round trip on one core", lambda rates: 1e6 / rates["unix"]),
    "topic": Ceiling("Each payload crosses TCP once", lambda rates: 2 * 400 * rates["tcp-bulk"]),
    "queue": Ceiling(
        "50 sends to a sync, or an echo each", lambda rates: synced(rates, 50, "tcp-50")
    ),
    "total": Ceiling(
        "12 payloads to a datagram, sent in segments to 2 members",
        lambda rates: 12 * rates["segments"] / 2,
    ),
    "total-latency": Ceiling("3 hops between cores", lambda rates: 1.5e6 / rates["udp-across"]),
    "cluster": Ceiling(
        "50 writes to a sync, or an echo each", lambda rates: synced(rates, 50, "tcp-50")
    ),
}
