"""Three or five nodes serve as one, while some of them fail."""

import signal
import subprocess
import time

import pytest
from cluster import HOST, Cluster, host_of_our_own
from harness import preload, until


def numbers(muster, name="n"):
    return [fields[1] for fields in muster.all(f"{name} _")]


def start_writer(muster, name="n"):
    return muster.start("write --stdin", name, stdin=subprocess.PIPE)


def feed(writer, values):
    writer.stdin.write("".join(f"{n}\n" for n in values).encode())


def test_any_node_serves_any_request_and_says_how_it_stands(bare, cluster):
    leader = cluster.start()
    for n, node in enumerate(cluster):
        node("write n", [str(n)])
        assert cluster[n - 1]("take n _ --timeout 0").lines == [["n", n]]

    for node in cluster:
        until(lambda node=node: node.stats()["lag"] == 0)
        stats = node.stats()
        assert stats["role"] == ("leader" if node is leader else "follower")
        assert (stats["leader"], stats["cluster"]) == (leader.address, leader.stats()["cluster"])
        assert sorted(stats["members"]) == sorted(each.address for each in cluster)
        role = "leader" if node is leader else f"follower of {leader.address}"
        node.process.says(f"muster: {role} in epoch {stats['epoch']}, with 3 of 3 nodes up\n")
        assert len(node.process.err.splitlines()) < 8


def test_clients_carry_on_when_the_leader_is_killed(bare, cluster):
    leader = cluster.start()
    follower = cluster.others(leader)[0]
    bare("write job 1")
    token = bare.lease("job _ --lease 1h")["lease"]
    bare("sub news --durable reader --timeout 0")
    bare("pub news before")
    taker = bare.start("take answer _ --url", [f"{leader.url},{follower.url}"])
    watcher = bare.start("watch answer _ --url", [follower.url])
    until(lambda: leader.stats()["waiting"] == 2)
    subscriber = bare.start("sub news").says("subscribed")

    writer = start_writer(bare)
    feed(writer, range(5000))
    leader.process.crash()
    feed(writer, range(5000, 10000))
    writer.stdin.close()
    writer.ends()
    assert numbers(bare) == list(range(10000))

    for listener in (watcher, subscriber):
        assert until(lambda listener=listener: listener.lines)[0]["event"] == "gap"
    bare("take job _ --timeout 0", code=1)
    bare("done", [token], "answer 42")
    assert taker.ends().lines == [["answer", 42]]
    until(lambda: {"event": "write", "tuple": ["answer", 42]} in watcher.lines)
    bare("pub news after")
    kept = bare("sub news --durable reader --count 2").lines
    assert [message["body"] for message in kept] == ["before", "after"]

    successor = cluster.start()
    assert successor is not leader
    until(lambda: leader.stats()["tuples"] == successor.stats()["tuples"])


def test_a_silent_leader_is_replaced_and_answers_nothing_stale(bare, cluster):
    leader = cluster.start()
    bare("write n 1")
    leader.process.send_signal(signal.SIGSTOP)
    successor = cluster.settle(cluster.others(leader))
    successor("take n 1")
    successor("write n 2")
    reader = bare.start("read n _ --url", [leader.url])
    leader.process.send_signal(signal.SIGCONT)
    assert reader.ends().lines == [["n", 2]]
    assert cluster.settle() is successor


def test_a_leader_that_is_stopped_hands_over_before_it_is_missed(bare, cluster):
    def hands_over():
        leader = cluster.start()
        news = f"leader in epoch {leader.stats()['epoch'] + 1}, with 3 of 3 nodes up"
        leader.process.stop()
        return news in cluster.settle().process.says("leader in epoch").err

    # On a busy machine the eviction can win the race. After a kill it always does.
    assert any(hands_over() for _ in range(10))


def test_a_minority_refuses_and_says_why(bare, cluster):
    leader = cluster.start()
    bare("write n 1")
    for node in cluster.others(leader):
        node.process.crash()
    unsure = bare.start("write n 2 --reconnect 100ms --url", [leader.url])
    leader.process.says("waiting: no majority")
    assert leader.stats()["role"] == "waiting"
    assert "no majority" in unsure.ends(3).err
    cluster.others(leader)[0].start()
    cluster.settle()
    assert numbers(bare) in ([1], [1, 2])


def test_nothing_is_acknowledged_before_a_majority_has_it_on_disk(bare, cluster):
    for node in cluster:
        node.start(env=preload("SLOW_SYNC", STALL_SYNC_IF=f"{node.folder}.stall"))
    leader = cluster.settle()
    writer = start_writer(bare)
    feed(writer, [1])
    bare("read n 1")
    stalls = [node.folder.with_suffix(".stall") for node in cluster.others(leader)]
    for stall in stalls:
        stall.touch()
    feed(writer, [2])
    writer.stdin.close()
    until(lambda: all(stall.stat().st_size for stall in stalls))
    until(lambda: all(node.stats()["tuples"] == 2 for node in cluster.others(leader)))
    with pytest.raises(subprocess.TimeoutExpired):
        writer.wait(0.2)
    stalls[0].unlink()
    writer.ends()
    stalls[1].unlink()


