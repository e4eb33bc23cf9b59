"""send, receive and browse, and the commands that look after a queue."""

import signal
import subprocess
import time

import pytest
from harness import MIB, bodies, unread_bytes, until
from proxy import ReplyDropper


def test_a_message_prints_with_its_headers(muster):
    before = time.time() * 1000
    muster("send orders tea qty=2")
    (message,) = muster("receive orders").lines
    assert message.pop("id").startswith("ID:")
    assert before - 1 <= message.pop("timestamp") <= time.time() * 1000
    assert list(message.items()) == [
        ("destination", "orders"),
        ("body", "tea"),
        ("properties", {"qty": 2}),
        ("priority", 4),
        ("delivery_count", 1),
        ("redelivered", False),
        ("persistent", True),
    ]
    assert muster("receive orders --timeout 0", code=1).out == ""


def test_options_set_headers(muster):
    muster("send q --type a.b --correlation-id 7 --reply-to r --priority 9 --transient")
    muster("send q --ttl 1h --delay 1ms")
    first, second = muster("receive q --count 2").lines
    expected = {"type": "a.b", "correlation_id": "7", "reply_to": "r", "priority": 9}
    assert first.items() >= (expected | {"persistent": False, "body": None}).items()
    assert first["properties"] == {}
    assert second["expiration"] - second["timestamp"] == 3_600_000
    assert second["delivery_time"] - second["timestamp"] == 1


def test_a_reply_address_prints_as_it_is_read(muster):
    for address in ["queue:r", "topic:a.b", "queue:topic:r"]:
        muster("send q --reply-to", address)
    printed = [m["reply_to"] for m in muster("browse q").lines]
    assert printed == ["r", "topic:a.b", "queue:topic:r"]


def test_a_line_of_json_is_read_as_for_a_tuple(muster):
    lines = ['"tea"', '{"n":2}', '["tea",{"n":2}]', "[[1,2]]", '[{"a":1},{}]', '{"$bytes":"AP8="}']
    muster("send q --stdin k=1", input="\ufeff" + "\r\n\r\n".join(lines))
    assert [(m["body"], m["properties"]) for m in muster("receive q --all").lines] == [
        ("tea", {"k": 1}),
        (None, {"k": 1, "n": 2}),
        ("tea", {"k": 1, "n": 2}),
        ([1, 2], {"k": 1}),
        ({"a": 1}, {"k": 1}),
        ({"$bytes": "AP8="}, {"k": 1}),
    ]


def test_a_line_of_text_is_a_body(muster):
    muster("send q --lines", input="17\r\n\n\x1b[2J k=1\n")
    result = muster("receive q --all")
    assert bodies(result) == ["17", "\x1b[2J k=1"]
    assert "\x1b" not in result.out


@pytest.mark.parametrize(("option", "sent"), [("", [1, 2]), ("--atomic", [])])
def test_a_second_field_ends_the_input(muster, option, sent):
    error = muster("send q --stdin", option, input="1\n2\n\n[3,4]\n5\n", code=2).err
    assert "line 4: a message has one field" in error
    assert f"{len(sent)} written" in error
    assert muster.browse("q") == sent


def test_headers_count_toward_the_limit_on_size(muster):
    error = muster("send q --lines", input=f"a\n{'x' * (16 * MIB - 16)}\nb\n", code=2).err
    assert "16 MiB" in error
    assert "1 written before line 2" in error
    assert muster.browse("q") == ["a"]


@pytest.mark.parametrize("room", [1, 37, 5000])
def test_a_queue_that_fills_up_gets_all_that_fits(muster, room):
    muster(f"configure q --max-size {room}")
    error = muster.send_numbers("send q", 6000, code=6).err
    assert f" {room} written before line {room + 1}" in error
    muster("send q more", code=6)
    assert muster.browse("q") == list(range(room))
    muster("configure q --max-size 0")
    muster("send q more")


def test_atomic_input_fits_whole_or_not_at_all(muster):
    muster("configure q --max-size 5000")
    assert " 0 written" in muster.send_numbers("send q --atomic", 5001, code=6).err
    muster.send_numbers("send q --atomic", 5000)
    assert bodies(muster("receive q --count 5000")) == list(range(5000))


