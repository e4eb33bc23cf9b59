"""/metrics and /health, on one node and in a cluster."""

import re

import pytest
from harness import preload, until
from web import LISTEN, Door, door_of, hello, serve, until_nul

WEB = "--listen http://127.0.0.1:0"


def depth(name, state="ready", space="default", kind="queue"):
    labels = f'space="{space}",kind="{kind}",name="{name}",state="{state}"'
    return f"muster_destination_messages{{{labels}}}"


def test_figures_follow_what_happens(bare):
    web, _ = serve(bare)
    bare.fill("job", 3)
    bare.lease("job _ --lease 1h")
    bare.send_numbers("send orders", 2)
    bare("send orders later --delay 1h")
    bare("send --space", ['a"b\\c\nd'], "é 1")
    bare.subscribe("news --durable reader")
    bare.subscribe("news --shared reader")
    got = web.metrics()
    assert got['muster_role{role="single"}'] == got["muster_serving"] == 1
    assert got['muster_tuples{state="held"}'] == 1
    assert got['muster_space_tuples{space="default",state="ready"}'] == 2
    assert got["muster_writes_total"] == 7
    assert (got[depth("orders")], got[depth("orders", "delayed")]) == (2, 1)
    assert got[depth("é", space=r"a\"b\\c\nd")] == 1
    assert got[depth("reader", kind="subscription")] == got[depth("reader", kind="shared")] == 0
    assert got['muster_destination_consumers{space="default",kind="shared",name="reader"}'] == 1
    assert "muster_cluster_epoch" not in got
    assert web.metrics()["muster_requests_total"] > got["muster_requests_total"]

    text = web.get("/metrics").text
    families = list(dict.fromkeys(re.match(r"\w+", name)[0] for name in got))
    assert (
        re.findall(r"^# HELP (\w+) .+\n# TYPE \1 (?:gauge|counter)\n\1\b", text, re.M) == families
    )


@pytest.mark.usefixtures("capped")
def test_depths_are_listed_across_pages_up_to_a_limit(bare):
    web, stomp = serve(bare)
    with stomp.connect() as end:
        end.sendall(hello())
        until_nul(end)
        for names, listed, truncated in [(range(900), 900, 0), (range(900, 1100), 1000, 1)]:
            end.sendall(b"".join(b"SEND\ndestination:/queue/q%d\n\nx\0" % n for n in names))
            until(lambda names=names: bare.stats()["destinations"] == names.stop)
            got = web.metrics()
            assert sum(name.startswith("muster_destination_consumers") for name in got) == listed
            assert got["muster_depths_truncated"] == truncated


def test_a_node_whose_disk_hangs_is_unhealthy_and_still_has_metrics(bare):
    bare.serve("data", LISTEN, env=preload("SLOW_SYNC", STALL_SYNC_IF="stall"))
    web = Door(bare.urls[1])
    assert until(lambda: web.get("/health").status == 200)
    bare.touch("stall")
    writer = bare.start("write a")
    bare.file("stall")
    with web.connect() as impatient, web.connect() as scraper:
        impatient.sendall(web.head("/health"))
        scraper.sendall(web.head("/metrics"))
    got = web.get("/health")
    assert (got.status, got.text) == (503, "this node has not answered for a second\n")
    assert web.metrics()["muster_serving"] == 0
    (bare.home / "stall").unlink()
    writer.ends()
    until(lambda: web.get("/health").status == 200)


def test_a_cluster_before_its_majority_through_a_change_of_leader_and_after(cluster):
    def is_without_majority(node):
        got = door_of(node.process).get("/health")
        return (got.status, got.text) == (503, "this node has no leader with a majority\n")

    def all_serve(nodes):
        for web in [door_of(node.process) for node in nodes]:
            until(lambda web=web: web.get("/health").status == 200)
            until(lambda web=web: web.metrics().get(depth("q")) == 1)

    alone = door_of(cluster[0].start(WEB))
    until(lambda: is_without_majority(cluster[0]))
    got = alone.metrics()
    assert got['muster_role{role="waiting"}'] == 1
    assert got["muster_serving"] == got["muster_cluster_has_leader"] == 0

    leader = cluster.start(WEB)
    leader("send q tea")
    all_serve(cluster)
    got = door_of(leader.process).metrics()
    assert (got['muster_role{role="leader"}'], got["muster_cluster_members"]) == (1, 3)

    leader.process.crash()
    first, last = cluster.others(leader)
    all_serve([first, last])
    assert door_of(last.process).metrics()["muster_cluster_epoch"] > got["muster_cluster_epoch"]
    first.process.stop()
    until(lambda: is_without_majority(last))
