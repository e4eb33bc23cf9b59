"""How a group's figures change with the number of its members."""

import json

from group_systems import Work, agreed_sample, load_muster
from hosts import new_network
from trial import Sample, Trial, output_of

ALL_IN_FLIGHT = 12_000  # as in the case `total`


def run(trial: Trial, work: Work) -> tuple[Sample, float]:
    """The sample, and the datagrams for each message over the whole run, joining included."""
    with new_network(work.members) as network:
        reports = load_muster(trial, network, work)
        datagrams = sum(host.packets_sent() for host in network.hosts)
    return agreed_sample(reports), datagrams / reports[0]["delivered"]


def members(trial: Trial, count: int) -> dict[str, float]:
    busy, busy_datagrams = run(trial, Work(in_flight=ALL_IN_FLIGHT // count, members=count))
    lone, lone_datagrams = run(trial, Work(in_flight=1, members=count))
    return {
        "messages_per_s": busy.rate,
        "deliveries_per_s": count * busy.rate,
        "busy_datagrams": busy_datagrams,
        "latency_us": lone.seconds * 1e6,
        "lone_datagrams": lone_datagrams,
    }


def simulated_members(trial: Trial, count: int) -> dict[str, float]:
    return dict(json.loads(output_of(trial.settings.build / "tests/groups/traffic", count)))
