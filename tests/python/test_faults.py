"""Lost replies, cut connections and killed nodes."""

import signal

import pytest
from harness import until
from muster_client import Event, Full, OutcomeUnknown, RolledBack, Unreachable
from muster_client.session import Session


def test_a_write_whose_reply_is_lost_takes_effect_once(space, tap, connect, later):
    client = connect(tap.url)
    tap.lose_replies()
    write = later(client.write, "once")
    until(lambda: space.count("once"))
    tap.cut()
    assert write.result() is True
    assert space.count("once") == 1
    until(lambda: space.stats()["answers"] == 0)


def test_a_take_whose_reply_is_lost_gets_its_tuple_across_a_crash(durable, tap, connect, later):
    client = connect(tap.url)
    client.write_many([("first",), ("second",)])
    tap.lose_replies()
    take = later(client.take, str)
    until(lambda: b"first" in tap.lost)
    durable.restart()
    assert take.result() == ("first",)
    assert durable.all() == [["second"]]


def test_a_restart_keeps_waits_leases_and_messages_and_rolls_back(durable, connect, later):
    space = connect()
    space.write_many([("job",), ("held",)])
    space.send("q", 1)
    job, watcher, subscriber = space.lease("job"), space.watch("done"), space.subscribe("t")
    consumer, transaction = space.consume("q", ack="client"), space.transaction()
    consumer.receive()
    transaction.take("held")
    transaction.write("never")
    take = later(space.take, "done")
    durable.until_stat("waiting", 4)

    durable.restart()
    consumer.acknowledge()
    with job:
        job.write("done")
    assert take.result() == ("done",)
    assert (watcher.get(), watcher.get().kind) == (Event("gap"), "write")
    assert (subscriber.missed(), consumer.missed()) == (None, 0)
    with pytest.raises(RolledBack):
        transaction.commit()
    assert space.read_all(...) == [("held",)]
    assert space.browse("q") == []


@pytest.mark.parametrize(
    ("store", "transient", "cause"), [("--memory", False, "forgotten"), ("data", True, "transient")]
)
def test_a_write_that_a_restart_may_have_lost_is_not_repeated(
    bare, tap, connect, later, store, transient, cause
):
    bare.serve(store)
    client = connect(tap.url)
    tap.lose_replies()
    write = later(client.write, "a", transient=transient)
    until(lambda: bare.count("a"))
    bare.restart()
    with pytest.raises(OutcomeUnknown, match=cause):
        write.result()
    assert client.count("a") == 0


def test_giving_up_says_what_is_known_and_loses_no_tuple(space, tap, connect, later):
    client = connect(tap.url, reconnect=0.05)
    space.write("tuple")
    space.send("q")
    watcher, consumer = client.watch("late"), client.consume("q")
    tap.lose_replies()
    calls = [later(client.write, "a"), later(client.take, "tuple"), later(consumer.receive)]
    until(lambda: space.read_all(...) == [("a",)] and not space.browse("q"))
    tap.cut(reopen=False)
    assert [type(call.exception()) for call in calls] == [OutcomeUnknown] * 2 + [Unreachable]
    with pytest.raises(Unreachable, match="nothing was changed"):
        client.write("b")

    tap.open = True
    assert watcher.get().kind == "gap"
    assert client.read_all(...) == [("tuple",), ("a",)]
    assert consumer.receive().redelivered


def test_a_message_whose_release_finds_no_room_is_not_held_for_ever(space, monkeypatch):
    space.send("q")
    consumer = space.consume("q", ack="client")
    message = consumer.receive()

    def refuse_once(session, call, _):
        patch.undo()
        call.on_failure(Full("the disk is full"))
        session.retire(call)

    with monkeypatch.context() as patch, pytest.raises(Full):
        patch.setattr(Session, "_send_call", refuse_once)
        consumer.release(message, delay=0)
    assert consumer.receive(0).redelivered


def test_a_request_says_that_its_reply_may_be_lost(space, tap, connect, later):
    client, requests = connect(tap.url), space.consume("q")
    first = later(client.request, "q")
    requests.receive()
    tap.cut()
    assert isinstance(first.exception(), OutcomeUnknown)
    second = later(client.request, "q")
    space.reply(requests.receive(), 2)
    assert second.result().body == 2


def test_threads_move_each_tuple_once_while_connections_are_cut(space, tap, connect, later):
    client = connect(tap.url)
    space.write_many(("in", n) for n in range(200))

    def move():
        for _ in range(50):
            _, n = client.take("in", int)
            client.write("out", n)
            if n % 10 == 0:
                tap.cut()

    for mover in [later(move) for _ in range(4)]:
        mover.result()
    assert sorted(space.read_all(...)) == [("out", n) for n in range(200)]
    assert tap.connections > 1


def test_a_silent_node_is_left_for_the_next(muster, connect):
    frozen = muster.node
    muster.serve("--memory --listen unix:second")
    first, second = (f"unix:{muster.home}/{name}" for name in ("muster/socket", "second"))
    connect(second).write("second")
    space = connect(f"{first},{second}", heartbeat=0.05)
    frozen.send_signal(signal.SIGSTOP)
    assert space.read(str) == ("second",)


def test_heartbeats_keep_an_idle_tcp_connection(bare, connect):
    bare.serve("--memory --listen default --listen tcp://127.0.0.1:0")
    space = connect(bare.urls[1], heartbeat=0.25)
    with space.watch("a") as watcher:
        bare("take a --timeout 1500ms", code=1)
        space.write("a")
        assert watcher.get().kind == "write"


def test_work_goes_on_once_when_the_leader_is_killed(cluster, connect, later):
    space = connect()
    space.write_many(("job", n) for n in range(20))
    audit = space.subscribe("done", name="audit", durable=True)
    blocked = later(space.take, "last")
    for job in space.jobs("job", int, timeout=0):
        job.publish("done", job.tuple[1])
        if job.tuple[1] == 10:
            cluster.leader.process.crash()
    space.write("last")
    assert blocked.result() == ("last",)
    assert [message.body for message in audit.receive_many(99)] == list(range(20))
    assert space.counts(...) == (0, 0, 0, 0)
