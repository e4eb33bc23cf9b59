"""How to run a cluster of each system, a node to a host, and write to it from one more host."""

import json
import re
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clusters import PEER_PORT, Cluster, MusterCluster
from hosts import PATIENCE_S, Host, Network, Word, new_network
from trial import Sample, Trial

NODES = 3


@dataclass(frozen=True)
class Work:
    clients: int
    fault: Literal["kill", "silence"] | None = None  # what befalls the leader


class EtcdCluster(Cluster):
    """All nodes and clients prove themselves with one certificate, as Muster's do with one key."""

    scheme = "https"

    def __init__(self, hosts: Sequence[Host], folder: Path, build: Path) -> None:
        super().__init__(hosts, folder)
        self.program = build / "peers/etcd-server/usr/bin/etcd"
        self.key, self.certificate = folder / "key", folder / "key.crt"
        names = ",".join(f"IP:{host.ipv4}" for host in hosts)
        hosts[0].run(
            *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
            *("-noenc", "-subj", "/CN=bench", "-addext", f"subjectAltName={names}"),
            *("-keyout", self.key, "-out", self.certificate),
        )

    def command(self, host: Host) -> list[Word]:
        peers = {node.ipv4: f"https://{node.ipv4}:{PEER_PORT}" for node in self.hosts}
        settings: dict[str, Word] = {
            "name": host.ipv4,
            "data-dir": self.data(host),
            "initial-cluster": ",".join(f"{name}={url}" for name, url in peers.items()),
            "listen-peer-urls": peers[host.ipv4],
            "initial-advertise-peer-urls": peers[host.ipv4],
            "listen-client-urls": self.urls(host),
            "advertise-client-urls": self.urls(host),
            "enable-grpc-gateway": "false",
        }
        for side in "", "peer-":
            settings[f"{side}key-file"] = self.key
            settings[f"{side}cert-file"] = settings[f"{side}trusted-ca-file"] = self.certificate
            settings[f"{side}client-cert-auth"] = "true"
        return [self.program, *(f"--{name}={value}" for name, value in settings.items())]

    def role(self, host: Host) -> str:
        log = self.log(host).read_text()
        roles = re.findall(r"became (\w+) at term", log)
        return str(roles[-1]) if "ready to serve client requests" in log else "waiting"


def load(trial: Trial, network: Network, cluster: Cluster, generator: str, work: Work) -> Sample:
    cluster.start(*cluster.hosts)
    cluster.leader()
    times_ms = trial.settings.warm_up_ms, trial.settings.measure_ms
    kind = "failover" if work.fault else "rate"
    words = cluster.urls(), *times_ms, kind, work.clients, cluster.key
    writer = network.hosts[NODES].start(*trial.generator(generator), *words)
    assert writer.stdout
    if work.fault and writer.stdout.readline():
        strike = cluster.kill if work.fault == "kill" else network.unplug
        strike(cluster.leader())
        writer.send_signal(signal.SIGUSR1)
    report, _ = writer.communicate(timeout=sum(times_ms) / 1000 + PATIENCE_S)
    if writer.returncode != 0:
        sys.exit(f"bench: {generator} failed\n{cluster}")
    return Sample(**json.loads(report))


def muster(trial: Trial, work: Work) -> Sample:
    network = trial.cleanup.enter_context(new_network(NODES + 1))
    cluster = MusterCluster(network.hosts[:NODES], trial.data, trial.settings.build)
    return load(trial, network, cluster, "writes-muster", work)


def etcd(trial: Trial, work: Work) -> Sample:
    network = trial.cleanup.enter_context(new_network(NODES + 1))
    cluster = EtcdCluster(network.hosts[:NODES], trial.data, trial.settings.build)
    return load(trial, network, cluster, "writes-etcd", work)
