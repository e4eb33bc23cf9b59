"""HTTP's syntax and limits, the listeners' addresses, and what keeps other sites out."""

import contextlib
import resource
import select
import signal
import socket

import pytest
from harness import MIB, preload, until
from sockets import read
from web import UPGRADE, Door, answer, hello, is_closed, serve, until_nul


def test_requests_may_be_pipelined_and_cut_anywhere(bare):
    web, _ = serve(bare)
    with web.connect() as end:
        end.sendall(web.head("/health?" + "a" * 4000) * 50 + web.head("/metrics", method="HEAD"))
        assert {answer(end).text for _ in range(50)} == {"ok\n"}
        assert int(answer(end, "HEAD").headers["Content-Length"]) > 0
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in web.head("/health", {"Empty": "", "Connection": "close"}):
            end.send(bytes([byte]))
        assert answer(end).text == "ok\n" and is_closed(end)
    assert web.exchange(b"GET /health HTTP/1.0\r\n\r\n").text == "ok\n"
    assert web.get("/health", {"Connection": "Upgrade", "Upgrade": "h2c"}).text == "ok\n"


def test_a_client_that_half_closes_gets_its_answers_and_then_the_end(bare):
    web, _ = serve(bare)
    for paths in [["/health"], ["/metrics", "/", "/health"]]:
        with web.connect() as end:
            bare.node.send_signal(signal.SIGSTOP)
            end.sendall(b"".join(map(web.head, paths)) + b"GET /unfinished")
            end.shutdown(socket.SHUT_WR)
            bare.node.send_signal(signal.SIGCONT)
            assert [answer(end).status for _ in paths] == [200] * len(paths)
            assert is_closed(end)


def test_what_has_no_end_is_ended_for_a_client_that_has_half_closed(bare):
    web, _ = serve(bare)
    for request in [web.head("/api/tail?topic=t"), web.head("/ws", UPGRADE)]:
        with web.connect() as end:
            end.sendall(web.head("/health") + request)
            end.shutdown(socket.SHUT_WR)
            assert read(end, MIB).count(b"HTTP/1.1 ") == 2
    until(lambda: bare.stats()["destinations"] == 0)


def test_every_answer_forbids_framing_sniffing_and_foreign_content(bare):
    web, _ = serve(bare)
    for got in [web.get("/"), web.get("/health"), web.get("/", {"Host": "other.test"})]:
        policy = got.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert got.headers["X-Content-Type-Options"] == "nosniff"
        assert got.headers["X-Frame-Options"] == "DENY"


