"""The hosts do what the other tests rely on: lose single datagrams, split, and go away."""

import os
import select
import signal
import sys
from pathlib import Path
from subprocess import PIPE, Popen

import hosts
import pytest

FAMILIES = pytest.mark.parametrize("family", ["ipv4", "ipv6"])

# Prints each datagram's first byte, until an empty one.
RECEIVER = """
from socket import *
import sys
s = socket(AF_INET6, SOCK_DGRAM)
s.bind(("::", 7400))
s.settimeout(60)
print(flush=True)
while data := s.recv(65536):
    print(data[0])
"""

# One send of COUNT datagrams of SIZE bytes, on one core, so that nothing overtakes them.
SENDER = """
from socket import *
import os, sys
address, count, size = sys.argv[1], *map(int, sys.argv[2:])
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
s = socket(AF_INET6 if ":" in address else AF_INET, SOCK_DGRAM)
if count > 1:
    s.setsockopt(IPPROTO_UDP, 103, size)  # UDP_SEGMENT
s.sendto(b"".join(bytes([i]) * size for i in range(count)), (address, 7400))
"""


def send(host, address, count=1, size=100):
    host.run(sys.executable, "-Ic", SENDER, address, count, size)


def listen(host):
    receiver = host.start(sys.executable, "-Ic", RECEIVER)
    receiver.stdout.readline()
    return receiver


def received(receiver, sender, address):
    send(sender, address, size=0)
    return [int(word) for word in receiver.stdout.read().split()]


@FAMILIES
def test_loss_takes_single_datagrams_out_of_a_segmented_send(new_network, family):
    network = new_network(2)
    sender, host = network.hosts
    receiver, address = listen(host), getattr(host, family)
    network.lose(50)
    send(sender, address, count=60)
    network.lose(0)
    arrived = received(receiver, sender, address)
    assert 0 < len(arrived) < 60
    assert len(arrived) + host.datagrams_lost() == 60


@FAMILIES
def test_a_partition_parts_its_sides_until_it_heals(new_network, family):
    network = new_network(3)
    host, near, far = network.hosts
    receiver, address = listen(host), getattr(host, family)
    send(far, address, count=1)  # so that what follows does not queue for the host's address
    network.partition([far])
    send(far, address, count=2)
    send(near, address, count=3)
    network.heal()
    send(far, address, count=4)
    assert received(receiver, far, address) == [0, 0, 1, 2, 0, 1, 2, 3]


@FAMILIES
def test_fragments_are_counted(new_network, family):
    sender, host = new_network(2).hosts
    send(sender, getattr(host, family), count=3, size=1400)
    assert sender.fragments_made() == 0
    send(sender, getattr(host, family), size=4200)
    assert sender.fragments_made() == 3


OWNER = """
import hosts, sys
with hosts.new_network(1) as network:
    process = network.hosts[0].start("sh", "-c", "echo; exec sleep 600")
    process.stdout.readline()
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_nothing_outlasts_the_program_that_made_it(needs_hosts, killed):
    folder = Path(hosts.__file__).parent
    with Popen([sys.executable, "-Bc", OWNER], cwd=folder, stdin=PIPE, stdout=PIPE) as owner:
        assert owner.stdout.readline()
        children = Path(f"/proc/{owner.pid}/task/{owner.pid}/children").read_text().split()
        handles = [os.pidfd_open(int(child)) for child in children]
        if killed:
            owner.send_signal(signal.SIGKILL)
    assert len(handles) == 3  # the bridge, the host and its process
    for handle in handles:
        assert select.select([handle], [], [], hosts.PATIENCE_S)[0]
        os.close(handle)
