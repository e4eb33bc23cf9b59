"""muster serve: folders, addresses, limits, and a disk that lets it down."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MIB, on_small_disk, preload, script, until


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_node_stops_cleanly_and_keeps_its_tuples(bare, number):
    bare.serve()
    bare("write a 1")
    assert bare.node.stop(number).out == ""
    assert any((bare.home / "state" / "muster").iterdir())
    bare.serve()
    assert bare.all() == [["a", 1]]


def test_a_node_in_memory_keeps_nothing(muster):
    muster("write a")
    muster.restart()
    assert muster.all() == []
    assert not (muster.home / "state").exists()


def test_the_default_socket_is_private(muster):
    socket = Path(muster.urls[0].removeprefix("unix:"))
    assert socket.is_relative_to(muster.home)
    assert socket.parent.stat().st_mode & 0o077 == 0


def test_only_named_sockets_are_shared_and_only_when_asked(bare):
    def modes():
        return [
            Path(bare.home, url.removeprefix("unix:")).stat().st_mode & 0o777 for url in bare.urls
        ]

    bare.serve("--memory --listen unix:private")
    assert modes() == [0o600]
    bare.serve("--memory --listen unix:a --listen default --listen unix:b --socket-mode 660")
    assert modes() == [0o660, 0o600, 0o660]


def test_stats_is_one_object(muster):
    (stats,) = muster("stats").lines
    assert stats["role"] == "single"


def test_listen_replaces_the_default_socket_unless_it_is_named(bare):
    bare.serve("--memory --listen tcp://127.0.0.1:0")
    bare("write a --url", bare.urls)
    assert not [path for path in bare.home.rglob("*") if path.is_socket()]

    bare.serve("--memory --listen tcp://127.0.0.1:0 --listen default")
    bare("write b")
    assert bare("read ... --all --url", bare.urls[0]).lines == [["b"]]


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_a_node_refuses_to_listen_beyond_loopback(bare, host):
    message = bare("serve --memory --listen", [f"tcp://{host}:0"], code=6).err
    assert "loopback" in message
    assert "listening" not in message


def test_a_second_node_gets_neither_the_folder_nor_the_socket(durable):
    assert "data" in durable("serve data --listen unix:other", code=6).err
    assert durable.urls[0].removeprefix("unix:") in durable("serve --memory", code=6).err
    durable("write a")


def test_a_file_in_the_sockets_place_is_left_alone(bare):
    (bare.home / "notes").write_text("mine")
    bare("serve --memory --listen unix:notes", code=6)
    assert (bare.home / "notes").read_text() == "mine"


@pytest.mark.parametrize(("name", "lines"), [("log.new", 1), ("snapshot.new", 999), ("spare", 1)])
def test_a_file_in_a_new_stores_way_is_left_alone(bare, name, lines):
    file = bare.home / "data" / name
    file.parent.mkdir()
    file.write_text("mine\n" * lines)
    assert f"data/{name} is not a file of Muster's" in bare("serve data", code=6).err
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "mine\n" * lines)
    file.write_bytes(bytes(512 * (lines - 1)))  # as a crash in a first start may leave it
    bare.serve("data")


def test_connections_past_the_limit_are_refused(bare):
    bare.serve("--memory --max-connections 2")
    watchers = [bare.start("watch a").says("watching") for _ in range(2)]
    assert "connections" in bare("count a", code=6).err
    watchers[0].stop()
    until(lambda: bare.start("count a").wait() == 0)


def fill_until_refused(muster, cause):
    """Returns how many tuples the command says that it wrote."""
    lines = "".join(f"{n}\n" for n in range(20000))
    message = muster("write --stdin a", ["x" * 10000], input=lines, code=6).err
    assert cause in message
    written, line = map(int, re.search(r"(\d+) written before line (\d+)", message).groups())
    assert line == written + 1 > 1
    return written


def take_numbers(muster):
    return [found[2] for found in muster("take a _ _ --all").lines]


def test_writes_past_the_memory_limit_are_refused_until_there_is_room(bare):
    bare.serve("--memory --max-memory 16M")
    written = fill_until_refused(bare, "memory")
    assert take_numbers(bare) == list(range(written))
    bare("write a", ["x" * 10000])


def test_a_worker_whose_result_is_refused_stops_and_costs_no_attempt(bare):
    bare.serve("--memory --max-memory 4M")
    bare("write job")
    command = script(f"head -c {8 * MIB} /dev/zero")
    assert "memory" in bare("work job --result out", command, code=6).err
    assert bare.lease("job --lease 1h --timeout 0")["attempt"] == 1


def test_a_full_disk_refuses_writes_and_loses_nothing(bare):
    bare.env["MUSTER_URL"] = "unix:socket"
    bare.serve("disk/data --listen unix:socket", under=on_small_disk(bare.home / "disk", "64m"))
    written = fill_until_refused(bare, "full")

    # The folder as a crash would leave it, seen from outside the namespace.
    bare.node.send_signal(signal.SIGSTOP)
    folder = f"/proc/{bare.node.pid}/root{bare.home}/disk/data"
    subprocess.run(["cp", "-r", folder, bare.home / "copy"], check=True)
    bare.node.send_signal(signal.SIGCONT)

    assert take_numbers(bare) == list(range(written))
    until(lambda: bare.start("write b", ["x" * 10000]).wait() == 0)
    bare.node.stop()
    bare.serve("copy --listen unix:socket")
    assert bare.count() == written


def test_a_failed_sync_is_never_acknowledged(bare):
    bare.serve("data", env=preload("FAILING_SYNC", FAIL_SYNC_IF="broken"))
    bare("write before")
    reader = bare.start("read after --reconnect 0")
    bare.until_stat("waiting", 1)
    bare.touch("broken")
    assert bare.start("write after --reconnect 0").wait() == 3
    assert reader.ends(3).out == ""
    assert re.search("input/output error|i/o error", bare.node.ends(6).err, re.IGNORECASE)
    bare.serve("data")
    assert bare.count("before") == 1


def test_serve_is_suggested_only_for_the_default_socket(bare):
    by_default, named = bare.start("stats"), bare.start("stats --url unix:absent")
    assert "start one with 'muster serve'" in by_default.ends(3).err
    assert "muster serve" not in named.ends(3).says("no node answers").err
