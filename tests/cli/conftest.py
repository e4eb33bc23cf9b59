import pytest

pytest.register_assert_rewrite("harness", "members", "cluster", "stomp_client")

from cluster import Cluster  # noqa: E402
from fixtures import durable, keyed, muster, world  # noqa: E402, F401


@pytest.fixture
def bare():
    with world() as program:
        yield program


@pytest.fixture
def cluster(bare):
    """Three nodes that are yet to be started. The program's commands go to any of them."""
    with Cluster(bare) as nodes:
        yield nodes
