"""How to run a trivial command for each of many numbers, with `muster work` and with xargs."""

import subprocess
import sys
import time
from pathlib import Path

from hosts import Word
from trial import Sample, Trial, output_of


def numbers(trial: Trial, count: int) -> Path:
    path = trial.scratch / "numbers"
    path.write_text("".join(f"{number}\n" for number in range(count)))
    return path


def timed(trial: Trial, source: Path, *command: Word) -> Sample:
    """The output goes to a file, so that no reader competes for the cores."""
    output = trial.scratch / "output"
    with source.open() as given, output.open("w") as echoed:
        began = time.monotonic()
        # With a timeout, it would poll for the end and so be late.
        subprocess.run(list(map(str, command)), stdin=given, stdout=echoed, check=True)
        seconds = time.monotonic() - began
    wanted = source.read_text().split()
    if sorted(output.read_text().split()) != sorted(wanted):
        sys.exit(f"bench: {command[0]} did not run each job once")
    return Sample(len(wanted), seconds)


def batches(trial: Trial) -> list[int]:
    """The warm-up's jobs, and those that are timed. Each takes a millisecond or two."""
    return [trial.settings.warm_up_ms // 5 + 1, trial.settings.measure_ms // 3]


def muster(trial: Trial, at_once: int) -> Sample:
    trial.serve_muster(durable=True)
    client = trial.program, "--url", trial.url
    work = "work", "job", ":int", "-j", at_once, "--drain", "--", "echo", "{2}"
    for count in batches(trial):
        source = numbers(trial, count)
        output_of(*client, "write", "job", "--stdin", given=source.read_text())
        sample = timed(trial, source, *client, *work)
    if trial.stats()["takes"] != sum(batches(trial)):
        sys.exit("bench: not every job was finished")
    return sample


def xargs(trial: Trial, at_once: int) -> Sample:
    words = "xargs", "-P", at_once, "-n", 1, "echo"
    return [timed(trial, numbers(trial, count), *words) for count in batches(trial)][-1]


def side_by_side(trial: Trial, at_once: int) -> dict[str, float]:
    return {"muster_per_s": muster(trial, at_once).rate, "xargs_per_s": xargs(trial, at_once).rate}
