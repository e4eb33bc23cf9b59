"""muster write, and its input."""

import json
import pty
import re
import signal
from subprocess import PIPE

import pytest
from harness import MIB, until


def test_each_kind_of_json_line_adds_to_the_words(muster):
    muster("write job k=1 --stdin", input='[1,2]\n{"a":1}\n"x"\n[3,{"b":2}]\n{"$bytes":""}\n[]')
    assert muster.all() == [
        ["job", 1, 2, {"k": 1}],
        ["job", {"k": 1, "a": 1}],
        ["job", "x", {"k": 1}],
        ["job", 3, {"k": 1, "b": 2}],
        ["job", {"$bytes": ""}, {"k": 1}],
        ["job", {"k": 1}],
    ]


def test_a_line_of_text_is_one_string(muster):
    muster("write f --lines", input='17\n a "b" \nk=v\nlast')
    assert muster.all() == [["f", "17"], ["f", ' a "b" '], ["f", "k=v"], ["f", "last"]]


@pytest.mark.parametrize(("mode", "kind"), [("--stdin", int), ("--lines", str)])
def test_crlf_a_byte_order_mark_and_blank_lines_change_nothing(muster, mode, kind):
    muster("write", mode, input="\ufeff1\r\n\r\n \t\n\n2\r\n")
    muster("write", mode, input="")
    assert muster.all() == [[kind(1)], [kind(2)]]


def test_cr_is_data_within_a_line_but_cannot_be_the_only_line_end(muster):
    assert "CR alone" in muster("write --lines", input="a\rb\r", code=2).err
    muster("write --lines", input="a\rb\n")
    assert muster.all() == [["a\rb"]]


def test_lines_are_written_as_they_arrive(muster):
    writer = muster.start("write --lines", stdin=PIPE)
    writer.stdin.write(b"one\ntw")
    assert muster("take _").lines == [["one"]]
    writer.stdin.write(b"o\n")
    assert muster("take _").lines == [["two"]]
    writer.stdin.close()
    writer.ends()


