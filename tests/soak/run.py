"""Gives a real cluster mixed work and random faults for a long time. It then checks that nothing
was lost or done twice, and that no node's memory, descriptors or disk have kept growing."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "linearize"))

import gauges
from campaign import Campaign
from faults import DAY_S, Faults, ShimmedCluster
from hosts import PATIENCE_S, new_network
from ledger import ACCOUNTS, STOCK, Ledger

LONG_MINUTES = 20  # a run of this length fails if it cannot judge growth


class CalmCluster(ShimmedCluster):
    def wait_until(self, what, condition):
        """Each look starts a process for each node, so it looks seldom."""
        super().wait_until(what, lambda: condition() or time.sleep(0.5))

    def wait_for_stats(self, what, condition):
        self.wait_until(what, lambda: all(condition(self.stats(host)) for host in self.hosts))


class SoakFaults(Faults):
    def __init__(self, network, cluster, clients, random):
        super().__init__(network, cluster, clients, random)
        self.of_nodes.append(self.restart)

    def spare_processes(self):
        """A kill would hide a leak."""
        self.of_nodes, self.deck = [self.pause, self.stall, self.clocks], []

    @contextmanager
    def restart(self, victims):
        for host in victims:
            node = self.cluster.running.pop(host)
            node.terminate()
            if node.wait(PATIENCE_S) != 0:
                raise OSError(f"{host.ipv4} stopped with status {node.returncode}\n{self.cluster}")
        yield
        self.cluster.start(*victims)

    @contextmanager
    def clocks(self, victims):
        """Only seconds: a day's step would put off delays, and make nodes forget clients."""
        steps = {host: self.random.randint(-20, 20) for host in victims}
        for host, step_s in steps.items():
            self.cluster.add_to_shim(host, step_s, self.random.choice([0, 1, 5]))
        yield
        for host, step_s in steps.items():
            self.cluster.add_to_shim(host, -step_s)

    def rejection(self, victims):
        return self.cut(victims, "reject", "drop")


class Clients:
    """The processes of clients.py, and of the program, on a host of their own."""

    def __init__(self, cluster, host, ledger, seed):
        self.cluster, self.host, self.ledger = cluster, host, ledger
        self.seeds = (f"{seed}.{number}" for number in itertools.count())
        self.roles = {}
        self.environment = os.environ | {
            "MUSTER_URL": cluster.urls(),
            "MUSTER_KEY_FILE": str(cluster.key),
            "PYTHONPATH": str(Path(__file__).resolve().parents[2] / "bindings/python"),
        }

    def launch(self, *command, **options):
        return self.host.start(*command, env=self.environment, stdout=None, **options)

    def start(self, *roles):
        script = Path(__file__).with_name("clients.py")
        for role in roles:
            words = sys.executable, script, role, self.ledger.path, next(self.seeds)
            self.roles[self.launch(*words, stdin=subprocess.PIPE)] = role

    def check(self):
        for process, role in self.roles.items():
            if process.poll() is not None:
                raise OSError(f"a {role} ended with status {process.returncode}")

    def replace_one(self, random):
        self.check()
        victim = random.choice([each for each, role in self.roles.items() if role != "collector"])
        victim.kill()
        victim.communicate()
        self.start(self.roles.pop(victim))

    def stop(self, role):
        for process in [each for each in self.roles if self.roles[each] == role]:
            process.communicate(timeout=2 * PATIENCE_S)
            if process.returncode != 0:
                raise OSError(f"a {role} ended with status {process.returncode}")
            del self.roles[process]

    def wait_for_service(self):
        self.cluster.leader()
        with self.ledger.path.open() as lines:
            lines.seek(0, os.SEEK_END)
            self.cluster.wait_until(
                "the clients to be served", lambda: self.check() or "collected" in lines.read()
            )

    def ask(self, url, *words):
        options = "--space", "lasting", "--url", url, "--key-file", self.cluster.key
        return self.host.run(self.cluster.program, *words, *options)

    def check_accounts(self, url):
        accounts = list(map(json.loads, self.ask(url, "read", "account", "...", "--all").split()))
        numbers = sorted(number for _, number, _ in accounts)
        if numbers != list(range(ACCOUNTS)) or sum(balance for *_, balance in accounts) != 0:
            raise OSError(f"the accounts at {url} do not balance: {accounts}")

    @contextmanager
    def backing_up(self):
        """Whatever happens meanwhile, the backup must show one moment."""
        file, folder = self.cluster.folder / "backup", self.cluster.folder / "restored"
        program, url = self.cluster.program, "tcp://127.0.0.1:7500"
        backup = self.launch(program, "backup", file, "--replace", "--reconnect", "2m")
        yield
        if backup.wait(2 * PATIENCE_S) != 0:
            raise OSError("a backup failed")
        self.host.run(program, "restore", file, folder)
        with self.launch(program, "serve", folder, "--listen", url, stderr=subprocess.PIPE) as node:
            try:
                node.stderr.readline()
                self.check_accounts(url)
                if int(self.ask(url, "count", "done", "stock", "...")) != STOCK:
                    raise OSError("a backup lacks some of the stock")
            finally:
                node.kill()
        shutil.rmtree(folder)


