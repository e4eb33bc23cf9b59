#!/usr/bin/env python3
"""Checksums a tree of files on a farm of workers, and kills a worker and the node on the way.

The farm itself is five commands, which expect `muster` on the PATH:

    muster serve data
    muster write file --stdin
    muster work file :str --result sum --drain -- checksum.sh {2}
    muster wait file :str
    muster read sum :str --all

The rest of this file does the killing, and checks every result against sha256sum.
"""

import argparse
import json
import os
import shlex
import signal
import stat
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

WORKERS = 4
JOB = str(Path(__file__).resolve().with_name("checksum.sh"))
# With setpriv a command ends even if this script is killed with no chance to clean up.
MUSTER = ["setpriv", "--pdeathsig", "KILL", "muster"]
Process = subprocess.Popen[bytes]


def say(text: str) -> None:
    """At once, to keep its place among what the node and the workers say."""
    print(text, flush=True)


def escape(name: bytes) -> str:
    """A file's name is any bytes, and a string field is text. The job's `printf %b` undoes this."""
    return name.decode("latin-1").encode("unicode_escape").decode()


def list_files(exclude: list[str]) -> Iterator[bytes]:
    """The readable regular files under the current folder. Links are not followed."""

    def is_wanted(path: bytes) -> bool:
        return not any(fnmatch(os.fsdecode(path), f"./{glob}") for glob in exclude)

    def skip(error: OSError) -> None:
        say(f"Skipping {escape(error.filename)}: {error.strerror}")

    for folder, folders, files in os.walk(b".", onerror=skip):
        folders[:] = [name for name in folders if is_wanted(os.path.join(folder, name))]
        for path in filter(is_wanted, (os.path.join(folder, name) for name in files)):
            try:
                if stat.S_ISREG(os.lstat(path).st_mode):
                    os.close(os.open(path, os.O_RDONLY))
                    yield path
            except OSError as error:
                skip(error)


def muster(*words: str, lines: str = "") -> list[Any]:
    """Runs a command to its end, and returns what it printed: nothing, if nothing matched."""
    done = subprocess.run([*MUSTER, *words], input=lines.encode(), stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        sys.exit(f"farm: `muster {shlex.join(words)}` failed with status {done.returncode}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def stop(process: Process) -> None:
    process.terminate()
    try:
        process.wait(timeout=5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class Farm:
    """A node and its workers, in a private folder. All of it goes when `cleanup` unwinds."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="muster-farm-"))
        self.url = os.environ["MUSTER_URL"] = f"unix:{self.folder}/socket"
        self.node = self.start_node()
        self.workers: list[Process] = []

    def start(self, *words: str, **variables: str) -> Process:
        process = subprocess.Popen([*MUSTER, *words], env=os.environ | variables)
        self.cleanup.callback(stop, process)
        return process

    def start_node(self) -> Process:
        node = self.start("serve", f"{self.folder}/data", "--listen", self.url)
        while subprocess.run([*MUSTER, "stats"], capture_output=True).returncode != 0:
            if node.poll() is not None:
                sys.exit("farm: the node did not start")
        return node

    def start_workers(self) -> None:
        work = ["work", "file", ":str", "--result", "sum", "--lease", "2s", "--drain"]
        self.workers = [self.start(*work, "--", JOB, "{2}", WORKER=str(n)) for n in range(WORKERS)]

    def reach(self, victim: str) -> int:
        """Waits for the job that is marked for this victim, and says which worker has it."""
        while any(worker.poll() is None for worker in self.workers):
            for _, _, worker in muster("take", "reached", victim, ":int", "--timeout", "1s"):
                return int(worker)
        sys.exit("farm: the workers ended early")

    def kill(self, process: Process, name: str, total: int) -> None:
        (done,) = muster("count", "sum", ":str")
        process.kill()
        process.wait()
        say(f"Killed {name} with SIGKILL, {done} of {total} files done.")


def write_jobs(names: list[str]) -> None:
    """One job per file. Those a third and two thirds of the way along are marked for a killing."""
    marks = defaultdict(list)
    marks[len(names) // 3].append("worker")
    marks[len(names) * 2 // 3].append("node")
    jobs = (
        [name, {"kill": " ".join(marks[i])}] if i in marks else [name]
        for i, name in enumerate(names)
    )
    muster("write", "file", "--stdin", lines="".join(json.dumps(job) + "\n" for job in jobs))


def run_farm(farm: Farm, names: list[str]) -> list[Any]:
    write_jobs(names)
    say(f"Wrote {len(names)} jobs. Starting {WORKERS} workers.")
    farm.start_workers()

    victim = farm.reach("worker")
    farm.kill(farm.workers[victim], f"worker {victim} in the middle of a job", len(names))
    muster("write", "killed", "worker")

    farm.reach("node")
    farm.kill(farm.node, "the node", len(names))
    farm.node = farm.start_node()
    say("Restarted the node.")
    muster("write", "killed", "node")

    progress_bar = farm.start("wait", "file", ":str")
    for number, worker in enumerate(farm.workers):
        # Status 5 means dead jobs, whose files are then found to have no result.
        if number != victim and worker.wait() not in (0, 5):
            sys.exit(f"farm: worker {number} failed with status {worker.returncode}")
    progress_bar.wait()
    for dead in muster("dead", "file", ":str"):
        say(f"Gave up on {dead['tuple'][1]}: {dead['reason']!r}")
    return muster("read", "sum", ":str", "--all")


def find_faults(files: list[bytes], results: list[Any]) -> Iterator[str]:
    command = ["xargs", "--null", "sha256sum", "--zero"]
    listing = subprocess.run(command, input=b"\0".join(files), stdout=subprocess.PIPE).stdout
    expected = {escape(line[66:]): line[:64].decode() for line in listing.split(b"\0") if line}

    found = defaultdict(list)
    for _, name, named in results:
        found[name].append(named["output"][:64])
    for name in sorted({*map(escape, files), *found}):
        if found[name] != [expected.get(name)]:
            yield f"{name}: sha256sum has {expected.get(name)}, the farm has {found[name]}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dir", metavar="DIR")
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="GLOB", help="paths under DIR to skip"
    )
    options = parser.parse_args()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    os.chdir(options.dir)
    files = sorted(list_files(options.exclude))
    if not files:
        say("There are no files to checksum.")
        return
    with ExitStack() as cleanup:
        results = run_farm(Farm(cleanup), [escape(name) for name in files])
    if faults := list(find_faults(files, results)):
        sys.exit("\n".join([*faults, f"farm: {len(faults)} of {len(files)} files are wrong"]))
    say(f"Each of the {len(files)} files has exactly one result, equal to sha256sum's.")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"farm: {error}")
