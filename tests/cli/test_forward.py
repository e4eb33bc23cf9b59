"""muster forward, between real nodes."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import threading
import time

import native
import pytest
from harness import MIB, Muster, bodies, until
from proxy import Proxy, ReplyDropper

KINDS = ["queue", "topic"]


class Site(Muster):
    """A world of its own with a node, whose address the others can use."""

    def __init__(self, *store):
        super().__init__()
        self.store = store
        self.path = self.home / "node"
        self.url = self.env["MUSTER_URL"] = f"unix:{self.path}"

    def up(self):
        self.serve(*self.store, "--listen", self.url)
        return self

    def forward(self, target, *words, name="m", **options):
        url = target if isinstance(target, str) else target.url
        return self.start("forward", [name], "--to", url, *words, **options).says(": forwarding")

    def put(self, kind, numbers, *words):
        lines = "".join(f"{n}\n" for n in numbers)
        self("send m --stdin" if kind == "queue" else "pub m --stdin", *words, input=lines)

    def keep(self):
        """Has what is published on m kept, for `has` to see."""
        self("sub m --durable kept --timeout 0")
        return self

    def has(self, kind):
        return self.browse("m" if kind == "queue" else "kept --subscription")

    def until_has(self, kind, count):
        name = "m" if kind == "queue" else "kept"
        until(lambda: self.destination(name).get("ready", 0) >= count)
        return self.has(kind)

    def stores(self):
        return [d for d in self("destinations").lines if d["name"].startswith("forward-")]

    def backlog(self, kind):
        """How many messages are ready to be forwarded, and how many a relay holds."""
        listed = [self.destination("m")] if kind == "queue" else self.stores()
        return [sum(d[state] for d in listed) for state in ("ready", "held")]

    def until_drained(self, kind):
        until(lambda: self.backlog(kind) == [0, 0])


@pytest.fixture
def site(bare):
    with contextlib.ExitStack() as stack:
        yield lambda *store: stack.enter_context(Site(*store or ["--memory"]))


@pytest.fixture
def a(site):
    return site().up()


@pytest.fixture
def b(site):
    return site().up().keep()


def test_a_name_stands_for_the_queue_and_the_topic(a, b):
    local = a.subscribe("m --count 3")
    a.put("queue", range(3))
    relay = a.forward(b)
    a.put("topic", range(3, 6))
    assert b.until_has("queue", 3) == [0, 1, 2]
    assert b.until_has("topic", 3) == bodies(local.ends()) == [3, 4, 5]
    assert relay.stop().out == ""
    assert a.has("queue") == []
    assert a.count() == b.count() == 0
    a(re.search("`muster (unsubscribe .*)`", relay.err)[1])
    assert a.stores() == []


def test_flags_and_wildcards_say_which_is_meant(a, b):
    a.forward(b, "--queue")
    a.forward(b, name="only..queue")
    assert a.stores() == []
    a.forward(b, "--topic", name="t")
    a.forward(b, name="p.>")
    assert a.destination("t") == a.destination("p.>") == {}
    far = b.subscribe("p.# --count 2")
    a("pub p.eu.tea 1")
    a("pub q.eu 2")
    a("pub p.us 3")
    a("send only..queue 4")
    assert [(m["destination"], m["body"]) for m in far.ends().lines] == [
        ("p.eu.tea", 1),
        ("p.us", 3),
    ]
    assert bodies(b("receive only..queue")) == [4]


def raw(site, path):
    return site("read --all ... --space", [path]).lines


def test_a_message_arrives_unchanged(a, b):
    headers = "--priority 7 --ttl 1h --type order.tea --correlation-id c --reply-to answers"
    a("send m", ['{"a":[1,2.0,{"$bytes":"AAE="}]}', "qty=2", "JMSXGroupID=it's"], headers)
    a("send m --transient")
    printed, tuples = a("browse m").lines, raw(a, "$queue:m")
    a.forward(b)
    b.until_has("queue", 2)
    assert b("browse m").lines == printed
    arrived = raw(b, "$queue:m")
    assert all(len(t[-1].pop("JMSVia").split()) == 1 for t in arrived)
    assert arrived == tuples


def test_a_transient_message_stays_transient(a, site):
    b = site("data").up()
    a("send m 0 --transient")
    a("send m 1")
    a.forward(b)
    assert b.until_has("queue", 2) == [0, 1]
    a.until_drained("queue")
    b.restart()
    assert b.has("queue") == [1]


def test_a_lifetime_runs_on_at_the_target(a, b):
    a("send m gone --ttl 1ms")
    a("send m dying --ttl 1ms")
    a.until_listed("DLQ.m", ready=2)
    a("send-back DLQ.m --where", ["$1 = 'dying'"])  # its header is stale, and it has no lifetime
    a.forward(b)
    assert b.until_has("queue", 1) == ["dying"]
    a.until_drained("queue")
    a("send m brief --ttl 500ms")
    b.until_listed("DLQ.m", ready=1)
    assert [(m["body"], m["reason"]) for m in b("browse DLQ.m").lines] == [("brief", "expired")]
    assert (a.browse("DLQ.m"), b.has("queue")) == (["gone"], ["dying"])


def test_what_expires_behind_a_stalled_batch_does_not_cross(a, b):
    a.forward(b, "--queue")
    a("send m 0")
    b.until_has("queue", 1)
    a.until_drained("queue")
    b.node.send_signal(signal.SIGSTOP)
    a("send m 1")
    a.until_listed("m", held=1)
    a("send m 2 --ttl 100ms")
    a("send clock --ttl 200ms")
    a.until_listed("DLQ.clock", ready=1)
    b.node.send_signal(signal.SIGCONT)
    a("send m 3")
    assert b.until_has("queue", 3) == [0, 1, 3]
    assert (a.browse("DLQ.m"), b.browse("DLQ.m")) == ([2], [])


@pytest.mark.parametrize("kind", KINDS)
def test_only_wanted_messages_leave_the_source(a, b, kind):
    with Proxy(a.home / "proxy", a.path) as proxy:
        a.forward(b, f"--url unix:{a.home}/proxy --where", ["n = 1 OR n = 3"])
        for n in range(4):
            a.put(kind, [f'"{"x" * 100_000}"'] * 10 if n % 2 == 0 else [n], f"n={n}")
        assert b.until_has(kind, 2) == [1, 3]
        assert proxy.bytes_from_node < 20_000
    assert a.destination("m")["ready"] == (20 if kind == "queue" else 0)


@pytest.mark.parametrize("kind", KINDS)
def test_it_stores_from_the_start_and_while_the_link_is_down(site, kind):
    a, b = site("data").up(), site("data").up().keep()
    b.node.stop()
    relay = a.forward(b)
    a.put(kind, range(5))
    b.up()
    a.until_drained(kind)
    b.node.crash()
    relay.says("lost the target")
    a.put(kind, range(5, 10))
    until(lambda: a.backlog(kind) == [5, 0])
    relay.stop()
    a.put(kind, range(10, 15))
    a.node.crash()
    a.start("forward m --to", b.url)
    b.up()
    a.up()
    assert b.until_has(kind, 15) == list(range(15))


def test_it_outlasts_the_first_connections_patience(site):
    a, b = site(), site()
    relay = a.start("forward m --to", b.url)
    lonely = site().up().forward(b)
    abandoned = site().up()
    impatient = abandoned.forward(b, "--reconnect 1s")
    relay.says("trying again")
    lonely.says(f"no node answers at {b.url}")
    *_, cause, advice = impatient.ends(3).err.splitlines()
    assert "no node answers" in cause and "nothing was changed" not in impatient.err
    assert "still being stored" in advice
    abandoned(re.search("`muster (.*)`", advice)[1])
    assert abandoned.stores() == []
    a.up().put("queue", [1])
    assert b.up().until_has("queue", 1) == [1]
    lonely.stop()


@pytest.mark.parametrize("kind", KINDS)
def test_a_delivered_batch_is_not_delivered_again(a, b, kind):
    """The relay dies between the two commits, and others get ahead of the batch meanwhile."""
    with ReplyDropper(b.home / "proxy", b.path, b"marked") as proxy:
        url = f"unix:{b.home}/proxy"
        relay = a.forward(url)
        a.put(kind, ['"marked"'])
        until(proxy.dropped.is_set)
        relay.crash()
        assert b.has(kind) == ["marked"]
        a.put(kind, [1, 2], "--priority 9")
        a.forward(url)
        a.until_drained(kind)
        assert b.has(kind) == [1, 2, "marked"]


def test_ids_of_any_kind_are_recognised(a, b):
    """More of them than one selector holds, and with quotes."""
    ids = [f"{n}" + "'" * 20_000 for n in range(40)]
    lines = "".join(f'[{n},{{"JMSMessageID":"{id}"}}]\n' for n, id in enumerate(ids))
    a("write --stdin --atomic --space $queue:m", input=lines)
    with ReplyDropper(b.home / "proxy", b.path, b"''''") as proxy:
        relay = a.forward(f"unix:{b.home}/proxy", "--queue")
        until(proxy.dropped.is_set)
        relay.crash()
    a("write 40 --space $queue:m")
    a.forward(b, "--queue")
    a.until_drained("queue")
    assert b.has("queue") == list(range(41))


class Cutter(Proxy):
    """Can end the node's side alone, so that the client does not notice."""

    def relay(self, client, node):
        self.node = node
        with contextlib.suppress(OSError):
            super().relay(client, node)
        self.ended.wait()

    def __enter__(self):
        self.ended = threading.Event()
        return super().__enter__()

    def __exit__(self, *_):
        self.ended.set()
        super().__exit__()


