"""The benchmarks of total order: their check, and Muster's side. No speed counts."""

import group_growth
import group_systems
import pytest
from cases import CASES
from trial import Sample, Settings, new_trial


@pytest.mark.parametrize("name", ["total", "total-loss", "total-latency"])
def test_every_message_arrives_in_one_order(needs_hosts, build, tmp_path, name):
    with new_trial(Settings(build, tmp_path, warm_up_ms=10, measure_ms=50)) as trial:
        assert CASES[name].muster(trial).seconds > 0


def test_a_large_group_agrees_under_loss(needs_hosts, build, tmp_path):
    work = group_systems.Work(in_flight=500, loss_percent=5, members=6)
    with new_trial(Settings(build, tmp_path, warm_up_ms=10, measure_ms=50)) as trial:
        sample, datagrams = group_growth.run(trial, work)
    assert sample.items > 0
    assert datagrams > 5 / 12  # a datagram holds 11 messages, and goes to five members


def report(items=10, sent=5, delivered=15, order="ab"):
    return {"items": items, "seconds": 2, "sent": sent, "delivered": delivered, "order": order}


def test_the_figure_is_the_slowest_senders():
    reports = [report(items=0, sent=0), report(items=12), report(items=8)]
    assert group_systems.agreed_sample(reports) == Sample(items=8, seconds=2)


@pytest.mark.parametrize("odd_one", [report(delivered=14), report(order="ba")])
def test_members_that_disagree_fail_the_run(odd_one):
    with pytest.raises(SystemExit, match="not deliver the same sequence"):
        group_systems.agreed_sample([report(), odd_one, report()])
