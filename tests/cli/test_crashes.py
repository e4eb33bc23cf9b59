"""Real processes under kill -9."""

import random
import re
import signal
from subprocess import DEVNULL, PIPE

import native
from harness import MIB, gate, is_running, script, until
from proxy import ReplyDropper

SECTOR = 512


def test_a_killed_taker_takes_nothing_with_it(durable):
    taker = durable.start("take a")
    durable.until_stat("waiting", 1)
    taker.crash()
    durable("write a")
    assert durable("take a --timeout 0").lines == [["a"]]


def test_a_lease_outlives_the_node(durable):
    durable("write job")
    token = durable.lease("job --lease 1h")["lease"]
    durable.restart()
    durable("take job --timeout 0", code=1)
    durable("done", token, "result")
    durable.restart()
    assert durable.all() == [["result"]]


def test_dead_tuples_delays_and_keys_outlive_the_node(durable):
    durable("write dead --unique key")
    durable("write late --delay 1h")
    durable("work dead --tries 1 --drain -- false")
    durable.restart()
    durable("write again --unique key")
    assert durable("dead ...").lines == [
        {"tuple": ["dead"], "attempts": 1, "reason": "exit status 1"}
    ]
    durable("wait late --timeout 0", code=1)
    assert durable.all() == []


def test_waiting_commands_carry_on_across_a_restart(durable):
    watcher = durable.start("watch a --count 1").says("watching")
    taker = durable.start("take a")
    durable.until_stat("waiting", 2)
    durable.restart()
    until(lambda: watcher.lines)
    durable("write a")
    assert taker.ends().lines == [["a"]]
    assert watcher.ends().lines == [
        {"event": "gap", "missed": None},
        {"event": "write", "tuple": ["a"]},
    ]


def test_reconnect_limits_the_wait_for_a_lost_node(durable):
    waiting = [durable.start("watch a --reconnect 100ms").says("watching")]
    waiting += [
        durable.start(words) for words in ("read a --reconnect 0", "work --reconnect 0 a -- true")
    ]
    durable.until_stat("waiting", 3)
    durable.node.crash()
    for process in waiting:
        process.ends(3)


def test_a_worker_outlives_a_node_that_forgets_it(muster):
    worker = muster.start("work job -- echo 1")
    muster.until_stat("waiting", 1)
    muster.restart()
    muster("write job")
    muster("wait job")
    assert worker.stop().lines == [1]


def drop_reply(muster):
    return ReplyDropper(muster.home / "proxy", muster.urls[0].removeprefix("unix:"), b"marked")


def test_a_write_whose_reply_was_lost_happens_once(durable):
    with drop_reply(durable) as proxy:
        writer = durable.start("write marked --url unix:proxy")
        until(proxy.dropped.is_set)
        durable.restart()
        writer.ends()
    assert durable.all() == [["marked"]]


def test_a_write_that_is_never_answered_has_an_unknown_outcome(durable):
    with drop_reply(durable) as proxy:
        writer = durable.start("write marked --url unix:proxy --reconnect 100ms")
        until(proxy.dropped.is_set)
        durable.node.crash()
        assert "unknown" in writer.ends(3).err


def test_a_killed_workers_job_returns_as_attempt_2_and_its_command_dies(durable):
    durable("write job")
    command = "trap '' TERM HUP; (sleep 600 & echo $$ $! > new; mv new pids; wait) & wait"
    worker = durable.start("work job --lease 300ms --backoff 1h", script(command))
    pids = durable.file("pids")
    worker.crash()
    until(lambda: not any(map(is_running, pids)))
    assert durable.lease("job --lease 1h")["attempt"] == 2


def test_a_job_that_kills_every_worker_is_parked(durable):
    durable("write job")
    work = ("work job --lease 200ms --tries 3 --drain", script("kill -9 $PPID"))
    for _ in range(3):
        durable(*work, code=-signal.SIGKILL)
    durable(*work)
    (dead,) = durable("dead job").lines
    assert dead["attempts"] == 3
    assert "lease" in dead["reason"]


def test_a_command_runs_on_while_the_node_is_away(durable):
    durable("write job")
    command = script(f"echo run >> runs; {gate('go')}; echo $$ > ended; echo ok")
    worker = durable.start("work job --lease 1s --result out --drain", command)
    durable.file("runs")
    durable.node.crash()
    worker.says("reconnecting")
    durable.touch("go")
    durable.file("ended")
    durable.serve("data")
    worker.ends()
    assert durable.all() == [["out", {"output": "ok"}]]
    assert durable.file("runs") == ["run"]


