"""The Python worker beside the C one, and the listings of docs/reference/python.md."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import until

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = Path(os.environ["MUSTER_BUILD"], "examples")
LISTING = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def rows(worker):
    return {int(row) for row in re.findall(r"^row (\d+),", worker.err, re.MULTILINE)}


@pytest.mark.parametrize("nodes", ["muster", "cluster"])
def test_a_python_worker_and_a_c_one_draw_one_picture(request, bare, launch, connect, nodes):
    request.getfixturevalue(nodes)
    space = connect()
    c_worker = launch(EXAMPLES / "mandelbrot-worker")
    picture = launch(EXAMPLES / "mandelbrot-master").ends().out
    c_worker.stop(signal.SIGTERM, -signal.SIGTERM)
    until(lambda: space.stats()["waiting"] == 0)

    # Waiting takers get tuples in turn, so with both waiting, each draws some rows.
    c_worker = launch(EXAMPLES / "mandelbrot-worker")
    worker = launch(sys.executable, ROOT / "examples/mandelbrot/worker.py")
    until(lambda: space.stats()["waiting"] == 2)
    assert launch(EXAMPLES / "mandelbrot-master").ends().out == picture
    assert rows(worker) and rows(c_worker)
    assert rows(worker) | rows(c_worker) == set(range(41))
    assert space.counts(...) == (0, 0, 0, 0)
    worker.stop(signal.SIGINT, 130)


def test_the_listings_run_and_print_what_they_say(muster, launch):
    pages = "python.md", "python-messaging.md", "python-async.md"
    listings = LISTING.findall("".join((ROOT / "docs/reference" / p).read_text() for p in pages))
    script = "\n".join(listings)
    said = re.findall(r"print\(.*\)  # (.*)", script)
    assert len(said) >= len(listings) - 1 > 0
    assert launch(sys.executable, "-W", "error", "-c", script).ends().out.splitlines() == said
