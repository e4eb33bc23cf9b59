"""Real members with a key keep every guarantee, on hosts that lose a tenth of their datagrams."""

from signal import SIGKILL, SIGTERM
from subprocess import check_call

import pytest
from guarantees import check
from members import Group

TRANSPORTS = {
    "ipv4-unicast": ("ipv4", None),
    "ipv4-multicast": ("ipv4", "239.1.2.3:7401"),
    "ipv6-unicast": ("ipv6", None),
    "ipv6-multicast": ("ipv6", "[ff15::1:2:3]:7401"),
}


@pytest.fixture
def network(new_network):
    network = new_network(5)
    network.lose(10)
    return network


@pytest.fixture(params=TRANSPORTS)
def group(request, network, build, tmp_path):
    group = Group(build / "runtime/program/muster", tmp_path, *TRANSPORTS[request.param])
    check_call([group.program, "keygen", group.key])
    yield group
    for member in group.everyone:
        member.end(SIGKILL)


def gather(group, network, orders):
    """Members join in turn, so the first leads, and all but the first join under load."""
    for name, order, host in zip("abcde", orders, network.hosts, strict=False):
        group.start(name, order, host)
        group.wait_for_view(group.alive)
    return list(group.alive)


def count(member, kind):
    return sum(event["event"] == kind for event in member.record.events)


def test_a_partition_and_kills(group, network):
    a, b, c, d, e = gather(group, network, ["total", "causal", "total", "fifo", "total"])
    group.wait_for_lines(group.alive, 30)

    network.partition([a.host, b.host])
    group.wait_for_view([c, d, e])
    group.wait_until("the minority to block", lambda: a.is_blocked and b.is_blocked)
    group.wait_for_lines([c, d, e], 30)

    network.heal()
    group.wait_for_view(group.alive)
    group.wait_for_lines(group.alive, 30)

    # The leader and its successor die, and a new process takes the leader's address at once.
    group.end(c, SIGKILL)
    group.end(d, SIGKILL)
    f = group.start("f", "causal", c.host)
    group.wait_for_view(group.alive)
    group.wait_for_lines(group.alive, 30)

    check(group.finish(), survivors="abef")
    assert [count(member, "excluded") for member in (a, b, c, d, e, f)] == [1, 1, 0, 0, 0, 0]
    assert all(host.datagrams_lost() > 0 for host in network.hosts)
    assert [group.end(member, SIGTERM) for member in (a, b, e, f)] == [0] * 4


def test_large_messages_make_no_ip_fragments_and_loss_evicts_nobody(group, network):
    members = gather(group, network, ["total", "causal", "fifo"])
    check(group.finish(size=1 << 20), survivors="abc")
    assert [count(member, "view") for member in members] == [3, 2, 1]
    assert all(member.host.datagrams_lost() > 100 for member in members)
    assert [member.host.fragments_made() for member in members] == [0, 0, 0]
    multicast = [member.host.bytes_multicast() for member in members]
    assert min(multicast) > 1 << 20 if group.multicast else max(multicast) == 0
