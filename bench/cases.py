"""The cases: each gives Muster and one peer the same work."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import cluster_systems
import group_systems
import systems
import workers
from trial import Sample, Trial


@dataclass(frozen=True)
class Case:
    muster: Callable[[Trial], Sample]
    peer: Callable[[Trial], Sample]
    peer_name: str
    packages: tuple[str, ...]  # Debian's, for the peer
    unit: str
    is_latency: bool = False  # then the figure is the time for an item, not items per second
    unpacked: tuple[str, ...] = ()  # packages that would start a service if they were installed

    def figure(self, sample: Sample) -> float:
        ticks_per_second = 1e3 if self.unit.startswith("ms") else 1e6
        return ticks_per_second / sample.rate if self.is_latency else sample.rate

    def ratio(self, muster: float, peer: float) -> float:
        """Above 1 where Muster is better."""
        return peer / muster if self.is_latency else muster / peer


def cycle(kind: str, peer_name: str, *, clients: int, in_flight: int, durable: bool) -> Case:
    work = kind, clients, in_flight
    return Case(
        muster=lambda trial: systems.muster(trial, "cycle-muster", *work, durable=durable),
        peer=lambda trial: systems.redis(trial, *work, durable=durable),
        peer_name=peer_name,
        packages=("redis-tools", "libhiredis-dev"),
        unit=f"{kind}/s",
    )


def keyed(*, population: int) -> Case:
    return Case(
        muster=lambda trial: systems.muster(trial, "keyed-muster", population, durable=False),
        peer=lambda trial: systems.rinda(trial, population),
        peer_name="Rinda",
        packages=("ruby",),
        unit="us/take",
        is_latency=True,
    )


def topic(*, subscribers: int, window: int) -> Case:
    work = "topic", 1, subscribers, subscribers, window
    return Case(
        muster=lambda trial: systems.muster_flow(trial, *work),
        peer=lambda trial: systems.nats(trial, *work),
        peer_name="NATS",
        packages=("libnats-dev",),
        unpacked=("nats-server",),
        unit="deliveries/s",
    )


def jms(kind: str, *, producers: int, consumers: int, connections: int, window: int) -> Case:
    work = kind, producers, consumers, connections, window
    return Case(
        muster=lambda trial: systems.muster_flow(trial, *work),
        peer=lambda trial: systems.activemq(trial, *work),
        peer_name="ActiveMQ",
        packages=("default-jdk-headless", "libactivemq-java"),
        unit="messages/s",
    )


def total(work: group_systems.Work) -> Case:
    return Case(
        muster=lambda trial: group_systems.muster(trial, work),
        peer=lambda trial: group_systems.corosync(trial, work),
        peer_name="Corosync",
        packages=("nftables", "libcpg-dev"),
        unpacked=("corosync",),
        unit="us/message" if work.is_latency else "deliveries/s",
        is_latency=work.is_latency,
    )


def total_jgroups(work: group_systems.Work) -> Case:
    return Case(
        muster=lambda trial: group_systems.muster(trial, work),
        peer=lambda trial: group_systems.jgroups(trial, work),
        peer_name="JGroups",
        packages=("nftables", "default-jdk-headless", "maven"),
        unit="deliveries/s",
    )


def cluster(work: cluster_systems.Work) -> Case:
    return Case(
        muster=lambda trial: cluster_systems.muster(trial, work),
        peer=lambda trial: cluster_systems.etcd(trial, work),
        peer_name="etcd",
        packages=("nftables", "openssl"),
        unpacked=("etcd-server",),
        unit="ms/failover" if work.fault else "writes/s",
        is_latency=work.fault is not None,
    )


def commands(*, at_once: int) -> Case:
    return Case(
        muster=lambda trial: workers.muster(trial, at_once),
        peer=lambda trial: workers.xargs(trial, at_once),
        peer_name="xargs",
        packages=("findutils",),
        unit="commands/s",
    )


CASES = {
    "jobs": cycle("jobs", "Redis Streams", clients=50, in_flight=1, durable=True),
    "jobs-pipelined": cycle("jobs", "Redis Streams", clients=1, in_flight=64, durable=True),
    "memory": cycle("items", "Redis lists", clients=50, in_flight=64, durable=False),
    "keyed": keyed(population=100_000),
    "topic": topic(subscribers=10, window=4_000),
    "selectors": jms("selectors", producers=1, consumers=10_000, connections=10, window=1_000),
    "queue": jms("queue", producers=50, consumers=10, connections=10, window=10_000),
    "total": total(group_systems.Work(in_flight=4_000)),
    "total-jgroups": total_jgroups(group_systems.Work(in_flight=4_000)),
    "total-loss": total(group_systems.Work(in_flight=4_000, loss_percent=5)),
    "total-latency": total(group_systems.Work(in_flight=1)),
    "cluster": cluster(cluster_systems.Work(clients=50)),
    "cluster-kill": cluster(cluster_systems.Work(clients=3, fault="kill")),
    "cluster-silence": cluster(cluster_systems.Work(clients=3, fault="silence")),
    "work": commands(at_once=len(os.sched_getaffinity(0))),
}
