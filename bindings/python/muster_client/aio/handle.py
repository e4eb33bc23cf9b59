"""The calls that a space and a transaction have in common."""

import copy
from contextlib import suppress
from typing import Any, Self

from ..errors import Invalid, Timeout
from ..messages import Queue, Topic, check_space, of_type, path, topic_name
from ..session import MAX_FETCH, Call, Op
from ..tuples import Counts, Item, Named, Tuple, selection, selector, template
from ..values import Duration, at_least_one
from .consumer import Ack, Consumer, Work
from .handover import Closing, opening
from .link import Link
from .temporary import Temporaries
from .writer import Writer


class Handle(Writer, Closing):
    _work: Work | None = None

    def __init__(self, link: Link, name: str, temporaries: Temporaries) -> None:
        super().__init__(link, name)
        self._temporaries = temporaries

    def in_space(self, name: str) -> Self:
        """The same connection or transaction, in another named space."""
        other = copy.copy(self)
        other._name = check_space(name)
        return other

    async def _take(self, pattern: list[Any], limit: int, timeout: Duration | None) -> list[Tuple]:
        raise NotImplementedError

    async def _list(
        self, space: str, pattern: list[Any], limit: int | None, dead: bool = False
    ) -> list[Item]:
        items: list[Item] = []
        after = end = 0
        with suppress(Timeout):
            while limit is None or len(items) < at_least_one(limit, "a limit"):
                wanted = MAX_FETCH if limit is None else limit - len(items)
                page = await self._link.call(
                    Call(Op.READ, space, pattern, wanted, dead, after, end)
                )
                items += page.items
                after, end = items[-1].place, page.value
        return items

    async def read(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        **more: Any,
    ) -> Tuple:
        """Waits for a match, and leaves it in the space."""
        call = Call(Op.READ, self._name, template(fields, named, more, where), 1)
        return (await self._link.call(call, timeout)).items[0].as_tuple()

    async def read_all(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        limit: int | None = None,
        **more: Any,
    ) -> list[Tuple]:
        """The matches that are ready now, in order."""
        items = await self._list(self._name, template(fields, named, more, where), limit)
        return [item.as_tuple() for item in items]

    async def take(
        self,
        /,
        *fields: Any,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        **more: Any,
    ) -> Tuple:
        """Waits for a match, and removes it."""
        return (await self._take(template(fields, named, more, where), 1, timeout))[0]

    async def take_many(
        self,
        /,
        *fields: Any,
        limit: int = MAX_FETCH,
        named: Named = None,
        where: str | None = None,
        timeout: Duration | None = None,
        **more: Any,
    ) -> list[Tuple]:
        """Waits for one match, and adds those that are ready: up to the limit, or about 1 MiB."""
        pattern = template(fields, named, more, where)
        return await self._take(pattern, at_least_one(limit, "a limit"), timeout)

    async def count(
        self, /, *fields: Any, named: Named = None, where: str | None = None, **more: Any
    ) -> int:
        """How many matches are ready."""
        return (await self.counts(*fields, named=named, where=where, **more)).ready

    async def counts(
        self, /, *fields: Any, named: Named = None, where: str | None = None, **more: Any
    ) -> Counts:
        """How many matches are in each state."""
        call = Call(Op.COUNT, self._name, template(fields, named, more, where))
        return Counts(*(await self._link.call(call)).value[:4])

    async def _attach(self, attach: list[Any], where: str, ack: Ack) -> Consumer:
        if self._work and ack != "auto":
            raise Invalid("in a transaction, the commit acknowledges")
        consumer = await Consumer(self._link, attach, selection(where), self._work or ack)._open()
        if self._work:
            self._work.consumers.append(consumer)
        return consumer

    @opening
    async def consume(
        self,
        queue: str | Queue,
        *,
        where: str | None = None,
        type: str | None = None,
        ack: Ack = "auto",
    ) -> Consumer:
        """A consumer of the queue's messages that match a selector, and a type or its subtypes."""
        name = queue.name if isinstance(queue, Queue) else queue
        source = path("queue", name, self._name)
        self._temporaries.check(self._name, Queue(name))
        if where:  # so that a mistake in it is told now
            await self._list(source, selection(where), 1)
        return await self._attach([source], of_type(type, selector(where)), ack)

    @opening
    async def subscribe(
        self,
        topic: str | Topic,
        *,
        where: str | None = None,
        type: str | None = None,
        name: str | None = None,
        durable: bool = False,
        shared: bool = False,
        no_local: bool = False,
        ack: Ack = "auto",
    ) -> Consumer:
        """A consumer of a topic, which may have wildcards. It gets all that is published later."""
        pattern = topic_name(topic)
        self._temporaries.check(self._name, Topic(pattern))
        names = self._link.names
        if (name is not None) != (durable or shared):
            raise Invalid("a subscription has a name if, and only if, it is durable or shared")
        if no_local and durable and not names.has_client_id:
            raise Invalid("a durable subscription needs a client id to be no-local")
        if name is not None:
            source = path("durable" if durable else "shared", names.subscription(name), self._name)
        elif self._work or ack == "client":
            source = path("shared", names.temporary(), self._name)
        else:
            source = path("topic", pattern, self._name)
        origin = names.origin if no_local else ""
        return await self._attach([source, pattern, selector(where), type, origin, shared], "", ack)
