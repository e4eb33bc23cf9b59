"""Hosts on a private network that can lose datagrams and split, for benchmarks and tests.

Each host is a network namespace, joined by a veth pair to a bridge in one more. The namespaces have
no names: each lasts as long as the processes in it, and the kernel kills those when this program
ends, however it ends. Nothing here touches the machine's own network.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

PATIENCE_S = 60
Word = str | int | Path

# A user's PATH lacks the folders that hold ip and nft.
TOOLS_PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])


class Unavailable(OSError):
    """This machine, or this user, cannot make hosts."""


class Namespace:
    """A network and a mount table of its own, and the processes that were started there."""

    def __init__(self, cleanup: ExitStack, parent: "Namespace | None" = None) -> None:
        self.cleanup = cleanup
        self.entry: list[str] = parent.entry if parent else []
        as_root = ["--user", "--map-root-user"] if os.geteuid() and not parent else []
        unshare = ["unshare", *as_root, "--net", "--mount"]
        self.run(*unshare, "true")
        holder = self.start(*unshare, "sh", "-c", "echo; exec cat", stdin=subprocess.PIPE)
        assert holder.stdout
        if not holder.stdout.readline():
            raise OSError("unshare failed")
        self.pid = holder.pid
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.entry = ["nsenter", f"--target={self.pid}", *user, "--net", "--mount", "--wd"]

    def start(self, *command: Word, **options: Any) -> "subprocess.Popen[str]":
        """Starts a process here, with its output piped. It is killed when the network ends."""
        words = [*self.entry, "setpriv", "--pdeathsig=KILL", *map(str, command)]
        process = subprocess.Popen(words, text=True, **{"stdout": subprocess.PIPE, **options})
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def run(self, *command: Word, script: str = "") -> str:
        """Runs a tool here, and returns its output."""
        done = subprocess.run(
            [*self.entry, *map(str, command)],
            input=script,
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": TOOLS_PATH},
            timeout=PATIENCE_S,
        )
        if done.returncode != 0:
            raise OSError(f"{command[0]} failed: {done.stderr.strip()}")
        return done.stdout

    def ip(self, *commands: str) -> None:
        self.run("ip", "-batch", "-", script="\n".join(commands) + "\n")

    def links_are_up(self) -> bool:
        links = json.loads(self.run("ip", "-json", "link", "show"))
        return all(link["operstate"] == "UP" for link in links if link["link_type"] == "ether")


# Loss strikes on the way in, because a sender is told of a datagram that its own filter drops.
FILTER = """
table inet faults {
    counter lost {}
    counter multicast {}
    chain sending {
        type filter hook output priority 0
        meta l4proto udp ip daddr 224.0.0.0/4 counter name multicast
        meta l4proto udp ip6 daddr ff00::/8 counter name multicast
    }
    chain partition { type filter hook input priority 0; }
    chain loss { type filter hook input priority 1; }
}
"""


class Host(Namespace):
    def __init__(self, bridge: Namespace, number: int) -> None:
        super().__init__(bridge.cleanup, bridge)
        self.ipv4, self.ipv6 = f"10.0.0.{number}", f"fd00::{number}"
        self.port = f"port{number}"
        bridge.ip(
            f"link add {self.port} type veth peer name eth0 netns {self.pid}",
            f"link set {self.port} master bridge0 up",
        )
        self.ip(
            "link set lo up",
            # Or a send with UDP_SEGMENT would cross as one packet, and be lost or kept as one.
            "link set eth0 gso_max_segs 1",
            "link set eth0 up",
            f"address add {self.ipv4}/24 dev eth0",
            f"address add {self.ipv6}/64 dev eth0 nodad",
            "route add 224.0.0.0/4 dev eth0",
        )
        self.run("nft", "--file", "-", script=FILTER)

    def set_rules(self, chain: str, rules: Sequence[str]) -> None:
        """Replaces a chain's rules in one step."""
        lines = [f"flush chain inet faults {chain}"]
        lines += [f"add rule inet faults {chain} iifname eth0 {rule}" for rule in rules]
        self.run("nft", "--file", "-", script="\n".join(lines) + "\n")

    def read_counter(self, name: str, unit: str) -> int:
        listing = json.loads(self.run("nft", "--json", "list", "counter", "inet", "faults", name))
        return int(listing["nftables"][-1]["counter"][unit])

    def datagrams_lost(self) -> int:
        return self.read_counter("lost", "packets")

    def bytes_multicast(self) -> int:
        return self.read_counter("multicast", "bytes")

    def packets_sent(self) -> int:
        (link,) = json.loads(self.run("ip", "-json", "-stats", "link", "show", "eth0"))
        return int(link["stats64"]["tx"]["packets"])

    def fragments_made(self) -> int:
        """How many IP fragments this host has sent, over IPv4 and IPv6."""
        folder = Path(f"/proc/{self.pid}/net")
        names, values = map(str.split, (folder / "snmp").read_text().splitlines()[:2])
        ipv6 = dict(map(str.split, (folder / "snmp6").read_text().splitlines()))
        return int(values[names.index("FragCreates")]) + int(ipv6["Ip6FragCreates"])


