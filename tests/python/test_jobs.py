import pytest
from harness import until
from muster_client import Closed, Full, Invalid, LeaseLost, Tuple


def test_a_block_finishes_its_job_and_writes_the_results_with_it(space):
    space.write("job", 3)
    with space.lease("job", int) as job:
        job.write("square", job.tuple[1] ** 2)
        job.send("done", job.attempt)
        assert space.counts(...) == (0, 1, 0, 0)
    assert space.read_all(...) == [("square", 9)]
    assert [message.body for message in space.browse("done")] == [1]
    with pytest.raises(Invalid, match="already"):
        job.write("late")


def test_an_exception_releases_until_the_job_is_dead(space):
    space.write("job")
    for attempt in (1, 2):
        with pytest.raises(KeyError), space.lease("job", tries=2, backoff=0) as job:
            assert job.attempt == attempt
            job.write("result")
            raise KeyError("é" * 5000)
    assert space.wait(...) == 1
    [dead] = space.dead("job")
    assert (dead.attempts, dead.reason[:12]) == (2, "KeyError: 'é")
    assert space.retry("job") == 1
    assert space.lease("job", tries=1).release("no") is True
    assert space.purge_dead("job") == 1
    assert space.counts(...) == (0, 0, 0, 0)


def test_an_interrupt_counts_no_attempt(space):
    space.write("job")
    with pytest.raises(KeyboardInterrupt), space.lease("job"):
        raise KeyboardInterrupt
    assert space.lease("job", timeout=0).attempt == 1


def test_a_lease_is_renewed_while_the_program_computes(muster, space):
    space.write("job")
    with space.lease("job", term=0.9) as job:
        clock = muster.start("take job --timeout 1300ms")
        while clock.poll() is None:
            sum(range(10000))
        clock.ends(1)
        assert not job.lost
    assert space.counts("job") == (0, 0, 0, 0)


def test_the_lease_of_a_dropped_job_runs_out(space):
    space.write("job")
    space.lease("job", term=0.1)
    assert space.lease("job").attempt == 2


def test_a_lost_lease_is_noticed_and_writes_nothing(muster, space):
    space.write("job")
    with pytest.raises(LeaseLost), space.lease("job", term=0.6) as job:
        job.write("result")
        muster.start("done", job.token).wait()
        until(lambda: job.lost)
    assert space.count("result") == 0


def test_a_job_whose_results_are_refused_is_released(space):
    space.configure("out", max_size=1)
    space.write("job")
    with pytest.raises(Full), space.lease("job", tries=1) as job:
        job.send_many("out", [1, 2])
    assert "out" in space.dead("job")[0].reason


def test_a_loop_finishes_each_job_and_ends_at_its_timeout(space):
    space.write_many(("job", n) for n in range(3))
    for job in space.jobs("job", int, timeout=0):
        job.write("done", job.tuple[1])
    assert space.read_all(...) == [("done", n) for n in range(3)]


def test_a_loop_goes_on_after_a_lost_lease(muster, space, caplog):
    space.write_many([("job",), ("job",)])
    assert len([muster("done", job.token) for job in space.jobs("job", timeout=0)]) == 2
    assert "was not finished" in caplog.text


def test_a_bare_loop_releases_the_job_that_raised(space):
    space.write("job")
    with pytest.raises(ZeroDivisionError):
        for job in space.jobs("job", tries=1):
            job.write(1 / 0)
    assert space.wait("job") == 1


def test_an_exception_that_is_caught_inside_the_block_finishes_no_job(space):
    space.write("job")
    with space.jobs("job", backoff=0) as jobs, pytest.raises(KeyboardInterrupt):
        for job in jobs:
            job.write("half", "done")
            raise KeyboardInterrupt
    assert space.read_all(...) == [("job",)]


def test_a_loop_in_a_block_gives_the_exception_as_the_reason(space):
    space.write_many([("job", 1), ("job", 2)])
    with space.jobs("job", int) as jobs:
        for job in jobs:
            job.finish()
            break
        with pytest.raises(Invalid, match="one loop"):
            next(iter(jobs))
    with pytest.raises(OSError), space.jobs("job", int, tries=1) as jobs:
        for _ in jobs:
            raise OSError("bad")
    assert [(each, each.reason) for each in space.dead(...)] == [(Tuple("job", 2), "OSError: bad")]
    assert space.counts(...) == (0, 0, 0, 1)


def test_closing_a_loop_ends_its_wait_and_it_leases_no_more(muster, space, later):
    jobs = space.jobs("job")
    waiting = later(list, jobs)
    muster.until_stat("waiting", 1)
    jobs.close()
    assert isinstance(waiting.exception(), Closed)

    space.write_many([("job",), ("job",)])
    with pytest.raises(Closed), space.jobs("job", timeout=0, backoff=0) as jobs:
        for _ in jobs:
            jobs.close()
    assert [job.attempts for job in space.read_all("job")] == [1, 0]


def test_a_job_keeps_the_results_that_a_transaction_has_no_room_for(space, monkeypatch):
    monkeypatch.setattr("muster_client.aio.writer.MAX_STEP_BYTES", 1000)
    space.write("job")
    transaction = space.transaction()
    transaction.write(bytes(600))
    with space.lease("job") as job:
        job.write("result", bytes(600))
        with pytest.raises(Invalid, match="at most"):
            transaction.finish(job)
    assert space.count("result", bytes) == 1


def test_a_transaction_can_finish_a_job(space):
    space.write_many([("job",), ("total", 1)])
    transaction = space.transaction()
    transaction.finish(space.lease("job", backoff=0))
    transaction.rollback()
    with space.lease("job") as job, transaction:
        job.write("done", job.attempt)
        transaction.write("total", transaction.take("total", int)[1] + 1)
        transaction.finish(job)
    assert sorted(space.read_all(...)) == [("done", 2), ("total", 2)]


def test_closing_puts_a_job_back_and_its_block_says_so(space, connect):
    space.write("job")
    with pytest.raises(Closed), connect() as other, other.lease("job"):
        other.close()
    assert space.lease("job", timeout=0).attempt == 1
