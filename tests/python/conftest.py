import asyncio
import inspect
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("harness", "cluster")

import muster_client  # noqa: E402
from cluster import Cluster  # noqa: E402
from fixtures import durable, keyed, localhost, muster, world  # noqa: E402, F401
from harness import Process  # noqa: E402
from tap import Tap  # noqa: E402


def pytest_pyfunc_call(pyfuncitem):
    """Runs a test that is a coroutine."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True


@pytest.fixture(autouse=True)
def bare(monkeypatch, caplog):
    """A world of its own, in which the default socket is too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or children may inherit SIG_IGN
    with world() as program:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(program.home))
        monkeypatch.delenv("MUSTER_URL", raising=False)
        monkeypatch.delenv("MUSTER_SPACE", raising=False)
        monkeypatch.delenv("MUSTER_KEY_FILE", raising=False)
        yield program
    assert not [record for record in caplog.get_records("call") if record.name == "asyncio"]


@pytest.fixture
def cluster(bare, monkeypatch):
    """Three nodes that are up, and in MUSTER_URL with the leader first."""
    with Cluster(bare) as nodes:
        nodes.leader = nodes.start()
        urls = ",".join(node.url for node in [nodes.leader, *nodes.others(nodes.leader)])
        monkeypatch.setenv("MUSTER_URL", urls)
        yield nodes


@pytest.fixture
def connect(bare):
    """Makes connections that end with the test."""
    spaces = []

    def connect(*url, **options):
        spaces.append(muster_client.connect(*url, **options))
        return spaces[-1]

    yield connect
    for space in spaces:
        space.close()


@pytest.fixture
def space(muster, connect):  # noqa: F811
    return connect()


@pytest.fixture
def tap(bare):
    """A proxy for the node on the default socket."""
    with Tap(bare.home / "tap", bare.home / "muster/socket") as tap:
        yield tap


@pytest.fixture
def later():
    """Makes a call on another thread, and returns its future."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def launch(bare):
    """Starts a program that ends with the test."""

    def launch(*command, **options):
        options = {"env": bare.env, "cwd": bare.home} | options
        stem = bare.home / f"process{len(bare.processes)}"
        bare.processes.append(Process(list(map(os.fspath, command)), stem, **options))
        return bare.processes[-1]

    return launch


@pytest.fixture
def python(launch):
    """Starts a script, in which `space` is connected."""
    opening = "import os, sys, muster_client\nspace = muster_client.connect()\n"
    return lambda script: launch(
        sys.executable, "-u", "-c", opening + inspect.cleandoc(script), stdin=subprocess.PIPE
    )