def test_a_second_relay_stands_by_and_takes_over(a, b):
    first = a.forward(b)
    for kind in KINDS:
        a.put(kind, [0])
        b.until_has(kind, 1)
    second = a.forward(b).says("standing by")
    first.crash()
    for kind in KINDS:
        a.put(kind, [1])
        assert b.until_has(kind, 2) == [0, 1]
    second.says("taking over")


def test_a_successor_waits_for_what_a_frozen_relay_holds(a, b):
    with Cutter(b.home / "proxy", b.path) as far:
        frozen = a.forward(f"unix:{b.home}/proxy", "--queue")
        a("send m 0")
        a.until_drained("queue")
        frozen.send_signal(signal.SIGSTOP)
        far.node.shutdown(socket.SHUT_RDWR)
        a("send m 1")
        a("send m 2")
        assert a.backlog("queue") == [1, 1]
        a.forward(b, "--queue").says("standing by")
        frozen.crash()
        assert b.until_has("queue", 3) == [0, 1, 2]


def test_a_relay_that_has_lost_its_route_unawares_delivers_nothing(a, b):
    with Cutter(a.home / "proxy", a.path) as near, Cutter(b.home / "proxy", b.path) as far:
        sleeper = a.forward(f"unix:{b.home}/proxy", f"--queue --url unix:{a.home}/proxy")
        a("send m 0")
        a.until_drained("queue")
        a.until_stat("waiting", 2)
        sleeper.send_signal(signal.SIGSTOP)
        before = near.bytes_from_node
        a("send m 1")
        until(lambda: near.bytes_from_node > before)
        near.node.shutdown(socket.SHUT_RDWR)
        far.node.shutdown(socket.SHUT_RDWR)
        successor = a.forward(b, "--queue")
        a.until_drained("queue")
        successor.stop()
        far.ended.set()
        sleeper.send_signal(signal.SIGCONT)
        sleeper.says("reconnected to the target")
        near.ended.set()
        a("send m 2")
        a.until_drained("queue")
        assert b.has("queue") == [0, 1, 2]


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_target_holds_messages_up_in_order(a, b, kind):
    b("configure --max-size 7", "m" if kind == "queue" else "kept --subscription")
    relay = a.forward(b)
    a.put(kind, range(200))
    relay.says("waiting for room")
    assert b.has(kind) == list(range(7))
    taker = b("receive m" if kind == "queue" else "sub m --durable kept", "--count 200")
    assert bodies(taker) == list(range(200))
    assert relay.stop().err.count("waiting for room") == 1
    assert [d for d in a("destinations").lines if d["name"].startswith("DLQ.")] == []


