"""The soak's clients. Each works until its input ends, and fails at any error it does not expect.

usage: clients.py founder|producer|consumer|collector LEDGER SEED

Every flow ends in a tuple ("done", flow, name, payload). Consumers write it in the step that
removes what they were given, so they can be killed at any time. The collector takes it for good.
"""

import asyncio
import hashlib
import itertools
import os
import random
import sys
import time
import zlib
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ledger import ACCOUNTS, STOCK, Ledger
from muster_client import (
    ANY,
    Full,
    LeaseLost,
    Message,
    OutcomeUnknown,
    RolledBack,
    Subscription,
    Timeout,
    Topic,
    Tuple,
    Unreachable,
    aio,
)

BACKLOG = 400  # producers stop at this, or slow consumers would look like a leak
SUBSCRIPTIONS = "audit", "archive"

role, ledger, seed = sys.argv[1], Ledger(Path(sys.argv[2])), sys.argv[3]
names = (f"{seed}.{number}" for number in itertools.count())
ended = asyncio.Event()


def payload(name):
    draw = zlib.crc32(name.encode())
    return hashlib.shake_128(name.encode()).digest(100_000 if draw % 997 == 0 else draw % 6000)


def chance(share):
    return random.random() < share


def batch(most):
    return [(name, payload(name)) for name in itertools.islice(names, random.randint(1, most))]


@contextmanager
def offering(items, *flows):
    offered = [name for name, _ in items]
    ledger.note("offered", flows, offered)
    try:
        yield
    except (Full, RolledBack):
        ledger.note("refused", flows, offered)
    else:
        ledger.note("accepted", flows, offered)


async def turns(pause_s, for_s=None):
    """The turns of one visit, which lasts up to 20 s unless told."""
    end = time.monotonic() + (for_s or random.uniform(0, 20))
    while not ended.is_set() and time.monotonic() < end:
        yield
        await asyncio.sleep(random.uniform(0, 2 * pause_s))


async def connect():
    urls = os.environ["MUSTER_URL"].split(",")
    while True:
        with suppress(Unreachable):
            return await aio.connect(",".join(random.sample(urls, len(urls))), reconnect=None)


async def visit_again_and_again(task):
    while not ended.is_set():
        async with await connect() as space:
            await task(space)


# Founding


async def found(space):
    for name in SUBSCRIPTIONS:
        await (await space.subscribe("news.>", name=name, durable=True, shared=True)).close()
    for destination in "orders", *map(Subscription, SUBSCRIPTIONS):
        await space.configure(destination, tries=2, max_size=BACKLOG)
    lasting = space.in_space("lasting")
    await lasting.write_many(("account", number, 0) for number in range(ACCOUNTS))
    items = [(name, payload(name)) for name in itertools.islice(names, STOCK)]
    with offering(items, "stock"):
        await lasting.write_many(("done", "stock", *item) for item in items)
    ended.set()


# Producers


async def has_room(space):
    return sum(await space.counts(...)) < BACKLOG


async def write_tuples(space):
    async for _ in turns(0.25):
        if await has_room(space):
            with offering(items := batch(40), "tuples"):
                await space.write_many(("done", "tuples", *item) for item in items)


async def write_jobs(space):
    async for _ in turns(0.5):
        if await has_room(space):
            options = {"priority": random.randrange(10), "delay": random.choice([0, 0, 1])}
            with offering(items := batch(15), "jobs"):
                await space.write_many(Tuple("job", *i, unique=i[0], **options) for i in items)


async def transfer(space):
    async for _ in turns(0.2):
        if not await has_room(space):
            continue
        amount, numbers = random.randrange(100), sorted(random.sample(range(ACCOUNTS), 2))
        async with space.transaction() as transaction:
            bank = transaction.in_space("lasting")
            with suppress(Timeout, RolledBack):
                for number, change in zip(numbers, [amount, -amount], strict=True):
                    *_, balance = await bank.take("account", number, int, timeout=1)
                    await bank.write("account", number, balance + change)
                if chance(0.9):
                    with offering(items := batch(1), "transfers"):
                        await transaction.write("done", "transfers", *items[0])
                        await transaction.commit()
            await transaction.rollback()


async def send_orders(space):
    async for _ in turns(0.25):
        ttl = random.choice([None, None, 0.05])
        if await has_room(space):
            with offering(items := batch(20), "orders"):
                await space.send_many("orders", [Message(item, ttl=ttl) for item in items])


