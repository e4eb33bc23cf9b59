"""What every command shares: help, options, addresses and exit codes."""

import re
import signal
import socket

import pytest
from harness import PATIENCE_S

COMMANDS = "serve stats write read take count watch done renew release work wait dead retry"
COMMANDS += " join shout members lead keygen token certificate"
COMMANDS += " send receive browse pub sub unsubscribe subscribers configure destinations"
COMMANDS += " purge delete send-back forward backup restore"
COMMANDS += " spaces clients bench"


def test_version(bare):
    assert re.fullmatch(r"muster \d+\.\d+\.\d+\n", bare("--version").out)


def test_help_lists_every_command(bare):
    text = bare("help").out
    assert text == bare("--help").out == bare("-h").out
    assert set(re.findall(r"^  ([\w-]+)  +[A-Z]", text, re.MULTILINE)) == set(COMMANDS.split())


@pytest.mark.parametrize("name", COMMANDS.split())
def test_each_command_has_help_with_an_example(bare, name):
    text = bare(name, "--help").out
    assert text == bare("help", name).out
    assert text.startswith(f"Usage: muster {name} ")
    assert f"Example:\n  muster {name}" in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "muster help"),
        ("frob", "unknown command 'frob'"),
        ("help frob", "unknown command 'frob'"),
        ("write a --frob", "unknown option --frob"),
        ("write a --prio 1", "unknown option --prio"),
        ("write a --prio=1", "unknown option --prio=1"),
        ("write a -x", "str:-x"),
        ("write a --all", "write does not take --all"),
        ("write", "needs fields"),
        ("write a --priority 10", "from 0 to 9"),
        ("write a --priority -1", "from 0 to 9"),
        ("write a --stdin --lines", "not both"),
        ("write a --lines --unique key", "must name a field"),
        ("write a k=1 k=2", "given twice"),
        ("read", "needs a template"),
        ("read a --timeout", "--timeout needs a value"),
        ("read a --timeout 5", "such as 250ms"),
        ("read a --timeout -1s", "such as 250ms"),
        ("read a --timeout 99999999999999999999d", "36500d"),
        ("read a --all=yes", "--all takes no value"),
        ("read a ... b", "can only end"),
        ("read a --where 'x ='", "column"),
        ("read a --where x=1 --where y=2", "AND"),
        ("take a --all --count 2", "not both"),
        ("take a --count 0", "from 1"),
        ("take a --lease 0", "from 1ms"),
        ("take a --tries 2", "needs --lease"),
        ("done", "token"),
        ("renew a b", "renew takes a lease's token, but 'b' follows it"),
        ("stats a", "no words"),
        ("work a", "needs a command"),
        ("work -- true", "needs a template"),
        ("work a -j 0 -- true", "from 1"),
        ("work a _ -- sh -c 'echo {2}'", "$TUPLE_2"),
        ("work a -- echo x{.name}", "$TUPLE_name"),
        ("work a -- echo {0}", "counted from 1"),
        ("work a _ -- echo {3}", "the template has 2"),
        ("work a _ --result a -- true", "without end"),
        ("work n=1 :str --result r --where 'n > 0' -- true", "without end"),
        ("work a output=_ --result a -- true", "without end"),
        ("work a output=:str --result a -- true", "without end"),
        ("work 1.0 --result 1 -- true", "without end"),
        ("work ... --result r -- true", "without end"),
        ("send", "send needs a queue"),
        ("send q tea cake", "'cake' is a second"),
        ("send q tea --lines", "that is the line"),
        ("send q --unique k", "send does not take --unique"),
        ("send '$q' tea", "cannot start with $"),
        ("send q tea JMSPriority=9", "JMS"),
        ("send q tea --reply-to ''", "1 to 255 bytes"),
        ("pub 'a.*' tea", "wildcard"),
        ("pub a..b tea", "empty part"),
        ("receive q r", "'r' follows it"),
        ("receive q --", "needs a command"),
        ("receive q -j 2", "--jobs needs a command"),
        ("receive q --tries 2", "needs --lease"),
        ("receive q --all --count 2", "not both"),
        ("receive q --where 'x ='", "column"),
        ("receive q -- echo {2}", "names no field"),
        ("receive q -- sh -c 'echo {1}'", "$TUPLE_1"),
        ("browse q --where 'x ='", "column"),
        ("sub", "sub needs a topic"),
        ("sub 'a.>.b'", "must come last"),
        ("sub a --lease 1s", "needs --durable"),
        ("sub a --drain -- true", "needs --durable"),
        ("unsubscribe", "a subscription's name"),
        ("destinations q", "no words"),
        ("serve --memory data", "one or the other"),
        ("serve --socket-mode 660", "--listen has none"),
        ("serve --listen unix:x --socket-mode 666", "every user of this machine"),
        ("serve --listen unix:x --socket-mode 602", "Give 660"),
        ("serve --listen unix:x --socket-mode 668", "octal mode"),
        ("serve --listen unix:x --socket-mode 4660", "octal mode"),
        ("serve a b", "one folder"),
        ("serve --max-memory lots", "such as 512M"),
        ("serve --url unix:x", "serve does not take --url"),
        ("count a --url memory:", "a node's address"),
        ("count a --url dir:data", "a node's address"),
    ],
)
def test_bad_usage_is_named_without_a_node(bare, words, cause):
    result = bare(words, code=2)
    assert cause in result.err
    assert result.out == ""


