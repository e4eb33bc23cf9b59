"""The node's own protocol over a plain socket. Nothing is confirmed or resent unless asked."""

import msgpack
from sockets import ANSWER, GREETING, HELLO, connect, frame, hear

BYE, WRITE, READ, TAKE, WATCH = 1, 5, 6, 7, 11


def starting_with(*fields):
    return [[[field] for field in fields], {}, True]


class Client:
    def __init__(self, url, id=0):
        self.socket = connect(url)
        assert self.read()[0] == GREETING
        self.id = self.ask(HELLO, 0, 1, id)[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def read(self):
        return msgpack.unpackb(hear(self.socket)[1])

    def say(self, operation, number, *arguments):
        self.socket.sendall(frame(operation, number, 0, *arguments))

    def ask(self, operation, number, *arguments):
        """The answer's value, and its items if it has any."""
        self.say(operation, number, *arguments)
        reply = self.read()
        assert reply[:2] == [ANSWER, number], reply
        return reply[2:]


def fill(url, fields, count, batch):
    """As Muster.fill does, at a fraction of the cost under a sanitizer."""
    with Client(url) as client:
        for number, first in enumerate(range(0, count, batch), 1):
            numbers = range(first, min(first + batch, count))
            client.ask(WRITE, number, [["default", [*fields, n, {}], 4] for n in numbers])
        client.say(BYE, 0)
