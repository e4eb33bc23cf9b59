"""How to start each system and put it under load."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from trial import Sample, Trial, Word, output_of


def muster(trial: Trial, generator: str, *work: Word, durable: bool) -> Sample:
    program = trial.settings.build / "runtime/program/muster"
    url = f"unix:{trial.socket}"
    trial.serve(program, "serve", trial.data if durable else "--memory", "--listen", url)
    sample = trial.load(trial.generator(generator), *work)
    if not durable:
        return sample
    stats = json.loads(output_of(program, "stats", "--url", url))
    return replace(sample, syncs_per_request=stats["syncs"] / stats["requests"])


def redis_server(trial: Trial) -> Path:
    """Debian's redis-server package starts a service, and holds only a link to this program.

    The program is in redis-tools, and acts according to the name that it is started by.
    """
    program = shutil.which("redis-check-rdb") or sys.exit("bench: Redis is not installed")
    link = trial.scratch / "redis-server"
    link.symlink_to(program)
    return link


def redis(trial: Trial, *work: Word, durable: bool) -> Sample:
    place: list[Word] = ["--port", 0, "--unixsocket", trial.socket, "--dir", trial.data]
    log = ["--appendonly", "yes", "--appendfsync", "always"] if durable else []
    trial.serve(redis_server(trial), *place, "--save", "", *log)
    if work[0] == "jobs":
        group = ["XGROUP", "CREATE", "jobs", "farm", "$", "MKSTREAM"]
        output_of("redis-cli", "-s", trial.socket, *group)
    return trial.load(trial.generator("cycle-redis"), *work)


def rinda(trial: Trial, population: int) -> Sample:
    script = Path(__file__).with_name("load") / "keyed_rinda.rb"
    trial.serve("ruby", script, "serve", trial.socket, population)
    return trial.load(["ruby", script, "take"], population)
