"""The calls that write. A space makes them at once; a job or a transaction saves them up."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

from ..errors import Invalid
from ..messages import Message, Queue, Topic, several, stamp, topic_name
from ..session import MAX_STEP_BYTES
from ..tuples import DEFAULT_PRIORITY, Named, Tuple, Write, gather
from ..values import Duration
from .link import Link

_HEADERS = (
    "priority",
    "ttl",
    "delay",
    "transient",
    "type",
    "correlation_id",
    "reply_to",
    "textual",
)


class Pending:
    """The writes of a step that is yet to be made."""

    def __init__(self) -> None:
        self._writes: list[Write] = []
        self._size = 0

    def add(self, writes: list[Write]) -> int:
        size = self._size + sum(len(write.packed) for write in writes)
        if size > MAX_STEP_BYTES:
            raise Invalid("one step writes at most 64 MiB")
        self._writes += writes
        self._size = size
        return len(writes)

    def absorb(self, other: Self) -> None:
        """If they do not fit, the other keeps its writes."""
        self.add(other._writes)
        other.drain()

    def drain(self) -> list[Write]:
        writes, self._writes, self._size = self._writes, [], 0
        return writes


def as_destination(to: str | Queue | Topic) -> Queue | Topic:
    if not isinstance(to, str | Queue | Topic):
        raise Invalid(f"a message goes to a queue or a topic, not to {to!r}")
    return Queue(to) if isinstance(to, str) else to


def compose(body: Any, properties: Named, keywords: dict[str, Any]) -> Message:
    """Keywords that name a message's headers set those, and the others are properties."""
    headers = {name: keywords.pop(name) for name in _HEADERS if name in keywords}
    if not isinstance(body, Message):
        return Message(body, gather(properties, keywords, "properties"), **headers)
    added = gather(properties, keywords, "properties")
    return replace(body, properties=body.properties | added, **headers)


class Writer:
    def __init__(self, link: Link, name: str) -> None:
        self._link, self._name = link, name

    async def _write(self, writes: list[Write]) -> int:
        raise NotImplementedError

    async def write(
        self,
        /,
        *fields: Any,
        named: Named = None,
        priority: int = DEFAULT_PRIORITY,
        ttl: Duration | None = None,
        delay: Duration = 0,
        unique: str | None = None,
        transient: bool = False,
        **more: Any,
    ) -> bool:
        """Writes a tuple. False if it was skipped, because a tuple has its `unique` key."""
        made = Tuple(
            *fields,
            named=gather(named, more),
            priority=priority,
            ttl=ttl,
            delay=delay,
            unique=unique,
            transient=transient,
        )
        return bool(await self._write([Write.of(self._name, made)]))

    async def write_many(self, tuples: Iterable[Sequence[Any]]) -> int:
        """Writes all or none, and counts them. Each is a `Tuple`, or a tuple or list of fields."""
        writes = []
        for each in tuples:
            if not isinstance(each, tuple | list):
                raise Invalid(f"write_many takes tuples, not a {type(each).__name__}")
            writes.append(Write.of(self._name, each if isinstance(each, Tuple) else Tuple(*each)))
        return await self._write(writes)

    async def send_many(self, to: str | Queue | Topic, messages: Iterable[Any]) -> list[str]:
        """Sends all or none, and returns their ids. Each is a `Message`, or only a body."""
        destination, ids, writes = as_destination(to), [], []
        for each in several(messages):
            ids.append(self._link.names.message_id())
            message = each if isinstance(each, Message) else Message(each)
            writes.append(stamp(message, ids[-1], destination, self._name))
        await self._write(writes)
        return ids

    async def send(
        self, to: str | Queue | Topic, body: Any = None, /, *, properties: Named = None, **more: Any
    ) -> str:
        """Sends a body or a `Message` to a queue, and returns its id.

        The keywords priority, ttl, delay, transient, type, correlation_id, reply_to and textual
        set its headers. Any other is a property.
        """
        return (await self.send_many(to, [compose(body, properties, more)]))[0]

    async def publish(
        self, topic: str | Topic, body: Any = None, /, *, properties: Named = None, **more: Any
    ) -> str:
        """Does for a topic what `send` does for a queue."""
        return await self.send(Topic(topic_name(topic)), compose(body, properties, more))

    async def reply(
        self, request: Message, body: Any = None, /, *, properties: Named = None, **more: Any
    ) -> str:
        """Sends to the request's `reply_to`, with the correlation id that its sender awaits."""
        if request.reply_to is None:
            raise Invalid("the request has no reply-to")
        message = compose(body, properties, more)
        message.correlation_id = request.correlation_id or request.id
        return await self.send(request.reply_to, message)
