"""STOMP conversations with a real node. A message is shown not to come by a later one that does."""

import signal
import threading
import time
from contextlib import ExitStack, closing, suppress

import native
import pytest
from harness import MIB, bodies, preload, until
from stomp_client import LISTEN, Client, address_of, frame, prefetch

Q, T = "/queue/q", "/topic/t"
GONE = "/remote-temp-queue/$temp-gone"
DURABLE = {"activemq.subscriptionName": "mine"}


@pytest.fixture
def dial(bare):
    with ExitStack() as clients:
        yield lambda node=None: clients.enter_context(
            closing(Client(address_of(node or bare.node)))
        )


@pytest.fixture
def muster(bare):
    bare.serve("--memory", LISTEN)
    return bare


@pytest.fixture
def connect(muster, dial):
    return lambda *words, **headers: dial().connect(*words, **headers)


@pytest.fixture
def client(connect):
    return connect()


def sends(destination, bodies, **headers):
    return b"".join(frame("SEND", body, destination=destination, **headers) for body in bodies)


def test_the_highest_common_version_is_agreed(muster, dial):
    assert dial().connect("1.0, 1.1,2.0").welcome["version"] == "1.1"
    assert dial().write(frame("CONNECT")).read()["version"] == "1.0"
    assert dial().write(frame("STOMP", accept_version="1.2,1.1")).read()["version"] == "1.2"
    error = dial().write(frame("CONNECT", accept_version="2.0")).fails("versions")
    assert error["version"] == "1.0,1.1,1.2"


def test_only_a_small_connect_may_come_first(muster, dial):
    dial().write(b"POST / HTTP/1.1\r\n").fails("first frame must be CONNECT")
    dial().write(sends(Q, ["x"])).fails("first frame must be CONNECT")
    dial().write(b"CONNECT\nlogin:", b"x" * 17000).fails("16 KiB")
    dial().write(frame("CONNECT", accept_version="1.1", heart_beat="5")).fails("heart-beat")
    assert muster.browse("q") == []


def test_a_bad_frame_is_an_error_that_follows_the_earlier_receipts(muster, connect):
    def bad(command, body=b"", **headers):
        return frame(command, body, **headers, receipt="bad")

    cases = {
        "command is unknown": bad("SHOUT"),
        "connected already": bad("CONNECT"),
        "header destination": bad("SEND"),
        "escape": bad("SEND", destination=Q, odd="a\\tb"),
        "name and a colon": bad("SEND\nodd", destination=Q),
        "UTF-8": b"SEND\nodd:\xff\nreceipt:bad\n\n\0",
        "content-length must": bad("SEND", destination=Q, content_length=-1),
        "no NUL follows": bad("SEND", "abc", destination=Q, content_length=2),
        "16 MiB": bad("SEND", destination=Q, content_length=16 * MIB + 1),
        "1000 headers": b"SEND\nreceipt:bad\n" + b"a:b\n" * 1000,
        "256 KiB": b"SEND\nreceipt:bad\na:" + b"b" * (256 << 10),
        "priority": bad("SEND", destination=Q, priority="high"),
        "expires": bad("SEND", destination=Q, expires=2**63),
        "only a subscriber": bad("SEND", destination="/topic/a.*"),
        "commas": bad("SEND", destination="/queue/a,/queue/b"),
        "not queues": bad("SUBSCRIBE", destination="/queue/a.>", id=1),
        "header id": bad("SUBSCRIBE", destination=Q),
        "ack must be": bad("SUBSCRIBE", destination=Q, id=1, ack="never"),
        "column 3": bad("SUBSCRIBE", destination=Q, id=1, selector="a == 1"),
        "browser": bad("SUBSCRIBE", destination=Q, id=1, browser="true"),
        "client-id": bad("SUBSCRIBE", destination=T, id=1, **DURABLE),
        "id 1 already": frame("SUBSCRIBE", destination=T, id=1)
        + bad("SUBSCRIBE", destination=T, id=1),
        "no subscription": bad("UNSUBSCRIBE", id=1),
        "does not await": bad("ACK", id="L1"),
        "has not begun": bad("COMMIT", transaction="t"),
        "begun already": frame("BEGIN", transaction="t") + bad("BEGIN", transaction="t"),
        "100 open": b"".join(frame("BEGIN", transaction=n) for n in range(100))
        + bad("BEGIN", transaction="t"),
    }
    for words, wrong in cases.items():
        client = connect().write(sends(Q, ["before"], receipt="good"), wrong, sends(Q, ["after"]))
        assert client.read()["receipt-id"] == "good"
        assert client.fails(words)["receipt-id"] == "bad"
    assert muster.browse("q") == ["before"] * len(cases)


