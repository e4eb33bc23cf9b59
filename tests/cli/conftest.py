import signal

import pytest

pytest.register_assert_rewrite("harness", "members", "cluster", "stomp_client")

from cluster import Cluster  # noqa: E402
from fixtures import durable, keyed, muster, world  # noqa: E402, F401

# Under nohup, children would inherit SIG_IGN. They inherit no handler.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.fixture
def bare():
    with world() as program:
        yield program


@pytest.fixture
def cluster(bare):
    """Three nodes that are yet to be started. The program's commands go to any of them."""
    with Cluster(bare) as nodes:
        yield nodes
