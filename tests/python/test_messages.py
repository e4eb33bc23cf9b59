import math
import time
from contextlib import closing
from itertools import islice

import pytest
from harness import bodies as printed_bodies
from harness import until
from muster_client import (
    Busy,
    Closed,
    Denied,
    Full,
    Invalid,
    Message,
    NotFound,
    Queue,
    Subscription,
    Timeout,
    Topic,
)
from stomp_client import LISTEN, Client, address_of


def bodies(messages):
    return [message.body for message in messages]


def depths(space, name):
    listed = next(each for each in space.destinations() if each["name"] == name)
    return listed["ready"], listed["held"], listed["delayed"]


def test_headers_and_properties_arrive(space):
    before = time.time()
    sent = space.send(
        "orders",
        {"tea": 2},
        priority=7,
        ttl=60,
        transient=True,
        type="order.new",
        correlation_id="c",
        reply_to=Topic("a.b"),
        qty=2,
        properties={"type": "mine", "JMSXGroupID": "g"},
    )
    got = space.consume("orders", where="JMSPriority = 7 AND qty = 2").receive(0)
    assert (got.id, got.destination, got.body) == (sent, Queue("orders"), {"tea": 2})
    assert got.properties == {"qty": 2, "type": "mine", "JMSXGroupID": "g"}
    assert (got.priority, got.transient, got.type) == (7, True, "order.new")
    assert (got.correlation_id, got.reply_to) == ("c", Topic("a.b"))
    assert (got.delivery_count, got.redelivered) == (1, False)
    assert before - 1 < got.timestamp == pytest.approx(got.expiration - 60, abs=0.01)
    assert depths(space, "orders") == (0, 0, 0)


def test_a_message_that_is_sent_on_keeps_its_headers(space):
    first = space.send("in", "tea", price="12", textual=True, priority=6)
    space.send("out", space.consume("in").receive(), seen=True)
    [got] = space.browse("out", where="price > 10")
    assert (got.body, got.priority, got.properties) == ("tea", 6, {"price": "12", "seen": True})
    assert got.id != first


def test_messages_pass_both_ways_with_the_program(muster, space):
    sent = space.send("q", "tea", qty=2, priority=6)
    [line] = muster("receive q").lines
    assert line.items() >= {"id": sent, "body": "tea", "properties": {"qty": 2}}.items()
    assert (line["destination"], line["priority"]) == ("q", 6)
    muster("send q cake size=3 --space shop")
    assert space.in_space("shop").consume("q").receive().properties == {"size": 3}

    theirs = muster.subscribe("prices.> --count 2")
    with space.subscribe("prices.*") as ours:
        muster("pub prices.eu 8")
        space.publish("prices.us.tea", 9)
        message = ours.receive()
        assert (message.body, message.destination) == (8, Topic("prices.eu"))
    assert printed_bodies(theirs.ends()) == [8, 9]


def test_bad_input_is_named(space):
    for cause, call in {
        "control": lambda: space.send("a\tb"),
        "headers": lambda: space.send("q", JMSType="a"),
        "properties={'where'": lambda: space.send("q", where=1),
        "not a str": lambda: space.send_many("q", "tea"),
        "not a dict": lambda: space.send_many("q", {"qty": 2}),
        "wildcard": lambda: space.publish("a.*"),
        "empty part": lambda: space.publish("a..b"),
        "255 bytes": lambda: space.publish("a" * 256),
        "32 parts": lambda: space.publish("a." * 32 + "a"),
        "cannot start": lambda: space.subscribe("t", name="$temp-a", shared=True),
        "selector": lambda: space.consume("q", where="a <"),
        "ack is": lambda: space.consume("q", ack="never"),
        "has a name": lambda: space.subscribe("t", durable=True),
        "client id": lambda: space.subscribe("t", name="n", durable=True, no_local=True),
        "a type is": lambda: space.send("q", type="é" * 128),
        "4096 bytes": lambda: space.send("q", correlation_id="a" * 4097),
        "no NUL": lambda: space.send("q", correlation_id="a\0"),
        "needs a name": lambda: space.send("q", properties={"": 1}),
        "a Queue or": lambda: space.send("q", reply_to="r"),
        "only a subscriber": lambda: space.send("q", reply_to=Topic("a.*")),
        "queue cannot start": lambda: space.send("q", reply_to=Queue("$r")),
        "queue is a string of": lambda: space.send("q", reply_to=Queue("r" * 256)),
        "not Queue": lambda: space.publish(Queue("q")),
        "reply-to": lambda: space.reply(Message()),
        "keeps no": lambda: space.purge(Topic("t")),
    }.items():
        with pytest.raises(Invalid, match=cause):
            call()


