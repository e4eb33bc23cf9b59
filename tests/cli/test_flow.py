"""The thresholds at which a node holds a client back or drops it, under a cap on memory."""

import resource
import select
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import native
import pytest
import sockets
import web
from harness import LOOPBACK, MIB, preload, until
from stomp_client import Client, address_of, frame, prefetch

T = "/topic/t"
# What the kernel may hold on the node's behalf, in MiB.
IN_SOCKETS = int(Path("/proc/sys/net/ipv4/tcp_wmem").read_text().split()[2]) // MIB + 1


@pytest.fixture
def connect(capped):
    env = preload("SLOW_SYNC", STALL_SYNC_IF="stall")
    node = capped.serve("data --max-memory 1G", web.LISTEN, env=env)
    with ExitStack() as clients:

        def connect():
            client = clients.enter_context(closing(Client(address_of(node))))
            client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
            return client.connect()

        yield connect


def publish(sender, count):
    """Messages that take just under 1 MiB each, with their headers."""
    body = bytes(MIB - 1024)
    sender.send(T, *[body] * count, persistent="false", content_length=len(body))


@pytest.mark.parametrize(("size", "most"), [(1, 4096), (64 << 10, 64)], ids=["calls", "bytes"])
def test_a_stomp_client_has_up_to_4096_calls_or_4_mib_under_way(capped, connect, size, most):
    door, client, witness = web.door_of(capped.node), connect(), connect()
    client.send("/queue/q", "first")

    def writes():
        return door.metrics()["muster_writes_total"] - 1

    capped.touch("stall")
    try:
        client.write(frame("SEND", "x" * size, destination="/queue/q"))
        capped.file("stall")
        # These need no room on the disk, but their answers wait behind the first.
        rest = frame("SEND", "x" * size, destination="/queue/q", persistent="false")
        client.write(rest * (most + 1))
        until(lambda: writes() >= most)
        for _ in range(10):
            witness.do("BEGIN", transaction="t").do("ABORT", transaction="t")
        assert writes() == most
    finally:
        (capped.home / "stall").unlink()
    client.send("/queue/q", "last")
    assert capped.destination("q")["ready"] == most + 4


def test_a_subscriber_that_does_not_acknowledge_misses_what_is_past_32_mib(connect):
    reader, sender = connect().subscribe(T, ack="client", **prefetch(1)), connect()
    publish(sender, 36)
    missed = []
    while len(missed) + sum(missed) < 36:
        message = reader.next()
        missed.append(int(message.headers.get("muster-missed", 0)))
        reader.do("ACK", id=message["ack"])
    assert (len(missed), sum(missed)) == (33, 3)


def test_a_subscriber_that_does_not_read_is_told_once_it_is_32_mib_behind(connect):
    near, far, sender = connect().subscribe(T), connect().subscribe(T), connect()
    publish(sender, 32)
    for _ in range(32):
        near.next()
    near.do("UNSUBSCRIBE", id=1)
    publish(sender, IN_SOCKETS + 2)
    far.fails("32 MiB behind")
    assert len(far.messages) > 32


def test_a_stomp_client_is_dropped_past_64_mib_unsent(capped, connect):
    far, sender = connect().subscribe(T), connect()
    publish(sender, IN_SOCKETS + 1)
    near = connect().subscribe(T)
    publish(sender, 22)
    with native.Client(capped.urls[0]) as other:
        body = ["\1" * 7 * MIB]  # which takes 42 MiB as JSON
        other.ask(native.WRITE, 1, [["$published", [body, "t", {}], 4, 0, 0, "", True]])
    door = web.door_of(capped.node)
    until(lambda: door.metrics()["muster_gateway_connections"] == 3)
    assert sum(len(near.next().body) for _ in range(23)) > 63 * MIB
    with suppress(ConnectionResetError):
        assert len(far.file.read()) < IN_SOCKETS * MIB


def client_hello():
    out = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.wrap_bio(ssl.MemoryBIO(), out, server_hostname="muster").do_handshake()
    return out.read()


def test_the_oldest_of_1024_unfinished_handshakes_makes_way(capped):
    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed < 2048:
        pytest.skip(f"this process may open only {allowed} files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, allowed))
    capped("keygen key")
    capped.serve("--memory --key-file key", LOOPBACK)
    hello, hangups, ends = client_hello(), select.poll(), []

    def begin(count):
        for _ in range(count):
            ends.append(stack.enter_context(sockets.connect(capped.urls[0])))
            hangups.register(ends[-1], select.POLLRDHUP)
        ends[-1].sendall(hello)
        assert ends[-1].recv(1) == b"\x16"  # so the node has accepted them all

    def check_dropped(expected):
        dropped = [fd for fd, _ in hangups.poll(0)]
        if time.monotonic() - start >= 5:
            pytest.skip("this machine is so busy that handshakes have run out of time")
        assert dropped == [end.fileno() for end in expected]

    with ExitStack() as stack:
        start = time.monotonic()
        for _ in range(16):
            begin(64)
        check_dropped([])
        begin(1)
        until(lambda: hangups.poll(0))
        check_dropped(ends[:1])
        capped("count a --key-file key --url", [capped.urls[0]])
