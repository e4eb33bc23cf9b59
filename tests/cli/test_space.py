"""read, take, count and watch."""

import fcntl
import os
import signal
from subprocess import PIPE

import pytest
from harness import parse_lines, unread_bytes, until

PADDING = "x" * 200


def test_read_leaves_and_take_removes(muster):
    muster("write a 1")
    assert muster("read a _").out == muster("take a _").out == '["a",1]\n'
    assert muster("count a _").out == "0\n"


@pytest.mark.parametrize("command", ["read", "take"])
def test_no_match_exits_1_except_with_all(muster, command):
    assert muster(command, "a --timeout 0", code=1).out == ""
    assert muster(command, "a --timeout 50ms", code=1).out == ""
    assert muster(command, "a --all").out == ""


@pytest.mark.parametrize("command", ["read", "take"])
def test_a_command_waits_for_its_match(muster, command):
    waiting = muster.start(command, "a _ --where '$2 > 1'")
    muster.until_stat("waiting", 1)
    muster.fill("a", 3)
    assert waiting.ends().lines == [["a", 2]]


@pytest.mark.parametrize(
    "template",
    ["job _ c", "job :int :str", "job ...", "...", "_ _ c", "job _ _ k=1", "... --where 'k > 0'"],
)
def test_the_oldest_match_comes_first_with_every_form_of_template(muster, template):
    muster("write --stdin", input="".join(f'["job",{n},"c",{{"k":1}}]\n' for n in range(100)))
    taken = [muster("take", template, how).lines for how in ("", "", "--count 40", "", "--all")]
    assert [found[1] for lines in taken for found in lines] == list(range(100))


def test_count_takes_that_many_as_they_come(muster):
    muster("write a 0")
    taker = muster.start("take a _ --count 3")
    until(lambda: taker.lines == [["a", 0]])
    muster("write a --stdin", input="1\n2\n3\n")
    assert taker.ends().lines == [["a", 0], ["a", 1], ["a", 2]]
    assert muster("take a _ --count 2 --timeout 50ms", code=1).lines == [["a", 3]]


def test_only_ready_tuples_are_seen(muster):
    muster.fill("a", 3)
    muster("write a 3 --delay 1h")
    muster("take a 0 --lease 1h")
    muster("release", muster.lease("a 1 --lease 1h --tries 1")["lease"])
    assert muster.count() == 1
    assert muster.all() == muster("take ... --all").lines == [["a", 2]]


def test_all_leaves_out_what_is_written_meanwhile(muster):
    muster.fill(f"a {PADDING}", 3000)
    taker = muster.start("take a _ _ --all", stdout=PIPE)
    until(lambda: unread_bytes(taker.stdout))
    muster("write a late 0")
    assert [found[2] for found in parse_lines(taker.stdout.read().decode())] == list(range(3000))
    taker.ends()
    assert muster.all() == [["a", "late", 0]]


def assert_untouched(muster, numbers):
    """They are all there, in order, with no attempt counted."""
    leased = muster("take ... --all --lease 1h").lines
    assert [(line["tuple"][-1], line["attempt"]) for line in leased] == [(n, 1) for n in numbers]


@pytest.mark.parametrize("how", ["", "--all", "--lease 1h"])
def test_what_cannot_be_printed_is_put_back(muster, how):
    muster.fill("a", 3)
    reader, writer = os.pipe()
    os.close(reader)
    muster("take a _", how, stdout=writer, code=-signal.SIGPIPE)
    os.close(writer)
    with open("/dev/full", "wb") as full:
        assert "No space left" in muster("take a _", how, stdout=full, code=6).err
    muster("take a _", how, under=["sh", "-c", 'exec "$0" "$@" >&-'], code=6)
    assert_untouched(muster, range(3))


def test_a_file_that_fills_up_costs_only_its_whole_lines(muster):
    muster.fill("a", 1000)
    printed = muster("take a _ --all", under=["prlimit", "--fsize=1000"], code=6).lines
    assert printed == [["a", n] for n in range(len(printed))] != []
    assert_untouched(muster, range(len(printed), 1000))


def test_a_reader_that_leaves_takes_only_what_it_read(muster):
    muster.fill(f"a {PADDING}", 1000)
    taker = muster.start("take a _ _ --all", stdout=PIPE)
    read = taker.stdout.read(4096).count(b"\n")
    taker.stdout.close()
    taker.ends(-signal.SIGPIPE)
    assert_untouched(muster, range(read, 1000))


def test_a_reader_may_wait_for_the_command_to_end(muster):
    muster.fill("a", 100)
    taker = muster.start("take a _ --all", stdout=PIPE).ends()
    assert taker.stdout.read().count(b"\n") == 100
    assert muster.count() == 0


def start_blocked(muster, *words):
    process = muster.start(*words, stdout=PIPE)
    until(
        lambda: unread_bytes(process.stdout) > fcntl.fcntl(process.stdout, fcntl.F_GETPIPE_SZ) / 2
    )
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_puts_back_what_a_full_pipe_kept_out(muster, number):
    muster.fill(f"a {PADDING}", 1000)
    taker = start_blocked(muster, "take a _ _ --all").stop(number, -number)
    printed = parse_lines(taker.stdout.read().decode())
    assert_untouched(muster, range(len(printed), 1000))


def test_leases_are_renewed_while_the_output_is_blocked(muster):
    muster.fill(f"a {PADDING}", 1000)
    taker = start_blocked(muster, "take a _ _ --all --lease 600ms")
    muster("read a _ 999 --timeout 1500ms", code=1)
    assert taker.stdout.read().count(b"\n") == 1000
    taker.ends()


def test_takers_share_a_pipe_without_tearing_or_repeating_lines(muster):
    muster.fill(f"a {PADDING}", 6000)
    reader, writer = os.pipe()
    takers = [muster.start("take a _ _ --count 2000", stdout=writer) for _ in range(3)]
    os.close(writer)
    with open(reader) as lines:
        assert sorted(found[2] for found in parse_lines(lines.read())) == list(range(6000))
    for taker in takers:
        taker.ends()


def test_watch_prints_writes_takes_and_expiries(muster):
    watcher = muster.start("watch a _ --where '$2 > 0' --count 4").says("watching")
    muster.fill("a", 2)
    until(lambda: watcher.lines)
    muster("take a _ --all")
    muster("write a 2 --ttl 50ms")
    assert watcher.ends().lines == [
        {"event": "write", "tuple": ["a", 1]},
        {"event": "take", "tuple": ["a", 1]},
        {"event": "write", "tuple": ["a", 2]},
        {"event": "expire", "tuple": ["a", 2]},
    ]


def test_watch_stops_at_its_count_within_a_burst(muster):
    watcher = muster.start("watch a _ --count 2").says("watching")
    muster.fill("a", 100)
    assert len(watcher.ends().lines) == 2


def test_a_slow_watcher_is_told_what_it_missed(muster):
    watcher = muster.start("watch ...", stdout=PIPE)
    watcher.says("watching")
    muster.fill(["x" * 100000], 600)
    seen = missed = 0
    for line in open(watcher.stdout.fileno(), closefd=False):  # noqa: SIM115
        (event,) = parse_lines(line)
        if event["event"] == "gap":
            missed += event["missed"]
        else:
            assert event["tuple"][1] == seen + missed
            seen += 1
        if seen + missed == 600:
            break
    assert missed > 0
    watcher.stop()
