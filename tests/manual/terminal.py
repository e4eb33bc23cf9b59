"""Types a page's commands into one shell, and compares what appears with the page."""

import os
import re
import select
import signal
import time
from contextlib import suppress
from subprocess import PIPE, STDOUT, Popen

PATIENCE_S = 60
STATUS = "\0status "
JOB_NOTE = re.compile(r"bash: line \d+: +\d+ (Killed|Terminated)")


def exchanges(transcript):
    """Each command, and the lines that follow it, other than comments and blank lines."""
    transcript = re.sub(r"^(# .*)?\n", "", transcript, flags=re.MULTILINE)
    before, *parts = re.split(r"^\$ ", transcript, flags=re.MULTILINE)
    assert not before, "a transcript starts with a command"
    return [(part.splitlines()[0], part.splitlines()[1:]) for part in parts]


def fits(line, shown):
    return re.fullmatch(".+".join(map(re.escape, shown.split("…"))), line) is not None


class Terminal:
    def __init__(self, folder, environment):
        self.shell = Popen(
            ["bash"],
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            bufsize=0,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.shell, suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)

    def next_line(self, deadline, context):
        left = max(deadline - time.monotonic(), 0)
        assert select.select([self.shell.stdout], [], [], left)[0], f"stuck at {context}"
        line = self.shell.stdout.readline().decode()
        assert line, f"the shell ended at {context}"
        return line.removesuffix("\n")

    def run(self, command, shown=()):
        """Like a reader, waits for the prompt and for the lines shown, which a job may print."""
        script = f"{{ {command}\n}} </dev/null; printf '\\0status %d\\n' $?\n"
        self.shell.stdin.write(script.encode())
        deadline = time.monotonic() + PATIENCE_S
        printed, ended = [], False
        while not ended or len(printed) < len(shown):
            line = self.next_line(deadline, (command, printed))
            if line.startswith(STATUS):
                assert line == f"{STATUS}0", (command, printed)
                ended = True
            elif not JOB_NOTE.match(line):
                printed.append(line)
                assert len(printed) <= len(shown), (command, printed)
                assert fits(line, shown[len(printed) - 1]), (command, printed)
