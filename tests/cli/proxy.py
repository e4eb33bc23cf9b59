"""Stands between clients and a node, and loses the reply to one request."""

import contextlib
import select
import socket
import threading


class ReplyDropper:
    """Once `marker` has passed to the node, nothing more comes back on that connection."""

    def __init__(self, path, node_path, marker):
        self.node_path, self.marker = str(node_path), marker
        self.dropped = threading.Event()
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.thread = threading.Thread(target=self.serve, daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                with client, socket.socket(socket.AF_UNIX) as node, contextlib.suppress(OSError):
                    node.connect(self.node_path)
                    self.relay(client, node)

    def relay(self, client, node):
        dropping = False
        while True:
            source = select.select([client, node], [], [])[0][0]
            data = source.recv(65536)
            if not data:
                return
            if source is client:
                dropping |= self.marker in data and not self.dropped.is_set()
                node.sendall(data)
            elif dropping:
                self.dropped.set()
            else:
                client.sendall(data)
