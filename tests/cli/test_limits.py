"""The stated limits from both sides, with the node and every command under a cap on memory."""

import json
import resource
from contextlib import ExitStack, closing

import native
import pytest
import web
from harness import MIB, SANITIZED, cap, script, until
from sockets import ANSWER, GREETING, connect, hear, hello
from stomp_client import Client, address_of, frame, prefetch


@pytest.fixture
def muster(capped):
    capped.serve("data", web.LISTEN)
    return capped


@pytest.fixture
def stomp(muster):
    with closing(Client(address_of(muster.node))) as client:
        yield client.connect()


def test_names_numbers_and_durations(muster):
    def letters(count):
        return "x" * count

    def words(count):
        return "_ " * count

    def parts(count):
        return ".".join("x" * count)

    def nested(count):
        return "(" * count + "n = 1" + ")" * count

    for command, spell, most, cause in [
        ("write a --space {}", letters, 255, "255 bytes"),
        ("write a --unique {}", letters, 4096, "4096 bytes"),
        ("write a --priority {}", str, 9, "0 to 9"),
        ("write a --ttl {}d", str, 36500, "36500d"),
        ("count {}", words, 255, "255 fields"),
        ("count a --where '{}'", nested, 100, "100 deep"),
        ("count a --where \"s LIKE '%_{}%'\"", letters, 1023, "1024 bytes"),
        ("work b --drain -j {} -- true", str, 1024, "1 to 1024"),
        ("send {}", letters, 255, "255 bytes"),
        ("send DLQ.{}", letters, 255, "255 bytes"),
        ("send q --type {}", letters, 255, "255 bytes"),
        ("send q --correlation-id {}", letters, 4096, "4096 bytes"),
        ("pub {}", letters, 255, "255 bytes"),
        ("pub {}", parts, 32, "32 parts"),
        ("sub t --timeout 0 --durable {}", letters, 255, "255 bytes"),
        ("join {} --count 1", letters, 255, "255 bytes"),
        ("join g --count 1 --name {}", letters, 64, "64 bytes"),
    ]:
        muster(command.format(spell(most)), input="hello\n")
        before = muster.stats()["tuples"]
        assert cause in muster(command.format(spell(most + 1)), code=2).err, command
        assert muster.stats()["tuples"] == before


def test_the_largest_tuple_outlasts_a_crash_and_a_backup(muster):
    line = "0123456789abcdef" * MIB
    assert "16 MiB" in muster("write --lines", input=line[6:], code=2).err
    muster("write --lines", input=line[7:])
    muster.restart()
    muster("backup saved")
    muster("restore saved restored")
    muster.node.stop()
    muster.serve("restored")
    assert muster("take _ --all").lines == [[line[7:]]]


def test_an_atomic_step(muster):
    # Beside its tuple, each write names its space and its priority.
    line = "x" * (16 * MIB - 7 - 12) + "\n"
    assert "64 MiB" in muster("write --lines --atomic", input="x" * 9 + line * 4, code=2).err
    assert muster.count() == 0
    muster("write --lines --atomic", input=line * 4)
    assert muster.count() == 4


@pytest.mark.skipif(SANITIZED, reason="it needs the cap")
def test_a_line_of_json_takes_memory_by_its_size_and_not_by_its_values(muster):
    def write(line, mib, code):
        cap = ["prlimit", f"--data={mib * MIB}"]
        return muster("write --stdin", input=f"1\n{line}", under=cap, code=code).err

    nest = "[" * 22 + "{}" + "]" * 22 + ","
    write(f"[[{nest * (4 * MIB // 23)}0]]", 64, 0)
    assert "line 2: the tuple is over the limit" in write(f"[{'1e0,' * 4 * MIB}0]", 128, 2)
    assert "24 deep" in write("[" * 16 * MIB, 64, 2)
    # The line fits, but not the tuple, or not even the parser's copy of a string with an escape.
    for start in ("", "\\n"):
        assert "line 2: out of memory; 1 written" in write(f'"{start}{"x" * 15 * MIB}"', 28, 6)


