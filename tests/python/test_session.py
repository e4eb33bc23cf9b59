"""What a real node does too seldom, played to the protocol's core."""

import math

import msgpack
import pytest
from muster_client import LeaseLost, OutcomeUnknown, ProtocolError, Tuple
from muster_client.session import Call, Effect, Op, Session
from muster_client.tuples import Write


def say(session, *frames):
    """A byte at a time."""
    for body in map(msgpack.packb, frames):
        for byte in b"\xce" + len(body).to_bytes(4) + body:
            session.receive(bytes([byte]))


def hear(session, now=0):
    reader = msgpack.Unpacker()
    reader.feed(session.output(now))
    return list(reader)[1::2]


def reconnect(session, start=1):
    session.disconnect()
    session.connect()
    assert [frame[0] for frame in hear(session)] == [Op.HELLO]
    say(session, [0, 0, 1], [4, 0, 350], [1, 0, 77, start, "from a later version"])


@pytest.fixture
def session():
    made = Session(5000)
    reconnect(made)
    return made


def submit(session, call):
    call.failures = []
    call.on_failure = call.failures.append
    session.submit(call)
    return call


def test_a_resumed_session_confirms_all_but_what_is_open_and_keeps_deadlines(session):
    calls = [submit(session, Call(Op.TAKE, effect=Effect.REMOVES)) for _ in range(5)]
    calls[2].deadline, calls[3].deadline = 10, math.inf
    hear(session)
    say(session, [1, 1, 0, [[[{}]]]], [1, 2, 0, [[[{}]]]], [2, 5, -1, "no match"])
    session.retire(calls[0])
    reconnect(session)
    confirms = [[Op.CONFIRM, 1, 0, 1], [Op.CONFIRM, 5, 0, 5]]
    assert hear(session, now=4) == [*confirms, [Op.TAKE, 3, 6000], [Op.TAKE, 4, -1]]


def test_a_tuple_that_a_full_disk_cannot_take_back_is_offered_again(session):
    take = submit(session, Call(Op.TAKE, effect=Effect.REMOVES))
    hear(session)
    session.abandon(take)
    say(session, [1, 1, 0, [[["a", {}]]]])
    assert hear(session) == [[Op.RETURN, 1, 0]]
    say(session, [2, 1, -7, "the disk is full"])
    assert hear(session) == []
    session.beat()
    assert hear(session) == [[Op.CONFIRM, 0, 0, 0], [Op.RETURN, 1, 0]]
    say(session, [1, 1])
    assert not session.has_stake


@pytest.mark.parametrize(("start", "expected"), [(1, LeaseLost), (2, OutcomeUnknown)])
def test_a_transient_finish_refused_after_a_restart_may_have_run(session, start, expected):
    call = submit(session, Call.step([Write.of("default", Tuple(transient=True))], [9]))
    hear(session)
    reconnect(session, start)
    assert [frame[0] for frame in hear(session)] == [Op.WRITE]
    say(session, [2, 1, -4, "no such lease"])
    assert [type(failure) for failure in call.failures] == [expected]


def test_a_stream_that_is_closed_drops_the_events_on_their_way(session):
    watch, kinds = submit(session, Call(Op.WATCH, effect=Effect.STREAMS)), []
    watch.on_event = lambda kind, *_: kinds.append(kind)
    hear(session)
    say(session, [1, 1], [3, 1, 0, [[{}]]])
    session.abandon(watch)
    say(session, [3, 1, 1, [[{}]]])
    assert kinds == [0]


def test_no_more_than_the_window_is_in_flight(session, monkeypatch):
    monkeypatch.setattr("muster_client.session._MAX_IN_FLIGHT", 2)
    for _ in range(3):
        submit(session, Call(Op.STATS))
    assert len(hear(session)) == 2
    say(session, [1, 2])
    assert hear(session) == [[Op.STATS, 3, 0]]


@pytest.mark.parametrize("frame", [[], "text", {}, [1, 9], [0, 0, 1], [4, 0, "often"], [1, [1]]])
def test_a_senseless_frame_ends_the_connection(session, frame):
    with pytest.raises(ProtocolError):
        say(session, frame)
