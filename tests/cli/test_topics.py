"""pub and sub: plain, shared and durable subscriptions."""

import json
import signal
import subprocess

import pytest
from harness import MIB, bodies, peak_memory, until
from proxy import Proxy

UNKNOWN_GAP = {"event": "gap", "missed": None}


def test_wildcards_stand_for_parts(muster):
    topics = ["a", "a.b", "a.c", "a.b.c", "b.b"]
    expected = {
        "a.b": ["a.b"],
        "a.*": ["a.b", "a.c"],
        "*.b": ["a.b", "b.b"],
        "a.>": ["a.b", "a.c", "a.b.c"],
        "#": topics,
    }
    subscribers = {p: muster.subscribe(p, f"--count {len(t)}") for p, t in expected.items()}
    assert muster("subscribers a.c").out == "3\n"
    for topic in topics:
        muster("pub", topic, "tea n=1")
    for pattern, subscriber in subscribers.items():
        assert [m["destination"] for m in subscriber.ends().lines] == expected[pattern]
        assert subscriber.err == "subscribed\n"
    wanted = {"body": "tea", "properties": {"n": 1}, "delivery_count": 1}
    assert subscribers["a.b"].lines[0].items() >= wanted.items()


@pytest.mark.parametrize("kind", ["", "--shared s", "--durable d"])
def test_a_subscriber_gets_what_it_chose_from_then_on(muster, kind):
    muster("pub t early n=1 --type order")
    subscriber = muster.subscribe("t --type order --where n=1 --count 2", kind)
    for words in ["a n=1", "b n=2 --type order", "c n=1 --type order.tea", "d n=1 --type order"]:
        muster("pub t", words)
    assert bodies(subscriber.ends()) == ["c", "d"]
    assert not any("lease" in message for message in subscriber.lines)


@pytest.mark.parametrize("kind", ["", "--shared s", "--durable d"])
def test_how_a_subscriber_ends(muster, kind):
    muster("sub t --timeout 20ms", kind)
    muster("sub t --timeout 0 --count 1", kind, code=1)
    muster.subscribe("t", kind).stop(signal.SIGINT)
    muster.subscribe("t --count 1", kind).stop(code=-signal.SIGTERM)


def test_the_timeout_starts_anew_with_each_message(muster):
    subscribers = [muster.subscribe("t --timeout 1s", kind) for kind in ["", "--durable d"]]
    clock = muster.start("sub unused --timeout 1200ms")
    publisher = muster.start("pub t --lines", stdin=subprocess.PIPE)
    until(lambda: publisher.stdin.write(b"tick\n") and clock.poll() is not None)
    assert [s.poll() for s in subscribers] == [None, None]


def test_only_matches_cross_the_socket(bare):
    bare.serve("--memory --listen unix:node --listen default")
    with Proxy(bare.home / "proxy", bare.home / "node") as proxy:
        subscriber = bare.subscribe("t --where 'k = 999' --count 10 --url unix:proxy")
        lines = [json.dumps([n, {"k": n % 1000}]) for n in range(10_000)]
        bare("pub t --stdin", input="\n".join(lines))
        assert bodies(subscriber.ends()) == list(range(999, 10_000, 1000))
    assert proxy.bytes_from_node < 10 * 300


def publish_megabytes(muster, count, witness):
    """Publishes in rounds that a subscriber with room to write can always keep up with."""
    for done in range(8, count + 1, 8):
        muster("pub t --lines --transient", input=("x" * MIB + "\n") * 8)
        until(lambda done=done: witness.out_path.stat().st_size > done * MIB)


def read_account(subscriber, total):
    """Reads until every message has been printed or counted, and returns how many were missed."""
    printed = missed = 0
    with open(subscriber.stdout.fileno(), "rb", closefd=False) as lines:
        while printed + missed < total:
            line = json.loads(lines.readline())
            missed += line.get("missed", 0)
            printed += "body" in line
    assert printed + missed == total
    return missed


