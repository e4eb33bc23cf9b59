import os
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def programs_on_the_path(monkeypatch):
    build = Path(os.environ["MUSTER_BUILD"])
    monkeypatch.setenv("PATH", f"{build}/runtime/program:{build}/examples", prepend=":")


@pytest.fixture
def start():
    """Starts processes that end with the test."""
    processes = []

    def start(*command, **options):
        processes.append(subprocess.Popen(command, text=True, **options))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.terminate()
        process.communicate(timeout=60)


@pytest.fixture
def wait_until():
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait_until


@pytest.fixture
def node(start, wait_until, tmp_path_factory, monkeypatch):
    """The URL of a node, which is also in MUSTER_URL."""
    url = f"unix:{tmp_path_factory.mktemp('node')}/socket"
    monkeypatch.setenv("MUSTER_URL", url)
    start("muster", "serve", "--memory", "--listen", url)
    wait_until(lambda: subprocess.run(["muster", "stats"], capture_output=True).returncode == 0)
    return url
