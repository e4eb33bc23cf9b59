"""The other end of a socket, played by a test: frames, stand-ins for a node, and proxies."""

import contextlib
import select
import socket
import struct
import threading
from urllib.parse import urlsplit

import msgpack
from harness import PATIENCE_S

GREETING, ANSWER, REFUSAL, BEAT = 0, 1, 2, 4
HELLO, CONFIRM, STATS = 0, 2, 16


def frame(*items):
    body = msgpack.packb(items)
    return struct.pack(">BI", 0xCE, len(body)) + body


def hello(promised_ms=0):
    return frame(HELLO, 0, 0, 1, 0, 0, promised_ms)


def read(end, size):
    data = b""
    with contextlib.suppress(ConnectionResetError):
        while len(data) < size and (more := end.recv(size - len(data))):
            data += more
    return data


def hear(end):
    """The next frame's first item and all of its bytes, or None at the end."""
    header = read(end, 5)
    body = header and read(end, struct.unpack(">I", header[1:])[0])
    return (body[1], body) if body else None


def kinds(end):
    while heard := hear(end):
        yield heard[0]


def connect(url):
    if url.startswith("tcp:"):
        parts = urlsplit(url)
        return socket.create_connection((parts.hostname, parts.port), PATIENCE_S)
    end = socket.socket(socket.AF_UNIX)
    end.settimeout(PATIENCE_S)
    end.connect(url.removeprefix("unix:"))
    return end


class Server:
    """Listens on loopback, and has a thread play the current `part` for each caller."""

    def __init__(self, part):
        self.part, self.callers = part, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.cut()

    def cut(self):
        for caller in list(self.callers):
            with contextlib.suppress(OSError):
                caller.shutdown(socket.SHUT_RDWR)

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                caller, _ = self.listener.accept()
                self.callers.append(caller)
                threading.Thread(target=self.play, args=(self.part, caller), daemon=True).start()

    @staticmethod
    def play(part, caller):
        with caller, contextlib.suppress(OSError):
            part(caller)


def says(*frames):
    """A node that sends these and then nothing."""

    def part(caller):
        caller.sendall(b"".join(frames))
        while caller.recv(65536):
            pass

    return part


def relays(url, edit=lambda data: data):
    """A proxy. `edit` has each piece that passes, and returns what to send, or None to cut."""

    def part(caller):
        with connect(url) as node:
            while True:
                for source in select.select([caller, node], [], [])[0]:
                    data = source.recv(65536)
                    if not data or (data := edit(data)) is None:
                        return
                    (node if source is caller else caller).sendall(data)

    return part
