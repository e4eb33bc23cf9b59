import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import hosts


@pytest.fixture(scope="session")
def needs_hosts():
    try:
        hosts.require_hosts()
    except hosts.Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def new_network(needs_hosts):
    """Makes networks that end with the test."""
    with ExitStack() as cleanup:
        yield lambda size: hosts.Network(cleanup, size)


@pytest.fixture
def build():
    return Path(os.environ["MUSTER_BUILD"])
