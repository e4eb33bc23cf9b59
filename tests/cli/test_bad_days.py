"""Real nodes whose disks fill, whose descriptors run out, whose clients dawdle and clocks jump."""

import contextlib
import itertools
import re
import resource
import struct
import subprocess
import threading
from pathlib import Path

import native
import pytest
import stomp_client
import web
from harness import MIB, on_small_disk, peak_memory, preload, until
from sockets import HELLO, REFUSAL, connect, hear

PADDING = "x" * 10000


def write_until_refused(run, cause):
    """Returns how many were acknowledged."""
    lines = "".join(f"{n}\n" for n in range(5000))
    message = run("write --stdin a", [PADDING], input=lines, code=6).err
    assert cause in message
    return int(re.search(r"(\d+) written before", message)[1])


def write_in_turn(client, padding):
    """Returns how many were acknowledged, and the words that refused the next."""
    for written in range(5000):
        client.say(native.WRITE, written + 1, [["default", ["a", padding, written, {}], 4]])
        if (reply := client.read())[0] == REFUSAL:
            return written, reply[3]
    pytest.fail("nothing was refused")


def drain(run):
    return [fields[2] for fields in run("take a _ _ --all").lines]


def until_writable(muster):
    until(lambda: muster.start("write b", [PADDING]).wait() == 0)


def stomp(process):
    return contextlib.closing(stomp_client.Client(stomp_client.address_of(process)).connect())


def fill_disk(process, folder):
    """As another program would. Returns its file."""
    filler = Path(f"/proc/{process.pid}/root{folder}/filler")
    with filler.open("wb", 0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(MIB))
    return filler


def start_on_small_disks(cluster, sizes):
    """The first node leads, since it alone brings data."""
    cluster.muster.serve(cluster[0].folder.name)
    cluster.muster("write first")
    cluster.muster.node.stop()
    for node, size in zip(cluster, sizes, strict=True):
        node.start(under=on_small_disk(node.folder, size) if size else ())
    assert cluster.settle() is cluster[0]


def test_a_disk_that_another_program_fills_and_frees(bare):
    folder = bare.home / "data"
    node = bare.serve("data", web.LISTEN, under=on_small_disk(folder, "16m"))
    bare("send orders tea")
    filler = fill_disk(node, folder)
    written = write_until_refused(bare, "disk is full")
    node.says("refusing writes: the disk is full")
    with stomp(node) as sender, stomp(node) as receiver:
        sender.write(stomp_client.frame("SEND", "x" * MIB, destination="/queue/orders", receipt=1))
        sender.fails("disk is full")
        receiver.subscribe("/queue/orders").receive("tea")
    assert web.door_of(node).get("/health").status == 200

    filler.unlink()
    bare("write b --lines", input="x" * MIB)
    assert drain(bare) == list(range(written))
    assert node.err.count("refusing writes") == 1


def test_a_full_follower_returns_when_the_cluster_is_drained(bare, cluster):
    start_on_small_disks(cluster, [None, None, "8m"])
    leader, other, small = cluster
    bare.fill(["a", PADDING], 1200)
    small.process.says("disk is too full")
    assert "disk is too full" in small.stats()["trouble"]
    assert drain(small) == list(range(1200))
    cluster.settle()
    other.process.stop()
    small("write b")


def test_a_cluster_whose_majority_is_full_refuses_writes_and_can_be_drained(bare, cluster):
    start_on_small_disks(cluster, [None, "12m", "12m"])
    epoch = cluster[0].stats()["epoch"]
    with native.Client(cluster[0].url) as client:
        written, refusal = write_in_turn(client, PADDING * 10)
        client.say(native.BYE, 0)
    cause = re.search(r"the disk of [\d.:]+ is full", refusal)[0]
    cluster[0].process.says(f"refusing writes: {cause}")
    assert drain(bare) == list(range(written))
    until_writable(bare)
    assert cluster.settle().stats()["epoch"] == epoch


