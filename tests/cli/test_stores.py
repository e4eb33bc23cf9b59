"""What any release has stored opens whole, and what a later one has is left alone.

If a change makes this fail, it would lose users' data. Mend the change, and not the archive.
"""

import ctypes
import json
import subprocess

import pytest
from harness import bodies
from make_stores import SPACES, STORES, VALUES, within
from native import TAKE, WRITE, Client, starting_with

ARCHIVES = sorted(path.name for path in STORES.iterdir())
assert ARCHIVES


@pytest.fixture(params=ARCHIVES)
def facts(bare, request):
    subprocess.run(["tar", "-xf", STORES / request.param], cwd=bare.home, check=True)
    return json.loads((bare.home / "facts.json").read_text())


def check_tuples(run, facts):
    run("write unique again --unique key")
    assert run("read --all ...").lines == [
        ["ranked", 2], VALUES, ["ranked", 0], ["ranked", 3], ["mortal"], ["unique"], ["tried"],
        ["once"], ["ranked", 1],
    ]  # fmt: skip
    assert run("take tried --lease 1h").lines[0]["attempt"] == 2
    run("done", facts["changing"])
    run("release", facts["held"], "--reason late")
    assert run("dead ...").lines == [
        {"tuple": ["held"], "attempts": 1, "reason": "late"},
        {"tuple": ["dead"], "attempts": 1, "reason": "broken"},
    ]


def check_messages(run, facts):
    listed = {line["name"]: line for line in run("destinations").lines}
    assert listed.keys() == {"orders", "DLQ.orders", "everything", "urgent"}
    assert {"tries": 1, "backoff_ms": 7000, "max_size": 3}.items() <= listed["orders"].items()
    run("done", facts["attended"])
    tea, coffee = run("receive orders --all").lines
    assert (tea["body"], coffee["body"], tea["properties"]) == ("tea", "coffee", {"qty": 2})
    assert (tea["type"], tea["correlation_id"], tea["reply_to"]) == ("order.drink", "c", "replies")
    [letter] = run("browse DLQ.orders").lines
    assert letter["body"] == "failed" and "spilt" in letter["reason"]
    run("send-back DLQ.orders")
    assert bodies(run("browse orders")) == ["failed"]

    news = [["untyped", {"level": 2}], ["dull", {"level": 1}], ["new", {"level": 2}]]
    run("pub news.abroad --stdin", input=json.dumps(news[0]))
    run("pub news.abroad --stdin --type news", input="\n".join(map(json.dumps, news[1:])))
    everything = ["shared", "single", "untyped", "dull", "new"]
    assert bodies(run("browse everything --subscription")) == everything
    assert bodies(run("browse urgent --subscription")) == ["shared", "new"]


def check_client(url, space, facts):
    with Client(url, facts["departed"]) as stranger:
        assert stranger.id != facts["departed"]
    with Client(url, facts["client"]) as client:
        assert client.id == facts["client"]
        assert client.ask(WRITE, 2, [[space, ["once", {}], 4]]) == [1]
        assert client.ask(TAKE, 3, space, starting_with("taken"))[1][0][0] == ["taken", {}]


def check_lifetime(url, space):
    with Client(url) as client:
        _, [item] = client.ask(TAKE, 1, space, starting_with("mortal"), 1, False, 0, 0, 60000)
        assert item[6] > 0


def check_whole(muster, node, url, facts, remembers=True):
    stats = node.stats()
    assert [stats[state] for state in ("held", "delayed", "dead")] == [6, 4, 2]
    assert stats["ready"] == 30
    assert stats["answers"] == (6 if remembers else 0)
    for space in SPACES:
        if remembers:
            check_client(url, space, facts[space])
        check_tuples(within(muster, space), facts[space])
        check_messages(within(muster, space), facts[space])
        check_lifetime(url, space)


def test_a_single_nodes_folder(bare, facts):
    bare.serve("single")
    check_whole(bare, bare, bare.urls[0], facts["single"])


def test_a_backup(bare, facts):
    bare("restore backup restored")
    bare.serve("restored")
    check_whole(bare, bare, bare.urls[0], facts["single"], remembers=False)


def test_a_clusters_folders(bare, facts, cluster):
    leader = cluster.start()
    for node in cluster:
        stats = node.stats()
        assert (stats["cluster"], stats["copies"]) == (facts["cluster"]["id"], 0)
        assert stats["epoch"] > facts["cluster"]["epoch"]
    check_whole(bare, leader, leader.url, facts["cluster"])


def later_head():
    """All that a later format must keep: the magic, and a block that starts with its number."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_uint64
    block = b"\x02\x91\x7f".ljust(496, b"\0")
    return b"muster\r\n" + xxh3(block, ctypes.c_size_t(len(block))).to_bytes(8, "little") + block


@pytest.mark.parametrize("pattern", ["snapshot", "log-*"])
def test_a_later_format_is_refused_untouched(bare, facts, cluster, pattern):
    """Even the files that recovery would remove are left."""

    def state(folder):
        return {p.name: (p.stat().st_mtime_ns, p.read_bytes()) for p in folder.iterdir()}

    for folder, launch in [
        (bare.home / "single", lambda: bare.start("serve single")),
        (cluster[0].folder, cluster[0].launch),
    ]:
        with max(folder.glob(pattern)).open("r+b") as file:
            file.write(later_head())
        (folder / "snapshot.new").write_text("unfinished")
        before = state(folder)
        assert "is in format 127" in launch().ends(6).err
        assert "is in format 127" in bare("backup saved --from", folder.name, code=6).err
        assert state(folder) == before
