"""A connection, and all that can be done through it outside a transaction."""

import asyncio
import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..addresses import addresses, tls_context
from ..errors import Busy, Error, Invalid, Timeout
from ..messages import (
    TEMPORARY,
    Message,
    Names,
    Queue,
    Subscription,
    Topic,
    check_space,
    path,
    stamp,
    topic_name,
)
from ..session import MAX_FETCH, Call, Effect, Op
from ..tuples import Counts, Named, Tuple, Write, selection, template
from ..values import Duration, at_least_one, milliseconds, patience, positive_milliseconds
from .consumer import Consumer
from .handle import Handle
from .handover import hand_over, opening
from .jobs import Job, Jobs, Lessor
from .link import Link
from .streams import Advertisement, Watcher
from .temporary import Temporaries
from .transaction import Transaction
from .writer import as_destination, compose


class Space(Handle):
    """A named space on a node. Closing any space of a connection closes the connection."""

    async def close(self) -> None:
        """Ends the waits, gives back what is held, and completes the changes under way."""
        await self._link.close()

    async def _write(self, writes: list[Write]) -> int:
        return int((await self._link.call(Call.step(writes))).value)

    async def _take(self, pattern: list[Any], limit: int, timeout: Duration | None) -> list[Tuple]:
        call = Call(Op.TAKE, self._name, pattern, limit, effect=Effect.REMOVES)
        await self._link.call(call, timeout)
        tuples = [item.as_tuple() for item in call.items]
        hand_over(keep=lambda: self._link.retire(call), undo=lambda: self._link.abandon(call))
        return tuples

    async def _change(self, op: Op, *arguments: Any) -> Call:
        return await self._link.call(Call(op, *arguments, effect=Effect.CHANGES))

    def transaction(self) -> Transaction:
        return Transaction(self._link, self._name, self._temporaries)

    # Leases

    @opening
    async def lease(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        term: Duration = 10,
        tries: int = 5,
        backoff: Duration = 1,
        **more: Any,
    ) -> Job:
        """Waits for a match and holds it. Should this process die, it returns within the term."""
        pattern = template(fields, named, more, where)
        return await Lessor(self._link, self._name, pattern, timeout, term, tries, backoff).lease()

    def jobs(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        term: Duration = 10,
        tries: int = 5,
        backoff: Duration = 1,
        **more: Any,
    ) -> Jobs:
        """Leases one match after another, until none has come for the timeout."""
        pattern = template(fields, named, more, where)
        return Jobs(Lessor(self._link, self._name, pattern, timeout, term, tries, backoff))

    async def wait(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        **more: Any,
    ) -> int:
        """Waits until no match is ready, held or delayed, and returns how many are dead."""
        call = Call(Op.WAIT, self._name, template(fields, named, more, where))
        return Counts(*(await self._link.call(call, timeout)).value[:4]).dead

    async def dead(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        limit: int | None = None,
        **more: Any,
    ) -> list[Tuple]:
        """The matches that have run out of tries, each with its `reason`."""
        items = await self._list(self._name, template(fields, named, more, where), limit, dead=True)
        return [item.as_tuple() for item in items]

    async def _change_dead(self, op: Op, pattern: list[Any]) -> int:
        count = after = end = 0
        with suppress(Timeout):
            while True:
                page = await self._change(op, self._name, pattern, MAX_FETCH, True, after, end)
                count, after, end = count + len(page.items), page.items[-1].place, page.value
        return count

    async def retry(
        self, /, *fields: Any, named: Named = None, where: str | None = None, **more: Any
    ) -> int:
        """Makes the dead matches ready again, and counts them."""
        return await self._change_dead(Op.RETRY, template(fields, named, more, where))

    async def purge_dead(
        self, /, *fields: Any, named: Named = None, where: str | None = None, **more: Any
    ) -> int:
        """Removes the dead matches, and counts them."""
        return await self._change_dead(Op.TAKE, template(fields, named, more, where))

    @opening
    async def watch(
        self, /, *fields: Any, named: Named = None, where: str | None = None, **more: Any
    ) -> Watcher:
        """Returns once the node has begun to tell of matches."""
        pattern = template(fields, named, more, where)
        return await Watcher(self._link, Op.WATCH, self._name, pattern)._open()

    # Messages

    async def request(
        self,
        to: str | Queue | Topic,
        body: Any = None,
        /,
        *,
        timeout: Duration | None = None,
        properties: Named = None,
        **more: Any,
    ) -> Message:
        """Sends as `send` does, and waits for the reply."""
        self._link.check()
        deadline = self._link.loop.time() + patience(timeout)
        mailbox, message_id = self._temporaries.mailbox(self._name), self._link.names.message_id()
        message = replace(compose(body, properties, more), reply_to=mailbox.queue)
        write = stamp(message, message_id, as_destination(to), self._name)
        with mailbox.expecting(message.correlation_id or message_id) as reply:
            await self._write([write])
            left = None if deadline == math.inf else deadline - self._link.loop.time()
            await asyncio.wait([reply], timeout=left)
        if not reply.done():
            raise Timeout("no reply before the timeout")
        if isinstance(outcome := reply.result(), Error):
            raise outcome
        return outcome

    async def temporary_queue(self) -> Queue:
        """Only this connection can receive from it. It lasts until `delete` or `close`."""
        return await self._temporaries.queue(self._name)

    async def temporary_topic(self) -> Topic:
        """Only this connection can subscribe to it."""
        return self._temporaries.topic(self._name)

    @opening
    async def advertise(
        self, topic: str | Topic, *, type: str | None = None, about: str = ""
    ) -> Advertisement:
        """Lists this client among the destinations, as a publisher on the topic."""
        name = topic_name(topic)
        attach = [path("advert", name, self._name), name, "", type, "", False, about]
        return await Advertisement(self._link, Op.ATTACH, *attach)._open()

    async def subscribers(self, topic: str | Topic) -> int:
        """How many subscriptions cover the topic, whatever their selectors and types."""
        return int((await self._link.call(Call(Op.AUDIENCE, self._name, topic_name(topic)))).value)

    # Administration

    def _path(self, destination: str | Queue | Subscription | Topic) -> str:
        if isinstance(destination, Topic):
            raise Invalid("a topic keeps no messages; name a queue or a durable subscription")
        if isinstance(destination, Subscription):
            return path("durable", self._link.names.subscription(destination.name), self._name)
        name = destination.name if isinstance(destination, Queue) else destination
        return path("queue", name, self._name)

    async def browse(
        self,
        destination: str | Queue | Subscription,
        *,
        where: str | None = None,
        limit: int | None = None,
    ) -> list[Message]:
        """The messages that are ready now, in order. They stay where they are."""
        items = await self._list(self._path(destination), selection(where), limit)
        return [Message._read(item) for item in items]

    async def configure(
        self,
        destination: str | Queue | Subscription,
        *,
        tries: int | None = None,
        backoff: Duration | None = None,
        max_size: float | None = None,
    ) -> None:
        """Changes the settings that are given. A `max_size` of `math.inf` lifts the limit."""
        size = -1 if max_size == math.inf else max_size
        await self._change(
            Op.CONFIGURE,
            self._path(destination),
            0 if tries is None else at_least_one(tries, "tries"),
            0 if backoff is None else milliseconds(backoff, "a back-off") or -1,
            size if max_size in (None, math.inf) else at_least_one(size, "max_size"),
        )

    async def purge(self, destination: str | Queue | Subscription) -> int:
        """Removes the messages that nobody holds, and counts them."""
        return int((await self._change(Op.PURGE, self._path(destination))).value)

    async def delete(self, destination: str | Queue | Subscription | Topic) -> None:
        """Removes one that has no consumer, with its messages. A topic must be temporary."""
        target = Queue(destination) if isinstance(destination, str) else destination
        if isinstance(target, Subscription) or not target.name.startswith(TEMPORARY):
            await self._change(Op.DELETE, self._path(target))
            return
        for each in self._link.dependents:
            if isinstance(each, Consumer) and each._is_consuming(target.name):
                raise Busy("the temporary destination has a consumer")
        await self._temporaries.delete(self._name, target)

    async def unsubscribe(self, name: str) -> None:
        """Deletes a durable subscription."""
        await self.delete(Subscription(name))

    async def send_back(self, queue: str | Queue, *, where: str | None = None) -> int:
        """Moves dead letters, as from "DLQ.orders", to where they came from, and counts them."""
        return int((await self._change(Op.SEND_BACK, self._path(queue), selection(where))).value)

    async def _listing(self, op: Op, *arguments: Any) -> list[dict[str, Any]]:
        listing, after = [], 0
        with suppress(Timeout):
            while True:
                page = await self._link.call(Call(op, *arguments, after))
                listing += [item.content[-1] for item in page.items]
                after = page.items[-1].place
        return listing

    async def destinations(self) -> list[dict[str, Any]]:
        """The queues, subscriptions, subscribed topics and advertisements."""
        return await self._listing(Op.LIST, self._name)

    async def spaces(self) -> list[dict[str, Any]]:
        """The spaces that have tuples, with how many are in each state."""
        return await self._listing(Op.SPACES)

    async def clients(self) -> list[dict[str, Any]]:
        """The clients that are connected to any node."""
        return await self._listing(Op.CLIENTS)

    async def stats(self) -> dict[str, Any]:
        """The statistics of the node that this connection has reached."""
        return (await self._link.call(Call(Op.STATS))).items[0].as_tuple().named


@opening
async def connect(
    url: str | None = None,
    *,
    space: str | None = None,
    key_file: str | os.PathLike[str] | None = None,
    client_id: str | None = None,
    reconnect: Duration | None = 30,
    heartbeat: Duration = 5,
) -> Space:
    """Connects to the first node that answers.

    `url` is one or more of unix:PATH and tcp://HOST:PORT, with commas between. Without it, the
    address is $MUSTER_URL, or else this user's default socket. Unless given, `space` is
    $MUSTER_SPACE or "default", and `key_file` is $MUSTER_KEY_FILE; "" is no key. A lost connection
    is tried for `reconnect`, or for ever if None.
    """
    name = check_space(os.environ.get("MUSTER_SPACE") or "default" if space is None else space)
    link = Link(
        addresses(url),
        tls_context(key_file),
        Names(client_id),
        patience(reconnect, "reconnect"),
        max(positive_milliseconds(heartbeat, "a heartbeat"), 50),
    )
    await link.open()
    return Space(link, name, Temporaries(link))