def test_the_nodes_refusal_is_an_error_and_no_later_receipt_comes(muster, client):
    muster("configure q --max-size 1")
    client.write(*(sends(to, ["x"], receipt=n) for n, to in enumerate([Q, Q, T])))
    assert client.read()["receipt-id"] == "0"
    assert client.fails("is full")["receipt-id"] == "1"


def test_nothing_takes_effect_after_a_frame_that_the_node_refuses(muster, connect):
    muster("configure full --max-size 1")
    muster("send full first")
    muster("send q job")
    client = connect(client_id="me").subscribe(Q, ack="client")
    [job] = client.receive("job")
    client.write(
        sends("/queue/other", ["before"]),
        sends("/queue/full", ["result"]),
        sends("/queue/other", ["after"]),
        frame("ACK", id=job["ack"]),
        frame("SUBSCRIBE", destination=T, id=2, **{"activemq.subscriptionName": "d"}),
    )
    client.fails("is full")
    muster.until_listed("q", ready=1, consumers=0)
    assert (muster.browse("other"), muster.destination("me:d")) == (["before"], {})


@pytest.mark.parametrize(
    "words, refused",
    [
        ("lease", frame("ACK", id="HELD", receipt="r")),
        (
            "rolled back",
            frame("ACK", id="HELD", transaction="t")
            + frame("COMMIT", transaction="t", receipt="r"),
        ),
        (
            "there is no",
            sends(GONE, ["x"], transaction="t") + frame("COMMIT", transaction="t", receipt="r"),
        ),
        ("there is no", frame("UNSUBSCRIBE", id=2, receipt="r", **DURABLE)),
    ],
    ids=["ack", "commit", "reply", "unsubscribe"],
)
def test_nothing_takes_effect_after_a_frame_that_finds_something_gone(
    muster, connect, words, refused
):
    client = connect(client_id="me").send(Q, "job").subscribe(Q, ack="client")
    token = client.next()["ack"]
    muster("done", [token])
    client.do("BEGIN", transaction="t").write(
        sends(GONE, ["discarded"]),
        frame("SEND", "before", destination="/queue/other"),
        refused.replace(b"HELD", token.encode()),
        sends("/queue/other", ["after"]),
    )
    assert client.fails(words)["receipt-id"] == "r"
    assert muster.browse("other") == ["before"]


def test_nothing_takes_effect_after_a_send_that_a_change_of_leader_leaves_unknown(cluster, dial):
    leader = cluster.start("--listen stomp://127.0.0.1:0")
    follower = cluster.others(leader)[0]
    client = dial(follower.process).connect()
    leader.process.send_signal(signal.SIGSTOP)
    client.write(sends(Q, ["transient"], persistent="false", receipt="r"), sends(Q, ["after"]))
    assert client.fails("unknown")["receipt-id"] == "r"
    leader.process.crash()
    assert bodies(follower("browse q")) == []


def test_what_ack_auto_has_delivered_does_not_come_again_after_a_refusal(muster, connect):
    muster("configure full --max-size 1")
    muster("send full first")
    connect().write(sends(Q, (f"{n:<{MIB // 4}}" for n in range(80)))).do("DISCONNECT")
    client = connect().subscribe(Q)

    def is_stuck():
        first, second = muster.destination("q"), muster.destination("q")
        return first == second and first["held"] > 0

    until(is_stuck)
    client.write(sends("/queue/full", ["x"]))
    muster.until_listed("q", consumers=0)
    client.write(sends(Q, ["x" * MIB] * 16)).fails("is full")
    assert [int(message.body) for message in client.messages] == list(range(len(client.messages)))
    muster.until_listed("q", held=0)
    assert muster.destination("q")["ready"] == 80 - len(client.messages)


