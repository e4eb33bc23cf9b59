"""What ./dev linearize and ./dev soak share: their options, their folder and their way to end."""

import argparse
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path


class Campaign:
    """Faults go on for a number of `unit`, such as "seconds". Add any more options to `parser`."""

    def __init__(self, name, description, unit, usual, most):
        self.name, self.unit, self.most = name, unit, most
        self.parser = argparse.ArgumentParser(prog=f"./dev {name}", description=description)
        add = self.parser.add_argument
        length = f"how long faults go on (default: {usual})"
        add(f"--{unit}", type=int, default=usual, metavar="N", help=length)
        seed = random.randrange(1 << 20)
        add("--seed", type=int, default=seed, metavar="S", help="default: random")
        add(
            "--build", type=lambda text: Path(text).resolve(), required=True, help=argparse.SUPPRESS
        )

    def parse_options(self):
        options = self.parser.parse_args()
        if not 1 <= getattr(options, self.unit) <= self.most or options.seed < 0:
            self.parser.error(
                f"--{self.unit} must be from 1 to {self.most}, and --seed must not be negative"
            )
        return options

    def run(self, main):
        """Calls `main` with the options and an empty folder. A signal lets it clear up."""
        options = self.parse_options()
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
        folder = options.build / self.name
        try:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            print(f"Seed {options.seed}. Logs and results: {folder}", flush=True)
            main(options, folder)
        except (OSError, subprocess.SubprocessError) as error:
            sys.exit(f"\n{self.name}: {error}")