def test_order_is_by_priority_and_then_by_age(muster):
    for words in ["a", "b --priority 9", "c --priority 0", "d", "e --delay 1h"]:
        muster("send q", words)
    assert muster.browse("q") == list("badc")
    assert bodies(muster("receive q --count 5 --timeout 50ms", code=1)) == list("badc")
    assert muster("receive q --all").out == ""


def test_selectors_and_types_choose(muster):
    for words in ["a n=1 --type order", "b n=2 --type order.tea", "c n=3 --type orders", "d n=4"]:
        muster("send q", words)
    assert muster.browse("q --where", ["n > 1 AND JMSType IS NOT NULL"]) == ["b", "c"]
    assert bodies(muster("receive q --all --type order --where n>1")) == ["b"]
    assert bodies(muster("receive q --all --type order")) == ["a"]
    assert muster.browse("q") == ["c", "d"]


def test_each_space_has_its_own_queues(muster):
    muster("send q a --space other")
    assert muster.browse("q") == muster.all() == muster.all("... --space other") == []
    assert muster.browse("q --space other") == ["a"]


def test_one_match_is_found_behind_many_others(muster):
    muster("send q --lines --transient", input="x\n" * 200_000)
    muster("send q needle rare=true")
    assert bodies(muster("receive q --where rare")) == ["needle"]
    assert muster.destination("q").items() >= {"ready": 200_000, "held": 0}.items()
    assert muster("receive q").lines[0]["delivery_count"] == 1


def test_consumers_that_want_more_take_turns(muster):
    consumers = [muster.start("receive q --count 1000") for _ in range(3)]
    muster.until_stat("waiting", 6)  # an attachment and a take each
    muster.send_numbers("send q", 3)
    until(lambda: sum(len(c.lines) for c in consumers) == 3)
    assert sorted(bodies(c) for c in consumers) == [[0], [1], [2]]


def test_what_is_not_printed_returns_uncounted(muster):
    muster.send_numbers("send q", 3)
    with open("/dev/full", "wb") as full:
        muster("receive q --all", stdout=full, code=6)
    assert [m["delivery_count"] for m in muster("receive q --all").lines] == [1, 1, 1]


def test_a_killed_receiver_s_message_is_marked_but_not_dead(muster):
    muster("configure q --tries 1")
    muster("send q --lines", input="x" * MIB)
    receiver = muster.start("receive q", stdout=subprocess.PIPE)
    until(lambda: unread_bytes(receiver.stdout))
    receiver.crash()
    (message,) = muster("receive q --timeout 30s").lines
    assert (message["delivery_count"], message["redelivered"]) == (2, True)
    assert muster.browse("DLQ.q") == []


def test_a_lease_follows_the_queue_s_tries_and_back_off(muster):
    muster("configure q --tries 2 --backoff 0")
    muster("send q a")
    first = muster("receive q --lease 1h").lines[0]
    muster("renew", first["lease"])
    muster("release", first["lease"])
    second = muster("receive q --lease 1h --timeout 0").lines[0]
    assert (second["id"], second["delivery_count"]) == (first["id"], 2)
    muster("done", first["lease"], code=4)
    muster("release --reason cold", second["lease"])
    (dead,) = muster("browse DLQ.q").lines
    assert (dead["id"], dead["destination"]) == (first["id"], "q")
    assert "cold" in dead["reason"]


def test_a_lease_ends_by_itself_or_by_done(muster):
    muster("send q a")
    muster("receive q --lease 20ms")
    message = muster("receive q --lease 1h").lines[0]
    assert message["delivery_count"] == 2
    muster("done", message["lease"])
    assert muster.destination("q").items() >= {"ready": 0, "held": 0}.items()