def test_slow_subscribers_hold_up_nobody_and_are_told_what_they_missed(muster):
    # Or a sanitizer would keep what has been freed.
    env = {"ASAN_OPTIONS": muster.env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"}
    muster.node.stop()
    muster.serve("--memory", env=env)
    paused, blocked, shared = (
        muster.subscribe("t", kind, stdout=subprocess.PIPE, env=env)
        for kind in ["", "", "--shared s"]
    )
    witness = muster.subscribe("t")
    paused.send_signal(signal.SIGSTOP)
    publish_megabytes(muster, 48, witness)
    watched = [muster.node, blocked, shared]
    before = [peak_memory(p.pid) for p in watched]
    witness.stop()
    assert len(bodies(witness)) == len(witness.lines) == 48

    publish_megabytes(muster, 48, muster.subscribe("t"))
    assert all(peak_memory(p.pid) < b + 24 * MIB for p, b in zip(watched, before, strict=True))
    paused.send_signal(signal.SIGCONT)
    for subscriber in [paused, blocked, shared]:
        assert read_account(subscriber, 96) > 0


@pytest.mark.parametrize("kind", ["--shared s", "--shared s --durable s"])
def test_subscribers_with_one_name_take_turns(muster, kind):
    sharing = [muster.subscribe("t", kind) for _ in range(2)]
    other = muster.subscribe("t --shared other --count 2")
    assert muster("subscribers t").out == "2\n"
    muster.until_stat("waiting", 6)  # an attachment and a take each
    muster.send_numbers("pub t", 2)
    until(lambda: sum(len(s.lines) for s in sharing) == 2)
    assert sorted(bodies(s) for s in sharing) == [[0], [1]]
    assert bodies(other.ends()) == [0, 1]
    assert sharing[0].err == "subscribed\n"


def test_a_shared_durable_subscription_has_the_durable_name(muster):
    assert "named 'a'" in muster("sub t --durable a --shared b --timeout 0").err
    (listed,) = muster("destinations").lines
    assert listed.items() >= {"name": "a", "durable": True, "shared": True, "topic": "t"}.items()


def test_a_durable_subscription_keeps_messages_until_it_is_removed(durable):
    durable("sub t --durable d --timeout 0")
    durable.send_numbers("pub t", 100)
    assert bodies(durable("sub t --durable d --count 40")) == list(range(40))
    durable.restart()
    assert durable.browse("--subscription d") == list(range(40, 100))
    assert bodies(durable("sub t --durable d --timeout 0")) == list(range(40, 100))
    durable("unsubscribe d")
    assert durable("subscribers t").out == "0\n"
    assert '"d"' in durable("unsubscribe d", code=6).err


def test_a_durable_subscription_in_use_is_refused(muster):
    muster.subscribe("t --durable d")
    for words in ["sub t --durable d", "sub u --durable d", "unsubscribe d"]:
        error = muster(words, code=6).err
        assert '"d"' in error
        assert "subscribed" not in error


def test_a_replaced_subscription_s_backlog_is_not_lost(muster):
    muster("sub t --durable d --timeout 0")
    muster("pub t old")
    replacer = muster("sub u --durable d --timeout 0")
    assert replacer.lines == [] and "1 message moved to the queue DLQ.d" in replacer.err
    assert muster("sub v --durable d --timeout 0").err == "subscribed\n"
    assert muster.browse("DLQ.d") == ["old"]


def test_a_subscription_is_configured_and_purged_like_a_queue(muster):
    for words in ["configure d --tries 1", "purge d", "browse d"]:
        assert 'no subscription "d"' in muster(words, "--subscription", code=6).err
    muster("sub t --durable d --timeout 0")
    muster("configure d --subscription --max-size 3 --tries 1")
    assert " 3 written" in muster.send_numbers("pub t", 10, code=6).err
    muster("release", muster("sub t --durable d --count 1 --lease 1h").lines[0]["lease"])
    assert "2 messages removed" in muster("purge d --subscription").err
    muster("send-back DLQ.d")
    assert muster.browse("d --subscription") == [0]


def test_subscribers_outlast_a_crash_of_the_node(durable):
    plain, shared, kept = (durable.subscribe("t", k) for k in ["", "--shared s", "--durable d"])
    durable("pub t before")
    until(lambda: plain.lines and shared.lines and kept.lines)
    durable.restart()
    until(lambda: durable("subscribers t").out == "3\n")
    durable("pub t after")
    for subscriber in [plain, shared, kept]:
        until(lambda s=subscriber: bodies(s) == ["before", "after"])
        subscriber.stop()
    assert plain.lines[1] == shared.lines[1] == UNKNOWN_GAP
    assert len(kept.lines) == 2


def test_reconnect_sets_a_limit(muster):
    kinds = ["", "--shared s", "--durable d", "-- true"]
    subscribers = [muster.subscribe("t --reconnect 50ms", kind) for kind in kinds]
    muster.node.crash()
    for subscriber in subscribers:
        subscriber.ends(3)
