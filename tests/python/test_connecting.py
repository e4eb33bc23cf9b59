import os

import pytest
from harness import LOOPBACK
from muster_client import Denied, Invalid, ProtocolError, Unreachable
from muster_client.addresses import Address, Rota, addresses, check_loopback
from sockets import Server


def test_the_environment_names_the_node_and_its_key(keyed, connect, monkeypatch):
    monkeypatch.setenv("MUSTER_URL", f"unix:{keyed.home}/absent,{keyed.urls[1]}")
    monkeypatch.setenv("MUSTER_KEY_FILE", f"{keyed.home}/key")
    space, large = connect(), os.urandom(3 << 20)
    space.write(large)
    assert space.take(bytes) == (large,)
    assert connect(keyed.urls[0]).count() == 0


def test_the_environment_names_the_space_and_listings_show_it(muster, connect, monkeypatch):
    monkeypatch.setenv("MUSTER_SPACE", "other")
    space = connect()
    space.write("a")
    assert connect(space="default").count(...) == 0
    assert space.spaces() == muster("spaces").lines
    assert [each["name"] for each in space.spaces()] == ["other"]
    assert len(space.clients()) >= 1 and all("address" in each for each in space.clients())


def test_each_mistake_with_a_key_is_named(keyed, connect):
    secure, key = keyed.urls[1], keyed.home / "key"
    with pytest.raises(Denied, match="demands a key"):
        connect(secure)
    with pytest.raises(Denied, match="a different key"):
        connect(secure, key_file=keyed.home / "other")
    with pytest.raises(Invalid, match="cannot read"):
        connect(secure, key_file=keyed.home / "absent")
    with pytest.raises(Invalid, match="not a key file"):
        connect(secure, key_file=__file__)
    keyed.serve("--memory", LOOPBACK)
    with pytest.raises(Denied, match="has no key"):
        connect(keyed.urls[0], key_file=key)
    key.chmod(0o640)
    with pytest.raises(Denied, match="chmod 600"):
        connect(secure, key_file=key)


def test_a_key_that_has_passed_through_an_editor_works(keyed, connect):
    key = keyed.home / "key"
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    assert connect(keyed.url, key_file=key).count() == 0


def test_a_host_may_be_named(keyed, connect, localhost):
    url = keyed.url.replace("127.0.0.1", localhost)
    assert connect(url, key_file=keyed.home / "key").count() == 0


def test_plain_text_stays_on_loopback():
    for ip in ("127.3.2.1", "::1", "::ffff:127.0.0.1"):
        check_loopback(ip)
    for ip in ("192.0.2.1", "0.0.0.0", "2001:db8::1"):
        with pytest.raises(Denied, match="needs a key"):
            check_loopback(ip)


def test_the_default_socket_must_be_in_a_private_folder(muster, connect):
    folder = muster.home / "muster"
    folder.chmod(0o750)
    with pytest.raises(Denied, match="only this user"):
        connect()
    folder.chmod(0o700)
    folder.symlink_to(folder.rename(muster.home / "elsewhere"))
    with pytest.raises(Denied, match="only this user"):
        connect()


def test_the_default_socket_must_be_this_users(muster, connect, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(Denied, match="only this user"):
        connect()


def test_addresses_are_read_as_the_program_reads_them(monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", "relative")
    assert addresses(None)[0].path == f"/tmp/muster-{os.geteuid()}/socket"
    assert addresses("tcp://[::1]:7400") == [Address("tcp://[::1]:7400", host="::1", port=7400)]
    for bad in ("", "memory:", "unix:", "unix:a,", "tcp://a", "tcp://::1:7", "tcp://a:65536"):
        with pytest.raises(Invalid):
            addresses(bad)


def test_a_silent_address_is_passed_over_for_a_while():
    rota = Rota(["a", "b"])
    visits = []
    for now, silent in [(0, True), (1, False), (5, False), (6, True), (7, True)]:
        rota.advance(now, silent=silent)
        visits.append((rota.current, rota.wait_s))
    assert visits == [("b", 1), ("b", 1), ("a", 1), ("b", 1), ("a", 2)]


def test_no_node_is_told_with_its_address(bare, connect, monkeypatch):
    monkeypatch.setattr("muster_client.aio.link._FIRST_PATIENCE_S", 0.02)
    with pytest.raises(Unreachable, match=f"{bare.home}/muster/socket: No such file"):
        connect()


def test_another_kind_of_server_is_told(connect):
    def speak(client):
        client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        while client.recv(99):
            pass

    with Server(speak) as server, pytest.raises(ProtocolError, match="not a Muster node"):
        connect(server.url)