def test_a_message_that_cannot_cross_is_a_dead_letter(a, b):
    def send(size, **options):
        return a("send m --lines", input="x" * size + "\n", **options)

    a("send m 0")
    send(16 * MIB - 135)
    send(16 * MIB - 200)
    a("send m 1")
    relay = a.forward(b, "--queue")
    a.until_drained("queue")
    assert [m if m in (0, 1) else len(m) for m in b.has("queue")] == [0, 16 * MIB - 200, 1]
    [dead] = a("browse DLQ.m").lines
    assert "16 MiB" in dead["reason"]
    relay.says("has moved to DLQ.m")
    a.forward(b, "--queue", name="DLQ.m").says("cannot be forwarded").ends(6)
    assert a.destination("DLQ.m")["ready"] == 1


def test_a_name_with_a_nul_is_not_cut_short_on_the_way(a, b):
    with native.Client(a.url) as client:
        client.ask(native.WRITE, 1, [["$queue:m", [0, {"JMSMessageID": "x", "a\0b": 1}], 4]])
    a("send m 1")
    a.forward(b, "--queue").says("no NUL in it")
    assert (b.until_has("queue", 1), a.browse("DLQ.m")) == ([1], [0])


@pytest.mark.parametrize("count", [2, 3], ids=["facing", "ring"])
def test_relays_in_a_circle_make_no_loop(site, count):
    sites = [site().up().keep() for _ in range(count)]
    for here, there in zip(sites, sites[1:] + sites[:1], strict=True):
        here.forward(there)
    for round_ in range(2):  # whatever was going round would be ahead of the second
        for n, here in enumerate(sites):
            for kind in KINDS:
                here.put(kind, [10 * round_ + n])
        for here in sites:
            here.until_has("topic", count * (round_ + 1))
            here.until_drained("topic")
    for n, here in enumerate(sites):
        first = (n + 1) % count  # a queue's message stops short of where it was sent
        until(lambda here=here, first=first: here.has("queue") == [first, 10 + first])
        assert sorted(here.has("topic")) == [*range(count), *range(10, 10 + count)]


