"""Real `muster join` processes on hosts, with a steady load and a record of all that they print."""

import json
import queue
import re
import time
from contextlib import suppress
from subprocess import PIPE
from threading import Thread

from guarantees import Record, make_line, number_of

PATIENCE_S = 60
PORT = 7400
IN_FLIGHT = 8
SIZES = [0] * 14 + [1100, 5000]  # in turn: many to a datagram, about one, and several for one


class Member:
    def __init__(self, host, command, record, errors):
        self.host, self.record, self.errors = host, record, errors
        self.members = []  # of its view, while it has one
        self.is_blocked = False
        self.latest = {}  # the number of the latest line that it has printed, by sender
        self.given_up = -1  # its lines up to this one may have been lost in an exclusion
        self.lines = queue.SimpleQueue()
        with errors.open("w") as stderr:
            self.process = host.start(*command, stdin=PIPE, stderr=stderr)
        self.threads = [Thread(target=work, daemon=True) for work in (self.read, self.write)]
        for thread in self.threads:
            thread.start()

    def read(self):
        # A kill may cut the last line short.
        for event in (json.loads(line) for line in self.process.stdout if line.endswith("\n")):
            self.record.events.append(event)
            if event["event"] == "message":
                self.latest = self.latest | {event["from"]: number_of(event["body"])}
                continue
            self.is_blocked = event["event"] == "blocked"
            if event["event"] == "view":
                self.members = event["members"]
            elif event["event"] == "excluded":
                self.members, self.given_up = [], self.last_sent

    def write(self):
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            for line in iter(self.lines.get, None):
                print(line, file=stdin, flush=True)

    @property
    def name(self):
        return self.record.name

    @property
    def last_sent(self):
        return len(self.record.sent) - 1

    def send(self, size):
        causes = {name: number for name, number in self.latest.items() if name != self.name}
        self.record.sent.append(make_line(self.name, self.last_sent + 1, causes, size))
        self.lines.put(self.record.sent[-1])

    def send_if_there_is_room(self):
        if self.last_sent - max(self.latest.get(self.name, -1), self.given_up) < IN_FLIGHT:
            self.send(SIZES[self.last_sent % len(SIZES)])

    def end(self, signal):
        """Returns its exit status, once all that it printed is in the record."""
        self.process.send_signal(signal)
        status = self.process.wait(PATIENCE_S)
        self.lines.put(None)
        for thread in self.threads:
            thread.join()
        return status

    def __str__(self):
        changes = [event for event in self.record.events if event["event"] != "message"]
        progress = f"sent up to {self.last_sent}, printed up to {self.latest}"
        return f"{self.name}: {progress}\n  {changes}\n  {self.errors.read_text()}"


class Group:
    def __init__(self, program, folder, family, multicast):
        self.program, self.folder, self.family, self.multicast = program, folder, family, multicast
        self.key = folder / "key"
        self.everyone, self.alive = [], []

    def address(self, host):
        return f"{host.ipv4}:{PORT}" if self.family == "ipv4" else f"[{host.ipv6}]:{PORT}"

    def start(self, name, order, host):
        """The first founds the group. The rest find it by multicast, or else through seeds."""
        command = [self.program, "join", "g", "--name", name, "--order", order]
        command += ["--key-file", self.key, "--bind", self.address(host)]
        if self.multicast:
            command += ["--multicast", self.multicast]
        if not self.everyone:
            command += ["--create"]
        elif not self.multicast:
            command += [word for m in self.alive for word in ("--seed", self.address(m.host))]
        member = Member(host, command, Record(name, order), self.folder / f"{name}.errors")
        self.everyone.append(member)
        self.alive.append(member)
        return member

    def end(self, member, signal):
        self.alive.remove(member)
        return member.end(signal)

    def wait_until(self, what, condition, under_load=True):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            for member in self.alive:
                assert member.process.poll() is None, f"{member.name} ended\n{self}"
                if under_load:
                    member.send_if_there_is_room()
            assert time.monotonic() < deadline, f"waited in vain for {what}\n{self}"
            time.sleep(0.005)

    def wait_for_view(self, members):
        names = {member.name for member in members}
        self.wait_until(f"view {names}", lambda: all(set(m.members) == names for m in members))

    def wait_for_lines(self, members, count, under_load=True):
        """Until each has printed `count` more lines from each, beyond those sent so far."""
        goals = {member.name: member.last_sent + count for member in members}

        def printed():
            return all(m.latest.get(name, -1) >= goals[name] for m in members for name in goals)

        self.wait_until(f"lines {goals}", printed, under_load)

    def finish(self, size=0):
        """Each sends a last line. Returns the records as they are once all have printed those."""
        for member in self.alive:
            member.send(size)
        self.wait_for_lines(self.alive, 0, under_load=False)
        for member in self.alive:
            counts = re.findall(r"outcome of (\d+) line", member.errors.read_text())
            member.record.unknown = sum(map(int, counts))
        return [member.record for member in self.everyone]

    def __str__(self):
        return "\n".join(map(str, self.everyone))
