import os
import random
import re
import shutil
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, run

import pytest

FARM = [sys.executable, Path(__file__).resolve().parents[2] / "examples/farm/farm.py"]
ODD_NAMES = [
    *(b"two words", b"new\nline", b"ends in newline\n", b"back\\slash", b"\\x41\\c", b"-", b"-n"),
    *(b"latin\xe9", "\N{SNOWMAN}".encode(), b"$(exit 1)", b"'\"", b"%s", b"{2}", b"\x1b[2J", b"17"),
]


@pytest.fixture
def scratch(monkeypatch):
    """The farm's TMPDIR."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        yield Path(folder)


def plant(root, count):
    generator = random.Random(count)
    for i in range(count):
        path = root / f"d{i % 7}" / f"e{i % 3}" / f"f{i}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(generator.randbytes(generator.randrange(5000)))


def farm(*words, prefix=(), **options):
    return run([*prefix, *FARM, *words], capture_output=True, text=True, timeout=300, **options)


def processes_of(scratch):
    """The command lines of the processes that were given this farm's node."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"MUSTER_URL=unix:{scratch}/".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
    return found


def shadow_sha256sum(folder, monkeypatch, script):
    """Runs the script before each job's sha256sum. The farm's own check has arguments."""
    real = shutil.which("sha256sum")
    folder.mkdir()
    (folder / "sha256sum").write_text(f'#!/bin/sh\n[ $# != 0 ] || {script}\nexec {real} "$@"\n')
    (folder / "sha256sum").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


def test_a_tree_with_odd_names_survives_both_kills(tmp_path, scratch):
    tree = tmp_path / "tree"
    plant(tree, 1000)
    for name in ODD_NAMES:
        (tree / os.fsdecode(name)).write_bytes(name)
    (tree / "empty folder").mkdir()
    (tree / "empty file").touch()
    (tree / "loop").symlink_to(".")
    (tree / "dangling").symlink_to("nowhere")
    os.mkfifo(tree / "fifo")
    plant(tree / "left out", 3)
    total = 1000 + len(ODD_NAMES) + 1

    done = farm("tree", "--exclude", "left*", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert f"Each of the {total} files has exactly one result" in done.stdout
    kills = re.findall(rf"Killed (worker|the node).* (\d+) of {total} files done", done.stdout)
    assert [victim for victim, _ in kills] == ["worker", "the node"]
    assert 0 < int(kills[0][1]) <= int(kills[1][1]) < total
    assert list(scratch.iterdir()) == []


def test_what_cannot_be_read_is_named_and_one_file_is_enough(tmp_path, scratch):
    plant(tmp_path, 1)
    (tmp_path / "secret").touch(mode=0)
    (tmp_path / "vault").mkdir(mode=0)
    # Root reads anything, unless it gives up the right.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    done = farm(tmp_path, prefix=prefix if os.geteuid() == 0 else [])
    (tmp_path / "vault").rmdir()

    assert done.returncode == 0, done.stderr
    assert "Skipping ./secret: Permission denied" in done.stdout
    assert "Skipping ./vault: Permission denied" in done.stdout
    assert done.stdout.count("0 of 1 files done") == 2


def test_a_wrong_result_fails(tmp_path, scratch, monkeypatch):
    plant(tmp_path / "tree", 5)
    shadow_sha256sum(tmp_path / "bin", monkeypatch, '[ "$TUPLE_2" != ./d4/e1/f4 ] || echo wrong')
    done = farm(tmp_path / "tree")
    assert done.returncode == 1
    assert "./d4/e1/f4: sha256sum has" in done.stderr
    assert "1 of 5 files are wrong" in done.stderr


@pytest.mark.parametrize("copies", [0, 2])
def test_a_missing_or_repeated_result_is_a_fault(tmp_path, monkeypatch, copies):
    monkeypatch.syspath_prepend(FARM[1].parent)
    from farm import find_faults

    monkeypatch.chdir(tmp_path)
    Path("a").touch()
    result = ["sum", "./a", {"output": run(["sha256sum", "a"], stdout=PIPE, text=True).stdout}]
    assert list(find_faults([b"./a"], [result])) == []
    assert len(list(find_faults([b"./a"], [result] * copies))) == 1


def test_an_empty_folder_is_no_error_and_a_missing_one_is(tmp_path):
    empty, missing = farm(tmp_path), farm(tmp_path / "missing")
    assert (empty.returncode, empty.stdout) == (0, "There are no files to checksum.\n")
    assert missing.returncode == 1
    assert missing.stderr.startswith("farm: [Errno 2] No such file or directory")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_farm(tmp_path, scratch, monkeypatch, start, wait_until, number):
    plant(tmp_path / "tree", 30)
    shadow_sha256sum(tmp_path / "bin", monkeypatch, "exec sleep 300")
    process = start(*FARM, tmp_path / "tree")
    wait_until(lambda: sum(line.startswith(b"sleep") for line in processes_of(scratch)) == 4)

    process.send_signal(number)
    assert process.wait(timeout=60) != 0
    wait_until(lambda: not processes_of(scratch))
    assert number == signal.SIGKILL or list(scratch.iterdir()) == []