def test_forwarding_to_oneself_is_refused(a):
    (a.home / "alias").symlink_to(a.path)
    a("send m 1")
    refused = a(f"forward m --to unix:{a.home}/alias", code=2).says("the source itself")
    assert (a.stores(), a.has("queue")) == ([], [1])
    assert "still being stored" not in refused.err


def test_a_restored_copy_carries_on_or_becomes_a_site_of_its_own(a, b, site):
    with ReplyDropper(b.home / "proxy", b.path, b"marked") as proxy:
        relay = a.forward(f"unix:{b.home}/proxy", "--queue")
        a("send m marked")
        until(proxy.dropped.is_set)
        relay.crash()
    copy = site("data")
    b(f"backup {copy.home}/saved")
    copy("restore saved data")
    relay = a.forward(copy.up(), "--queue")
    a.until_drained("queue")
    relay.stop()
    assert copy.has("queue") == ["marked"]

    refused = b("forward m --to", copy.url, code=2)
    copy(re.search("`muster (take .*)`", refused.err)[1])
    b.forward(copy)
    assert copy.until_has("queue", 2) == ["marked", "marked"]


def test_another_space_is_another_site(a):
    a.forward(a, "--to-space far")
    a("send m 1")
    assert bodies(a("receive m --space far")) == [1]


def test_each_side_may_have_a_key_of_its_own(a, site):
    def keyed():
        made = site("--memory --key-file key --listen tcp://127.0.0.1:0")
        made("keygen key")
        return made.up()

    near, far = keyed(), keyed()
    over = f"--queue --url {near.urls[0]} --key-file key"
    near.forward(far.urls[0], over).ends(6).says("key")
    near.forward(far.urls[0], over, "--to-key-file", [str(far.home / "key")])
    near.forward(a, over, "--to-key-file ''", name="plain")
    near("send m 1")
    near("send plain 2")
    assert bodies(far("receive m")) + bodies(a("receive plain")) == [1, 2]


