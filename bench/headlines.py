"""How each case is named to a reader, and the ratio that it aims for."""

from typing import NamedTuple


class Headline(NamedTuple):
    work: str
    peer: str
    target: float | None = None


HEADLINES = {
    "jobs": Headline("Durable jobs, 50 clients", "Redis Streams, syncing every write", 2),
    "jobs-pipelined": Headline(
        "Durable jobs, 64 in flight", "Redis Streams, syncing every write", 3
    ),
    "memory": Headline("Write and take in memory", "Redis lists", 1.2),
    "keyed": Headline("Take by key among 100,000", "Ruby's Rinda", 1000),
    "topic": Headline("A topic with 10 subscribers", "NATS", 1.5),
    "selectors": Headline("A topic with 10,000 selectors", "ActiveMQ", 300),
    "queue": Headline("A persistent queue, 50 producers", "ActiveMQ", 10),
    "total": Headline("Total order among 3 members", "Corosync", 5),
    "total-jgroups": Headline("Total order among 3 members", "JGroups", 1.5),
    "total-loss": Headline("Total order at 5% loss", "Corosync, tuned for loss", 20),
    "total-latency": Headline("Total order, one at a time", "Corosync", 1.5),
    "cluster": Headline("Durable writes to 3 nodes", "etcd", 3),
    "cluster-kill": Headline("Failover from a killed leader", "etcd"),
    "cluster-silence": Headline("Failover from a silent leader", "etcd"),
    "work": Headline("A trivial command for each job", "xargs, which stores nothing"),
}


def headline(name: str, peer_name: str) -> Headline:
    return HEADLINES.get(name, Headline(name, peer_name))
