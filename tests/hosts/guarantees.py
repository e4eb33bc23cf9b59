"""The guarantees of a group, checked against what its processes were told to send and printed.

A line that is sent reads "SENDER NUMBER OTHER:NUMBER... PADDING". Each OTHER:NUMBER is the latest
message of another process that the sender had printed by then, which makes its causes visible.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, pairwise


class Violation(AssertionError):
    pass


def require(condition, guarantee, detail):
    if not condition:
        raise Violation(f"{guarantee}: {detail}")


@dataclass
class Record:
    """One process. No two have the same name."""

    name: str
    order: str
    sent: list[str] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)
    unknown: int = 0  # how many of its lines, by its own word, have an unknown outcome


@dataclass
class Stay:
    """What one process delivered in one view."""

    name: str
    view: int
    members: list[str]
    messages: list[tuple[str, int]] = field(default_factory=list)  # sender and number
    next_view: int | None = None  # if it passed on, and neither died nor was excluded

    def __str__(self):
        return f"{self.name} in view {self.view}"


def make_line(sender, number, causes, size=0):
    words = [sender, str(number), *(f"{name}:{latest}" for name, latest in causes.items())]
    return (" ".join(words) + " ").ljust(size, ".")


def number_of(line):
    return int(line.split(maxsplit=2)[1])


def causes_of(line):
    pairs = [word.split(":") for word in line.split() if ":" in word]
    return [(name, int(number)) for name, number in pairs]


def stays_of(record, lines):
    """Splits a process's output at its views. Each message must be one that its sender sent."""
    stays, stay = [], None
    for event in record.events:
        if event["event"] == "view":
            if stay:
                stay.next_view = event["id"]
            stay = Stay(record.name, event["id"], event["members"])
            stays.append(stay)
        elif event["event"] == "excluded":
            stay = None
        elif event["event"] == "message":
            sender, line = event["from"], event["body"]
            what = f"{record.name} delivered {line[:40]!r} from {sender}"
            require(line in lines.get(sender, ()), "integrity", f"{what}, who did not send it")
            require(stay and stay.view == event["view"], "same view", f"{what} outside its view")
            require(sender in stay.members, "same view", f"{what}, who is not a member")
            stay.messages.append((sender, number_of(line)))
    return stays


class History:
    def __init__(self, records):
        self.records = {record.name: record for record in records}
        lines = {record.name: set(record.sent) for record in records}
        self.by_process = [stays_of(record, lines) for record in records]
        self.stays = [stay for stays in self.by_process for stay in stays]
        self.by_view = defaultdict(list)
        for stay in self.stays:
            self.by_view[stay.view].append(stay)

    def pairs_in_a_view(self):
        return [pair for stays in self.by_view.values() for pair in combinations(stays, 2)]

    def total_messages(self, stay):
        return [message for message in stay.messages if self.records[message[0]].order == "total"]

    def check_integrity(self):
        for stays in self.by_process:
            seen = set()
            for stay in stays:
                for message in stay.messages:
                    require(message not in seen, "integrity", f"{stay} repeated {message}")
                    seen.add(message)

    def check_view_agreement(self):
        successor = dict(pairwise(sorted(self.by_view)))
        for stays in self.by_process:
            for earlier, later in pairwise(stays):
                require(earlier.view < later.view, "view agreement", f"{later} after {earlier}")
        for stay in self.stays:
            require(stay.name in stay.members, "view agreement", f"{stay} is not a member")
            skipped = stay.next_view not in (None, successor.get(stay.view))
            require(not skipped, "view agreement", f"{stay} skipped to {stay.next_view}")
        for one, other in self.pairs_in_a_view():
            require(one.members == other.members, "view agreement", f"{one} and {other} differ")

    def check_primary_partition(self):
        views = [self.by_view[view][0] for view in sorted(self.by_view)]
        for old, new in pairwise(views):
            kept = set(old.members) & set(new.members)
            weight = 2 * len(kept) + (old.members[0] in kept)
            require(weight > len(old.members), "majority", f"{new} keeps only {sorted(kept)}")

    def check_same_view(self):
        view_of = {}
        for stay in self.stays:
            for message in stay.messages:
                view = view_of.setdefault(message, stay.view)
                require(view == stay.view, "same view", f"{stay} delivered {message} of {view}")

    def check_fifo_order(self):
        """A sender's numbers may jump only where it, or the receiver, was out of the group."""
        for stays in self.by_process:
            latest, unbroken = {}, set()
            for stay in stays:
                unbroken &= set(stay.members)
                for sender, number in stay.messages:
                    step = number - latest.get(sender, -1)
                    in_turn = step == 1 if sender in unbroken else step >= 1
                    require(in_turn, "FIFO order", f"{stay} delivered {sender, number} out of turn")
                    latest[sender] = number
                    unbroken.add(sender)
                if stay.next_view is None:
                    unbroken.clear()

    def check_causal_order(self):
        """A cause from an earlier view is settled by agreement on that view."""
        view_of = {message: stay.view for stay in self.stays for message in stay.messages}
        for stay in self.stays:
            delivered = set()
            for message in stay.messages:
                sender = self.records[message[0]]
                for cause in causes_of(sender.sent[message[1]]) if sender.order != "fifo" else []:
                    in_time = cause in delivered or view_of[cause] < stay.view
                    require(in_time, "causal order", f"{stay} delivered {message} before {cause}")
                delivered.add(message)

    def check_total_order(self):
        for one, other in self.pairs_in_a_view():
            for a, b in zip(self.total_messages(one), self.total_messages(other), strict=False):
                require(a == b, "total order", f"{one} delivered {a} where {other} delivered {b}")

    def check_agreement(self):
        for pair in self.pairs_in_a_view():
            for one, survivor in pair, reversed(pair):
                if survivor.next_view is None:
                    continue
                missed = set(self.total_messages(one)) - set(survivor.messages)
                require(not missed, "uniform agreement", f"{survivor} missed {sorted(missed)[:5]}")
                missed = set(one.messages) - set(survivor.messages) if one.next_view else set()
                require(not missed, "agreement", f"{survivor} missed {sorted(missed)[:5]}")

    def check_progress(self, survivors):
        """They end in one view of them all, having delivered the last line of each."""
        ends = self.by_view[max(self.by_view)]
        for name in survivors:
            require(any(stay.name == name for stay in ends), "progress", f"{name} was left out")
        last_lines = {(name, len(self.records[name].sent) - 1) for name in survivors}
        for stay in ends:
            require(set(stay.members) == set(survivors), "progress", f"{stay} has {stay.members}")
            missed = last_lines.union(ends[0].messages) ^ set(stay.messages)
            require(not missed, "progress", f"{stay} differs by {sorted(missed)[:5]}")

    def check_nothing_is_lost(self, survivors):
        """A survivor's lines reach the others, but for as many as it could not vouch for."""
        delivered = {m for stay in self.stays if stay.next_view for m in stay.messages}
        delivered.update(self.by_view[max(self.by_view)][0].messages)
        for record in map(self.records.get, survivors):
            lost = [n for n in range(len(record.sent)) if (record.name, n) not in delivered]
            require(len(lost) <= record.unknown, "validity", f"{record.name} lost lines {lost}")


def check(records, survivors):
    """Raises Violation unless the group kept every guarantee."""
    history = History(records)
    history.check_integrity()
    history.check_view_agreement()
    history.check_primary_partition()
    history.check_same_view()
    history.check_fifo_order()
    history.check_causal_order()
    history.check_total_order()
    history.check_agreement()
    history.check_progress(survivors)
    history.check_nothing_is_lost(survivors)
