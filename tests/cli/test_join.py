"""What join sends and prints, and the commands that reach a group from outside."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MIB, parse_lines, until
from members import (
    bodies,
    events,
    gather,
    join,
    latest_view,
    say,
    start,
    start_with_input,
    until_heard,
    until_view,
)


def test_a_lone_member_prints_its_view_and_its_own_message(bare):
    result = bare("join g --name a --count 1", input="hello\n")
    view = result.lines[0]["id"]
    assert result.out == (
        f'{{"event":"view","id":{view},"members":["a"]}}\n'
        f'{{"event":"message","view":{view},"from":"a","body":"hello"}}\n'
    )
    assert result.err == ""


def test_the_default_name_has_the_process_id(bare):
    result = bare("join g --count 1", input="x\n")
    assert str(result.pid) in result.lines[1]["from"]


@pytest.mark.parametrize("order", ["", "--order total", "--order causal", "--order fifo"])
def test_members_that_start_together_all_get_every_line(bare, order):
    sent = {name: [f"{name}{n}" for n in range(500)] for name in "abc"}
    members = [start_with_input(bare, n, sent[n], order, "--wait 3 --count 1500") for n in sent]
    heard = [events(member.ends(), "message") for member in members]
    for messages in heard:
        assert {n: [m["body"] for m in messages if m["from"] == n] for n in sent} == sent
    if order in ("", "--order total"):
        assert heard[0] == heard[1] == heard[2]


@pytest.mark.parametrize("order", ["fifo", "causal"])
def test_the_weaker_orders_wait_for_nobody(bare, order):
    # With the older of two stopped, a message in total order could never be delivered.
    a, b = join(bare, "a"), join(bare, "b", "--order", order)
    until_view([a, b], "ab")
    a.send_signal(signal.SIGSTOP)
    say(b, "alone")
    until_heard([b], "alone")


def test_wait_holds_the_input_back(bare):
    a = start_with_input(bare, "a", ["early"], "--wait 2")
    until_view([a], "a")
    bare("shout g mark")
    b = join(bare, "b")
    until_heard([a, b], "early")
    assert bodies(a) == ["mark", "early"]


def test_a_member_stays_after_its_input_ends(bare):
    a = start_with_input(bare, "a", ["last"])
    until_heard([a], "last")
    say(join(bare, "b"), "later")
    until_heard([a], "later")


def test_count_is_exact_and_the_others_get_all_that_was_sent(bare):
    a = join(bare, "a")
    lines = [str(n) for n in range(200)]
    b = start_with_input(bare, "b", lines, "--order fifo --count 3").ends()
    assert bodies(b) == lines[:3]
    assert b.lines[-1]["event"] == "message"
    until(lambda: len(events(a, "view")) == 3)
    assert bodies(a) == lines


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_makes_a_member_leave(bare, number):
    # Had the older of two died instead, the other would be blocked.
    a, b = gather(bare, "ab")
    assert a.stop(number).err == ""
    until_view([b], "b")
    assert not events(b, "blocked")
    ids = [view["id"] for view in events(b, "view")]
    assert ids == sorted(set(ids))


def test_a_signal_leaves_a_count_unfinished(bare):
    join(bare, "a", "--count 5").stop(signal.SIGINT, -signal.SIGINT)


def test_a_member_leaves_when_its_reader_has(bare):
    a = start(bare, "a", stdout=subprocess.PIPE)
    a.stdout.readline()
    b = join(bare, "b")
    a.stdout.readline()
    a.stdout.close()
    say(b, "anyone?")
    a.ends(-signal.SIGPIPE)
    until_view([b], "b")


def test_line_ends_marks_and_blank_lines_change_nothing(bare):
    result = bare("join g --count 4", input='\ufeffone\r\n\r\n \t\n two \n17\n"é\0')
    assert bodies(result) == ["one", " two ", "17", '"é\0']


@pytest.mark.parametrize(
    ("line", "cause"),
    [(b"caf\xe9", "UTF-8"), (b"x" * (16 * MIB + 1), "16 MiB"), (b"x" * (17 * MIB), "16 MiB")],
    ids=["latin-1", "just too long", "far too long"],
)
def test_a_bad_line_ends_the_member_after_those_before_it(bare, line, cause):
    a = join(bare, "a")
    error = bare("join g", input=b"one\n\ntwo\n" + line + b"\nthree\n", code=2).err
    assert "line 4: " in error and cause in error and "2 sent before it" in error
    until(lambda: len(events(a, "view")) == 3)
    assert bodies(a) == ["one", "two"]


def test_the_longest_line_arrives_whole(bare):
    a = join(bare, "a", "--count 1")
    line = "0123456789abcdef" * MIB
    bare("join g --count 1", input=f"\ufeff{line}\r\n")
    assert bodies(a.ends()) == [line]


def test_names_and_text_never_print_raw(bare):
    nasty = '\x1b[2J\x9b\x7f"'
    a = join(bare, "a" + nasty)
    bare("shout g", [nasty + "\n", "--name", nasty])
    bare("shout g", [b"\xff\x1b"])
    until_heard([a], {"$bytes": "/xs="})
    first = events(a, "message")[0]
    assert (first["from"], first["body"]) == (nasty, nasty + "\n")
    assert latest_view(a)["members"] == ["a" + nasty]
    assert (a.out + bare("members g").out).replace("\n", "").isprintable()


def input_offset(process):
    return int(Path(f"/proc/{process.pid}/fdinfo/0").read_text().split()[1])


def has_stopped_reading(process):
    before = input_offset(process)
    time.sleep(0.5)
    return input_offset(process) == before > 0


def test_a_blocked_reader_slows_the_sender_and_stays_a_member(bare):
    slow = start(bare, "slow", "--count 40000", stdout=subprocess.PIPE)
    slow.stdout.readline()
    lines = [f"{n:01000}" for n in range(40000)]
    sender = start_with_input(bare, "sender", lines, "--count 40000", stdout=subprocess.DEVNULL)
    until(lambda: has_stopped_reading(sender))

    # By the time that a member who fell silent later is evicted, this one would have been.
    witness = bare.start("join g --name witness")
    until(lambda: "witness" in bare("members g").lines[0]["members"])
    witness.send_signal(signal.SIGSTOP)
    until(lambda: "witness" not in bare("members g").lines[0]["members"])
    assert bare("members g").lines[0]["members"] == ["slow", "sender"]
    assert input_offset(sender) < 20 * MIB

    printed = parse_lines(slow.stdout.readall().decode())
    assert {line["event"] for line in printed} == {"view", "message"}
    assert [line["body"] for line in printed if "body" in line] == lines
    slow.ends()
    sender.ends()


def test_members_prints_the_view_without_joining(bare):
    a, _ = gather(bare, "ab")
    assert bare("members g").out == a.out.splitlines(keepends=True)[-1]
    bare("shout g mark")
    until_heard([a], "mark")
    assert len(events(a, "view")) == 2


def test_members_reports_output_that_cannot_be_written(bare):
    join(bare, "a")
    with open("/dev/full", "wb") as full:
        assert os.strerror(28) in bare("members g", stdout=full, code=6).err


def test_each_shout_is_delivered_once_and_as_text(bare):
    members = gather(bare, "ab")
    texts = ["17", "", "two words", "--all", json.dumps([1]), "x" * 32768]
    for text in texts:
        assert bare("shout --name out -- g", [text]).out == ""
    until_heard(members, texts[-1])
    for member in members:
        assert [(m["from"], m["body"]) for m in events(member, "message")] == [
            ("out", text) for text in texts
        ]


def test_a_closed_group_refuses_a_shout(bare):
    a = join(bare, "a", "--closed")
    assert "closed" in bare("shout g hello", code=6).err
    say(a, "inside")
    until_heard([a], "inside")
    assert bodies(a) == ["inside"]


def test_groups_are_apart(bare):
    join(bare, "a")
    assert bare("join other --name b --count 1", input="x\n").lines[0]["members"] == ["b"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("join", "needs a group"),
        ("join g h", "join takes a group, but 'h' follows it"),
        ("join g --order lifo", "fifo, causal or total"),
        ("join g --wait 65", "from 1 to 64"),
        ("join g --timeout 0", "from 1ms"),
        ("join g --create --seed 127.0.0.1:0", "only one of"),
        ("join g --ttl 1h", "from 1 to 255"),
        ("--ttl 2 join g", "--ttl needs --multicast"),
        ("join g --interface lo", "--interface needs --multicast"),
        ("join g --create --bind 127.0.0.1:0 --multicast 127.0.0.1:0", "multicast"),
        ("join g --create --bind 127.0.0.1:70000", "70000"),
        ("join g --seed ''", "HOST:PORT"),
        ("join g --name " + "n" * 65, "64"),
        ("join g --url unix:x", "join does not take --url"),
        ("write a --ttl 2", "such as 250ms"),
        ("count a --ttl 1h", "count does not take --ttl"),
        ("shout g", "a text"),
        ("shout g two words", "quote"),
        pytest.param("shout g " + "x" * 32769, "32 KiB", id="a long shout"),
        ("shout g x --create", "shout does not take --create"),
        ("members", "needs a group"),
        ("lead g", "needs a command"),
        ("lead -- true", "needs a group"),
        ("keygen", "new file"),
        ("keygen a b", "one file"),
    ],
)
def test_bad_usage_is_named(bare, words, cause):
    result = bare(words, code=2)
    assert cause in result.err
    assert result.out == ""