class Soak:
    def __init__(self, network, folder, options):
        *nodes, client_host = network.hosts
        self.random = random.Random(options.seed)
        self.cluster = CalmCluster(nodes, folder, options.build)
        self.ledger = Ledger(folder / "ledger")
        self.clients = Clients(self.cluster, client_host, self.ledger, options.seed)
        self.faults = SoakFaults(network, self.cluster, self.clients, self.random)
        self.readings = {node: [] for node in nodes}
        self.began = time.monotonic()

    def start(self):
        self.cluster.start(*self.cluster.hosts)
        self.cluster.check_shim()
        self.clients.start("founder")
        self.cluster.wait_for_stats("the stock", lambda stats: stats["tuples"] == ACCOUNTS + STOCK)
        self.clients.stop("founder")
        self.clients.start("producer", "consumer", "consumer", "collector")
        self.clients.wait_for_service()

    def read_gauges(self):
        with (self.cluster.folder / "gauges.jsonl").open("a") as file:
            for host, readings in self.readings.items():
                held = gauges.read(self.cluster.running[host].pid, self.cluster.data(host))
                readings.append(self.cluster.stats(host) | held)
                print(json.dumps({"node": host.ipv4, **readings[-1]}), file=file)

    def strike_until(self, end_s):
        while (elapsed := time.monotonic() - self.began) < end_s:
            print(f"{elapsed:6.1f} s ", end="", file=sys.stderr)
            if self.random.random() < 0.4:
                self.clients.replace_one(self.random)
                self.faults.struck["client kill"] += 1
            if self.random.random() < 0.2:
                with self.clients.backing_up():
                    self.faults.strike()
                self.faults.struck["backup"] += 1
            else:
                self.faults.strike()
            time.sleep(self.random.uniform(0, 6))
            self.read_gauges()

    def drain(self):
        """Every node must come to hold nothing but what was there at the start."""

        def holds(lasting):
            return lambda stats: stats["tuples"] == lasting

        def is_alone(stats):
            return (stats["connections"], stats["waiting"]) == (1, 0)

        def has_forgotten(stats):
            return stats["answers"] == 0 and stats["sessions"] <= 1

        self.clients.stop("producer")
        self.cluster.wait_for_stats("the work to drain", holds(ACCOUNTS + STOCK))
        self.clients.stop("consumer")
        self.clients.stop("collector")
        self.clients.check_accounts(self.cluster.urls())
        self.cluster.wait_for_stats("the stock to go", holds(ACCOUNTS))
        self.cluster.wait_for_stats("the connections to end", is_alone)
        for host in self.cluster.hosts:
            self.cluster.add_to_shim(host, monotonic_s=DAY_S)
        self.cluster.wait_for_stats("killed clients to be forgotten", has_forgotten)

    def judge(self, must_judge_growth):
        """Prints the figures, and returns what is wrong."""
        print(f"Events: {self.faults}")
        report, wrong = self.ledger.judge()
        for host, readings in self.readings.items():
            settled = gauges.settled(readings)
            if len(settled) < gauges.FEWEST_READINGS:
                (wrong if must_judge_growth else report).append(
                    f"{host.ipv4}: too little work to judge its growth"
                )
                continue
            minutes = (settled[-1]["uptime_ms"] - settled[0]["uptime_ms"]) / 60_000
            report.append(f"{host.ipv4}: {len(settled)} readings in {minutes:.0f} minutes")
            for lines, more in zip((report, wrong), gauges.judge(settled), strict=True):
                lines += [f"{host.ipv4}: {line}" for line in more]
        print(*report, sep="\n")
        return wrong


def main(options, folder):
    with new_network(4) as network:
        soak = Soak(network, folder, options)
        soak.start()
        soak.strike_until(options.minutes * 60 / 3)
        soak.faults.spare_processes()
        soak.strike_until(options.minutes * 60)
        soak.drain()
    if wrong := soak.judge(options.minutes >= LONG_MINUTES):
        sys.exit("\n".join(f"soak: {line}" for line in wrong))
    print("Passed.")


if __name__ == "__main__":
    Campaign("soak", __doc__, "minutes", usual=30, most=600).run(main)