def test_frames_that_pass_a_failed_acknowledgement_of_ack_auto_get_their_receipts(bare, dial):
    bare.serve("data", LISTEN, env=preload("SLOW_SYNC", STALL_SYNC_IF="stall"))
    with native.Client(bare.urls[0]) as sender:  # with no id, so that its token stands in for one
        sender.ask(native.WRITE, 1, [["$queue:q", ["x" * 12 * MIB, {}], 4]])
    client = dial().connect().subscribe(Q)
    head = dict(
        line.decode().strip().partition(":")[::2] for line in iter(client.file.readline, b"\n")
    )
    bare("done", [head["message-id"]])
    bare.touch("stall")
    client.write(sends("/queue/other", ["before"], receipt="before"))
    bare.file("stall")
    client.file.read(12 * MIB + 1)
    client.write(sends("/queue/other", ["after"], receipt="after"))
    (bare.home / "stall").unlink()
    *receipts, error = iter(client.read, None)
    assert "lease" in error["message"] and "receipt-id" not in error.headers
    assert [receipt["receipt-id"] for receipt in receipts] == bare.browse("other")


def test_frames_may_be_cut_anywhere_and_have_crlf_repeats_and_nuls(client):
    client.subscribe(Q)
    wire = b"\r\n\nSEND\r\ndestination:/queue/q\r\nn: 1 \r\nn:2\r\ncontent-length:3\r\n\r\na\0b\0\n"
    for byte in wire:
        client.write(bytes([byte]))
        time.sleep(0.001)
    message = client.next()
    assert (message["n"], message.body) == (" 1 ", b"a\0b")


def test_headers_are_escaped_as_each_version_has_it(muster, connect):
    readers = {version: connect(version).subscribe(T) for version in ["1.0", "1.1", "1.2"]}
    native = muster.subscribe("t --count 2")
    connect().send(T, "", **{r"a\cb": r"1\c2\n3\\4\r5"})
    assert {version: reader.next()[r"a\cb"] for version, reader in readers.items()} == {
        "1.0": "1:2\\n3\\4\r5",
        "1.1": "1\\c2\\n3\\\\4\r5",
        "1.2": r"1\c2\n3\\4\r5",
    }
    connect("1.0").send(f" {T}", "", path=r" c:\new")
    assert readers["1.2"].next()["path"] == r"c\c\\new"
    assert [line["properties"] for line in native.ends().lines] == [
        {"a:b": "1:2\n3\\4\r5"},
        {"path": r"c:\new"},
    ]
    connect("1.1").write(sends(T, [""], odd=r"\r")).fails("escape")


def test_the_commands_receive_what_stomp_sends(muster, client):
    client.send(Q, "thé", priority=9, qty="02", type="order", correlation_id="c", content_length=4)
    client.send(Q, b"\xff").send(Q, "ab", content_type="application/octet-stream")
    first, *rest = muster("receive q --all").lines
    assert (first["body"], first["priority"], first["properties"]) == ("thé", 9, {"qty": "02"})
    assert (first["type"], first["correlation_id"]) == ("order", "c")
    assert [line["body"] for line in rest] == [{"$bytes": "/w=="}, {"$bytes": "YWI="}]


def test_stomp_receives_what_the_commands_send(muster, client):
    muster("send q tea --priority 7 qty=2 ok=true tags=[1] none=null destination=x type=t")
    muster("send q --transient", ['{"a":[1.5]}', r'odd="a\u0000b"'])
    muster("send q", ['{"$bytes":"AP8="}'])
    muster("send q")
    text, json, binary, empty = (client.subscribe(Q).next(), *(client.next() for _ in range(3)))
    expected = {"qty": "2", "ok": "true", "tags": "[1]", "type": "t", "destination": Q}
    assert (expected | {"priority": "7", "persistent": "true"}).items() <= text.headers.items()
    assert "none" not in text.headers and "persistent" not in json.headers
    assert json["odd"] == "a\ufffdb"
    assert [(m.body, m.headers.get("content-type")) for m in (text, json, binary, empty)] == [
        (b"tea", "text/plain;charset=utf-8"),
        (b'{"a":[1.5]}', "application/json"),
        (b"\0\xff", "application/octet-stream"),
        (b"", None),
    ]


def test_selectors_read_numbers_in_stomp_headers_but_not_in_native_strings(muster, client):
    native = muster.subscribe("t --count 2 --where 'price > 10'")
    client.subscribe(T, selector="price > 10")
    for verb, name, destination in [("pub", "t", T), ("send", "q", Q)]:
        muster(verb, name, "string", ['price="11"'])
        client.send(destination, "low", price="9").send(destination, "high", price="10.50")
        muster(verb, name, "number price=11")
    assert bodies(native.ends()) == ["high", "number"]
    assert client.receive("high", "number")[0]["price"] == "10.50"
    for selector in ["price = 10.5", "price = '10.50'", "price LIKE '10.%'"]:
        assert muster.browse("q --where", [selector]) == ["high"]
    client.subscribe(Q, id=2, selector="price = 11").receive("number")


