"""Keys on TCP. Python's ssl module is the independent peer."""

import contextlib
import itertools
import json
import socket
import ssl
from types import SimpleNamespace

import pytest
from harness import LOOPBACK, MIB, until
from sockets import (
    ANSWER,
    GREETING,
    STATS,
    Server,
    connect,
    frame,
    hear,
    hello,
    kinds,
    read,
    relays,
    says,
)


def over(*urls, key="key"):
    return ["--url", ",".join(urls), *(["--key-file", key] if key else [])]


def another_node(muster, *words):
    node = muster.start("serve --memory", LOOPBACK, *words).says("listening on")
    return node.err.partition("listening on")[2].split()[0]


def context(muster, key, side=ssl.PROTOCOL_TLS_CLIENT, newest=ssl.TLSVersion.TLSv1_3):
    made = ssl.SSLContext(side)
    made.maximum_version = newest
    made.load_verify_locations(muster.home / "key")
    if key:
        made.load_cert_chain(muster.home / key)
    return made


def secure(muster, made):
    return made.wrap_socket(connect(muster.url), server_hostname="muster")


def test_a_key_carries_tuples_that_nobody_on_the_way_can_read(keyed):
    seen = []
    with Server(relays(keyed.url, lambda data: seen.append(data) or data)) as proxy:
        keyed("write confidential", over(proxy.url))
        env = {"MUSTER_URL": proxy.url, "MUSTER_KEY_FILE": "key"}
        assert keyed("take _", env=env).lines == [["confidential"]]
    assert seen
    assert b"confidential" not in b"".join(seen)


def test_a_unix_socket_stays_plain(keyed):
    keyed("write a --key-file other")
    assert keyed.all() == [["a"]]


def test_large_and_many_tuples_cross_whole(keyed):
    tuples = [["big", f"{n}" * 5 * MIB] for n in range(3)] + [["small", n] for n in range(20000)]
    keyed("write --stdin", over(keyed.url), input="".join(json.dumps(t) + "\n" for t in tuples))
    assert keyed("take ... --all", over(keyed.url)).lines == tuples


def test_each_mistake_with_a_key_is_named(keyed):
    plain = another_node(keyed)
    for url, key, cause in [
        (keyed.url, None, "the node demands a key"),
        (keyed.url, "other", "the node has a different key"),
        (plain, "key", "the node has no key"),
        (keyed.url, "absent", "cannot read the key absent"),
    ]:
        assert cause in keyed("write a", over(url, key=key), code=6).err
    assert keyed.count() == 0
    assert keyed("count ...", over(plain, key=None)).out == "0\n"
    assert "name of a file" in keyed("count a --key-file", [""], code=2).err


def test_one_bad_address_does_not_doom_a_list(keyed):
    bad = [another_node(keyed), another_node(keyed, "--key-file other")]
    keyed("write a", over(*bad, keyed.url))
    assert keyed.all() == [["a"]]
    keyed("write b", over(*bad), code=6)


def test_a_client_without_a_key_stays_on_loopback(keyed):
    # Linux would take this address to mean the node on loopback.
    url = another_node(keyed).replace("127.0.0.1", "0.0.0.0")
    assert "beyond loopback" in keyed("count a", over(url, key=None), code=6).err


def test_another_stack_gets_tls_1_3_and_no_ticket(keyed):
    with secure(keyed, context(keyed, "key")) as end:
        end.sendall(hello())
        assert [hear(end)[0], hear(end)[0]] == [GREETING, ANSWER]
        assert end.version() == "TLSv1.3"
        assert not end.session.has_ticket


@pytest.mark.parametrize(
    ("key", "newest", "alert"),
    [
        ("key", ssl.TLSVersion.TLSv1_2, "PROTOCOL_VERSION"),
        (None, ssl.TLSVersion.TLSv1_3, "CERTIFICATE_REQUIRED"),
        ("other", ssl.TLSVersion.TLSv1_3, "BAD_CERTIFICATE"),
    ],
)
def test_a_node_greets_nobody_else(keyed, key, newest, alert):
    made = context(keyed, key, newest=newest)
    with pytest.raises(ssl.SSLError, match=alert), secure(keyed, made) as end:
        hear(end)


def test_a_client_refuses_an_older_tls(keyed):
    made = context(keyed, "key", ssl.PROTOCOL_TLS_SERVER, ssl.TLSVersion.TLSv1_2)
    with Server(lambda caller: made.wrap_socket(caller, server_side=True).close()) as old:
        assert "protocol version" in keyed("count a", over(old.url), code=6).err


