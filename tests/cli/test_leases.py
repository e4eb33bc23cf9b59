"""take --lease, done, renew, release, dead and retry."""

import pytest


def test_done_removes_the_tuple_and_writes_the_result(muster):
    muster("write job 1")
    leased = muster.lease("job _ --lease 1h")
    assert leased == {"lease": leased["lease"], "attempt": 1, "tuple": ["job", 1]}
    assert muster.count() == 0
    muster("renew", leased["lease"])
    muster("done", leased["lease"], "result 1 ok=true")
    muster("done", leased["lease"], "result 2", code=4)
    muster("wait job _ --timeout 0")
    assert muster.all() == [["result", 1, {"ok": True}]]


def test_a_bad_result_leaves_the_lease_as_it_was(muster):
    muster("write job")
    token = muster.lease("job --lease 1h")["lease"]
    muster("done", token, "1234e56", code=2)
    muster("done", token)
    assert muster.all() == []


@pytest.mark.parametrize("command", ["done", "renew", "release"])
def test_a_malformed_token_is_bad_input(muster, command):
    assert "token" in muster(command, "nonsense", code=2).err


def test_a_holder_that_was_overtaken_is_refused(muster):
    muster("write job")
    first = muster.lease("job --lease 50ms")
    second = muster.lease("job --lease 1h")
    assert second["attempt"] == 2
    for command in ("renew", "release", "done"):
        assert "lease" in muster(command, first["lease"], code=4).err
    muster("done", second["lease"], "result")
    assert muster.all() == [["result"]]


def test_a_released_tuple_regains_its_place_after_the_delay(muster):
    muster.fill("job", 2)
    muster("release --delay 0", muster.lease("job _ --lease 1h --backoff 1h")["lease"])
    again = muster.lease("job _ --lease 1h --backoff 0")
    assert (again["tuple"], again["attempt"]) == (["job", 0], 2)
    muster("release --delay 1h", again["lease"])
    assert muster.all() == [["job", 1]]


def test_release_backs_off_unless_told_otherwise(muster):
    muster.fill("job", 2)
    muster("release", muster.lease("job 0 --lease 1h --backoff 1h")["lease"])
    muster("release", muster.lease("job 1 --lease 1h --backoff 0")["lease"])
    assert muster.all() == [["job", 1]]


def test_the_fifth_failure_parks_a_tuple_until_retry(muster):
    muster("write job")
    for attempt in range(1, 6):
        leased = muster.lease("job --lease 1h --timeout 0")
        assert leased["attempt"] == attempt
        muster("release --delay 0 --reason", ["no \x1b[1mink"], leased["lease"])
    assert muster("dead job").out == '{"tuple":["job"],"attempts":5,"reason":"no \\u001b[1mink"}\n'
    assert "1 dead tuple made ready" in muster("retry job").err
    assert muster("dead job").out == ""
    assert muster.lease("job --lease 1h --timeout 0")["attempt"] == 1


def test_dead_retry_and_purge_go_through_every_match(muster):
    muster.fill("job", 10000)
    muster("take job _ --all --lease 1s --tries 1")
    muster("wait job _", code=5)
    muster("write job -1")
    assert len(muster("dead job _").lines) == 10000
    assert len(muster("dead job _ --where '$2 < 5000' --purge").lines) == 5000
    muster("retry job _")
    assert muster("dead ...").out == ""
    assert muster.count() == 5001
