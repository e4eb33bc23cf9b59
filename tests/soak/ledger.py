"""What the clients put in and what came out, in a file that they all append to.

A line is an event, a flow and the names of some items. An item is "offered" before the call that
puts it in, and then "accepted" or "refused", unless its client is killed first. It is "collected"
when it comes out at the other end of its flow.
"""

from collections import Counter, defaultdict

FLOWS = "tuples", "jobs", "transfers", "orders", "audit", "archive", "stock"
ACCOUNTS, STOCK = 10, 1000  # tuples that are there from start to end


class Ledger:
    def __init__(self, path):
        self.path = path

    def note(self, event, flows, names):
        """One write, so that other clients' lines do not come between its bytes."""
        lines = "".join(f"{event} {flow} {' '.join(names)}\n" for flow in flows)
        with self.path.open("ab", buffering=0) as file:
            file.write(lines.encode())

    def read(self):
        """For each flow and event, how often each item is named."""
        flows = {flow: defaultdict(Counter) for flow in FLOWS}
        with self.path.open() as lines:
            for event, flow, *names in map(str.split, lines):
                flows[flow][event].update(names)
        return flows

    def judge(self):
        """Returns a line for each flow, and a list of what is wrong."""
        report, wrong = [], []
        for flow, events in self.read().items():
            offered, accepted, refused, collected = (
                events[event].keys() for event in ("offered", "accepted", "refused", "collected")
            )
            unanswered = offered - accepted - refused
            report.append(
                f"{flow}: {len(accepted)} accepted, {len(refused)} refused, "
                f"{len(unanswered)} unanswered, {events['collected'].total()} collected"
            )
            for verdict, names in {
                "lost": accepted - collected,
                "collected twice": [name for name, n in events["collected"].items() if n > 1],
                "collected though refused": collected & refused,
                "collected though never offered": collected - offered,
            }.items():
                if names:
                    wrong.append(f"{flow}: {len(names)} {verdict}, such as {min(names)}")
            if not accepted:
                wrong.append(f"{flow}: nothing was accepted")
        return report, wrong