def test_expires_is_a_moment(muster, client):
    now = int(time.time() * 1000)
    client.send(Q, "soon", expires=now + 300)
    until(lambda: muster.browse("DLQ.q") == ["soon"])
    client.subscribe(Q).subscribe(T, id=2)
    for destination in [Q, T]:
        client.send(destination, "past", expires=1).send(destination, "far", expires=now + 10**7)
        assert client.receive("far")[0]["expires"] == str(now + 10**7)
    soon, _ = client.subscribe("/queue/DLQ.q", id=3).receive("soon", "past")
    assert soon["destination"] == "/queue/DLQ.q"


def test_a_receipt_means_durable_unless_the_message_says_otherwise(bare, dial):
    bare.serve("data", LISTEN)
    client = dial().connect().write(sends(Q, range(200)))
    client.send(Q, "fleeting", persistent="false")
    bare.restart()
    assert bare.browse("q") == list(map(str, range(200)))


@pytest.mark.parametrize("last", [b"", frame("DISCONNECT") + sends(Q, ["late"]), b"SEND\ndest"])
def test_frames_before_the_end_take_effect_in_order(muster, dial, last):
    client = dial().write(frame("CONNECT"), sends(Q, range(10000)), last)
    client.socket.shutdown(1)
    muster.until_listed("q", ready=10000)
    assert muster.browse("q") == list(map(str, range(10000)))


def test_frames_take_effect_though_their_receipts_find_nobody(muster, connect):
    client = connect()
    muster.node.send_signal(signal.SIGSTOP)
    client.write(sends("q", range(1000), receipt="r")).close()
    muster.node.send_signal(signal.SIGCONT)
    muster.until_listed("q", ready=1000)


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
@pytest.mark.parametrize("mode, left", [("client", "c"), ("client-individual", "ac")])
def test_what_a_lost_client_held_comes_again(connect, version, mode, left):
    client = connect(version).send(Q, *"abc").subscribe(Q, ack=mode)
    second = client.receive(*"abc")[1]
    heir = connect().subscribe(Q)
    names = {"id": second["ack"]} if version == "1.2" else {"message_id": second["message-id"]}
    client.write(frame("ACK", **names, **({"subscription": 1} if version == "1.1" else {}))).close()
    assert "redelivered" not in second.headers
    assert {message["redelivered"] for message in heir.receive(*left)} == {"true"}


def test_messages_that_were_only_fetched_ahead_never_run_out_of_tries(muster, connect):
    connect().send(Q, *range(8))
    for n in range(8):
        client = connect().subscribe(Q, ack="client")
        client.do("ACK", id=client.receive(*range(n, 8))[0]["ack"]).do("DISCONNECT")
        assert client.read() is None
    assert muster.browse("DLQ.q") == muster.browse("q") == []


def test_unsubscribing_gives_back_what_is_unacknowledged(muster, connect):
    client = connect("1.0").send(Q, "a").do("SUBSCRIBE", destination=Q, ack="client")
    assert "subscription" not in client.next().headers
    client.do("UNSUBSCRIBE", destination=Q).send(Q, "b")
    assert muster.browse("q") == ["a", "b"]
    client.write(frame("NACK", message_id="x")).fails("no NACK")


@pytest.mark.parametrize("mode, refused", [("client", "ab"), ("client-individual", "b")])
def test_a_nack_uses_up_a_try(muster, client, mode, refused):
    muster("configure q --tries 2 --backoff 0")
    client.send(Q, *"ab").subscribe(Q, ack=mode)
    client.do("NACK", id=client.receive(*"ab")[1]["ack"])
    again = client.receive(*refused)[-1]
    assert (again["redelivered"], again["JMSXDeliveryCount"]) == ("true", "2")
    client.do("NACK", id=again["ack"])
    dead = client.subscribe("/queue/DLQ.q", id=2).receive(*refused)[0]
    assert dead["original-destination"] == Q and "NACK" in dead["dlqDeliveryFailureCause"]