def test_a_tuple_of_very_many_fields_takes_linear_time(muster):
    count = 100_000
    wide = [*range(count), {f"n{n}": n for n in range(count)}]
    muster("write --stdin", input=json.dumps(wide))
    muster(f"work ... --where 'n{count - 1} > 0 AND $1 = 0' --drain --result done -- true")
    assert muster.all() == [["done", *wide[1:-1], wide[-1] | {"output": ""}]]


def test_an_argument_takes_what_linux_allows(muster):
    muster("write job --lines", input="x" * (128 * 1024 - 1) + "\n" + "x" * 128 * 1024)
    muster("work job _ --drain --tries 1 -- true {2}")
    (dead,) = muster("dead job _").lines
    assert len(dead["tuple"][1]) == 128 * 1024 and "128 KiB" in dead["reason"]


def test_variables_stop_at_1_mib(muster):
    muster("write job --stdin", input=json.dumps(["x" * (MIB // 10 - 1024)] * 10 + ["x" * 10240]))
    sizes = muster("work job ... --drain", script('echo "${#TUPLE_11} ${#TUPLE_12}"')).out
    assert sizes == f"{MIB // 10 - 1024} 0\n"


def test_a_reason_keeps_the_last_2_kib_of_standard_error(muster):
    muster("write job --lines", input="a" + "x" * 2047 + "\n" + "a" + "x" * 2048)
    muster("work job _ --drain --tries 1", script('printf %s "$TUPLE_2" >&2; exit 1'))
    tails = [dead["reason"].removeprefix("exit status 1: ") for dead in muster("dead job _").lines]
    assert tails == ["a" + "x" * 2047, "x" * 2048]


def test_a_stomp_subscriber_fetches_up_to_65535_ahead(muster, stomp):
    muster("send q --lines --transient", input="x\n" * 65536)
    stomp.subscribe("/queue/q", ack="client", **prefetch(65536))
    for _ in range(65535):
        stomp.next()
    muster.until_listed("q", held=65535, ready=1)


def test_the_headers_of_a_stomp_frame(muster, stomp):
    def padded(size):
        head = b"SEND\ndestination:/queue/q\nreceipt:r\npad:"
        return head + b"x" * (size - len(head) - 1) + b"\n\n\0"

    stomp.send("/queue/q", "many", **{f"h{n}": n for n in range(998)})
    assert stomp.write(padded(256 * 1024)).answer().command == "RECEIPT"
    stomp.write(padded(256 * 1024 + 1)).fails("256 KiB")
    assert len(muster.browse("q")) == 2


def test_the_first_stomp_frame(muster):
    def greet(size):
        head = b"CONNECT\npad:"
        client = Client(address_of(muster.node))
        return closing(client.write(head, b"x" * (size - len(head) - 1), b"\n\n\0"))

    with greet(16 * 1024) as client:
        assert client.read().command == "CONNECTED"
    with greet(16 * 1024 + 1) as client:
        client.fails("16 KiB")


@pytest.mark.parametrize(
    ("make", "most", "cause"),
    [
        (lambda n: ("SUBSCRIBE", {"destination": f"/topic/t{n}", "id": n}), 1000, "1000 subs"),
        (lambda n: ("SEND", {"destination": f"/temp-topic/t{n}"}), 10000, "10000 temporary"),
    ],
    ids=["subscriptions", "temporaries"],
)
def test_what_a_stomp_client_may_have(stomp, make, most, cause):
    def spell(n, **more):
        command, headers = make(n)
        return frame(command, **headers, **more)

    stomp.write(*map(spell, range(1, most)), spell(most, receipt="last"))
    assert stomp.answer().command == "RECEIPT"
    stomp.write(spell(most + 1)).fails(cause)


@pytest.mark.parametrize(("command", "header"), [("SUBSCRIBE", "id"), ("BEGIN", "transaction")])
def test_the_names_that_a_stomp_client_chooses(stomp, command, header):
    stomp.do(command, destination="/queue/q", **{header: "x" * 1024})
    stomp.write(frame(command, destination="/queue/q", **{header: "x" * 1025})).fails("1024 bytes")


def test_a_stomp_message(muster, stomp):
    def send(number, path, size, *topic):
        """A body of this size as JSON, in which a control character takes six bytes."""
        controls, letters = divmod(size - len('[""]'), 6)
        body = ["\1" * controls + "x" * letters]
        sender.ask(native.WRITE, number, [[path, [body, *topic, {}], 4, 0, 0, "", True]])

    def size_of(message):
        lines = [message.command, *map(":".join, message.headers.items()), "", "\0"]
        return len("\n".join(lines)) + len(message.body)

    muster("configure q --tries 1")
    stomp.subscribe("/queue/q").subscribe("/topic/t", id=2)
    with native.Client(muster.urls[0]) as sender:
        send(1, "$queue:q", 10)
        room = 48 * MIB - (size_of(stomp.next()) - len("10") - 10 + len(str(48 * MIB)))
        send(2, "$queue:q", room + 1)
        send(3, "$queue:q", room)
        assert size_of(stomp.next()) == 48 * MIB
        muster.until_listed("DLQ.q", ready=1)
        dead = sender.ask(native.READ, 4, "$queue:DLQ.q", native.starting_with())[1][0]
        assert "48 MiB" in dead[5]
        send(5, "$published", 48 * MIB, "t")
    stomp.fails("48 MiB")


def test_the_transactions_of_a_stomp_client(muster, stomp):
    body = bytes(16 * MIB - 1024)
    for name in "abcd":
        stomp.do("BEGIN", transaction=name)
        stomp.send("/queue/q", body, transaction=name, content_length=len(body))
    stomp.write(frame("SEND", "x" * 4096, destination="/queue/q", transaction="a")).fails("64 MiB")
    assert muster.browse("q") == []


def test_the_head_of_an_http_request(muster):
    door = web.door_of(muster.node)
    room = 16 * 1024 - len(door.head("/health", {"Pad": ""}))
    assert door.get("/health", {"Pad": "x" * room}).status == 200
    assert door.get("/health", {"Pad": "x" * (room + 1)}).status == 431


def test_a_websocket_frame(muster):
    door = web.door_of(muster.node)
    with door.websocket() as end:
        end.sendall(web.frame(web.hello()))
        assert web.message(end)[1].startswith(b"CONNECTED")
        send = frame("SEND", "x" * (16 * MIB - 1024), destination="/topic/t")
        payload = (2 * send + frame("BEGIN", transaction="t", receipt="r")).ljust(32 * MIB, b"\n")
        end.sendall(web.frame(payload, web.BINARY))
        assert web.message(end)[1].startswith(b"RECEIPT")
        end.sendall(web.frame(b"", web.BINARY, size=32 * MIB + 1) + b"x")
        assert web.message(end) == (web.CLOSE, (1009).to_bytes(2, "big"))


@pytest.mark.parametrize(("files", "most"), [(100, 50), (200, 136), (10_100, 10_000)])
def test_connections(bare, files, most):
    def limit():
        cap()
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, files))  # the node raises the first

    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    if allowed < files:
        pytest.skip(f"this process may open only {allowed} files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, allowed))
    bare.serve("--memory", preexec_fn=limit)
    with ExitStack() as stack:
        for done in range(0, most, 100):  # as many as fit in the listener's backlog
            ends = [connect(bare.urls[0]) for _ in range(min(100, most - done))]
            for end in ends:
                stack.enter_context(end).sendall(hello())
            assert all([hear(end)[0], hear(end)[0]] == [GREETING, ANSWER] for end in ends)
        assert f"limit of {most} connections" in bare("count a", code=6).err
        ends[0].close()
        until(lambda: bare.start("count a").wait() == 0)
