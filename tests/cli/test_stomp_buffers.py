"""The bound on all STOMP clients' buffers together, at its least, under a cap on memory."""

import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import MIB, SANITIZED, cap, peak_memory, preload, until
from stomp_client import LISTEN, Client, address_of, frame

BOUND = 128 * MIB
T = "/topic/t"
START = frame("SEND", destination=T)[:-1]


@pytest.fixture
def node(bare):
    """What is freed leaves at once, or the peak would vary with the holes in the heap."""
    env = preload("SLOW_SYNC", STALL_SYNC_IF="stall", MALLOC_MMAP_THRESHOLD_=str(MIB // 2))
    return bare.serve("data --max-memory 128M", LISTEN, preexec_fn=cap, env=env)


@pytest.fixture
def connect(node):
    with ExitStack() as clients:
        yield lambda: clients.enter_context(closing(Client(address_of(node)))).connect()


def unread(node):
    """The bytes that clients have sent to the node, and that are still in the sockets."""
    port = f":{address_of(node)[1]:04X}"
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(
        int(queues.split(":")[near.endswith(port)], 16)
        for _, near, far, state, queues, *_ in sockets
        if state == "01" and port in (near[-5:], far[-5:])
    )


def ended(clients):
    ready = select.select([client.socket for client in clients], [], [], 0)[0]
    return [client for client in clients if client.socket in ready]


def check_peak(node, most):
    """Beside the buffers, there are the program and the copies of the frame in hand."""
    assert SANITIZED or peak_memory(node.pid) < most + 24 * MIB


def test_unfinished_frames_may_fill_it_and_then_the_largest_go(node, connect):
    body = b"x" * (BOUND // 8 - 1024)
    modest, witness = connect().write(START, b"x" * 4096), connect()
    hogs = [connect().write(START, body) for _ in range(8)]
    until(lambda: unread(node) == 0)
    witness.send(T, "")
    assert not ended(hogs)

    modest.write(b"x" * 4096)
    [first] = until(lambda: ended(hogs))
    first.fails("limit of buffers")
    for _ in range(4):
        connect().write(START, body)
    modest.write(b"\0").send(T, "")
    check_peak(node, BOUND)


def test_a_frame_that_has_been_run_leaves_no_buffer_behind(node, connect):
    whole = frame("SEND", b"x" * 4 * MIB, destination=T, receipt="r")
    for _ in range(12):
        assert connect().write(whole, START, b"x").answer().command == "RECEIPT"
    check_peak(node, 8 * MIB)


def test_open_transactions_count(bare, connect):
    begin, send = frame("BEGIN", transaction="t"), {"destination": "/queue/q", "transaction": "t"}
    modest = connect().write(begin, frame("SEND", "kept", **send))
    load = frame("SEND", b"x" * MIB, **send)
    first, _, _ = (connect().write(begin, load * n).send(T, "") for n in (50, 40, 40))
    first.fails("limit of buffers")
    modest.do("COMMIT", transaction="t")
    assert bare.browse("q") == ["kept"]


def test_subscribers_that_do_not_read_go_and_one_that_does_stays(node, connect):
    for _ in range(12):
        connect().subscribe(T)
    reader, sender = connect().subscribe(T), connect()
    for _ in range(24):
        sender.send(T, b"x" * MIB, persistent="false")
        assert len(reader.next().body) == MIB
    check_peak(node, BOUND + 13 * MIB)  # the node's own copy for each


def test_frames_wait_for_a_stalled_disk_within_it_and_none_is_refused(bare, node, connect):
    senders, witness = [connect() for _ in range(32)], connect()
    load = frame("SEND", b"x" * (64 << 10), destination=T) * 64

    def is_stuck():
        before = unread(node)
        for _ in range(100):
            witness.send(T, "", persistent="false")
        return unread(node) == before

    bare.touch("stall")
    with ThreadPoolExecutor(len(senders)) as pool:
        try:
            sending = [pool.submit(lambda s=s: s.write(load).send(T, "")) for s in senders]
            bare.file("stall")
            until(is_stuck)
        finally:
            (bare.home / "stall").unlink()
    assert all(each.result() for each in sending)
    check_peak(node, BOUND // 2)


def test_frames_count_though_their_senders_have_left(bare, node, connect):
    senders = [connect() for _ in range(24)]
    bare.touch("stall")
    try:
        for sender in senders:
            sender.write(START, b"x" * 8 * MIB, b"\0").close()
        until(lambda: unread(node) == 0)
        check_peak(node, BOUND + 8 * MIB)
    finally:
        (bare.home / "stall").unlink()