def test_headers_may_be_as_long_as_in_the_c_library(space):
    longest = {"type": "t" * 255, "correlation_id": "c" * 4096}
    space.send("q", reply_to=Queue("DLQ." + "r" * 255), **longest)
    [got] = space.browse("q")
    space.reply(got)
    assert (got.type, space.browse(got.reply_to)[0].correlation_id) == (*longest.values(),)


def test_a_queues_consumer_filters_by_type(space):
    kinds = ["it's_", "it's_.bid", "it's_s", "it'sx.bid", None]
    space.send_many("q", [Message(kind, type=kind) for kind in kinds])
    assert bodies(space.consume("q", type="it's_").receive_many(9)) == kinds[:2]


def test_the_client_acknowledges_recovers_and_releases(space):
    space.send_many("q", range(4))
    with space.consume("q", ack="client") as consumer:
        consumer.receive_many(2)
        consumer.recover()
        first, second, third = consumer.receive_many(3)
        assert [(each.body, each.redelivered) for each in (first, third)] == [(0, True), (2, False)]
        consumer.acknowledge(second)
        consumer.release(first, delay=3600)
        assert depths(space, "q") == (1, 1, 1)
        consumer.acknowledge()
        consumer.receive()
    assert depths(space, "q") == (1, 0, 1)
    assert space.browse("q")[0].delivery_count == 2


def test_dups_ok_acknowledges_at_the_next_receive_and_on_closing(space):
    space.send_many("q", range(2))
    with space.consume("q", ack="dups_ok") as consumer:
        assert bodies([consumer.receive(), consumer.receive()]) == [0, 1]
        assert depths(space, "q") == (0, 1, 0)
    assert depths(space, "q") == (0, 0, 0)


def test_a_loop_acknowledges_after_each_pass_and_not_after_an_exception(space):
    space.configure("q", tries=1)
    space.send_many("q", [1, 0, 2])
    with pytest.raises(ZeroDivisionError), space.consume("q") as consumer:
        for message in consumer:
            assert depths(space, "q")[1] == 1
            1 / message.body
    with space.consume("q") as consumer:
        for message in consumer:
            consumer.acknowledge(message)
            break
    assert depths(space, "q") == (0, 0, 0)
    [letter] = until(lambda: space.browse("DLQ.q"))
    assert (letter.body, "ZeroDivisionError" in letter.reason) == (0, True)
    assert space.send_back("DLQ.q") == 1
    assert bodies(space.browse("q")) == [0]


def test_loops_that_share_a_consumer_acknowledge_only_their_own(space):
    space.configure("q", backoff=0)
    space.send_many("q", range(3))
    consumer = space.consume("q")
    one, other = iter(consumer), iter(consumer)
    assert bodies([next(one), next(other), next(other)]) == [0, 1, 2]
    consumer.close()
    assert bodies(space.browse("q")) == [0, 2]


def test_a_transaction_receives_and_sends_in_one_step(space):
    space.send("in", 2)
    with space.transaction() as transaction:
        orders = transaction.consume("in")
        transaction.send("out", orders.receive().body)
        transaction.rollback()
        again = orders.receive(0)
        transaction.send("out", again.delivery_count)
        assert space.browse("out") == []
    assert bodies(space.browse("out")) == [2]
    assert [(each["ready"], each["held"], each["consumers"]) for each in space.destinations()] == [
        (0, 0, 0),
        (1, 0, 0),
    ]


def test_a_commit_can_follow_the_close_of_its_subscriber(space):
    with space.transaction() as transaction, transaction.subscribe("t") as subscriber:
        space.publish("t", 1)
        transaction.write(subscriber.receive().body)
    assert (space.count(1), space.subscribers("t")) == (1, 0)


def test_a_refused_commit_has_its_messages_delivered_again(space):
    space.configure("out", max_size=1)
    space.send("in")
    with pytest.raises(Full), space.transaction() as transaction:
        transaction.consume("in").receive()
        transaction.send_many("out", [1, 2])
    assert depths(space, "in") == (1, 0, 0)
    space.configure("out", max_size=math.inf)
    space.send_many("out", [1, 2])
    assert space.purge("out") == 2


