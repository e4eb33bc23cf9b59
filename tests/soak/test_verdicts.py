"""The soak is no part of the tests, but its verdicts must be able to fail."""

import os

import gauges
import pytest
from gauges import MIB
from ledger import FLOWS, Ledger


@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        ("offered accepted collected", None),
        ("offered collected accepted", None),
        ("offered refused", None),
        ("offered", None),
        ("offered collected", None),
        ("offered accepted", "lost"),
        ("offered collected collected", "collected twice"),
        ("offered refused collected", "collected though refused"),
        ("collected", "collected though never offered"),
    ],
)
def test_the_ledger_judges_each_fate(tmp_path, events, verdict):
    ledger = Ledger(tmp_path / "ledger")
    for event in "offered", "accepted", "collected":
        ledger.note(event, FLOWS, ["a", "b"])
    for event in events.split():
        ledger.note(event, ["jobs"], ["c"])
    assert ledger.judge()[1] == ([f"jobs: 1 {verdict}, such as c"] if verdict else [])


def test_a_flow_that_did_nothing_fails(tmp_path):
    ledger = Ledger(tmp_path / "ledger")
    for event in "offered", "accepted", "collected":
        ledger.note(event, FLOWS[1:], ["a"])
    assert ledger.judge()[1] == [f"{FLOWS[0]}: nothing was accepted"]


@pytest.mark.parametrize(
    ("gauge", "leak"),
    [("resident_bytes", MIB / 10), ("descriptors", 0.25), ("folder_bytes", MIB / 2)],
)
def test_a_steady_rise_fails_and_a_sawtooth_does_not(tmp_path, gauge, leak):
    first = gauges.read(os.getpid(), tmp_path)
    level = [first | {gauge: first[gauge] + n % 7 * 30 * leak} for n in range(90)]
    rising = [first | {gauge: first[gauge] + n * leak} for n in range(90)]
    assert gauges.judge(level)[1] == []
    assert [line.split()[0] for line in gauges.judge(rising)[1]] == [gauge]


def test_only_the_latest_process_is_judged_and_not_while_it_warms_up():
    readings = [{"pid": pid, "snapshots": n, "copies": 1} for pid in (1, 2) for n in range(5)]
    assert gauges.settled(readings) == readings[-2:]
