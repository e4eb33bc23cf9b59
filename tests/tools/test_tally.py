"""The last line of `./dev test` tells the truth."""

import json
import sys
from pathlib import Path
from subprocess import PIPE, run

import pytest

TALLY = Path(__file__).resolve().parents[2] / "scripts/tally.py"

PASS = "[ RUN      ] adds\n[       OK ] adds\n"
FAIL = "[ RUN      ] divides\n[  FAILED  ] divides\n"
SKIP = "[ RUN      ] mounts\n[  SKIPPED ] mounts\n"
RECAP = "[==========] 3 test(s) run.\n[  SKIPPED ] mounts\n[  FAILED  ] divides\n"


def tally(folder, tests, report=None):
    lines = [{"name": "it", "result": result, "stdout": output} for result, output in tests]
    (folder / "log").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (folder / "reports").mkdir()
    if report:
        (folder / "reports/sanitizer.1").write_text(report)
    done = run([sys.executable, TALLY, folder / "log", folder / "reports"], stdout=PIPE, text=True)
    return done.returncode, done.stdout.splitlines()


@pytest.mark.parametrize(
    ("result", "output", "counts"),
    [
        pytest.param("OK", PASS * 2, (2, 0, 0), id="cmocka"),
        pytest.param("FAIL", PASS + FAIL + SKIP + RECAP, (1, 1, 1), id="cmocka's recap"),
        pytest.param("FAIL", PASS + "[ RUN      ] crashes\n", (1, 1, 0), id="crash"),
        pytest.param("FAIL", PASS, (1, 1, 0), id="leak at exit"),
        pytest.param("OK", FAIL, (0, 1, 0), id="failure with status 0"),
        pytest.param("OK", "7 passed, 2 skipped, 1 warning in 0.12s\n", (7, 0, 2), id="pytest"),
        pytest.param("FAIL", "== 1 failed, 2 passed, 2 errors in 61.0s (0:01:01) ==", (2, 3, 0)),
        pytest.param("TIMEOUT", "...", (0, 1, 0), id="timeout"),
        pytest.param("SKIP", "", (0, 0, 1), id="program skipped"),
    ],
)
def test_cases_are_counted(tmp_path, result, output, counts):
    status, lines = tally(tmp_path, [(result, output)])
    assert lines[-1] == "{} passed, {} failed, {} skipped".format(*counts)
    assert status == (1 if counts[1] else 0)


def test_skips_and_failures_are_shown(tmp_path):
    pytest_skip = "SKIPPED [1] test_disk.py:9: needs root\n1 skipped in 0.01s\n"
    _, lines = tally(tmp_path, [("OK", PASS + SKIP), ("OK", pytest_skip), ("FAIL", "it broke\n")])
    assert lines[:2] == ["skipped in it: mounts", "skipped in it: test_disk.py:9: needs root"]
    assert "it broke" in lines


def test_a_sanitizer_report_fails_a_run_whose_tests_all_passed(tmp_path):
    status, lines = tally(tmp_path, [("OK", PASS)], report="heap-use-after-free")
    assert (status, lines[-2:]) == (1, ["heap-use-after-free", "1 passed, 1 failed, 0 skipped"])


def test_a_run_of_nothing_fails(tmp_path):
    assert tally(tmp_path, []) == (1, ["0 passed, 0 failed, 0 skipped"])
