"""The curves: each gives Muster's figures against one quantity that grows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import group_growth
import growth
import limits
import tails
import workers
from trial import Trial


@dataclass(frozen=True)
class Curve:
    x_name: str  # as a column's heading, such as "Tuples"
    xs: Sequence[int] | Sequence[str]
    measure: Callable[[Trial, Any], Mapping[str, float]]  # one point's figures, by name
    packages: tuple[str, ...] = ()  # Debian's
    unpacked: tuple[str, ...] = ()
    runs: int = 1  # of each point. A figure is the median of its runs
    headings: Mapping[str, str] = field(default_factory=dict)  # of the figures in its table
    charted: Mapping[str, str] = field(default_factory=dict)  # titles in the chart of growth


CURVES = {
    "limits": Curve("Limit", tuple(limits.LIMITS), limits.measure),
    "tails": Curve(
        "Work",
        tuple(tails.TAILS),
        tails.measure,
        packages=("nftables",),
        runs=3,
        headings={
            "rate": "Items/s",
            "p50_ms": "p50, ms",
            "p99_ms": "p99",
            "p999_ms": "p99.9",
            "late_p50_ms": "The generator's lateness: p50",
            "late_p999_ms": "p99.9",
            "stolen_percent": "Time stolen by the host, %",
        },
    ),
    "workers": Curve(
        "Commands at once",
        (1, 2, 4, 16),
        workers.side_by_side,
        runs=3,
        headings={
            "muster_per_s": "`muster work`, commands/s",
            "xargs_per_s": "`xargs -P`",
        },
    ),
    "tuples": Curve(
        "Tuples",
        (1_000, 10_000, 100_000, 1_000_000, 10_000_000),
        growth.tuples,
        headings={
            "bytes_each": "Bytes each",
            "take_us": "Keyed take, µs",
            "restart_s": "Restart, s",
            "fill_wait_ms": "Longest wait in filling, ms",
            "snapshot_wait_ms": "In a snapshot",
            "index_wait_ms": "In an index build",
            "views_wait_ms": "In dropping views",
            "drain_wait_ms": "In draining",
            "loop_wait_ms": "Of a request that needs no disk",
            "drained_mib": "Memory once drained, MiB",
        },
        charted={
            "take_us": "A take by key, µs",
            "bytes_each": "Bytes for each tuple",
            "restart_s": "Restart, s",
        },
    ),
    "backlogs": Curve(
        "Messages",
        (10_000, 100_000, 2_000_000),
        growth.backlogs,
        headings={
            "queue_wait_ms": "Longest wait as a queue is filled and deleted, ms",
            "temporary_wait_ms": "A temporary queue",
            "loop_wait_ms": "Of a request that needs no disk",
        },
    ),
    "subscriptions": Curve(
        "Subscriptions",
        (1, 100, 10_000, 100_000),
        growth.subscriptions,
        headings={
            "selectors_per_s": "Messages/s, by equality",
            "ranges_per_s": "By range",
            "selectors_subscribe_s": "Subscribing, s",
            "selectors_mib": "Memory, MiB",
        },
        charted={"selectors_per_s": "Messages/s, with selectors"},
    ),
    "clients": Curve(
        "Clients",
        (1, 10, 100, 1_000, 5_000),
        growth.clients,
        headings={
            "items_per_s": "Items/s",
            "mib": "Memory, MiB",
            "beside_idle_per_s": "One client's items/s, beside as many idle ones",
        },
        charted={"items_per_s": "Items/s, in memory"},
    ),
    "payloads": Curve(
        "Bytes",
        (10, 100, 1 << 10, 1 << 14, 1 << 17, 1 << 20),
        growth.payloads,
        headings={
            "durable_per_s": "Durable items/s",
            "durable_mib_per_s": "MiB/s",
            "memory_per_s": "In memory, items/s",
            "memory_mib_per_s": "MiB/s",
        },
        charted={"durable_mib_per_s": "Durable MiB/s"},
    ),
    "members": Curve(
        "Members",
        (3, 5, 8, 12, 16),
        group_growth.members,
        packages=("nftables",),
        headings={
            "messages_per_s": "Messages/s",
            "deliveries_per_s": "Deliveries/s, at all members",
            "busy_datagrams": "Datagrams per message",
            "latency_us": "One at a time, µs",
            "lone_datagrams": "Its datagrams",
        },
        charted={
            "deliveries_per_s": "Deliveries/s, in total order",
            "latency_us": "A lone message, µs",
        },
    ),
    "simulated-members": Curve(
        "Members",
        (3, 4, 5, 8, 16, 32, 64),
        group_growth.simulated_members,
        packages=("libcmocka-dev",),
        headings={
            "busy_datagrams": "Datagrams per message, all sending",
            "lone_datagrams": "One at a time",
            "hops": "Its hops",
            "heartbeats_per_s": "Heartbeats/s",
        },
        charted={"lone_datagrams": "A lone message's datagrams"},
    ),
}
