import math
import pickle
from datetime import UTC, datetime, timedelta, timezone

import msgpack
import pytest
from harness import MIB, until
from muster_client import ANY, Closed, Event, Invalid, Map, RolledBack, Timeout, Tuple

VALUES = [
    *(None, True, False, 0, 1, -(2**63), 2**64 - 1, 1.0, -0.0, math.inf, math.nan),
    *("", "é\0😀", b"", b"\xff", [], [1, [True]], {}, {"a": {"b": 1}}),
    {1: "a", None: "b", 2.5: "c", b"d": "e", (1, (2,)): "f"},
    Map([(1, "one"), (True, "true")]),
    Map([({"a": 1}, 2), (Map([({}, 1)]), 3)]),
    datetime(2024, 2, 29, 1, 2, 3, 456789, UTC),
    {datetime(1, 1, 1, tzinfo=UTC): [datetime(1969, 12, 31, 23, 59, 59, 1, UTC)]},
    msgpack.Timestamp(1, 1),
    msgpack.Timestamp(2**60),
    msgpack.ExtType(5, b"abc"),
    msgpack.ExtType._make((-7, b"abc")),
    {"ill-formed timestamp": [msgpack.ExtType._make((-1, b"abc")), 1]},
]


def test_values_keep_their_types(space):
    for value in VALUES:
        space.write("v", value, also=value)
        got = space.take("v", value, also=value, timeout=0)
        assert repr(got[1]) == repr(got.named["also"]) == repr(value)


def test_a_moment_comes_back_in_utc(space):
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=2)))
    space.write(noon)
    assert space.take(ANY) == (noon,)


def test_blanks_match_by_type(space):
    values = {int: 1, float: 1.5, str: "a", bool: True, bytes: b"a", list: [1], dict: {"a": 1}}
    space.write_many([value] for value in values.values())
    for blank, value in values.items():
        assert repr(space.read_all(blank)) == repr([Tuple(value)])
    assert (space.count(ANY), space.count(...), space.count(None), space.count()) == (7, 7, 0, 0)


def test_selectors_and_named_fields_narrow(space):
    space.write("job", 1, size=500, kind="c")
    space.write("job", 2, size=5)
    assert space.read("job", int, where="size < 100") == Tuple("job", 2, size=5)
    assert space.take("job", ..., kind=str) == ("job", 1)
    assert space.read(...) != Tuple("job", 2)


def test_a_field_can_have_an_options_name(space):
    names = {"where": "here", "timeout": 5, "priority": "high", "named": 1}
    space.write("a", named=names, self=1, fields=2)
    assert space.take("a", named=names, timeout=0).named == names | {"self": 1, "fields": 2}
    with pytest.raises(Invalid, match="named={'timeout'"):
        space.write("a", timeout=5)
    with pytest.raises(Invalid, match="named={'priority'"):
        space.take("a", priority=5)


def test_bad_input_is_named_and_changes_nothing(space):
    deep = []
    for _ in range(100):
        deep = [deep]
    for cause, call in {
        "64 bits": lambda: space.write(2**64),
        "type set": lambda: space.write({1}),
        "time zone": lambda: space.write(datetime(2024, 1, 1)),
        "surrogates": lambda: space.write("\ud800"),
        "is a blank": lambda: space.write(int),
        "deep": lambda: space.write(deep),
        "twice": lambda: space.write(Map([(1, 1), (1, 2)])),
        "16 MiB": lambda: space.write(bytes(17 * MIB)),
        "64 MiB": lambda: space.write_many([[bytes(13 * MIB)]] * 5),
        "0 to 9": lambda: space.write(1, priority=10),
        "longer than 0": lambda: space.write(1, ttl=0),
        "takes tuples": lambda: space.write_many([(1,), "ab"]),
        "not a blank": lambda: space.take(set),
        "last field": lambda: space.take(..., 1),
        "seconds": lambda: space.take(1, timeout=-1),
        "selector": lambda: space.take(1, where="a <"),
        "limit": lambda: space.take_many(1, limit=0),
        "leading": lambda: space.in_space("$queue:a"),
    }.items():
        with pytest.raises(Invalid, match=cause):
            call()
    assert space.stats()["tuples"] == 0