def test_a_transaction_sends_and_acknowledges_in_one_step(muster, client):
    client.send(Q, *"abc").subscribe(Q, ack="client", **prefetch(2))
    second = client.receive(*"ab")[1]
    client.do("BEGIN", transaction="t").do("ACK", id=second["ack"], transaction="t")
    client.receive("c")
    client.send("/queue/out", "undone", transaction="t").do("ABORT", transaction="t")
    client.do("BEGIN", transaction="t").do("ACK", id=second["ack"], transaction="t")
    client.send("/queue/out", "done", transaction="t").do("UNSUBSCRIBE", id=1)
    assert (muster.browse("out"), muster.destination("q")["held"]) == ([], 2)
    client.do("COMMIT", transaction="t")
    assert (muster.browse("out"), muster.browse("q")) == (["done"], ["c"])
    assert muster.destination("q")["held"] == 0


@pytest.mark.parametrize("end", ["COMMIT", "DISCONNECT"])
def test_a_transaction_that_fails_or_is_left_open_does_nothing(muster, client, end):
    muster("configure out --max-size 1")
    job = client.send(Q, "job").subscribe(Q, ack="client").next()
    client.do("BEGIN", transaction="t").do("ACK", id=job["ack"], transaction="t")
    client.send("/queue/out", 1, 2, transaction="t").write(frame(end, transaction="t", receipt="r"))
    assert client.answer().command == ("ERROR" if end == "COMMIT" else "RECEIPT")
    assert client.read() is None
    assert muster.browse("q") == ["job"]
    assert muster.browse("out") == []


def test_a_nack_in_a_transaction_waits_for_the_commit(muster, client):
    muster("configure q --backoff 0")
    job = client.send(Q, "job").subscribe(Q, ack="client").next()
    client.do("BEGIN", transaction="t").do("NACK", id=job["ack"], transaction="t")
    client.send(Q, "next").receive("next")
    client.do("COMMIT", transaction="t").receive("job")


def test_competing_consumers_share_a_burst_and_fetch_a_bounded_way_ahead(muster, connect):
    workers = [connect().subscribe(Q, ack="client") for _ in "ab"]
    muster.send_numbers("send q", 20)
    assert len({worker.next().body for worker in workers for _ in range(4)}) == 8
    muster.send_numbers("send q", 280)
    muster.until_listed("q", held=200, ready=100)


def test_ack_auto_takes_only_what_has_left_the_node(muster, connect):
    reader = connect().subscribe(Q)
    connect().write(sends(Q, (f"{n:<{MIB // 4}}" for n in range(160)))).do("DISCONNECT")
    reader.write(frame("DISCONNECT", receipt="r")).answer()
    read = [int(message.body) for message in reader.messages]
    assert read == list(range(len(read)))
    assert muster.destination("q")["ready"] == 160 - len(read) > 0

    lost = connect().subscribe(Q)
    assert int(lost.next().body) == len(read)

    def stuck():
        lost.write(b"\n")
        first, second = muster.destination("q"), muster.destination("q")
        return first == second and first["held"] > 0 and first["ready"]

    unsent = until(stuck)
    lost.close()
    muster.until_listed("q", held=0, consumers=0)
    assert muster.destination("q")["ready"] >= unsent
    assert connect().subscribe(Q).next()["redelivered"] == "true"


def test_a_subscriber_that_falls_far_behind_is_told_and_holds_up_nobody(connect):
    plain, acknowledging = connect().subscribe(T), connect()
    acknowledging.subscribe(T, ack="client", **prefetch(1))
    connect().send(T, *[b"x" * MIB] * 50)
    plain.fails("has missed messages")
    while "muster-missed" not in (message := acknowledging.next()).headers:
        acknowledging.do("ACK", id=message["ack"])
    assert int(message["muster-missed"]) > 10


def test_a_sender_waits_while_the_node_cannot_keep_up(cluster, dial):
    leader = cluster.start("--listen stomp://127.0.0.1:0")
    client = dial(leader.process).connect()
    for node in cluster.others(leader):
        node.process.send_signal(signal.SIGSTOP)
    megabyte = sends(Q, [b"x" * 8192] * 128)
    client.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(64):
            client.write(megabyte)


def test_heart_beats_go_both_ways(muster, connect):
    silent = connect(heart_beat="1,0").send(Q, "job").subscribe(Q, ack="client")
    alive = connect(heart_beat="300,100")
    assert (silent.welcome["heart-beat"], alive.welcome["heart-beat"]) == ("0,100", "100,300")
    for _ in range(30):
        assert alive.file.read(1) == b"\n"
        alive.write(b"\n")
    assert silent.answer() is None
    assert alive.subscribe(Q).next()["redelivered"] == "true"