def test_what_expires_can_be_sent_back(muster):
    muster.send_numbers("send q --ttl 1ms", 3)
    muster.until_listed("DLQ.q", ready=3)
    assert all("expired" in m["reason"] for m in muster("browse DLQ.q").lines)
    assert "2 messages sent back" in muster("send-back DLQ.q --where $1>0").err
    assert [(m["body"], "reason" in m) for m in muster("receive q --all").lines] == [
        (1, False),
        (2, False),
    ]
    assert bodies(muster("receive DLQ.q --all")) == [0]
    assert "DLQ." in muster("send-back q", code=2).err


def test_purge_leaves_what_is_held(muster):
    muster.send_numbers("send q", 3)
    held = muster("receive q --lease 1h").lines[0]
    assert "2 messages removed" in muster("purge q").err
    muster("release --delay 0", held["lease"])
    assert muster.browse("q") == [0]


def test_a_queue_is_not_deleted_under_a_message_that_is_held(muster):
    muster.send_numbers("send q", 2)
    [held] = muster("receive q --lease 1h").lines
    assert "acknowledgement" in muster("delete q", code=6).err
    assert muster.browse("q") == [1]
    muster("done", held["lease"])
    muster("delete q")


def test_statistics_count_messages_and_not_their_queues(muster):
    muster("send q a")
    muster("configure empty --tries 2")
    muster("sub t --durable d --timeout 0")
    assert muster.stats().items() >= {"tuples": 1, "ready": 1, "destinations": 3}.items()


def test_a_queue_is_deleted_only_without_consumers(muster):
    muster("send q a")
    consumer = muster.start("receive q --where wanted")
    muster.until_listed("q", consumers=1)
    assert "consumer" in muster("delete q", code=6).err
    consumer.stop(code=-signal.SIGTERM)
    muster("delete q")
    assert muster("destinations").lines == []
    assert '"q"' in muster("delete q", code=6).err


def test_configure_changes_only_what_is_given(muster):
    muster("configure q --tries 3 --max-size 9")
    muster("configure q --backoff 2s")
    muster("send q --delay 1h")
    expected = {"kind": "queue", "tries": 3, "backoff_ms": 2000, "max_size": 9, "delayed": 1}
    assert muster.destination("q").items() >= expected.items()


def test_destinations_are_a_table_on_a_terminal(muster):
    muster.send_numbers("send orders", 2)
    muster("sub a.# --durable audit --timeout 0")
    headings, *rows = [" ".join(row.split()) for row in muster.table("destinations")]
    assert headings == "KIND READY HELD DELAYED CONSUMERS NAME"
    assert sorted(rows) == ["queue 2 0 0 0 orders", "subscription 0 0 0 0 audit on a.#"]


def test_a_crash_loses_only_what_is_transient(durable):
    durable("configure q --max-size 7")
    for words in ["received", "held", "ready", "lost --transient"]:
        durable("send q", words)
    durable("write kept")
    durable("write lost --transient")
    durable("receive q")
    held = durable("receive q --lease 1h").lines[0]
    durable.restart()
    assert durable.browse("q") == ["ready"]
    assert durable.all() == [["kept"]]
    assert durable.destination("q")["max_size"] == 7
    durable("done", held["lease"])


def test_a_send_whose_answer_is_lost_takes_effect_once(bare):
    bare.serve("data --listen unix:node")
    with ReplyDropper(bare.home / "proxy", bare.home / "node", b"only once") as proxy:
        sender = bare.start("send q 'only once' --url unix:proxy")
        until(proxy.dropped.is_set)
        bare.restart()
        sender.ends()
    assert bare.browse("q --url unix:node") == ["only once"]


def test_a_stream_crosses_crashes_of_the_node(durable):
    sender = durable.start("send q --stdin", stdin=subprocess.PIPE)
    receiver = durable.start("receive q --count 900")
    for start in range(0, 900, 300):
        sender.stdin.write("".join(f"{n}\n" for n in range(start, start + 300)).encode())
        until(lambda start=start: len(receiver.lines) > start)
        durable.restart()
    sender.stdin.close()
    sender.ends()
    assert bodies(receiver.ends()) == list(range(900))
    assert durable.destination("q").items() >= {"ready": 0, "held": 0}.items()
