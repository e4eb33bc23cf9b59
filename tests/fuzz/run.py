"""Builds and runs the fuzzers, for ./dev fuzz."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The inputs that each tries in a brief run. The slowest come first.
RUNS = {
    "cluster": 200,
    "group": 500,
    "node": 1000,
    "store": 1000,
    "stomp": 1000,
    "http": 1000,
    "client": 3000,
    "backup": 3000,
    "selector": 10000,
    "json": 10000,
    "words": 5000,
    "lines": 3000,
    "envelope": 2000,
}
FLAGS = ["-max_len=4096", "-timeout=30", "-close_fd_mask=2", "-print_final_stats=1"]


def sow(program: Path, folder: Path) -> list[str]:
    """Has the fuzzer write its seeds and its dictionary, and returns the flags that name them."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    subprocess.run([program], env=os.environ | {"MUSTER_SOW": str(folder)}, check=True)
    seeds = ",".join(f"seeds/{seed.name}" for seed in sorted(folder.glob("seed-*")))
    return [f"-seed_inputs={seeds}", "-dict=seeds/dictionary"]


def fuzz(build: Path, name: str, seconds: int | None) -> bool:
    program, folder = build / "tests/fuzz" / f"fuzz_{name}", build / "runs" / name
    flags = FLAGS + sow(program, folder / "seeds")
    if seconds:
        (folder / "corpus").mkdir(exist_ok=True)
        flags += [f"-max_total_time={seconds}", "corpus"]
    else:
        flags += ["-seed=1", f"-runs={RUNS[name]}"]
    began = time.monotonic()
    run = subprocess.run(
        [program, *flags], cwd=folder, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    (folder / "log").write_text(run.stderr)
    done = re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", run.stderr, re.MULTILINE)
    if run.returncode == 0 and done:
        took = time.monotonic() - began
        print(f"{name:9}{done[1]:>9} inputs {done[2]:>6} edges {took:5.1f} s", flush=True)
        return True
    report = re.split(r"^#\d+\t.*\n", run.stderr, flags=re.MULTILINE)[-1]
    saved = re.search(r"Test unit written to (\S+)", report)
    repeat = f" To repeat it: {program} {folder / saved[1]}" if saved else ""
    print(f"{report}{name} failed.{repeat}", flush=True)
    return False


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./dev fuzz",
        description="Fuzzes the parsers. Without --seconds each run is brief, and always the same.",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(sorted(RUNS)))
    parser.add_argument(
        "--seconds", type=int, metavar="N", help="search for so long with each, and keep the corpus"
    )
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    names = options.names or list(RUNS)
    if unknown := [name for name in names if name not in RUNS]:
        parser.error(f"there is no fuzzer {unknown[0]}; choose from {', '.join(sorted(RUNS))}")
    if options.seconds is not None and options.seconds < 1:
        parser.error("--seconds must be at least 1")

    targets = [f"tests/fuzz/fuzz_{name}" for name in names]
    if subprocess.run(["ninja", "-C", options.build, *targets], stdout=sys.stderr).returncode:
        return 1
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(options.build, name, options.seconds), names))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