def test_subscribers_filter_by_content_type_and_origin(space, connect):
    other = connect()
    cheap = space.subscribe("p.>", where="price < 10", type="quote", no_local=True)
    space.publish("p.a", "local", price=1, type="quote")
    other.publish("p.a", "dear", price=11, type="quote")
    other.publish("p.a", "untyped", price=1)
    other.publish("p.a.b", "wanted", price=1, type="quote.bid")
    assert (cheap.receive().body, cheap.missed()) == ("wanted", 0)


def test_a_plain_subscriber_skips_what_has_expired_in_its_backlog(space):
    subscriber = space.subscribe("t")
    space.publish("t", "stale", ttl=0.02)
    with pytest.raises(Timeout):
        space.take("clock", timeout=0.05)
    space.publish("t", "fresh", ttl=60)
    assert subscriber.receive().body == "fresh"


def test_a_durable_subscription_keeps_messages(muster, space, connect):
    ann = connect(client_id="ann")
    with ann.subscribe("t", name="audit", durable=True), pytest.raises(Busy):
        connect(client_id="ann").subscribe("t", name="audit", durable=True)
    space.publish("t", 1)
    assert muster.destination("ann:audit")["ready"] == 1
    assert bodies(ann.browse(Subscription("audit"))) == [1]
    with ann.subscribe("t", name="audit", durable=True) as audit:
        assert audit.receive(0).body == 1
    ann.unsubscribe("audit")
    with pytest.raises(NotFound):
        ann.unsubscribe("audit")


def test_shared_subscribers_take_turns(space, connect):
    pair = [each.subscribe("t", name="pool", shared=True) for each in (space, connect())]
    space.send_many(Topic("t"), range(4))
    assert bodies(each.receive() for each in pair * 2) == [0, 1, 2, 3]


def test_requests_from_several_threads_get_their_own_replies(space, connect, later):
    server = connect()
    replies = [later(space.request, "square", n) for n in range(5)]
    with server.consume("square") as requests:
        for request in reversed(list(islice(requests, 5))):
            server.reply(request, request.body**2)
    assert [reply.result().body for reply in replies] == [0, 1, 4, 9, 16]

    with pytest.raises(Timeout):
        space.request("square", timeout=0.01)
    late = server.consume("square").receive()
    server.reply(late, "late")
    until(lambda: depths(space, late.reply_to.name) == (0, 0, 0))


def test_a_temporary_destination_is_its_makers(space, connect):
    other = connect()
    queue, topic = space.temporary_queue(), space.temporary_topic()
    with pytest.raises(Denied):
        other.consume(queue)
    with pytest.raises(Denied):
        other.subscribe(topic)
    with space.consume(queue) as one, space.subscribe(topic) as two:
        assert other.subscribers(topic) == 1
        other.send(queue, 1)
        other.publish(topic, 2)
        assert bodies([one.receive(), two.receive()]) == [1, 2]
        for each in (queue, topic):
            with pytest.raises(Busy):
                space.delete(each)
    space.delete(queue)
    with pytest.raises(NotFound):
        other.send(queue)


def test_an_advertisement_is_listed_while_it_is_open(space):
    with space.advertise(Topic("prices.*"), type="quote", about="Tea"):
        [listed] = space.destinations()
        assert listed.items() >= {"name": "prices.*", "type": "quote", "about": "Tea"}.items()
    assert space.destinations() == []


def test_a_shared_subscription_may_be_no_local(muster, space):
    with space.subscribe("t", name="s", shared=True, no_local=True) as consumer:
        space.publish("t", "own")
        muster("pub t other")
        assert consumer.receive().body == "other"


def test_closing_a_consumer_ends_a_receive(muster, space, later):
    consumer = space.consume("q")
    receive = later(consumer.receive)
    muster.until_stat("waiting", 2)
    consumer.close()
    assert isinstance(receive.exception(), Closed)
    space.delete("q")


def test_a_message_too_large_as_a_stomp_frame_holds_up_no_other(bare, connect):
    node, space = bare.serve("--memory", LISTEN), connect()
    space.configure("q", tries=1)
    space.send_many("q", [["\1" * (11 << 20)], "next"])
    with closing(Client(address_of(node))) as client:
        client.connect().subscribe("/queue/q").receive("next")
    [letter] = until(lambda: space.browse("DLQ.q"))
    assert "48 MiB" in letter.reason
