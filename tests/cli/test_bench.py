"""muster bench: what it counts, what it notices, and what it leaves. No speed is asserted."""

import base64
import signal
import struct
from pathlib import Path

import pytest
from harness import is_running, preload, until
from members import free_addresses

OWN = "--space muster.bench"
ENDLESS = "--time 1h --rate 2000"


def counters(muster):
    stats = muster.stats()
    return {key: stats[key] for key in ("writes", "takes", "published")}


def holdings(muster):
    stats = muster.stats()
    return stats["tuples"], stats["destinations"]


def under_way(muster, *words):
    """Starts a benchmark, and waits until it has sent something."""
    before = counters(muster)
    bench = muster.start("bench", *words).says("measuring")
    until(lambda: counters(muster) != before)
    return bench


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def payload(number, size=100):
    item = struct.pack("<QQ", number, 0).ljust(size, bytes([number % 256]))
    return [f'{{"$bytes":"{base64.b64encode(item).decode()}"}}']


@pytest.mark.parametrize("work", ["jobs", "tuples", "queue", "topic"])
def test_a_rate_sends_exactly_what_is_due_and_spares_all_else(durable, work):
    durable("write precious")
    durable("send orders tea")
    before = holdings(durable)
    words = "--clients 3 --in-flight 9 --rate 200 --time 90ms --size 1K"
    [line] = durable("bench", work, words, env={"MUSTER_SPACE": "default"}).lines

    settings = {"work": work, "load": "fixed", "clients": 3, "in_flight": 9, "size": 1024}
    assert settings.items() <= line.items()
    assert (line["timed"], line["unsent"]) == (18 * (10 if work == "topic" else 1), 0)
    assert 0 < line["p50_us"] <= line["p99_us"] <= line["p999_us"] <= line["max_us"]
    assert line["late_max_us"] <= line["max_us"]
    sent = 6 + 18  # a warm-up is a third as long
    through_space = {"writes": 2 + sent, "takes": sent, "published": 0}
    through_topic = {"writes": 2, "takes": 0, "published": sent}
    assert counters(durable) == (through_topic if work == "topic" else through_space)
    assert holdings(durable) == before


