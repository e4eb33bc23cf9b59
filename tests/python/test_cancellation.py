"""However a caller goes away, a tuple is either its own or back in the space."""

import asyncio
import gc
import signal
import weakref
from contextlib import suppress

import pytest
from harness import until
from muster_client import Closed, Timeout, aio, connect


async def eventually(condition):
    await asyncio.to_thread(until, condition)


async def test_the_asyncio_client_has_blocks_and_loops(muster):
    async with aio.connect() as space:
        await asyncio.gather(*(space.write("job", n) for n in range(3)))
        async with space.watch("done", int) as watcher, space.subscribe("t") as subscriber:
            async with space.lease("job", int) as job:
                await job.write("done", 0)
            async for job in space.jobs("job", int, timeout=0):
                await job.publish("t", job.tuple[1])
            assert (await anext(watcher)).tuple == ("done", 0)
            assert [message.body for message in await subscriber.receive_many(9)] == [1, 2]
        async with space.transaction() as transaction:
            await transaction.send("q", await transaction.take("done", int))
        async with space.consume("q") as consumer:
            async for message in consumer:
                assert message.body == ["done", 0]
                await consumer.acknowledge(message)
                break
    assert muster.stats().items() >= {"ready": 0, "held": 0, "sessions": 1}.items()


async def test_a_task_that_is_cancelled_amid_a_message_does_not_acknowledge_it(muster):
    async def work(consumer):
        async for _ in consumer:
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    async with aio.connect() as space:
        await space.configure("q", backoff=0)
        await space.send("q", "tea")
        async with space.consume("q") as consumer:
            await asyncio.wait([asyncio.create_task(work(consumer))])
        assert [message.body for message in await space.browse("q")] == ["tea"]


async def test_a_cancellation_at_any_moment_loses_nothing(muster):
    async with aio.connect() as space, space.consume("q") as consumer:
        for turns in range(40):
            await space.write("a", turns)
            await space.send("q", turns)
            for start in (lambda: space.take("a", int), consumer.receive):
                task = asyncio.create_task(start())
                for _ in range(turns):
                    await asyncio.sleep(0)
                    muster.node.poll()
                task.cancel()
                await asyncio.wait([task])
                got = await start() if task.cancelled() else task.result()
                assert getattr(got, "body", None) == turns or got == ("a", turns)
                assert not getattr(got, "redelivered", False)
        assert await space.count(...) == 0


async def test_a_take_cancelled_with_its_answer_on_the_way_is_undone(muster):
    async with aio.connect() as space:
        for start in (space.take, space.lease, space.transaction().take):
            task = asyncio.create_task(start(str))
            await space.count()
            await space.count()
            muster("write a")  # the loop stands still, so the answer stays unread
            muster("write b")
            task.cancel()
            await eventually(lambda: muster.all() == [["a"], ["b"]])
            assert [each.attempts for each in await space.take_many(str)] == [0, 0]


async def test_wait_for_leaves_no_taker_behind(muster):
    async with aio.connect() as space:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(space.take("a"), 0.01)
        assert (await space.stats())["waiting"] == 0


async def test_a_take_cancelled_while_disconnected_is_undone(muster, tap):
    muster("write a")
    muster("write b")
    async with aio.connect(tap.url) as space:
        tap.lose_replies()
        tasks = [asyncio.create_task(space.take("a")), asyncio.create_task(space.lease("b"))]
        await eventually(lambda: muster.count() == 0)
        tap.cut(reopen=False)
        await eventually(lambda: not space._link.session.ready)
        for task in tasks:
            task.cancel()
        tap.open = True
        assert (await space.read("b")).attempts == 0
    assert muster.all() == [["a"], ["b"]]


async def test_a_cancelled_job_is_put_back(muster):
    async with aio.connect() as space:
        await space.write("job")
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit, space.lease("job"):
                limit.reschedule(0)
                await asyncio.Event().wait()
        assert (await space.lease("job", timeout=0)).attempt == 1


def test_a_loop_that_ends_with_the_connection_open_loses_nothing(muster):
    async def main():
        space = await aio.connect()
        task = asyncio.create_task(space.take("a"))
        await space.count()
        await space.count()
        muster("write a")
        return task

    assert asyncio.run(main()).cancelled()
    assert muster.all() == [["a"]]


def test_ctrl_c_with_the_answer_on_the_way_loses_nothing(muster, python):
    taker = python("space.take('a')")
    muster.until_stat("waiting", 1)
    muster.node.send_signal(signal.SIGSTOP)
    taker.send_signal(signal.SIGINT)
    taker.says("KeyboardInterrupt")
    writer = muster.start("write a")
    muster.node.send_signal(signal.SIGCONT)
    writer.ends()
    taker.ends(-signal.SIGINT)
    assert muster.all() == [["a"]]


def test_interrupts_at_random_moments_lose_and_repeat_nothing(space, python):
    space.write_many(("a", n) for n in range(300))
    space.send_many("q", range(300))
    taker = python("""
        import random, signal
        armed = False
        def interrupt(*_):
            if armed:
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        consumer, got, interrupts = space.consume("q"), [], 0
        while len(got) < 600:
            try:
                armed = True
                signal.setitimer(signal.ITIMER_REAL, 10 ** random.uniform(-5, -1.5))
                one = space.take("a", int) if len(got) % 2 else consumer.receive()
                armed = False
            except KeyboardInterrupt:
                armed = False
                interrupts += 1
            else:
                got.append(one[1] if len(got) % 2 else one.body)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert interrupts and sorted(got) == sorted([*range(300)] * 2)
    """)
    taker.ends()
    assert space.stats().items() >= {"held": 0, "tuples": 0}.items()


def test_closing_ends_the_waits_of_other_threads(muster, space, later):
    calls = [later(space.take, "a"), later(space.watch("a").get), later(space.request, "q")]
    muster.until_stat("waiting", 4)
    space.close()
    assert [type(call.exception()) for call in calls] == [Closed] * 3
    with pytest.raises(Closed):
        space.write("a")
    assert muster.stats()["sessions"] == 1


def test_a_closed_connection_keeps_nothing_of_the_calls_that_it_refuses(space):
    space.close()
    field = set()
    trace = weakref.ref(field)
    with pytest.raises(Closed):
        space.write(field)
    del field
    gc.collect()
    assert trace() is None


def test_a_dropped_connection_is_closed(muster):
    gc.disable()
    try:
        with suppress(Timeout):
            connect().take("a", timeout=0)
        muster.until_stat("sessions", 1)
    finally:
        gc.enable()


def test_a_forked_child_is_told_and_does_not_keep_its_parents_holds(space, python):
    space.write("held")
    parent = python("""
        transaction = space.transaction()
        transaction.take("held")
        if os.fork() == 0:
            try:
                space.write("never")
            except muster_client.Closed as error:
                space.close()
                muster_client.connect().write("child", str(error))
            sys.stdin.read()
            sys.exit()
        space.take("go")
        space.write("parent")
        sys.stdin.read()
    """)
    assert "fork" in space.take("child", str)[1]
    space.write("go")
    space.take("parent")
    parent.crash()
    assert space.read(str) == ("held",)
