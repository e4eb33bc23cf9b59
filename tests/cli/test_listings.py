"""The listings of spaces and clients, and the counters of work done."""

from harness import gate, script, until


def client_of(muster, process):
    address = f"pid {process.pid}"
    return next((c for c in muster("clients").lines if c["address"] == address), {})


def test_spaces_are_listed_with_their_counts_while_they_have_tuples(muster):
    muster.fill("job", 4)
    muster("write later --delay 1h")
    muster("work job 0 --tries 1 --drain -- false")
    muster.lease("job 1 --lease 1h")
    muster("write x --space other")
    muster("count x --space looked-at")
    muster("send orders tea")

    default, other = muster("spaces").lines
    assert default.pop("bytes") > 0
    assert default == {"name": "default", "ready": 2, "held": 1, "delayed": 1, "dead": 1}
    assert (other["name"], other["ready"]) == ("other", 1)
    muster("take x --space other")
    assert [space["name"] for space in muster("spaces").lines] == ["default"]


def test_a_client_is_listed_with_what_it_waits_for_and_holds(muster):
    muster.fill("job", 2)
    worker = muster.start("work job _ -j 2", script(gate("go")))
    reader = muster.start("read nothing")
    until(lambda: client_of(muster, worker).get("holds") == 2)
    until(lambda: client_of(muster, reader).get("waits") == 1)
    listed = client_of(muster, reader)
    assert (listed["holds"], listed["requests"], listed["unread_bytes"]) == (0, 1, 0)
    assert listed["node"] is None and 0 <= listed["age_ms"] <= muster.stats()["uptime_ms"]

    muster.touch("go")
    until(lambda: client_of(muster, worker)["holds"] == 0)
    reader.crash()
    until(lambda: not client_of(muster, reader))


def test_leases_outlive_the_client_that_is_listed_for_them(muster):
    muster.fill("job", 3)
    for lease in muster("take job _ --all --lease 1h").lines:
        muster("done", lease["lease"])
    assert muster("spaces").lines == []


def test_a_tcp_client_is_listed_by_its_address(bare):
    bare.serve("--memory --listen tcp://127.0.0.1:0")
    (client,) = bare("clients --url", bare.urls[0]).lines
    assert client["address"].startswith("127.0.0.1:")
    assert client["address"] not in bare.urls[0]


def test_a_terminal_gets_a_table_with_names_spelled_out(muster):
    muster("write x --space", ["a\x1b[31m"])
    headings, row = muster.table("spaces")
    assert headings.split() == ["READY", "HELD", "DELAYED", "DEAD", "BYTES", "NAME"]
    assert row.split()[::5] == ["1", "a\\x1b[31m"]


def test_writes_takes_and_published_messages_are_counted_once_they_happen(muster):
    muster.fill("job", 3)
    for _ in range(2):
        muster("write once --unique k")
    muster("configure orders --max-size 1")
    muster("send orders tea")
    muster("send orders more", code=6)
    muster.send_numbers("pub news", 5)
    muster("take job 0")
    muster("release", muster.lease("job 1 --lease 1h")["lease"])
    muster("receive orders")
    stats = muster.stats()
    assert (stats["writes"], stats["takes"], stats["published"]) == (5, 2, 5)


def test_any_node_lists_the_whole_cluster_and_says_why_it_has_no_leader(cluster):
    leader = cluster.start()
    first, second = cluster.others(leader)
    first("write x")
    reader = cluster.muster.start("read nothing --url", [first.url])
    until(lambda: client_of(second, reader).get("waits") == 1)
    assert client_of(second, reader)["node"] == first.address
    assert leader("clients").lines[-1]["node"] == leader.address
    assert [space["ready"] for space in second("spaces").lines] == [1]

    def standings(node):
        return {each["name"]: (each["role"], each["lag"]) for each in node.stats()["standings"]}

    caught_up = {node.address: ("follower", 0) for node in cluster} | {
        leader.address: ("leader", 0)
    }
    until(lambda: standings(leader) == caught_up)
    assert standings(first)[leader.address] == ("leader", None)
    assert (first.stats()["nodes"], first.stats()["trouble"]) == (3, "")
    leader.process.crash()
    second.process.crash()
    until(lambda: first.stats()["trouble"].startswith("no majority"))
