"""How to run a group of each system, a member to a host, and put it under load."""

import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clusters import PEER_PORT
from hosts import PATIENCE_S, Host, Network, Word, new_network
from systems import JVM_WARM_UP_MS, SOURCES, java
from trial import Sample, Trial

Report = dict[str, Any]  # a member's, as total.c prints it

# The token's timeout stays at its default: with a short one, loss alone breaks up the ring.
COROSYNC_TUNED_FOR_LOSS: dict[str, Word] = {
    # A lost token stops the ring until it is sent again. It accepts nothing under 30 ms.
    "token_retransmit": 30,
    "hold": 24,
    # Ask for a lost packet on the token's first pass, not its fifth, and do not rest meanwhile.
    "miss_count_const": 1,
    "cancel_token_hold_on_retransmit": "yes",
    # A packet is lost with any of its datagrams, so make them small, and send more on each pass.
    "netmtu": 4200,
    "window_size": 300,
    "max_messages": 60,
}


@dataclass(frozen=True)
class Work:
    in_flight: int  # messages that a sender has sent and not yet delivered
    loss_percent: int = 0
    members: int = 3

    @property
    def is_latency(self) -> bool:
        return self.in_flight == 1

    def pin(self, member: int) -> list[Word]:
        """What keeps a host's processes on one core, where the time to wake another would count."""
        cores = sorted(os.sched_getaffinity(0))
        return ["taskset", "--cpu-list", cores[member % len(cores)]] if self.is_latency else []


def agreed_sample(reports: list[Report]) -> Sample:
    """The slowest sender's figure, if all the members delivered the same messages in one order."""
    if len({(report["delivered"], report["order"]) for report in reports}) != 1:
        sys.exit(f"bench: the members did not deliver the same sequence: {reports}")
    samples = [Sample(report["items"], report["seconds"]) for report in reports if report["sent"]]
    return min(samples, key=lambda sample: sample.rate)


def load(
    trial: Trial,
    network: Network,
    work: Work,
    generator: list[Word],
    words: list[list[Word]],
    least_warm_up_ms: int = 0,
) -> list[Report]:
    """Runs a load generator on each host, with that host's `words` for its client."""
    network.lose(work.loss_percent)
    times_ms = max(trial.settings.warm_up_ms, least_warm_up_ms), trial.settings.measure_ms
    members = [
        host.start(
            *work.pin(i), *generator, i + 1, work.members, *times_ms, work.in_flight, *words[i]
        )
        for i, host in enumerate(network.hosts)
    ]
    deadline = time.monotonic() + sum(times_ms) / 1000 + PATIENCE_S
    while (statuses := {member.poll() for member in members}) != {0}:
        if statuses - {0, None} or time.monotonic() > deadline:
            sys.exit(f"bench: {generator[-1]} failed or did not finish")
        time.sleep(0.1)
    return [json.loads(member.communicate()[0]) for member in members]


def load_muster(trial: Trial, network: Network, work: Work) -> list[Report]:
    founder, *joiners = [f"{host.ipv4}:{PEER_PORT}" for host in network.hosts]
    words: list[list[Word]] = [[trial.key, founder]]
    words += [[trial.key, joiner, founder] for joiner in joiners]
    return load(trial, network, work, trial.generator("total-muster"), words)


def muster(trial: Trial, work: Work) -> Sample:
    network = trial.cleanup.enter_context(new_network(work.members))
    return agreed_sample(load_muster(trial, network, work))


def jgroups(trial: Trial, work: Work) -> Sample:
    network = trial.cleanup.enter_context(new_network(work.members))
    generator = java("TotalJGroups.java", [trial.settings.build / "peers/jgroups/jgroups.jar"])
    words: list[list[Word]] = [[SOURCES / "jgroups.xml"]] * work.members
    return agreed_sample(load(trial, network, work, generator, words, JVM_WARM_UP_MS))


def section(title: str, *inner: str, **settings: Word) -> str:
    lines = [f"{key}: {value}" for key, value in settings.items()]
    return "\n".join([f"{title} {{", *lines, *inner, "}\n"])


def corosync_configuration(network: Network, work: Work) -> str:
    tuning = COROSYNC_TUNED_FOR_LOSS if work.loss_percent else {}
    nodes = [
        section("node", nodeid=i + 1, name=f"bench-{i + 1}", ring0_addr=host.ipv4)
        for i, host in enumerate(network.hosts)
    ]
    return (
        section("totem", version=2, cluster_name="bench", transport="knet", **tuning)
        + section("system", sched_rr="no", move_to_root_cgroup="no", state_dir="/run")
        + section("logging", to_stderr="yes", to_syslog="no", to_logfile="no")
        + section("quorum", provider="corosync_votequorum")
        + section("nodelist", *nodes)
    )


def start_corosync(trial: Trial, host: Host, pin: list[Word], configuration: Path) -> Path:
    """Returns the daemon's log. Its lock, state and shared memory are private to the host."""
    for folder in "/run", "/dev/shm":
        host.run("mount", "--no-mtab", "--types", "tmpfs", "tmpfs", folder)
    program = trial.settings.build / "peers/corosync/usr/sbin/corosync"
    log = trial.scratch / f"{host.ipv4}.log"
    with log.open("w") as output:
        host.start(*pin, program, "-f", "-c", configuration, stdout=output, stderr=output)
    return log


def corosync_is_ready(log: str, members: int) -> bool:
    """It has all members, and has measured its links: until then it sends small packets."""
    links = range(1, members + 1)
    measured = sum(f"PMTUD link change for host: {node} " in log for node in links)
    return f"Members[{members}]" in log and measured == members - 1


def corosync(trial: Trial, work: Work) -> Sample:
    network = trial.cleanup.enter_context(new_network(work.members))
    configuration = trial.scratch / "corosync.conf"
    configuration.write_text(corosync_configuration(network, work))
    logs = [
        start_corosync(trial, host, work.pin(i), configuration)
        for i, host in enumerate(network.hosts)
    ]
    deadline = time.monotonic() + PATIENCE_S
    for log in logs:
        while not corosync_is_ready(log.read_text(), work.members):
            if time.monotonic() > deadline:
                sys.exit(f"bench: Corosync did not form its ring\n{log.read_text()}")
            time.sleep(0.05)
    generator = trial.generator("total-corosync")
    return agreed_sample(load(trial, network, work, generator, [[]] * work.members))