def test_the_environment_is_checked_like_the_options(bare):
    assert "MUSTER_URL" in bare("count a", env={"MUSTER_URL": "memory:"}, code=2).err


def test_options_stand_anywhere_before_the_dashes(muster):
    muster("--space s --priority=7 write a --ttl 1h -5 -- --all -x")
    assert muster("read --space s a --timeout 0 -5 ...").lines == [["a", -5, "--all", "-x"]]


def test_a_value_may_start_with_a_dash(muster):
    muster("write a n=3 --space --all")
    assert muster("count a --where '-n < 0' --space --all").out == "1\n"


def test_spaces_are_apart(muster):
    muster("write a 1")
    muster("write a 2 --space other")
    assert muster.all("a _ --space default") == [["a", 1]]
    assert muster.all("a _ --space other") == [["a", 2]]


def test_the_environment_may_name_the_space(muster):
    muster("write a 1", env={"MUSTER_SPACE": "other"})
    muster("write a 2 --space default", env={"MUSTER_SPACE": "other"})
    assert muster.all("a _ --space other") == [["a", 1]]
    assert muster.all("a _") == [["a", 2]]


def test_the_option_beats_the_environment(bare):
    bare.serve("--memory --listen unix:here")
    bare("write a", env={"MUSTER_URL": "unix:here"})
    assert bare("count a --url unix:here", env={"MUSTER_URL": "unix:nowhere"}).out == "1\n"
    assert bare("count a --url unix:nowhere,unix:here").out == "1\n"


def test_every_command_gives_up_on_a_first_connection(bare):
    commands = ["write a", "take a", "watch a", "wait a", "work a -- true", "stats"]
    commands += ["send q", "receive q", "sub t", "sub t -- true", "destinations"]
    for process in [bare.start(command) for command in commands]:
        assert str(bare.home) in process.ends(3).err
        assert "unknown" not in process.err


def test_a_node_may_start_just_after_its_client(bare):
    writer = bare.start("write a")
    bare.serve("--memory")
    writer.ends()
    assert bare.all() == [["a"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("words", ["read a", "take a", "take a --lease 1h"])
def test_a_signal_cancels_a_wait(muster, words, number):
    waiting = muster.start(words)
    muster.until_stat("waiting", 1)
    assert waiting.stop(number, -number).err == ""
    muster("write a")
    assert muster.count("a") == 1


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("watch a", 0),
        ("sub t", 0),
        ("receive q -- true", 0),
        ("receive q", -signal.SIGTERM),
        ("watch a --count 1", -signal.SIGTERM),
    ],
)
def test_a_signal_ends_a_command_that_a_frozen_node_has_not_greeted(bare, words, code):
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind(str(bare.home / "frozen"))
        frozen.listen()
        frozen.settimeout(PATIENCE_S)
        waiting = bare.start("--url unix:frozen", words)
        with frozen.accept()[0]:
            assert waiting.stop(code=code).err == ""


def test_messages_spell_out_control_characters(bare):
    message = bare(["\x1b[2J\x9b\x7f\n"], code=2).err
    assert r"\x1b[2J\xc2\x9b\x7f\x0a" in message
    assert message[:-1].isprintable()