def test_by_default_it_finds_the_peak_and_then_runs_at_half_of_it(muster):
    peak, half = muster("bench --time 50ms").lines
    assert [(line["work"], line["load"]) for line in (peak, half)] == [
        ("jobs", "peak"),
        ("jobs", "half"),
    ]
    assert half["rate"] == max(peak["per_second"] // 2, 1)
    assert [line["load"] for line in muster("bench --time 1ms --rate 0").lines] == ["peak"]


def test_an_item_that_waits_for_room_is_timed_from_when_it_was_due(muster):
    [line] = muster("bench tuples --clients 1 --rate 1000000 --time 1ms").lines
    assert line["timed"] + line["unsent"] == 1000
    # All are due at once and go in turn, so the median waits for over 1,000 round trips.
    assert line["p50_us"] > 1000 and line["p50_us"] > 10 * line["late_p50_us"]


def test_a_rate_that_cannot_be_kept_ends_and_says_so(muster):
    bench = muster("bench tuples --clients 1 --rate 1000000000 --time 10ms")
    [line] = bench.lines
    assert line["unsent"] > 0 and abs(line["timed"] + line["unsent"] - 10_000_000) <= 1
    assert "never sent" in bench.err


@pytest.mark.parametrize("work", ["jobs", "queue", "topic"])
def test_a_signal_leaves_nothing_behind(durable, work):
    bench = under_way(durable, work, "--time 1h")
    bench.stop(signal.SIGINT, -signal.SIGINT)
    assert (bench.out, durable.stats()["tuples"]) == ("", 0)
    durable.until_stat("destinations", 0)


def test_what_a_killed_run_leaves_goes_by_itself(durable):
    benches = [under_way(durable, work, "--time 1h --reconnect 0") for work in ("jobs", "queue")]
    for bench in benches:
        bench.crash()
    assert durable("spaces").lines
    until(lambda: holdings(durable) == (0, 0))


def test_a_run_deletes_abandoned_queues_but_not_one_in_use_or_a_users(muster):
    other = under_way(muster, "queue", ENDLESS)
    [in_use] = muster("destinations", OWN).lines
    for name in "0123456789abcdef", "orders":
        muster("send", name, "tea", OWN)
    muster("bench queue --time 1ms --rate 1")
    assert {d["name"] for d in muster("destinations", OWN).lines} == {in_use["name"], "orders"}
    other.stop(code=-signal.SIGTERM)


@pytest.mark.parametrize("planted", [payload(1 << 50), payload(0, size=99)], ids=["new", "short"])
def test_a_foreign_item_fails_the_run(muster, planted):
    bench = under_way(muster, "queue --time 1h --rate 100")
    [queue] = muster("destinations", OWN).lines
    muster("send", [queue["name"]], planted, OWN)
    assert "damaged, or never sent" in bench.ends(6).err
    assert (bench.out, holdings(muster)) == ("", (0, 0))


def test_a_repeated_item_fails_the_run(muster):
    def repeat_one(time):
        """False if the run was over too soon for that."""
        bench = under_way(muster, "queue --rate 100 --time", time)
        for queue in muster("destinations", OWN).lines:
            muster("send", [queue["name"]], payload(0), OWN)
        return bench.wait() == 6 and "twice" in bench.err

    assert any(map(repeat_one, ["200ms", "2s", "20s"]))


def test_a_stolen_item_fails_the_run(muster):
    bench = muster.start("bench tuples --clients 1 --time 1h")
    muster("take _ :bytes", OWN)
    assert "never arrived" in bench.ends(6).err


def test_a_refusal_is_passed_on_and_leaves_nothing_behind(bare):
    bare.serve("--memory --max-memory 2M")
    assert "memory" in bare("bench --size 4M", code=6).err
    assert holdings(bare) == (0, 0)


def test_a_node_that_dies_ends_the_run(muster):
    bench = under_way(muster, "jobs --reconnect 0", ENDLESS)
    muster.node.crash()
    assert bench.ends(3).out == ""


def test_a_terminal_gets_a_table(muster):
    headings, row = muster.table("bench --time 30ms --rate 100")
    assert headings.split() == ["LOAD", "PER", "SECOND", "P50", "P99", "P99.9", "MAX"]
    assert (row.split()[0], row.count(" ms")) == ("fixed", 4)


@pytest.mark.parametrize("order", ["fifo", "causal", "total"])
def test_a_group_of_its_own_times_each_message_at_the_other_members(bare, order):
    bench = bare("bench group --members 4 --rate 800 --time 90ms --quiet --order", order)
    [line] = bench.lines
    assert (line["order"], line["members"], line["timed"]) == (order, 4, 72 * 3)
    assert (line["clock_error_us"], bench.err) == (0, "")


@pytest.mark.parametrize("order", ["fifo", "total"])
def test_a_group_that_loses_its_last_messages_gets_no_figures(bare, order):
    words = "bench group --members 2 --rate 400 --time 90ms --order"
    bench = bare(words, order, env=preload("LOST_TAIL"), code=6)
    assert "sent 24 messages, but 3 arrived" in bench.err
    assert bench.out == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_its_own_members_end_with_it(bare, number):
    bench = bare.start("bench group", ENDLESS).says("measuring")
    started = children(bench)
    assert len(started) == 3  # two members and their guardian
    bench.stop(number, -number)
    until(lambda: not any(map(is_running, started)))


def gather(muster, words):
    muster("keygen key")
    first, *rest = free_addresses(3)
    founder = muster.start("bench group --key-file key --create --bind", first, words)
    joining = "bench group --key-file key --timeout 1m --size 999 --seed"
    return [founder, *(muster.start(joining, first, "--bind", address) for address in rest)]


def test_members_started_apart_follow_the_oldest_and_print_the_same(bare):
    members = gather(bare, "--time 30ms --size 2K")
    first, *rest = [member.ends().lines for member in members]
    assert rest == [first, first]
    assert [(line["load"], line["size"]) for line in first] == [("peak", 2048), ("half", 2048)]


@pytest.mark.parametrize("count", [2, 5])
def test_a_roster_gives_the_number_of_members(bare, count):
    addresses = free_addresses(count)
    words = "bench group --time 30ms --rate 500 --roster", ",".join(addresses), "--bind"
    for member in [bare.start(*words, address) for address in addresses]:
        assert [line["members"] for line in member.ends().lines] == [count]


def test_a_member_that_leaves_ends_the_run_for_all(bare):
    *members, leaver = gather(bare, ENDLESS)
    leaver.says("measuring").stop(code=-signal.SIGTERM)
    for member in members:
        assert "the group changed" in member.ends(3).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("frob", "jobs, tuples, queue, topic or group"),
        ("jobs queue", "one work"),
        ("--space default", "does not take --space"),
        ("jobs --consumers 2", "bench jobs does not take --consumers"),
        ("group --url unix:x", "bench group does not take --url"),
        ("group --members 1", "from 2 to 64"),
        ("group --order any", "fifo, causal or total"),
        ("--size 15", "from 16 bytes to 8M"),
        ("--size 8M --clients 33", "256 MiB"),
        ("--time 2d", "at most 1d"),
        ("--url memory:", "a node's address"),
    ],
)
def test_bad_usage_names_its_cause(bare, words, cause):
    assert cause in bare("bench", words, code=2).err
