"""Saves a node's folder, a cluster's folders and a backup, for test_stores.py to open ever after.

    MUSTER_PROGRAM=build/plain/muster python3 tests/cli/make_stores.py

Run it once for each release that changes what is stored, and never replace a released archive.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from cluster import Cluster
from harness import MIB, Muster, on_small_disk, until
from native import BYE, TAKE, WRITE, Client, starting_with
from sockets import CONFIRM

STORES = Path(__file__).with_name("stores")
AGES = "36000d"

# The same is put in both: in one before a snapshot, and in the other after it.
SPACES = ("early", "late")
VALUES = [
    "values", None, True, -(2**63), 2**64 - 1, 1.5, "žluťoučký 茶", [1, [2]], {"a": {"b": 1}},
    {"$bytes": "AP8="}, {"$time": "2031-02-03T04:05:06.789Z"}, {"$ext": [5, "AQI="]},
    {"kind": "c"},
]  # fmt: skip


def within(muster, space):
    return lambda *words, **options: muster("--space", space, *words, **options)


def add_tuples(run):
    run("write --stdin", input=json.dumps(VALUES))
    for n, priority in enumerate((4, 0, 9, 4)):
        run(f"write ranked {n} --priority {priority}")
    run("write mortal --ttl", AGES)
    run("write delayed --delay", AGES)
    run("write unique --unique key")
    run("write fleeting --transient")
    for name in ("held", "tried", "resting", "dead", "doomed", "changing"):
        run("write", name)

    def lease(*words):
        return run("take --lease", AGES, *words).lines[0]["lease"]

    run("release", lease("tried"), "--delay 0")
    run("release", lease("resting"), "--delay", AGES)
    run("release", lease("dead --tries 1"), "--reason broken")
    return {"held": lease("held --tries 1")}


def add_messages(run):
    run("configure orders --tries 1 --backoff 7s --max-size 3")
    for body in ("failed", "attended", "tea", "coffee"):
        run("send orders", body, "qty=2 --type order.drink --correlation-id c --reply-to replies")
        if body == "failed":
            run("release", run("receive orders --lease 1h").lines[0]["lease"], "--reason spilt")
    run("sub news.# --durable everything --timeout 0")
    run("sub news.* --durable urgent --shared urgent --where 'level > 1' --type news --timeout 0")
    run("pub news.home shared level=2 --type news.flash")
    run("pub news.home single level=1")


def add_clients(url, space):
    """One leaves for good. The other holds a message, and has two answers yet to confirm."""
    with Client(url) as departed:
        departed.say(BYE, 0)
        assert departed.socket.recv(1) == b""
    with Client(url) as client:
        client.ask(WRITE, 1, [[space, ["taken", {}], 4]])
        client.ask(WRITE, 2, [[space, ["once", {}], 4]])
        client.ask(TAKE, 3, space, starting_with("taken"))
        terms = 3_600_000, -1, -1, True
        queue = f"$queue:orders\t{space}"
        _, [item] = client.ask(TAKE, 4, queue, starting_with(), 1, False, 0, 0, *terms)
        client.say(CONFIRM, 1, 1)
        client.say(CONFIRM, 4, 4)
        client.ask(WRITE, 5, [])
        return {"client": client.id, "departed": departed.id, "attended": f"L{item[4]:016x}"}


def force_snapshot(muster, nodes):
    before = [node.stats()["snapshots"] for node in nodes]
    while any(node.stats()["snapshots"] == n for node, n in zip(nodes, before, strict=True)):
        muster("write filler --lines", input="x" * (MIB // 4))
        muster("take filler _")


def fill(muster, nodes, find_leader):
    """Returns the tokens and ids that the test cannot know."""
    facts = {}
    for space in SPACES:
        url, run = find_leader(), within(muster, space)
        tokens = add_tuples(run)
        add_messages(run)
        facts[space] = tokens | add_clients(url, space)
        if space == "early":
            force_snapshot(muster, nodes)
    for space in SPACES:
        run = within(muster, space)
        run("take doomed")
        facts[space]["changing"] = run("take changing --lease", AGES).lines[0]["lease"]
    return facts


def make_single(muster):
    muster.serve("single")
    facts = fill(muster, [muster], lambda: muster.urls[0])
    muster("backup backup")
    version = muster.stats()["version"]
    muster.node.stop()
    return version, facts


def make_cluster(muster):
    """One of its seats has gone to a new disk, and its log has a change of leader."""
    with Cluster(muster) as cluster:

        def change_leader():
            leader = cluster.start()
            until(lambda: leader.stats()["lag"] == 0)
            leader.process.stop()
            return cluster.start().url

        follower = cluster.others(cluster.start())[0]
        follower.process.stop()
        follower.empty()
        facts = fill(muster, cluster, change_leader)
        leader = cluster.settle()
        until(lambda: leader.stats()["lag"] == 0)
        return facts | {"id": leader.stats()["cluster"], "epoch": leader.stats()["epoch"]}


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return None if member.name.endswith("/spare") else member


def save():
    with Muster() as muster:
        version, single = make_single(muster)
        facts = {"single": single, "cluster": make_cluster(muster)}
        (muster.home / "facts.json").write_text(json.dumps(facts))
        path = STORES / f"{version}.tar.xz"
        if path.exists():
            sys.exit(f"{path} exists")
        with tarfile.open(path, "x:xz") as archive:
            for name in ("facts.json", "backup", "single", "node0", "node1", "node2"):
                archive.add(muster.home / name, name, filter=anonymous)


def main():
    """It runs itself again on a small disk, where the segments of a log stay small."""
    if sys.argv[1:]:
        tempfile.tempdir = sys.argv[1]
        return save()
    with tempfile.TemporaryDirectory() as scratch:
        disk = Path(scratch, "disk")
        return subprocess.call([*on_small_disk(disk, "48m"), sys.executable, __file__, disk])


if __name__ == "__main__":
    sys.exit(main())