def test_many_lines_keep_their_order_and_share_syncs(durable):
    before = durable.stats()["syncs"]
    durable.fill("n", 20000)
    assert durable.stats()["syncs"] - before < 50
    assert durable.all() == [["n", n] for n in range(20000)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"name,size", "CSV"),
        (b"1;2", "CSV"),
        (b"{", "jq -c"),
        (b'{"name":"green tea","price":NaN}', '"price":NaN'),
        (b'{"name":"green te', "no closing quote"),
        (rb'["tea\u00', "no closing quote"),
        (b'["tea\t"]', "invalid character"),
        (b"[1,2]\0", "a NUL"),
        ('["éééééééé",x,"aéééééééé"]'.encode(), """near 'ééééé",x,"aéééé'"""),
        (b'"caf\xe9"', "UTF-8"),
        (b'{"a":1,"a":2}', "twice"),
        (b'{"k":2}', "twice"),
        (rb'"\ud83d\u0041"', "half of a character"),
        (b'[{"$names":[]},1]', "only end a tuple"),
        (b'[[{"$names":[]}]]', "only end a tuple"),
        (b'{"$names":[[1,2]]}', "must be a string"),
        (rb'{"a\u0000":1}', "no NUL"),
        (b"[" * 26 + b"]" * 26, "24 deep"),
        (b"123456789012345678901", "64 bits"),
        (b'"' + b"x" * 16 * MIB + b'"', "16 MiB"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_line_ends_the_command_with_its_number_and_the_count(muster, line, cause):
    message = muster("write k=1 --stdin", input=b"1\n\n2\n" + line + b"\n3\n", code=2).err
    assert re.search(r"line 4: .*; 2 written before it", message)
    assert cause in message
    assert muster.all() == [[1, {"k": 1}], [2, {"k": 1}]]


def test_the_count_is_exact_after_many_batches(muster):
    assert "10000 written" in muster("write --stdin", input="1\n" * 10000 + "x\n1\n", code=2).err
    assert muster.count() == 10000


def test_an_endless_line_is_refused(muster):
    writer = muster.start("write --lines", stdin=PIPE)
    with pytest.raises(BrokenPipeError):
        for _ in range(20):
            writer.stdin.write(b"x" * MIB)
    assert "line 1: too long" in writer.ends(2).err


def test_a_line_past_the_limit_is_refused_even_if_its_end_has_arrived(muster):
    assert "line 1: too long" in muster("write --lines", input=" " * 16 * MIB + " \n", code=2).err


def test_atomic_writes_all_or_nothing(muster):
    lines = "1\n" * 10000
    assert "0 written" in muster("write --stdin --atomic", input=lines + "x", code=2).err
    assert muster.count() == 0
    muster("write --stdin --atomic", input=lines)
    assert muster.count() == 10000


def test_atomic_input_past_the_limit_is_refused(muster):
    assert (
        "64 MiB" in muster("write --lines --atomic", ["x" * 10000], input="a\n" * 7000, code=2).err
    )
    assert muster.count() == 0


def test_atomic_input_counts_its_skipped_lines(muster):
    message = muster("write --lines --atomic --unique {1}", input="a\nb\n" * 5000).err
    assert "9998 skipped" in message
    assert muster.all() == [["a"], ["b"]]


def test_a_signal_stops_the_input_and_gives_the_count(muster):
    writer = muster.start("write --lines", stdin=PIPE)
    writer.stdin.write(b"a\nb\n")
    until(lambda: muster.count() == 2)
    assert "2 written" in writer.stop(signal.SIGINT, -signal.SIGINT).err


def test_a_unique_key_holds_while_its_tuple_exists(muster):
    muster("write a 1 --unique key")
    muster("write a 2 --unique key")
    assert muster("take a _ --all").lines == [["a", 1]]
    muster("write a 3 --unique key")
    assert muster.all() == [["a", 3]]


def test_a_placeholder_inside_a_key_is_refused(muster):
    for key in ("job-{2}", "{1}{2}", "{.id}.c"):
        assert "whole key" in muster("write job 1 id=1 --unique", key, code=2).err
    muster("write job 2 --unique", ['{"id":2}'])
    assert muster.all() == [["job", 2]]


def test_lines_take_their_keys_from_a_field(muster):
    muster("write f a --unique a")
    assert "2 skipped" in muster("write f --lines --unique {2}", input="a\nb\nb\nc\n").err
    assert muster.all() == [["f", "a"], ["f", "b"], ["f", "c"]]

    lines = "\n".join(json.dumps({"id": key}) for key in [1, 1, "", "", "x\0y", "x\0z"])
    message = muster("write g --stdin --unique {.id}", input=lines + "\n{}", code=2).err
    assert "line 7: the tuple has no field {.id}" in message
    assert [found[1]["id"] for found in muster.all("g")] == [1, "", "x\0y", "x\0z"]


def test_fields_that_differ_are_different_keys(muster):
    keys = [1, "1", '"1"', True, "true", None, "null", [1], "[1]", "", '""']
    lines = "".join(json.dumps([key]) + "\n" for key in keys)
    writer = muster("write f --stdin --unique {2}", input=2 * lines)
    assert f"{len(keys)} skipped" in writer.err
    assert muster.all() == [["f", key] for key in keys]


def test_a_higher_priority_goes_first(muster):
    for priority in ("--priority 3", "", "--priority 9", "--priority 4", "--priority 0"):
        muster("write", [f"str:{priority[-1:]}"], priority)
    assert muster.all() == [["9"], [""], ["4"], ["3"], ["0"]]


def test_a_delayed_tuple_is_hidden_until_its_time(muster):
    muster("write late --delay 1h")
    muster("write soon --delay 100ms")
    assert muster("take _").lines == [["soon"]]
    assert muster.count() == 0


def test_a_lifetime_ends(muster):
    muster("write long --ttl 7d")
    muster("write short --ttl 50ms")
    until(lambda: muster.all() == [["long"]])


@pytest.mark.parametrize("words", ["write c --stdin", "write c --lines", "send c --stdin"])
def test_a_file_that_is_named_is_not_awaited_from_the_terminal_in_silence(muster, words):
    muster.touch("jobs.json")
    (muster.home / "c").mkdir()
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keyboard, open(theirs, "rb") as terminal:
        writer = muster.start(words, "jobs.json", stdin=terminal)
        writer.says("not the file jobs.json; to read that, put < before its name")
        keyboard.write(b"\x04")
        assert (writer.ends().out, writer.err.count("\n")) == ("", 1)
    assert muster(words, "jobs.json", input="").err == ""