def test_a_full_leader_hands_over_and_no_write_is_refused(bare, cluster):
    for node in cluster:
        node.start(under=on_small_disk(node.folder, "64m"))
    leader = cluster.settle()
    filler = fill_disk(leader.process, leader.folder)
    bare.fill(["a", PADDING], 600)
    leader.process.says("handing over to a node with room: the disk is full")
    filler.unlink()
    assert cluster.settle() is not leader
    assert drain(bare) == list(range(600))


@contextlib.contextmanager
def no_descriptors(process):
    """Those that are open stay so, and there is no other below the limit."""
    before = resource.prlimit(process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (3, before[1]))
    yield
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, before)


def test_a_node_with_no_descriptors_serves_those_that_it_has(bare):
    node = bare.serve("data", web.LISTEN)
    with native.Client(bare.urls[0]) as client, stomp(node) as sender:
        sender.send("/queue/orders", "tea")
        with no_descriptors(node):
            late = bare.start("write late")
            node.says("keeping new clients waiting: too many open files")
            caller = web.door_of(node).connect()
            caller.sendall(web.door_of(node).head("/health"))
            written, refusal = write_in_turn(client, PADDING)
            assert "too many files are open" in refusal
            node.says("refusing writes: too many files are open")
            sender.subscribe("/queue/orders").receive("tea")
        with caller:
            assert web.answer(caller).status == 200
        late.wait()
    until_writable(bare)
    bare.restart()
    assert drain(bare) == list(range(written))


def test_a_follower_with_no_descriptors_says_so_and_catches_up(bare, cluster):
    leader = cluster.start()
    follower = cluster.others(leader)[0]
    with no_descriptors(follower.process):
        leader("write --stdin a", [PADDING], input="1\n" * 500)
        follower.process.says("too many files are open")
    cluster.settle()
    until(lambda: follower.stats()["tuples"] == 500)


def test_a_flood_of_connections_leaves_descriptors_for_the_disk(bare):
    def few():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

    node = bare.serve("data", web.LISTEN, preexec_fn=few)
    with native.Client(bare.urls[0]) as client, contextlib.ExitStack() as flood:
        for _ in range(200):
            flood.enter_context(connect(bare.urls[0]))
            for url in bare.urls[1:]:
                flood.enter_context(web.Door(url).connect())
        assert "connections" in bare("count a", code=6).err
        assert web.door_of(node).get("/metrics").status == 200
        for number in range(1, 5):
            client.ask(native.WRITE, number, [["default", ["x" * MIB, {}], 4]])
    until_writable(bare)


@pytest.fixture(params=["single", "follower"])
def front(request, bare, cluster):
    """The process of a node with every listener, which the program's commands reach."""
    if request.param == "single":
        process = bare.serve("data", web.LISTEN)
        bare.env["MUSTER_URL"] = bare.urls[0]
        return process
    leader = cluster.start("--listen http://127.0.0.1:0 --listen stomp://127.0.0.1:0")
    follower = cluster.others(leader)[0]
    bare.env["MUSTER_URL"] = follower.url
    return follower.process


def test_clients_that_never_read_or_send_a_byte_at_a_time_hold_up_nobody(bare, front):
    url, door = bare.env["MUSTER_URL"], web.door_of(front)
    bare("write big --lines", input="x" * MIB)
    bare("send orders --lines", input=f"{PADDING}\n" * 100)
    before = peak_memory(front.pid)
    with contextlib.ExitStack() as stack:
        deaf = stack.enter_context(native.Client(url))
        read = native.READ, 1, 0, "default", native.starting_with("big")
        deaf.socket.sendall(native.frame(*read) * 1000)
        stack.enter_context(door.connect()).sendall(door.head("/metrics") * 500)
        consumer = stack.enter_context(stomp(front)).subscribe("/queue/orders", ack="client")

        write = native.frame(native.WRITE, 1, 0, [["default", ["slow", {}], 4]])
        send = stomp_client.frame("SEND", "slow", destination="/queue/slow", receipt="r")
        slow = [stack.enter_context(end) for end in (connect(url), stomp(front), door.connect())]
        words = [native.frame(HELLO, 0, 0, 1) + write, send, door.head("/health")]
        with native.Client(url) as other:
            for at in range(max(map(len, words))):
                for end, text in zip([slow[0], slow[1].socket, slow[2]], words, strict=True):
                    end.sendall(text[at : at + 1])
                other.ask(native.WRITE, at + 1, [["default", [at, {}], 4]])
        assert all(hear(slow[0]) for _ in range(3))
        assert slow[1].answer().command == "RECEIPT"
        assert web.answer(slow[2]).status == 200
        assert peak_memory(front.pid) - before < 64 * MIB
        consumer.close()
    assert bare.count("slow") == 1
    bare.until_listed("orders", ready=100)


