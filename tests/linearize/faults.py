"""What can befall a cluster. Each fault is a context, and leaving it mends the fault."""

import shutil
import signal
import struct
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from operator import add

from clusters import MusterCluster

DAY_S = 24 * 3600


class ShimmedCluster(MusterCluster):
    """Its nodes reach their clocks and disks through shim.c."""

    def __init__(self, hosts, folder, build):
        super().__init__(hosts, folder, build)
        self.shim = build / "tests/linearize/libshim.so"
        self.settings = {host: folder / f"{host.ipv4}.shim" for host in hosts}
        for settings in self.settings.values():
            settings.write_bytes(struct.pack("qqq", 0, 0, 0))

    def command(self, host):
        variables = f"LD_PRELOAD={self.shim}", f"MUSTER_SHIM={self.settings[host]}"
        return ["env", *variables, *super().command(host)]

    def add_to_shim(self, host, wall_s=0, monotonic_s=0, write_ms=0):
        with self.settings[host].open("r+b") as settings:
            old = struct.unpack("qqq", settings.read())
            settings.seek(0)
            settings.write(struct.pack("qqq", *map(add, old, (wall_s, monotonic_s, write_ms))))

    def check_shim(self):
        """A library that cannot be preloaded is passed over, with only a warning."""
        host = self.leader()
        self.add_to_shim(host, monotonic_s=DAY_S)
        if self.stats(host)["uptime_ms"] < DAY_S * 1000:
            raise OSError(f"{self.shim} has no effect on the nodes")


class Faults:
    def __init__(self, network, cluster, clients, random):
        self.network, self.cluster, self.clients, self.random = network, cluster, clients, random
        self.of_network = [self.partition, self.rejection, self.deafness, self.loss]
        self.of_nodes = [self.kill, self.outage, self.wipe, self.pause, self.stall, self.clocks]
        self.deck = []
        self.struck = Counter()

    def __str__(self):
        return ", ".join(f"{n} {name}" for name, n in sorted(self.struck.items()))

    def strike(self):
        """Returns once the fault is mended and the clients are served again."""
        self.strike_and_mend()
        mended = time.monotonic()
        self.clients.wait_for_service()
        print(f", and all served {time.monotonic() - mended:.1f} s after", file=sys.stderr)

    def strike_and_mend(self):
        """Deals every kind in turn, some with one of the other sort on top."""
        if not self.deck:
            self.deck = self.of_network + self.of_nodes
            self.random.shuffle(self.deck)
        faults = [self.deck.pop()]
        if self.random.random() < 0.3:
            others = self.of_nodes if faults[0] in self.of_network else self.of_network
            faults.append(self.random.choice(others))

        leader = self.cluster.leader()
        with ExitStack() as mending:
            for fault in faults:
                victims = self.minority(leader)
                names = " ".join(host.ipv4 + "*" * (host is leader) for host in victims)
                print(f" {fault.__name__} ({names})", end="", file=sys.stderr, flush=True)
                mending.enter_context(fault(victims))
                time.sleep(self.random.uniform(0.2, 4.5) / len(faults))
        self.struck.update(fault.__name__ for fault in faults)

    def minority(self, leader):
        """More often than not, the leader is in it."""
        others = [host for host in self.cluster.hosts if host is not leader]
        self.random.shuffle(others)
        hosts = [leader, *others] if self.random.random() < 0.7 else others
        return hosts[: self.random.randint(1, len(self.cluster.hosts) // 2)]

    @contextmanager
    def kill(self, victims):
        self.cluster.kill(*victims)
        yield
        self.cluster.start(*victims)

    @contextmanager
    def outage(self, _):
        """Slow disks come first, so that much of what the nodes have heard dies with them."""
        with ExitStack() as mending:
            with self.stall(self.cluster.hosts, write_ms=500):
                time.sleep(0.8)
                mending.enter_context(self.kill(self.cluster.hosts))
            yield

    @contextmanager
    def stall(self, victims, write_ms=5000):
        for host in victims:
            self.cluster.add_to_shim(host, write_ms=write_ms)
        yield
        for host in victims:
            self.cluster.add_to_shim(host, write_ms=-write_ms)

    @contextmanager
    def wipe(self, victims):
        with self.kill(victims):
            for host in victims:
                shutil.rmtree(self.cluster.data(host))
            yield

    @contextmanager
    def pause(self, victims):
        for host in victims:
            self.cluster.running[host].send_signal(signal.SIGSTOP)
        yield
        for host in victims:
            self.cluster.running[host].send_signal(signal.SIGCONT)

    @contextmanager
    def clocks(self, victims):
        """A monotonic clock only leaps ahead, as it may when a virtual machine is resumed."""
        for host in victims:
            leap_s = self.random.choice([0, 1, 5, DAY_S])
            self.cluster.add_to_shim(host, self.random.randint(-DAY_S, DAY_S), leap_s)
        yield

    @contextmanager
    def loss(self, _):
        self.network.lose(self.random.choice([5, 20, 50]), protocols="udp, tcp")
        yield
        self.network.lose(0)

    @contextmanager
    def cut(self, victims, inward, outward):
        """Gives verdicts on packets between the victims and the other nodes, but not clients."""
        for host in self.cluster.hosts:
            far = [other for other in self.cluster.hosts if (other in victims) != (host in victims)]
            verdict = inward if host in victims else outward
            host.set_rules(
                "partition", [f"ip saddr {h.ipv4} meta l4proto udp {verdict}" for h in far]
            )
        yield
        self.network.heal()

    @contextmanager
    def partition(self, victims):
        """Half the time the clients are cut off from the victims too."""
        with self.cut(victims, "drop", "drop"):
            if self.random.random() < 0.5:
                self.network.partition(victims)
            yield

    @contextmanager
    def rejection(self, victims):
        """The rest hear "port unreachable" and go on at once, while the victims suspect nothing.

        No write reaches the victims, since one that cannot commit would hold back stale answers.
        """
        self.clients.allow_writes(at=[])
        time.sleep(0.5)
        with self.cut(victims, "reject", "drop"):
            self.clients.allow_writes(at=[h for h in self.cluster.hosts if h not in victims])
            time.sleep(1)
            yield
        self.clients.allow_writes(at=self.cluster.hosts)

    def deafness(self, victims):
        return self.cut(victims, "drop", "accept")