@pytest.mark.usefixtures("capped")
def test_bad_requests_are_refused_by_name_and_end_their_connections(bare):
    web, _ = serve(bare)
    chunked = web.head("/x", {"Transfer-Encoding": "chunked"}, "POST")
    both = {"Transfer-Encoding": "chunked", "Content-Length": 1}
    for request, status, cause in [
        (b"\x16\x03\x01\x02\x00", 400, "malformed"),
        (b"GET /health HTTP/1.1\r\nA: \0b\r\n\r\n", 400, "malformed"),
        (web.head("/x", both, "POST"), 400, "malformed"),
        (web.head("/health", {"Long": "x" * 20000}), 431, "16384 bytes"),
        (web.head("/" + "x" * 20000), 431, "16384 bytes"),
        (web.head("/x", {"Content-Length": MIB + 1}, "POST") + bytes(MIB), 413, "1048576 bytes"),
        (chunked + (b"80000\r\n" + bytes(MIB // 2) + b"\r\n") * 3, 413, "1048576 bytes"),
        (web.head("/health", method="POST"), 405, "only GET"),
        (web.head("/health", {"Content-Length": 5}), 405, "no body"),
    ]:
        with web.connect() as end:
            end.sendall(request)
            got = answer(end)
            assert (got.status, cause in got.text, is_closed(end)) == (status, True, True)
    with web.connect() as end:
        end.sendall(web.head("/x", {"Content-Length": MIB, "Expect": "100-continue"}, "POST"))
        assert read(end, 25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        end.sendall(bytes(MIB) + web.head("/health"))
        assert answer(end).status in (404, 405) and answer(end).text == "ok\n"


def test_only_names_that_no_other_site_controls_are_answered(bare):
    web, _ = serve(bare, "--allow-host node.test")
    for host in ["localhost", "LOCALHOST:80 ", "127.0.0.1:1", "[::1]:80", "Node.test:8080"]:
        assert web.get("/metrics", {"Host": host}).status == 200, host
    others = ["other.test", "localhost.other.test", "127.0.0.1.other.test", "a.node.test", "muster"]
    for host in [*others, "", "other.test@localhost", "localhost/x", "x" * 2000]:
        for path in ["/", "/health", "/metrics", "/ws"]:
            got = web.get(path, UPGRADE | {"Host": host})
            assert got.status == 403 and "--allow-host" in got.text, host


def test_a_page_from_another_site_is_refused(bare):
    friend = "http://friend.test:8000"
    web, _ = serve(bare, "--allow-origin", friend)
    for origin in ["http://other.test", "null", "http://127.0.0.1:1", web.url + "0", friend + "0"]:
        for path, method in [("/ws", "GET"), ("/metrics", "GET"), ("/x", "POST")]:
            got = web.get(path, UPGRADE | {"Origin": origin}, method)
            assert got.status == 403 and "--allow-origin" in got.text
    assert web.get("/ws", UPGRADE | {"Origin": web.url}).status == 101
    assert web.get("/ws", UPGRADE | {"Origin": friend}).status == 101
    assert web.get("/x", {"Origin": friend}, "POST").status == 403
    for site, use, status in [
        ("cross-site", "image", 403),
        ("same-site", "iframe", 403),
        ("cross-site", "document", 200),
        ("same-origin", "empty", 200),
    ]:
        assert web.get("/metrics", {"Sec-Fetch-Site": site, "Sec-Fetch-Dest": use}).status == status


def test_frames_in_the_body_of_a_post_to_the_stomp_port_do_nothing(bare):
    _, stomp = serve(bare)
    body = b"\0" + hello() + b"SEND\ndestination:/queue/q\n\nx\0"
    with stomp.connect() as end:
        end.sendall(stomp.head("/", {"Content-Length": len(body)}, "POST") + body)
        assert b"CONNECTED" not in read(end, MIB)
    assert bare.browse("q") == []


def test_the_silent_and_the_deaf_are_dropped_but_not_a_client_that_has_logged_in(bare):
    web, stomp = serve(bare, env=preload("IDLE_SKIPS", SKIP_IDLE_IF="skip"))
    with contextlib.ExitStack() as stack:
        doors = [web, web, web, stomp, web, stomp]
        *idle, deaf, client = [stack.enter_context(door.connect()) for door in doors]
        idle.append(stack.enter_context(web.websocket()))
        idle[1].sendall(b"GET /health HTTP/1.1\r\nHost: ")
        idle[2].sendall(web.head("/health"))
        assert answer(idle[2]).status == 200
        client.sendall(hello())
        assert until_nul(client).startswith(b"CONNECTED")
        bare("send --lines", ["q" * 200], input="x\n")
        deaf.sendall(web.head("/metrics") * 2000)
        bare.touch("skip")
        for end in idle:
            assert len(read(end, MIB)) < 1000
        hung_up = select.poll()
        hung_up.register(deaf, select.POLLRDHUP)
        until(lambda: hung_up.poll(0))
        client.sendall(b"SEND\ndestination:/queue/q\nreceipt:1\n\nx\0")
        assert until_nul(client).startswith(b"RECEIPT")


def test_strangers_make_way_and_clients_past_the_limit_are_turned_away(bare):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (148, 148))

    web, stomp = serve(bare, preexec_fn=few_descriptors)
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(web.connect()) for _ in range(200)]
        assert is_closed(strangers[0])
        assert web.metrics()["muster_gateway_connections"] == 10
    bare.node.stop()

    web, stomp = serve(bare, preexec_fn=few_descriptors)
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            client = stack.enter_context(stomp.connect())
            client.sendall(hello())
            assert until_nul(client).startswith(b"CONNECTED")
        assert is_closed(stack.enter_context(web.connect()))


def test_a_node_stops_cleanly_whatever_its_clients_are_at(bare):
    web, stomp = serve(bare)
    with web.connect() as rude:
        rude.sendall(web.head("/metrics") * 200)
    with web.connect() as half, web.websocket() as upgraded, stomp.connect() as client:
        half.sendall(web.head("/x", {"Content-Length": 9}, "POST"))
        client.sendall(hello() + b"SUBSCRIBE\nid:1\ndestination:/queue/q\nreceipt:1\n\n\0")
        assert until_nul(client).startswith(b"CONNECTED") and until_nul(client)
        bare.node.stop()
        assert is_closed(half) and read(upgraded, MIB).endswith(b"\x88\x02\x03\xe8")


def test_a_name_is_listened_on_and_a_port_in_use_is_named(bare, localhost):
    bare.serve(f"--memory --listen http://{localhost}:0")
    assert Door(bare.urls[0]).get("/health").status == 200
    assert "already in use" in bare("serve --memory --listen", bare.urls, code=6).err


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("--listen http://0.0.0.0:0", 6, "needs a key"),
        ("--listen stomp://[::]:0", 6, "needs a key"),
        ("--listen http://127.0.0.1", 2, "http://HOST:PORT"),
        ("--listen stomp://127.0.0.1:0/x", 2, "stomp://HOST:PORT"),
        ("--listen http://127.0.0.1:65536", 2, "http://HOST:PORT"),
        ("--listen http://127.0.0.1:0 --allow-origin '*'", 2, "SCHEME://HOST"),
        ("--listen http://127.0.0.1:0 --allow-origin http://a.test/", 2, "SCHEME://HOST"),
        ("--listen http://127.0.0.1:0 --allow-host a.test:80", 2, "no port"),
        ("--listen http://127.0.0.1:0 --cert a", 2, "go together"),
        ("--listen http://127.0.0.1:0 --cert a --cert-key b", 2, "needs --key-file"),
        ("--listen http://127.0.0.1:0 --password-file none", 2, "No such file"),
        ("--password-file none", 2, "--listen has none"),
    ],
)
def test_a_bad_setting_is_named(bare, words, code, cause):
    assert cause in bare("serve --memory", words, code=code).err
