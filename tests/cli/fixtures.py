"""What the tests of the program and of the Python client share. Each conftest.py has `bare`."""

import contextlib
import signal
import socket

import pytest
from harness import LOOPBACK, PATIENCE_S, Muster


@contextlib.contextmanager
def world():
    """The program in a world of its own, with no node, for a test that fails if it hangs."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test hangs"))
    signal.alarm(2 * PATIENCE_S)
    with Muster() as muster:
        yield muster
        signal.alarm(0)


@pytest.fixture
def muster(bare):
    """With a node in memory on the default socket."""
    bare.serve("--memory")
    return bare


@pytest.fixture
def durable(bare):
    """With a node that has a folder."""
    bare.serve("data")
    return bare


@pytest.fixture
def keyed(bare):
    """With the keys "key" and "other", and a node with the first: by default, and at `url`."""
    bare("keygen key")
    bare("keygen other")
    bare.serve("--memory --key-file key --listen default", LOOPBACK)
    bare.url = bare.urls[1]
    return bare


@pytest.fixture
def localhost():
    """A name for loopback. A root that is fresh from debootstrap has no /etc/hosts, and so none."""
    try:
        socket.getaddrinfo("localhost", None)
    except socket.gaierror:
        pytest.skip("this machine does not know the name localhost")
    return "localhost"