def test_priority_delay_lifetime_and_unique_keys(space):
    space.write("late", delay=timedelta(hours=1))
    space.write("brief", ttl=0.0001)
    assert [space.write("low", unique="k") for _ in range(2)] == [True, False]
    assert space.write_many([Tuple("high", priority=9), Tuple("again", unique="k")]) == 1
    until(lambda: space.counts(str) == (2, 0, 1, 0))
    assert [(*each, each.priority) for each in space.take_many(str)] == [("high", 9), ("low", 4)]
    with pytest.raises(Timeout):
        space.take(str, timeout=0.01)


def test_a_listing_goes_past_a_page(space):
    space.write_many((n,) for n in range(5000))
    assert [n for (n,) in space.read_all(int)] == list(range(5000))
    assert len(space.read_all(int, limit=4100)) == 4100


def test_a_tuple_can_be_pickled():
    assert pickle.loads(pickle.dumps(Tuple(1, 2, a=3))) == Tuple(1, 2, a=3)


def test_spaces_share_nothing(muster, space, connect):
    space.in_space("other").write(1)
    assert space.count(1) == 0
    assert connect(space="other").count(1) == muster.count("1 --space other") == 1


def test_tuples_pass_both_ways_with_the_program(muster, space):
    space.write("job", 17, 1.0, True, b"hi", {"a": None}, kind="c")
    assert (
        muster("take ...").out == '["job",17,1.0,true,{"$bytes":"aGk="},{"a":null},{"kind":"c"}]\n'
    )
    muster("write job 18446744073709551615", ['{"$bytes":"aGk="}', "size=[1]"])
    assert space.take("job", int, bytes) == Tuple("job", 2**64 - 1, b"hi", size=[1])


def test_a_watcher_is_told_in_order(muster, space):
    with space.watch("a", int) as watcher:
        space.write("b", 0)
        space.write("a", 1)
        space.take("a", 1)
        space.write("a", 2, ttl=0.001)
        events = [(event.kind, event.tuple[1]) for _, event in zip(range(4), watcher, strict=False)]
        assert events == [("write", 1), ("take", 1), ("write", 2), ("expire", 2)]
        with pytest.raises(Timeout):
            watcher.get(timeout=0)
    assert space.stats()["waiting"] == 0
    with pytest.raises(Closed):
        watcher.get()


def test_a_watcher_that_is_not_read_has_a_gap(space):
    with space.watch(bytes) as watcher:
        for _ in range(6):
            space.write(bytes(8 * MIB))
        space.count()
        assert [watcher.get(0).kind for _ in range(4)] == ["write"] * 4
        assert watcher.get(0) == Event("gap", missed=2)


def test_a_transaction_is_one_step_across_spaces(space):
    space.write("counter", 1)
    with space.transaction() as transaction:
        _, n = transaction.take("counter", int)
        transaction.write("counter", n + 1)
        transaction.in_space("log").write("was", n)
        assert space.counts(...) == (0, 1, 0, 0)
    assert space.read_all(...) == [("counter", 2)]
    assert space.in_space("log").read_all(...) == [("was", 1)]


def test_an_exception_rolls_back(space):
    space.write_many([(1,), (2,)])
    with pytest.raises(ZeroDivisionError), space.transaction() as transaction:
        transaction.take(int)
        transaction.write(3)
        raise ZeroDivisionError
    assert space.read_all(int) == [(1,), (2,)]


def test_a_commit_that_is_too_large_to_send_rolls_back(space, monkeypatch):
    """Its writes fit the limit, but not with its tokens."""
    monkeypatch.setattr("muster_client.session.MAX_STEP_BYTES", 1000)
    space.write_many((n,) for n in range(30))
    with pytest.raises(Invalid, match="at most"), space.transaction() as transaction:
        transaction.take_many(int)
        transaction.write(bytes(900))
    assert space.counts(...) == (30, 0, 0, 0)


def test_a_rollback_ends_a_take_and_a_commit_does_not(muster, space, later):
    transaction = space.transaction()
    take = later(transaction.take, "a")
    muster.until_stat("waiting", 1)
    with pytest.raises(Invalid, match="unfinished"):
        transaction.commit()
    transaction.rollback()
    assert isinstance(take.exception(), RolledBack)
    transaction.write("a")
    transaction.commit()
    assert space.count("a") == 1