def test_temporary_names_are_each_clients_own(muster, connect):
    asker, server = connect(), connect().subscribe(Q).subscribe("/temp-queue/r", id=2)
    asker.subscribe("/temp-queue/r").send(Q, "ask", reply_to="/temp-queue/r")
    reply_to = server.next()["reply-to"]
    server.send(reply_to, "answer")
    assert asker.receive("answer")[0]["destination"] == "/temp-queue/r"
    connect().write(frame("SUBSCRIBE", destination=reply_to, id=1)).fails("only the connection")
    asker.do("DISCONNECT")
    until(lambda: not muster.destination(reply_to.rpartition("/")[2]))
    server.send(reply_to, "too late").send(Q, "ask", reply_to="by post")
    assert server.receive("ask")[0]["reply-to"] == "by post"


def test_a_durable_subscription_has_one_consumer_and_lasts_until_it_is_removed(muster, connect):
    first = connect(client_id="ID:a").subscribe(T, **DURABLE)
    second = connect(client_id="ID:a")
    second.write(frame("SUBSCRIBE", destination=T, id=1, **DURABLE)).fails("consumer")
    first.do("DISCONNECT")
    muster.send_numbers("pub t", 500)
    third = connect(client_id="ID:a").subscribe(T, **DURABLE)
    third.receive(0)
    assert muster.destination("ID%3Aa:mine")["durable"]
    third.do("UNSUBSCRIBE", id=1, **DURABLE)
    assert not muster.destination("ID%3Aa:mine")


def test_a_subscription_may_end_before_the_node_has_answered(client):
    client.write(
        frame("SUBSCRIBE", destination=Q, id=1), frame("UNSUBSCRIBE", id=1, receipt="gone")
    )
    assert client.read() == ("RECEIPT", {"receipt-id": "gone"}, b"")


@pytest.mark.parametrize("last", [frame("DISCONNECT"), b""])
def test_a_durable_subscription_is_made_though_its_client_leaves_at_once(muster, dial, last):
    dial().write(
        frame("CONNECT", client_id="me"), frame("SUBSCRIBE", destination=T, **DURABLE), last
    ).close()
    muster.until_listed("me:mine", consumers=0)


def test_no_message_comes_before_connected(muster, dial):
    hasty = frame("CONNECT") + frame("SUBSCRIBE", destination=T) + sends(T, ["x"])
    client = dial().write(hasty)
    assert [client.read().command for _ in range(2)] == ["CONNECTED", "MESSAGE"]


def test_no_local_leaves_out_a_clients_own_messages(connect, client):
    client.subscribe(T, **{"activemq.noLocal": "true"}).send(T, "own")
    connect().send(T, "other")
    client.receive("other")


def test_a_node_stops_cleanly_amid_conversations(muster, client):
    client.send(Q, "job").subscribe(Q, ack="client").subscribe("/temp-queue/r", id=2)
    client.do("BEGIN", transaction="t").do("ACK", id=client.next()["ack"], transaction="t")

    def flood():
        with suppress(OSError):
            client.write(sends("/queue/flood", range(100000)))

    thread = threading.Thread(target=flood)
    thread.start()
    until(lambda: muster.destination("flood"))
    muster.node.stop()
    thread.join()


def test_a_client_rides_out_a_change_of_leader(cluster, dial):
    leader = cluster.start("--listen stomp://127.0.0.1:0")
    reader, writer = (dial(node.process).connect() for node in cluster.others(leader))
    reader.subscribe(Q, ack="client-individual")
    writer.subscribe(T).subscribe("/topic/held", id=2, ack="client")
    writer.send(Q, "kept").send(Q, "lost", persistent="false").send("/topic/held", "lost")
    held, news = reader.receive("kept", "lost"), writer.next()
    reader.do("BEGIN", transaction="t").do("ACK", id=held[0]["ack"], transaction="t")
    writer.write(sends(Q, range(50)))
    leader.process.crash()
    writer.write(sends(Q, range(50, 90))).do("ACK", id=news["ack"])
    reader.do("COMMIT", transaction="t").do("ACK", id=held[1]["ack"]).receive(*range(90))
    for destination in [T, "/topic/held"]:
        assert writer.send(destination, "on").receive("on")[0]["muster-missed"] == "unknown"