# Where br_netfilter happens to be loaded, a bridge would pass each frame through iptables' hooks.
PLAIN_SWITCH = """
for setting in /proc/sys/net/bridge/bridge-nf-call-*; do
    [ ! -w "$setting" ] || echo 0 >"$setting"
done
"""


class Network:
    def __init__(self, cleanup: ExitStack, size: int) -> None:
        self.bridge = bridge = Namespace(cleanup)
        bridge.ip("link add bridge0 up type bridge mcast_snooping 0")
        bridge.run("sh", "-c", PLAIN_SWITCH)
        self.hosts = [Host(bridge, number + 1) for number in range(size)]
        # The kernel may take a second to notice a carrier, and until then the bridge drops all.
        deadline = time.monotonic() + PATIENCE_S
        while not all(namespace.links_are_up() for namespace in [bridge, *self.hosts]):
            if time.monotonic() > deadline:
                raise OSError("the links did not come up")
            time.sleep(0.01)

    def lose(self, percent: int, protocols: str = "udp") -> None:
        """From now on each host loses this share of the packets that reach it, at random."""
        unlucky = f"numgen random mod 100 <= {percent - 1}"
        rule = f"meta l4proto {{ {protocols} }} {unlucky} counter name lost drop"
        for host in self.hosts:
            host.set_rules("loss", [rule] if percent else [])

    def partition(self, side: Sequence[Host]) -> None:
        """From now on nothing passes between these hosts and the rest."""
        for host in self.hosts:
            far = [other for other in self.hosts if (other in side) != (host in side)]
            rules = [f"ip saddr {other.ipv4} drop" for other in far]
            rules += [f"ip6 saddr {other.ipv6} drop" for other in far]
            host.set_rules("partition", rules)

    def unplug(self, host: Host) -> None:
        """Silences a host for good, and for all the others at the same moment."""
        self.bridge.ip(f"link set {host.port} nomaster")

    def heal(self) -> None:
        """Ends a partition. Loss goes on."""
        self.partition([])


def require_hosts() -> None:
    """Tries the tools and the kernel's features alone, so that a later failure is a real one."""
    script = (
        "ip link add type bridge && ip link add type veth && ip link set lo up"
        " && ip address add fd00::1/64 dev lo && nft 'add table inet t; add chain inet t c;"
        " add rule inet t c numgen random mod 2 0 drop'"
    )
    try:
        with ExitStack() as cleanup:
            Namespace(cleanup).run("sh", "-c", script)
    except OSError as error:
        raise Unavailable(f"cannot make hosts in network namespaces: {error}") from error


@contextmanager
def new_network(size: int) -> Iterator[Network]:
    require_hosts()
    with ExitStack() as cleanup:
        yield Network(cleanup, size)
