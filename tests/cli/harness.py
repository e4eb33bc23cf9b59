"""Runs the real program in a private folder, and ends every process that it started."""

import contextlib
import fcntl
import json
import os
import pty
import resource
import shlex
import shutil
import signal
import struct
import subprocess
import tempfile
import termios
import time
from pathlib import Path

import pytest

PROGRAM = os.path.abspath(os.environ["MUSTER_PROGRAM"])
PATIENCE_S = 60
MIB = 1 << 20
LOOPBACK = "--listen tcp://127.0.0.1:0"
CAP_BYTES = 512 * MIB
SANITIZED = any(name in Path(PROGRAM).read_bytes() for name in (b"__asan_init", b"__tsan_init"))


def until(condition):
    """Waits for the condition, and returns its value. It looks less often as time passes."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < PATIENCE_S, "the condition never came true"
        time.sleep(min(0.01 + waited / 8, 0.15))
    return value


def parse_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def bodies(process):
    return [line["body"] for line in process.lines if "event" not in line]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def cap():
    """For preexec_fn. A sanitizer maps terabytes as it starts, so it runs with no cap."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))


def unread_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]


def preload(shim, **settings):
    """The environment for a program whose calls pass through one of the tests' libraries."""
    return settings | {
        "LD_PRELOAD": os.path.abspath(os.environ[f"MUSTER_{shim}"]),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def on_small_disk(folder, size):
    """The start of a command line whose program alone finds a tmpfs at this folder."""
    folder.mkdir()
    mount = f'mount -t tmpfs -o size={size} tmpfs {shlex.quote(str(folder))} && exec "$0" "$@"'
    words = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else []), "sh", "-c", mount]
    if subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs in a mount namespace")
    return words


def split(words):
    """Each string is split as a shell would, and each list is taken as it is."""
    return [w for part in words for w in (shlex.split(part) if isinstance(part, str) else part)]


class Process(subprocess.Popen):
    """Unless told otherwise, its output goes to files that can be read while it runs."""

    def __init__(self, argv, stem, **options):
        self.out_path, self.err_path = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self.out_path.open("wb") as out, self.err_path.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            super().__init__(argv, **(streams | options))

    @property
    def out(self):
        return self.out_path.read_bytes().decode()

    @property
    def err(self):
        return self.err_path.read_bytes().decode(errors="replace")

    @property
    def lines(self):
        return parse_lines(self.out.rpartition("\n")[0])

    def says(self, words):
        until(lambda: words in self.err or self.poll() is not None)
        assert words in self.err
        return self

    def ends(self, code=0):
        # Popen.wait polls too coarsely when it has a timeout.
        deadline = time.monotonic() + PATIENCE_S
        while self.poll() is None and time.monotonic() < deadline:
            time.sleep(0.001)
        assert self.returncode == code, self.err
        return self

    def stop(self, number=signal.SIGTERM, code=0):
        self.send_signal(number)
        return self.ends(code)

    def crash(self):
        self.stop(signal.SIGKILL, -signal.SIGKILL)


class Muster:
    def __init__(self):
        # Not pytest's tmp_path, which is too long for a socket's address.
        self.home = Path(tempfile.mkdtemp(prefix="mu"))
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("MUSTER_")}
        self.env.update(
            HOME=str(self.home),
            XDG_RUNTIME_DIR=str(self.home),
            XDG_STATE_HOME=str(self.home / "state"),
        )
        self.processes = []
        self.node = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            # A node is asked first, so that a sanitizer gets to check it for leaks.
            if process is self.node and process.poll() is None:
                process.send_signal(signal.SIGCONT)
                process.terminate()
                try:
                    process.wait(PATIENCE_S)
                finally:
                    process.kill()
            process.kill()
            process.wait()
            for stream in (process.stdin, process.stdout, process.stderr):
                if stream:
                    stream.close()
        reports = [
            p.err for p in self.processes if "Sanitizer" in p.err or "runtime error" in p.err
        ]
        shutil.rmtree(self.home)
        assert not reports

    def start(self, *words, under=(), env=None, **options):
        process = Process(
            [*under, PROGRAM, *split(words)],
            self.home / f"process{len(self.processes)}",
            cwd=self.home,
            env=self.env | (env or {}),
            bufsize=0,
            **options,
        )
        self.processes.append(process)
        return process

    def __call__(self, *words, code=0, input=None, **options):
        """Runs a command to its end, and checks how it exits."""
        if input is None:
            return self.start(*words, **options).ends(code)
        with tempfile.TemporaryFile() as file:
            file.write(input.encode() if isinstance(input, str) else input)
            file.seek(0)
            return self.start(*words, stdin=file, **options).ends(code)

    def serve(self, *words, **options):
        self.node = self.start("serve", *words, **options).says("listening on")
        self.urls = self.node.err.partition("listening on")[2].splitlines()[0].split()
        return self.node

    def restart(self):
        self.node.crash()
        return self.serve(self.node.args[2:])

    def fill(self, words, count):
        """Writes the words followed by each number below the count."""
        self("write --stdin", words, input="".join(f"{n}\n" for n in range(count)))

    def all(self, template="..."):
        return self("read --all", template).lines

    def table(self, *words):
        """The lines that a command prints on a terminal."""
        ours, theirs = pty.openpty()
        shown = b""
        with open(ours, "rb", buffering=0) as screen:
            with open(theirs, "wb") as terminal:
                self(*words, stdout=terminal)
            with contextlib.suppress(OSError):  # which is how a terminal ends
                while more := screen.read(4096):
                    shown += more
        return shown.decode().splitlines()

    def count(self, template="..."):
        return int(self("count", template).out)

    def lease(self, *words):
        return self("take", *words).lines[0]

    def stats(self):
        return self("stats").lines[0]

    def until_stat(self, name, value):
        until(lambda: self.stats()[name] == value)

    def send_numbers(self, words, count, **options):
        """Sends or publishes each number below the count."""
        return self(words, "--stdin", input="".join(f"{n}\n" for n in range(count)), **options)

    def subscribe(self, *words, **options):
        return self.start("sub", *words, **options).says("subscribed\n")

    def browse(self, *words):
        return bodies(self("browse", *words))

    def destination(self, name):
        """Its line of the listing, which is empty if it has none."""
        return next((d for d in self("destinations").lines if d["name"] == name), {})

    def until_listed(self, name, **fields):
        until(lambda: fields.items() <= self.destination(name).items())

    def file(self, name):
        """The words that a job's command has written to a file, once there are some."""
        path = self.home / name
        return until(lambda: path.exists() and path.read_text().split())

    def touch(self, name):
        (self.home / name).touch()


def script(text):
    return ["--", "sh", "-c", text]


def gate(name):
    """Shell that waits for a file."""
    return f"while [ ! -e {name} ]; do sleep 0.01; done"
