"""A farm of workers runs from each package, and from a git URL."""

import json
import os
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen, check_output

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = "share/doc/muster/examples"
PARENT = """
project('parent', 'c')
needs = [dependency('muster'), dependency('threads')]
executable('philosophers', 'philosophers.c', dependencies: needs)
"""
# Whichever worker first gets job 7 is killed, between writing its result and finishing the job.
WORKER = """
import os, signal, muster_client
with muster_client.connect() as space, space.jobs("job", int, term=2) as jobs:
    for job in jobs:
        _, n = job.tuple
        job.write("square", n, n * n, job.attempt)
        if (n, job.attempt) == (7, 1):
            os.kill(os.getpid(), signal.SIGKILL)
"""
MASTER = """
import json, muster_client
with muster_client.connect() as space:
    for n in range(20):
        space.write("job", n)
    assert space.wait("job", int, timeout=60) == 0
    print(json.dumps([list(result) for result in space.read_all(...)]))
"""

needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")


def sh(script):
    return check_output(["bash", "-ec", script], text=True, timeout=1200)


def farm(command):
    sh("mkdir files; for n in $(seq 20); do echo $n >files/$n; done")
    assert "Each of the 20 files has exactly one result" in sh(f"{command} files")


def test_the_source_archive(package):
    sh(f"tar -xf {package('.tar.gz')}")
    farm("muster-*/dev run")


def test_the_debian_package(installed):
    farm(f"{installed}/usr/{EXAMPLES}/farm/farm.py")


@pytest.fixture(scope="module")
def python(package, tmp_path_factory):
    """One that has the wheel installed."""
    venv = tmp_path_factory.mktemp("venv")
    sh(f"{sys.executable} -m venv {venv}; {venv}/bin/pip install --quiet {package('.whl')}")
    return venv / "bin/python"


@pytest.fixture
def start(installed, monkeypatch):
    """Starts processes that reach a node of the test's own."""
    with tempfile.TemporaryDirectory() as home, ExitStack() as cleanup:

        def start(*command):
            process = cleanup.enter_context(Popen(command))
            cleanup.callback(process.terminate)
            return process

        monkeypatch.setenv("XDG_RUNTIME_DIR", home)
        monkeypatch.setenv("MUSTER_URL", f"unix:{home}/muster/socket")
        start("muster", "serve", "--memory")
        sh("muster stats")
        yield start


def test_the_wheel(python, start):
    workers = [start(python, "-c", WORKER) for _ in range(3)]
    results = sorted(json.loads(sh(f"{python} -c '{MASTER}'")))
    assert [result[:3] for result in results] == [["square", n, n * n] for n in range(20)]
    assert results[7][3] > 1, "the killed worker's result was recorded"
    assert [worker.poll() for worker in workers if worker.poll() is not None] == [-signal.SIGKILL]


def test_the_wheel_works_for_a_program_built_on_the_debian_package(python, start, installed):
    mandelbrot = installed / "usr" / EXAMPLES / "mandelbrot"
    flags = f"$(pkg-config --define-variable=prefix={installed}/usr --cflags --libs muster)"
    sh(f"cc {mandelbrot}/master.c -o master {flags}")
    for _ in range(2):
        start(python, mandelbrot / "worker.py")
    picture = sh("timeout 60 ./master").splitlines()
    assert len(picture) == 41
    assert "@" * 40 in picture[20]


@needs_git
def test_a_clone_built_by_clang_without_warnings(monkeypatch):
    sh(f"git clone --quiet {ROOT.as_uri()} clone")
    sh("CC=clang meson setup build clone --prefix $PWD/prefix --werror -Dtests=false")
    sh("meson install -C build; rm -rf build clone")
    monkeypatch.setenv("PATH", os.path.abspath("prefix/bin"), prepend=":")
    farm(f"prefix/{EXAMPLES}/farm/farm.py")


@needs_git
def test_a_subproject_builds_only_the_library():
    Path("subprojects").mkdir()
    Path("subprojects/muster.wrap").write_text(
        f"[wrap-git]\nurl = {ROOT.as_uri()}\nrevision = HEAD\n\n"
        "[provide]\ndependency_names = muster\n"
    )
    Path("meson.build").write_text(PARENT)
    sh(f"cp {ROOT}/examples/philosophers.c .")
    sh("meson setup build --wrap-mode forcefallback; meson compile -C build")
    assert sh("timeout 60 build/philosophers")
    assert sh("meson introspect build --tests").strip() == "[]"
    assert sh("find build/subprojects -type f -executable -not -name 'libmuster.so*'") == ""

    sh("meson configure build -Dmuster:default_library=static; meson compile -C build")
    assert "libmuster" not in sh("readelf --dynamic build/philosophers")
    assert sh("timeout 60 build/philosophers")


def test_a_run_of_the_tests_fails_without_their_tools():
    """Pytest has a name that does not exist, and pkg-config denies cmocka."""
    Path("deny").write_text('#!/bin/sh\necho "$*" | grep -qv cmocka && exec pkg-config "$@"\n')
    Path("deny").chmod(0o755)
    tools = {"pytest-3": "absent", "pytest": "absent", "cmake": "absent"}
    tools["pkgconfig"] = os.path.abspath("deny")
    lines = [f"{name} = '{path}'" for name, path in tools.items()]
    Path("native.ini").write_text("\n".join(["[binaries]", *lines]))

    sh(f"meson setup build {ROOT} --native-file native.ini")
    report = sh("! meson test -C build --no-rebuild --print-errorlogs 2>&1")
    assert "cmocka is missing" in report
    assert "pytest is missing" in report