async def publish(space):
    publisher, sent = next(names), 0
    async for _ in turns(0.25):
        if await has_room(space):
            with offering(items := batch(15), *SUBSCRIPTIONS):
                news = [
                    Message(i, {"by": publisher, "serial": n}) for n, i in enumerate(items, sent)
                ]
                await space.send_many(Topic(f"news.{publisher}"), news)
                sent += len(news)


async def litter(space):
    """Makes what only the node can clear away, each time under a new name."""
    async for _ in turns(0.5):
        name = next(names)
        own = space.in_space(name)
        async with own.watch("spark", name, ...), space.advertise(f"offers.{name}"):
            with suppress(OutcomeUnknown):
                sparks = [("spark", *item) for item in batch(10)]
                await own.write_many(Tuple(*s, ttl=1, transient=chance(0.5)) for s in sparks)
            with suppress(Timeout):
                await space.take("never", ANY, where=f"kind = '{name}'", timeout=0.05)
        await space.send(await space.temporary_queue(), name)


# Consumers


async def work(space):
    async for _ in turns(0.02):
        with suppress(Timeout, LeaseLost):
            job = await space.lease("job", str, bytes, timeout=1, term=2, tries=2, backoff=0.1)
            if chance(0.15):
                await job.release("it failed")
            elif chance(0.98):
                await job.write("done", "jobs", *job.tuple[1:])
                await job.finish()
            del job  # if it is still held, its lease runs out


async def relay(space, flow, attach, pause_s):
    async with space.transaction() as transaction:
        source = await attach(transaction)
        async for _ in turns(pause_s):
            with suppress(Timeout, RolledBack):
                messages = await source.receive_many(100, timeout=1)
                await transaction.write_many(("done", flow, *each.body) for each in messages)
                await (transaction.rollback() if chance(0.15) else transaction.commit())


def relay_queue(flow, queue, pause_s):
    return partial(relay, flow=flow, attach=lambda t: t.consume(queue), pause_s=pause_s)


def relay_subscription(name):
    options = {"name": name, "durable": True, "shared": True}
    return partial(relay, flow=name, attach=lambda t: t.subscribe("news.>", **options), pause_s=0.3)


async def revive(space):
    async for _ in turns(1):
        await space.retry("job", ...)


# The collector, which is never killed and never leaves


def note_collected(tuples):
    for _, flow, name, content in tuples:
        assert content == payload(name), f"{name} of {flow} has changed"
    for flow in {each[1] for each in tuples}:
        ledger.note("collected", [flow], [each[2] for each in tuples if each[1] == flow])


async def collect(space):
    async for _ in turns(0.1, for_s=float("inf")):
        with suppress(Timeout):
            note_collected(await space.take_many("done", ..., timeout=1))
    with suppress(Timeout):
        while True:
            note_collected(await space.in_space("lasting").take_many("done", ..., timeout=0))


async def listen(space):
    """A plain subscriber hears each publisher in order, and misses nothing without being told."""
    latest, unbroken = {}, set()
    async with space.subscribe("news.>") as news:
        async for _ in turns(0.3, for_s=float("inf")):
            with suppress(Timeout):
                messages = await news.receive_many(sys.maxsize, timeout=1)
                told = await news.missed() != 0  # of a gap before, among or after those
                for message in messages:
                    by, serial = message.properties["by"], message.properties["serial"]
                    step = serial - latest.get(by, -1)
                    excused = told or by not in unbroken
                    assert step == 1 or (step > 1 and excused), f"{by} went by {step} to {serial}"
                    latest[by] = serial
                    unbroken.add(by)
                if told:
                    unbroken.clear()
    assert latest, "the plain subscriber heard nothing"


ROLES = {
    "founder": [found],
    "producer": [write_tuples, write_jobs, transfer, send_orders, publish, litter],
    "consumer": [
        work,
        revive,
        relay_queue("orders", "orders", 0.3),
        *map(relay_subscription, SUBSCRIPTIONS),
        *(relay_queue(flow, f"DLQ.{flow}", 1) for flow in ["orders", *SUBSCRIPTIONS]),
    ],
    "collector": [collect, listen],
}


async def main():
    loop = asyncio.get_running_loop()
    loop.add_reader(sys.stdin, lambda: (loop.remove_reader(sys.stdin), ended.set()))
    await asyncio.gather(*map(visit_again_and_again, ROLES[role]))


random.seed(seed)
asyncio.run(main())