def test_a_stalled_disk_holds_up_nobody_and_changes_no_view(bare):
    """The leader's in one cluster, and meanwhile a follower's in another."""
    with Cluster(bare, prefix="a") as one, Cluster(bare, prefix="b") as other:
        for node in one + other:
            node.start(env=preload("SLOW_SYNC", STALL_SYNC_IF=f"{node.folder}.stall"))
        slow = [one.settle(), other.others(other.settle())[0]]
        before = [node.process.says("3 of 3").err for node in one + other]
        stalls = [node.folder.with_suffix(".stall") for node in slow]
        for stall in stalls:
            stall.touch()

        count, end = 0, time.monotonic() + 5  # twice the silence that evicts
        while time.monotonic() < end:
            for node in slow:
                node("write n", [str(count)])
            count += 1
            time.sleep(0.1)
        assert all(
            stall.stat().st_size and node.stats()["lag"]
            for stall, node in zip(stalls, slow, strict=True)
        )
        for stall in stalls:
            stall.unlink()
        for node in slow:
            until(lambda node=node: node.stats()["lag"] == 0)
            assert node.stats()["tuples"] == count
        assert [node.process.err for node in one + other] == before


def test_five_nodes_outlive_two_and_a_majority_recovers_from_a_total_outage(bare):
    with Cluster(bare, 5) as cluster:
        leader = cluster.start()
        bare.fill("n", 100)
        lost = [leader, cluster.others(leader)[0]]
        for node in lost:
            node.process.crash()
        bare("write n 100")
        cluster.crash()
        for node in [*lost, cluster.others(leader)[1]]:
            node.start()
        cluster.settle()
        assert numbers(bare) == list(range(101))


def test_a_node_that_was_away_catches_up_from_the_log_or_a_copy(bare, cluster):
    leader = cluster.start()
    away = cluster.others(leader)[0]
    away.process.stop()
    bare.fill("n", 100)
    cluster.start()
    assert (away.stats()["tuples"], away.stats()["copies"]) == (100, 0)

    away.process.stop()
    for _ in range(3):
        bare("write big --lines", input="x" * (7 << 20))
        bare("take big _", stdout=subprocess.DEVNULL)
    bare("write n 100")
    cluster.start()
    assert (away.stats()["tuples"], away.stats()["copies"]) == (101, 1)


def test_a_node_with_the_wrong_key_says_so(bare, cluster):
    bare("keygen right")
    bare("keygen wrong")
    for node, key in zip(cluster, ["right", "right", "wrong"], strict=True):
        node.start("--key-file", key)
    cluster[2].process.says("a member seems to have a different key")
    cluster[0].process.says("a new cluster starts once all of its nodes are up")
    cluster[2].process.stop()
    cluster.start("--key-file right")
    bare("write n 1")


def test_names_may_come_late_and_lead_elsewhere(bare, cluster):
    def point(node, which):
        name = bare.home / node.address.partition(":")[0]
        name.unlink(missing_ok=True)
        name.symlink_to(host_of_our_own(which))

    shim = preload("MOVING_NAMES")
    for n, node in enumerate(cluster):
        node.address = node.address.replace(HOST, f"host{n}.test")
        point(node, 0)
    for node in cluster:
        node.start(env=shim)
    cluster.settle()
    bare("write n 1")
    cluster.crash()

    mover = cluster[2]
    (bare.home / "host2.test").unlink()
    for node in cluster:
        node.start(env=shim)
    cluster.settle(cluster[:2])
    bare("write n 2")
    mover.process.says("cannot look up host2.test")
    point(mover, 1)
    cluster.settle()
    mover.process.crash()
    point(mover, 2)
    mover.start(env=shim)
    cluster.settle()
    assert mover.stats()["tuples"] == 2


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("data --bind {0} --roster {0},{1}", 2, "3 or 5 nodes, and the roster has 2"),
        ("data --bind {0} --roster {0},{1},{2},127.0.0.1:1", 2, "the roster has 4"),
        ("data --bind {0} --roster {0},{1},{1}", 2, "twice"),
        ("data --bind {0} --roster {0},{1},nonsense", 2, "HOST:PORT"),
        ("data --bind 127.0.0.1:1 --roster {0},{1},{2}", 2, "does not have this member's address"),
        ("data --bind {0}", 2, "both a roster and a bind address"),
        ("data --roster {0},{1},{2}", 2, "both a roster and a bind address"),
        ("--memory --bind {0} --roster {0},{1},{2}", 2, "needs a folder"),
    ],
)
def test_a_line_that_makes_no_cluster_is_refused(bare, cluster, words, code, cause):
    assert cause in bare("serve", words.format(*(n.address for n in cluster)), code=code).err
    assert not (bare.home / "data").exists()


def test_a_node_with_a_mistyped_roster_says_so_once(cluster):
    first, mistyped, careless = cluster
    first.start()
    mistyped.start().says("once all of its nodes are up")
    address, mistyped.address = mistyped.address, f"{host_of_our_own(1)}:7400"
    careless.start()
    mistyped.address = address
    cluster.settle()
    careless("write n 1")
    careless.process.says(f"{address} is in the cluster, but not on this node's roster")
    assert [node.process.err.count("the rosters differ") for node in cluster] == [0, 0, 1]


def test_nodes_on_one_machine_cannot_share_an_address(bare, cluster):
    roster = ["--roster", ",".join(node.address for node in cluster)]
    bare.serve("a --bind", [cluster[0].address], roster)
    assert "its own --listen" in bare("serve b --bind", [cluster[1].address], roster, code=6).err
    assert "in use" in cluster[0].launch().ends(6).err


def test_a_client_that_has_never_connected_has_lost_nothing(cluster):
    cluster[0].start()
    clients = [cluster.muster.start(w, "--url", cluster[0].url) for w in ["write a", "backup b"]]
    for client in clients:
        client.says("still trying the node")
    cluster.start()
    assert not any("lost" in c.ends().err or "reconnect" in c.err for c in clients)