def test_another_address_of_the_target_finds_what_was_stored(a, b):
    relay = a.forward(b)
    a("pub m 0")
    a.until_drained("topic")
    relay.stop()
    a("pub m 1")
    alias = b.home / "alias"
    relay = a.forward(f"unix:{alias}")
    a("pub m 2")
    alias.symlink_to(b.path)
    relay.says("already")
    a("pub m 3")
    a.until_drained("topic")
    assert b.has("topic") == [0, 1, 2, 3]
    assert len(a.stores()) == 1


def test_the_order_of_addresses_does_not_matter(a):
    one, other = f"unix:{a.home}/one", f"unix:{a.home}/other"
    a.forward(f"{one},{other}")
    a.forward(f"{other},{one}")
    assert len(a.stores()) == 1
    a.forward(one)
    assert len(a.stores()) == 2


def test_another_selector_strands_nothing(a, b):
    a.forward(b, "--where n=1").stop()
    a("pub m 1 n=1")
    a("forward m --where n=2 --to", b.url, code=6).says("1 message is stored").says("n=1")
    relay = a.forward(b, "--where n=1")
    a.until_drained("topic")
    relay.stop()
    a.forward(b, "--where n=2")
    a("pub m 2 n=1")
    a("pub m 3 n=2")
    assert b.until_has("topic", 2) == [1, 3]


def test_sites_that_lose_everything_are_served_again(a, b):
    relay = a.forward(b)
    for n, wiped in enumerate([b, a]):
        a.put("queue", [n])
        a.until_drained("queue")
        wiped.restart()
    until(a.stores)
    a.put("queue", [2])
    assert b.until_has("queue", 2) == [1, 2]
    relay.stop()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("m", "needs --to"),
        ("--to unix:far", "a queue or a topic"),
        ("m --to memory:", "--to takes a node's address"),
        ("m --to unix:far --where 'a) OR (b'", "column 2"),
        ("m --to unix:far --to-space '$x'", "$"),
        ("a..b --topic --to unix:far", "empty"),
        ("$m --to unix:far", "$"),
    ],
)
def test_bad_usage_changes_nothing(muster, words, cause):
    muster("forward", words, code=2).says(cause)
    assert muster("destinations").lines == []


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORWARD_SEEDS", "1"))))
def test_each_arrives_once_and_in_order_whatever_is_killed(site, seed):
    chance = random.Random(seed)
    a, b = site("data").up(), site("data").up().keep()
    relay = a.forward(b)
    streams = [(verb, priority) for verb in ("send", "pub") for priority in (2, 7)]
    senders = [
        a.start(f"{verb} m --stdin --priority {priority}", stdin=subprocess.PIPE)
        for verb, priority in streams
    ]
    sent = 0
    for victim in chance.choices([a, b, None], k=30):
        for _ in range(chance.randrange(1, 8)):
            count = chance.choice([1, 10, 100])
            lines = "".join(f"{n}\n" for n in range(sent, sent + count)).encode()
            sent += count
            time.sleep(chance.random() * 0.04)
            for sender in senders:
                sender.stdin.write(lines)
        time.sleep(chance.random() * 0.004)
        if victim:
            victim.restart()
        else:
            relay.crash()
            relay = a.start(relay.args[1:])
    for sender in senders:
        sender.stdin.close()
        sender.ends()
    for kind in KINDS:
        a.until_drained(kind)
        assert b.has(kind) == [*range(sent), *range(sent)]
    relay.stop()


@pytest.mark.parametrize("inward", [True, False], ids=["to", "from"])
def test_a_cluster_may_lose_its_leader(cluster, site, inward):
    leader = cluster.start()
    single, nodes = site("data").up(), cluster.muster
    source, target = (single, nodes) if inward else (nodes, single)
    source.send_numbers("send m", 15_000)
    source.start("forward m --queue --to", target.env["MUSTER_URL"])
    until(lambda: target.destination("m").get("ready"))
    leader.process.crash()
    source.until_listed("m", ready=0, held=0)
    assert target.browse("m") == list(range(15_000))