def test_every_job_has_one_result_though_workers_and_the_node_are_killed(durable):
    durable.fill("job", 1000)
    command = script(f"[ $TUPLE_2 -lt 900 ] || {gate('go')}; echo $TUPLE_2")
    work = ("work job _ --lease 1s --tries 99 --result out -j 3 --drain", command)
    workers = [durable.start(*work) for _ in range(2)]
    for results in (100, 300, 500):
        durable(f"read out {results}")
        workers.pop(0).crash()
        durable.restart()
        workers.append(durable.start(*work))
    durable.touch("go")
    for worker in workers:
        worker.ends()
    assert sorted(durable.all()) == [["out", n, {"output": str(n)}] for n in range(1000)]


def test_a_stream_of_lines_is_written_once_across_restarts(durable):
    writer = durable.start("write n --stdin", stdin=PIPE)
    for start in range(0, 30000, 10000):
        writer.stdin.write(b"".join(b"%d\n" % n for n in range(start, start + 10000)))
        durable(f"read n {start}")
        durable.restart()
    writer.stdin.close()
    writer.ends()
    assert durable.all() == [["n", n] for n in range(30000)]


def segments(muster):
    """The log's files that hold more than their heads, oldest first."""
    paths = (path for path in (muster.home / "data").iterdir() if re.search(r"\d", path.name))
    return sorted(path for path in paths if any(path.read_bytes()[SECTOR : 2 * SECTOR]))


def test_acknowledged_writes_survive_a_crash_that_tears_the_tail(durable):
    rng = random.Random(13)
    for crash in range(3):
        numbers = ["sh", "-c", 'seq 0 9999999 | "$0" "$@"']
        writer = durable.start(f"write {crash} --stdin --reconnect 0", under=numbers)
        durable(f"read {crash} 10000")
        durable.node.crash()
        acknowledged = int(re.search(r"(\d+) written", writer.ends(3).err)[1])

        last = segments(durable)[-1]
        end = -(-len(last.read_bytes().rstrip(b"\0")) // SECTOR) * SECTOR
        with last.open("r+b") as file:
            file.seek(end + crash * SECTOR)
            file.write(rng.randbytes(max(0, min(3000, last.stat().st_size - file.tell()))))

        durable.serve("data")
        found = [n for _, n in durable.all(f"{crash} _")]
        assert found == list(range(len(found)))
        assert len(found) >= acknowledged > 0


def test_a_flipped_bit_in_acknowledged_data_keeps_the_node_from_starting(durable):
    for word in ("first", "middle", "last"):
        durable("write", word)
    durable.node.crash()
    (segment,) = segments(durable)
    damaged = bytearray(segment.read_bytes())
    at = damaged.index(b"middle")
    damaged[at] ^= 1
    segment.write_bytes(damaged)
    before = {path: path.read_bytes() for path in segment.parent.iterdir()}

    message = durable("serve data", code=6).err
    assert segment.name in message
    assert at - SECTOR < int(re.search(r"offset (\d+)", message)[1]) <= at
    assert {path: path.read_bytes() for path in segment.parent.iterdir()} == before


def test_disk_use_follows_the_live_data(durable):
    durable("write kept")
    for _ in range(10):
        native.fill(durable.urls[0], ["passing", b"x" * 21000], 1500, batch=50)
        assert durable("take passing _ _ --all", stdout=DEVNULL).err == ""

    def disk_bytes():
        return durable.stats()["disk_bytes"]

    until(lambda: disk_bytes() < 100 * MIB)
    durable.restart()
    assert sum(path.stat().st_size for path in (durable.home / "data").iterdir()) < 120 * MIB
    assert durable.all() == [["kept"]]


def test_disk_use_stays_small_while_a_million_small_tuples_come_and_go(durable):
    durable("write kept")
    for _ in range(20):
        native.fill(durable.urls[0], ["passing"], 50_000, batch=4096)
        durable("take passing _ --count 50000", stdout=DEVNULL)
    # Their log alone is about 100 MiB.
    until(lambda: durable.stats()["disk_bytes"] < 50 * MIB)
    durable.restart()
    assert sum(path.stat().st_size for path in (durable.home / "data").iterdir()) < 50 * MIB
    assert durable.all() == [["kept"]]
