"""A connection's temporary destinations, and the replies that come to one of them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Closed, Denied, Error, NotFound, unknown
from ..messages import TEMPORARY, Message, Queue, Topic, path
from ..session import MAX_FETCH, Op
from ..tuples import selection
from .consumer import acknowledging, receiving
from .link import CLOSED, Link
from .streams import Stream


class Mailbox(Stream):
    """Hands each reply to whoever waits for its correlation id, and discards the late ones."""

    def __init__(self, link: Link, space: str) -> None:
        self.queue = Queue(link.names.temporary())
        self._path = path("queue", self.queue.name, space)
        super().__init__(link, Op.ATTACH, self._path)
        self._askers: dict[asyncio.Future[Message | Error], str] = {}
        self._collecting: asyncio.Task[None] | None = None
        link.post(self._call, insist=False)
        link.dependents.add(self)
        link.loss_listeners.append(self._on_loss)

    @contextmanager
    def expecting(self, correlation_id: str) -> Iterator[asyncio.Future[Message | Error]]:
        if not self._collecting or self._collecting.done():
            self._collecting = self._link.loop.create_task(self._collect())
        asker = self._link.loop.create_future()
        self._askers[asker] = correlation_id
        try:
            yield asker
        finally:
            del self._askers[asker]

    async def _collect(self) -> None:
        try:
            while True:
                call = receiving(self._path, selection(None), MAX_FETCH)
                await self._link.call(call, None)
                tokens = [item.token for item in call.items]
                self._link.post(acknowledging(self._link, tokens), insist=False)
                replies = [Message._read(item) for item in call.items]
                by_id = {reply.correlation_id: reply for reply in reversed(replies)}
                for asker, wanted in self._askers.items():
                    if not asker.done() and wanted in by_id:
                        asker.set_result(by_id.pop(wanted))
        except Error as error:
            self._disappoint(error)

    def _disappoint(self, error: Error) -> None:
        for asker in self._askers:
            if not asker.done():
                asker.set_result(error)

    def _on_loss(self) -> None:
        self._disappoint(unknown("the connection was lost before the reply came"))

    def _shut(self) -> None:
        self._disappoint(Closed(CLOSED))
        super()._shut()


class Temporaries:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._made: dict[tuple[str, Queue | Topic], Stream | None] = {}
        self._mailboxes: dict[str, Mailbox] = {}

    async def queue(self, space: str) -> Queue:
        made = Queue(self._link.names.temporary())
        keeper = Stream(self._link, Op.ATTACH, path("queue", made.name, space))
        self._made[space, made] = await keeper._open()
        return made

    def topic(self, space: str) -> Topic:
        made = Topic(self._link.names.temporary())
        self._made[space, made] = None
        return made

    def mailbox(self, space: str) -> Mailbox:
        if space not in self._mailboxes or self._mailboxes[space].failure:
            self._mailboxes[space] = Mailbox(self._link, space)
        return self._mailboxes[space]

    def check(self, space: str, destination: Queue | Topic) -> None:
        """The node lets anybody receive from a temporary destination, so this is the only guard."""
        if not destination.name.startswith(TEMPORARY) or (space, destination) in self._made:
            return
        if self._link.names.is_own(destination.name):
            raise NotFound("there is no such temporary destination")
        raise Denied(
            "only the connection that made a temporary destination may receive from it or delete it"
        )

    async def delete(self, space: str, destination: Queue | Topic) -> None:
        self.check(space, destination)
        if keeper := self._made.pop((space, destination)):
            await keeper.close()