class Clock:
    """The wall clock of the processes that are given its environment."""

    def __init__(self, path):
        self.path, self.env = path, preload("SHIM", MUSTER_SHIM=str(path))
        path.write_bytes(bytes(24))

    def set(self, hours):
        with self.path.open("r+b") as file:
            file.write(struct.pack("q", hours * 3600))


@pytest.mark.parametrize("clustered", [False, True])
def test_a_stepped_clock_moves_lifetimes_and_delays_and_nothing_else(bare, cluster, clustered):
    clock = Clock(bare.home / "clock")
    if clustered:
        for node in cluster:
            node.start("--listen stomp://127.0.0.1:0", env=clock.env)
        process = cluster.settle().process
    else:
        process = bare.serve("data", stomp_client.LISTEN, env=clock.env)
    epoch = bare.stats().get("epoch")
    bare("write job")
    token = bare.lease("job --lease 10m")["lease"]
    bare("write mortal --ttl 10m")
    bare("write later --delay 10m")
    patient = bare.start("take awaited --timeout 10m", env=clock.env)
    reader = bare.start("read later")
    with stomp(process) as consumer:
        consumer.subscribe("/queue/orders")
        clock.set(+1)
        assert reader.ends().lines == [["later"]]
        assert bare.all() == [["later"]]
        clock.set(-1)
        assert bare.all() == [["later"]]
        bare("take nothing --timeout 50ms", code=1, env=clock.env)
        bare("send orders tea --delay 50ms")
        consumer.receive("tea")
    bare("done", [token], "awaited")
    assert patient.ends().lines == [["awaited"]]
    assert bare.stats().get("epoch") == epoch


def send_until_cut(process, receipts):
    with contextlib.suppress(OSError), stomp(process) as client:
        for first in itertools.count(0, 50):
            for n in range(first, first + 50):
                client.write(stomp_client.frame("SEND", n, destination="/queue/q", receipt=n))
            for _ in range(50):
                if not (answer := client.answer()) or answer.command != "RECEIPT":
                    return
                receipts.append(answer["receipt-id"])


@pytest.mark.parametrize("clustered", [False, True])
def test_sigterm_under_load_loses_and_repeats_nothing(bare, cluster, clustered):
    if clustered:
        process = cluster.start("--listen stomp://127.0.0.1:0").process
    else:
        process = bare.serve("data", stomp_client.LISTEN)
    receipts, fed = [], itertools.count()
    sender = threading.Thread(target=send_until_cut, args=(process, receipts))
    writer = bare.start("write n --stdin", stdin=subprocess.PIPE)

    def feed():
        writer.stdin.write("".join(f"{next(fed)}\n" for _ in range(500)).encode())

    sender.start()
    until(lambda: feed() or (len(receipts) >= 500 and bare.count("n _")))
    feed()
    process.stop()
    sender.join()
    feed()
    if clustered:
        cluster.start()
    else:
        bare.serve("data")
    writer.stdin.close()
    writer.ends()
    assert bare.all("n _") == [["n", n] for n in range(next(fed))]
    kept = bare.browse("q")
    assert kept == [str(n) for n in range(len(kept))] and len(kept) >= len(receipts)
