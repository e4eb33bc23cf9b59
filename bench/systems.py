"""How to start each system and put it under load."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from hosts import Word
from trial import LOOPBACK, Sample, Trial, output_of

SOURCES = Path(__file__).with_name("load")

ACTIVEMQ_JARS = (
    "activemq-broker",
    "activemq-client",
    "activemq-kahadb-store",
    "activemq-openwire-legacy",
    "activemq-protobuf",
    "geronimo-j2ee-management-1.1-spec",
    "geronimo-jms_1.1_spec",
    "hawtbuf",
    "jackson-annotations",
    "jackson-core",
    "jackson-databind",
    "slf4j-api",
    "slf4j-simple",
)
JVM_WARM_UP_MS = 30_000  # by then the rate has stopped rising


def muster(trial: Trial, generator: str, *work: Word, durable: bool) -> Sample:
    trial.serve_muster(durable=durable)
    sample = trial.load(trial.generator(generator), *work)
    if not durable:
        return sample
    stats = trial.stats()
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
    script = SOURCES / "keyed_rinda.rb"
    trial.serve("ruby", script, "serve", trial.socket, population)
    return trial.load(["ruby", script, "take"], population)


def muster_flow(trial: Trial, kind: str, *work: Word) -> Sample:
    trial.use_tcp()
    sample = muster(trial, "flow-muster", kind, *work, durable=True)
    return sample if kind == "queue" else replace(sample, syncs_per_request=None)


def nats(trial: Trial, *work: Word) -> Sample:
    trial.use_tcp()
    program = trial.settings.build / "peers/nats-server/usr/sbin/nats-server"
    trial.serve(program, "--addr", LOOPBACK, "--port", str(trial.port))
    return trial.load(trial.generator("flow-nats"), *work)


def java(source: str, jars: list[Path], *options: str) -> list[Word]:
    heap = "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"
    return ["java", *heap, *options, "--class-path", ":".join(map(str, jars)), SOURCES / source]


def activemq_java(source: str) -> list[Word]:
    jars = [Path(f"/usr/share/java/{name}.jar") for name in ACTIVEMQ_JARS]
    return java(source, jars, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


def activemq(trial: Trial, *work: Word) -> Sample:
    """Debian's activemq package starts a service, and only links to libactivemq-java's broker."""
    trial.use_tcp()
    trial.serve(*activemq_java("ActiveMqBroker.java"), trial.url, trial.data)
    return trial.load(activemq_java("FlowActiveMq.java"), *work, least_warm_up_ms=JVM_WARM_UP_MS)
