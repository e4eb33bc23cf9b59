import signal

import pytest

pytest.register_assert_rewrite("harness", "members", "cluster", "stomp_client")

from cluster import Cluster  # noqa: E402
from fixtures import durable, keyed, localhost, muster, world  # noqa: E402, F401
from harness import cap  # noqa: E402

# Under nohup, children would inherit SIG_IGN. They inherit no handler.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def bare():
    with world() as program:
        yield program


@pytest.fixture
def capped(bare, monkeypatch):
    """Whatever the test starts from now on runs under a cap on memory."""
    start = bare.start
    monkeypatch.setattr(bare, "start", lambda *words, **how: start(*words, preexec_fn=cap, **how))
    return bare


@pytest.fixture
def cluster(bare):
    """Three nodes that are yet to be started. The program's commands go to any of them."""
    with Cluster(bare) as nodes:
        yield nodes
