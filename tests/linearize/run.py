"""Runs a real cluster under faults, and has Porcupine judge whether its clients' history is
linearizable. The seed chooses the faults and the calls, but not how they interleave."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

from campaign import Campaign
from faults import Faults, ShimmedCluster
from hosts import PATIENCE_S, new_network

ANSWERS_BETWEEN_FAULTS = 100


class Clients:
    """Each node has a reader and a writer that know no other, and three writers know them all."""

    def __init__(self, cluster, host, options, history):
        nodes = cluster.hosts
        self.cast = [(kind, [node]) for node in nodes for kind in ("reader", "impatient")]
        for first, kind in enumerate(["patient", "patient", "impatient"]):
            self.cast.append((kind, nodes[first:] + nodes[:first]))
        words = [options.seed, cluster.urls()]
        words += [word for kind, known in self.cast for word in (kind, cluster.urls(*known))]
        with history.open("w") as output:
            self.process = host.start(
                options.build / "tests/linearize/clients",
                *words,
                stdin=subprocess.PIPE,
                stdout=output,
                env=os.environ | {"MUSTER_KEY_FILE": str(cluster.key)},
            )
        self.cluster, self.history = cluster, history

    def allow_writes(self, at):
        """Clients that know any other node only look from now on."""
        allowed = [set(known) <= set(at) for _, known in self.cast]
        print(*map(int, allowed), sep="", file=self.process.stdin, flush=True)

    def wait_for_service(self):
        """Until every node serves, and the clients have had a number of answers since."""
        self.cluster.leader()
        with self.history.open() as lines:
            lines.seek(0, os.SEEK_END)
            answers = 0

            def are_served():
                nonlocal answers
                if self.process.poll() is not None:
                    raise OSError("the clients ended early")
                answers += lines.read().count('"ok"')
                return answers >= ANSWERS_BETWEEN_FAULTS

            self.cluster.wait_until("the clients to be served", are_served)

    def finish(self):
        self.process.stdin.close()
        if self.process.wait(2 * PATIENCE_S) != 0:
            raise OSError("the clients failed")


def record(options, folder, history):
    with new_network(options.nodes + 1) as network:
        *nodes, client_host = network.hosts
        cluster = ShimmedCluster(nodes, folder, options.build)
        cluster.start(*nodes)
        cluster.check_shim()
        cluster.leader()
        clients = Clients(cluster, client_host, options, history)
        faults = Faults(network, cluster, clients, random.Random(options.seed))
        began = time.monotonic()
        clients.wait_for_service()
        while (elapsed := time.monotonic() - began) < options.seconds:
            print(f"{elapsed:6.1f} s ", end="", file=sys.stderr)
            faults.strike()
        clients.finish()
        cluster.leader()
        print(f"Faults: {faults}", flush=True)


def main(options, folder):
    history = folder / "history.jsonl"
    record(options, folder, history)
    judge = options.build / "tests/linearize/judge"
    sys.exit(subprocess.run([judge, history, folder / "violation.html"]).returncode)


if __name__ == "__main__":
    campaign = Campaign("linearize", __doc__, "seconds", usual=60, most=3600)
    campaign.parser.add_argument("--nodes", type=int, default=3, choices=[3, 5], help="default: 3")
    campaign.run(main)