def test_a_connection_survives_cuts_and_damage_at_every_step(keyed):
    steps = itertools.count(1)

    def part(caller):
        step, pieces = next(steps), itertools.count(1)

        def edit(data):
            if next(pieces) != (step + 1) // 2 or step > 10:
                return data
            return None if step % 2 else data[:-1] + bytes([data[-1] ^ 1])

        relays(keyed.url, edit)(caller)

    with Server(relays(keyed.url)) as proxy:
        taker = keyed.start("take a", over(proxy.url))
        keyed.until_stat("waiting", 1)
        proxy.part = part
        proxy.cut()
        taker.says("reconnected")
        keyed("write a")
        assert taker.ends().lines == [["a"]]
        assert len(proxy.callers) > 6


def test_a_forged_denial_does_not_end_a_reconnection(keyed):
    with Server(relays(keyed.url)) as proxy:
        taker = keyed.start("take a", over(proxy.url))
        keyed.until_stat("waiting", 1)
        proxy.part = says(bytes([21, 3, 3, 0, 2, 2, 42]))  # the alert "bad certificate"
        proxy.cut()
        until(lambda: len(proxy.callers) > 3 or taker.poll())
        proxy.part = relays(keyed.url)
        keyed("write a")
        assert taker.ends().lines == [["a"]]


def test_unfinished_handshakes_take_no_places_and_are_ended(bare):
    bare("keygen key")
    bare.serve("data --key-file key --max-connections 2", LOOPBACK, under=["prlimit", "-n100"])
    with contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(connect(bare.urls[0])) for _ in range(300)]
        idlers[-1].sendall(bytes([22, 3, 1]))
        bare("write a", over(bare.urls[0]))
        idlers[-1].setblocking(False)
        with pytest.raises(BlockingIOError):
            idlers[-1].recv(1)
        idlers[-1].setblocking(True)
        assert all(read(idler, 1) == b"" for idler in idlers)


def test_a_frame_may_come_a_byte_to_a_record(keyed):
    with secure(keyed, context(keyed, "key")) as end:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in hello():
            end.sendall(bytes([byte]))
        assert ANSWER in kinds(end)


def test_what_comes_with_a_farewell_is_answered_as_before_a_half_close(keyed):
    asks = hello() + frame(STATS, 1, 0)
    with connect(keyed.urls[0]) as end:
        end.sendall(asks)
        end.shutdown(socket.SHUT_WR)
        assert list(kinds(end)) == [GREETING, ANSWER, ANSWER]

    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context(keyed, "key").wrap_bio(incoming, outgoing, server_hostname="muster")
    with connect(keyed.url) as end:

        def patiently(call, *arguments):
            while True:
                with contextlib.suppress(ssl.SSLWantReadError):
                    return call(*arguments)
                end.sendall(outgoing.read())
                if not incoming.write(end.recv(65536)):
                    incoming.write_eof()

        def recv(size):
            with contextlib.suppress(ssl.SSLZeroReturnError):  # the node's own farewell
                return patiently(tls.read, size)

        patiently(tls.do_handshake)
        heard = kinds(SimpleNamespace(recv=recv))
        assert next(heard) == GREETING
        tls.write(asks)
        with pytest.raises(ssl.SSLWantReadError):
            tls.unwrap()
        assert list(heard) == [ANSWER, ANSWER]


def test_a_key_file_is_read_as_people_save_it(keyed):
    text = (keyed.home / "key").read_text()
    private, mark, rest = text.partition("-----BEGIN CERT")
    foreign = "".join((keyed.home / "other").read_text().partition(mark)[1:])

    def use(contents, code=0):
        (keyed.home / "copy").touch(0o600)
        (keyed.home / "copy").write_bytes(contents.encode())
        return keyed("count a", over(keyed.url, key="copy"), code=code).err

    use("\ufeff" + text.replace("\n", "\r\n"))
    use("for the farm\n\n" + mark + rest + "\n" + private.rstrip())
    assert "certificate" in use(private, code=2)
    assert "certificate" in use(private + foreign, code=2)
    assert "not a key file" in use(mark + rest, code=2)
    (keyed.home / "key").chmod(0o644)
    assert "chmod 600" in keyed("serve unmade --key-file key", code=6).err
    assert not (keyed.home / "unmade").exists()
