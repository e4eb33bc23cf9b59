"""Receiving from queues and subscriptions."""

import math
import weakref
from collections.abc import AsyncIterator, Iterable
from typing import Any, Literal, TypeAlias

from ..errors import Closed, Error, Invalid, LeaseLost
from ..messages import Message
from ..session import Call, Effect, Op
from ..values import Duration, at_least_one, patience
from .handover import hand_over
from .jobs import BACKOFF, LEFT_EARLY, delay_ms, giving_back
from .link import Link, Waits, log
from .streams import Arrival, Gap, Stream, add_missed
from .writer import Pending

Ack: TypeAlias = Literal["auto", "client", "dups_ok"]

_TERM_MS = 2000
_USUAL = -1
_CLOSED = "the consumer has been closed"


def receiving(path: str, template: list[Any], limit: int) -> Call:
    arguments = [path, template, limit, False, 0, 0, _TERM_MS, _USUAL, _USUAL, True]
    return Call(Op.TAKE, *arguments, effect=Effect.LEASES)


def redeliver(link: Link, tokens: Iterable[int], reason: str, delay: int = 0) -> None:
    for token in tokens:
        link.post(Call.release(token, delay, reason))


def acknowledging(link: Link, tokens: list[int]) -> Call:
    """If it is refused, the messages must not stay held for as long as the connection lasts."""
    call = Call.step([], tokens)
    call.on_failure = lambda error: redeliver(link, tokens, str(error))
    return call


class Work:
    """What a transaction has done since it began."""

    def __init__(self) -> None:
        self.writes = Pending()
        self.holds: list[int] = []
        self.receipts: dict[int, None] = {}
        self.waits = Waits()
        self.consumers: list[Consumer] = []


class Consumer(Stream):
    """Receives from a queue or a subscription. A loop over it acknowledges after each pass."""

    def __init__(
        self, link: Link, attach: list[Any], template: list[Any], mode: Ack | Work
    ) -> None:
        if not isinstance(mode, Work) and mode not in ("auto", "client", "dups_ok"):
            raise Invalid(f'ack is "auto", "client" or "dups_ok", not {mode!r}')
        super().__init__(link, Op.ATTACH, *attach)
        self._path: str = attach[0]
        self._attach = attach
        self._template, self._mode = template, mode
        self._work = mode if isinstance(mode, Work) else None
        self._receipts: dict[int, None] = self._work.receipts if self._work else {}
        self._in_hand: dict[int, weakref.ref[_Loop]] = {}  # the loop that handles each token
        self._waits = Waits()
        self._missed: int | None = 0
        self._closed = False

    def _is_consuming(self, name: str) -> bool:
        queue = self._path.partition("\t")[0].removeprefix("$queue:")
        return not self._closed and name in (queue, *self._attach[1:2])

    def _on_start(self) -> None:
        if not self._path.startswith(("$queue:", "$durable:")) or ":$temp-" in self._path:
            super()._on_start()

    def _on_gap(self, missed: int | None) -> None:
        self._missed = add_missed(self._missed, missed)

    def _fail(self, error: Error) -> None:
        super()._fail(error)
        self._waits.interrupt(type(error), str(error))

    async def missed(self) -> int | None:
        """How many messages have been dropped since the last call, or None if that is unknown."""
        missed, self._missed = self._missed, 0
        return missed

    async def receive(self, timeout: Duration | None = None) -> Message:
        return (await self.receive_many(1, timeout))[0]

    async def receive_many(self, limit: int, timeout: Duration | None = None) -> list[Message]:
        """Waits for one message, and adds those that are ready, up to the limit."""
        return await self._receive(at_least_one(limit, "a limit"), timeout, self._mode == "auto")

    async def _receive(self, limit: int, timeout: Duration | None, final: bool) -> list[Message]:
        if self._closed:
            raise Closed(_CLOSED)
        if self._path.startswith("$topic:"):
            return await self._from_backlog(limit, self._link.loop.time() + patience(timeout))
        self._check()
        if self._mode == "dups_ok":
            self._acknowledge_soon([each for each in self._receipts if each not in self._in_hand])
        waits = [self._waits, self._work.waits] if self._work else [self._waits]
        call = await self._link.call(receiving(self._path, self._template, limit), timeout, *waits)
        tokens = [item.token for item in call.items]
        messages = [Message._read(item) for item in call.items]

        def undo() -> None:
            self._claim(tokens)
            self._link.abandon(call)

        if final:
            hand_over(undo=undo, keep=lambda: self._post_acknowledgement(tokens))
        else:
            self._receipts.update(dict.fromkeys(tokens))
            hand_over(undo=undo)
        return messages

    async def _from_backlog(self, limit: int, deadline: float) -> list[Message]:
        arrivals: list[Arrival] = []
        messages: list[Message] = []
        while not messages:
            await self._until_any(deadline)
            while self._backlog and len(messages) < limit:
                arrival = self._pop()
                assert not isinstance(arrival, Gap)
                message = Message._read(arrival.item)
                if self._link.loop.time() - arrival.time <= _lifetime(message):
                    arrivals.append(arrival)
                    messages.append(message)
        hand_over(undo=lambda: self._unpop(arrivals))
        return messages

    def _claim(self, tokens: Iterable[int]) -> list[int]:
        """Those that are still unsettled, which the caller is now to settle."""
        claimed = [token for token in dict.fromkeys(tokens) if token in self._receipts]
        for token in claimed:
            del self._receipts[token]
            self._in_hand.pop(token, None)
        return claimed

    def _choose(self, messages: tuple[Message, ...]) -> list[int]:
        self._link.check()
        if self._work:
            raise Invalid("in a transaction, messages are settled by commit and rollback")
        return self._claim([message._token for message in messages] or list(self._receipts))

    def _post_acknowledgement(self, tokens: list[int]) -> None:
        def on_failure(error: Error) -> None:
            log.warning("a message was not acknowledged, and will come again: %s", error)
            redeliver(self._link, tokens, str(error))

        call = Call.step([], tokens)
        call.on_failure = on_failure
        self._link.post(call, insist=False)

    def _acknowledge_soon(self, tokens: list[int]) -> None:
        if claimed := self._claim(tokens):
            self._post_acknowledgement(claimed)

    async def acknowledge(self, *messages: Message) -> None:
        """Acknowledges these, or with none given, all that this consumer has received."""
        if tokens := self._choose(messages):
            await self._link.call(acknowledging(self._link, tokens))

    async def recover(self) -> None:
        """Has all that is unacknowledged delivered again, in order and at once."""
        redeliver(self._link, self._choose(()), "recovered")

    async def release(
        self, message: Message, reason: str = "", *, delay: Duration | None = None
    ) -> None:
        """Counts a failed delivery. The message comes again after the back-off, or `delay`."""
        pause_ms = delay_ms(delay)
        call = Call.release(message._token, pause_ms, reason)
        if not (tokens := self._choose((message,))):
            raise LeaseLost("this consumer does not hold the message")
        call.on_failure = lambda _: redeliver(self._link, tokens, reason, pause_ms)
        await self._link.call(call)

    def __aiter__(self) -> AsyncIterator[Message]:
        redeliver(self._link, self._claim(self._left_in_hand()), LEFT_EARLY, BACKOFF)
        return _Loop(self)

    def _left_in_hand(self) -> list[int]:
        return [token for token, loop in self._in_hand.items() if loop() is None]

    def _stop(self) -> None:
        self._closed = True
        self._waits.interrupt(Closed, _CLOSED)
        redeliver(self._link, self._claim(list(self._in_hand)), LEFT_EARLY, BACKOFF)
        if self._mode == "dups_ok":
            self._acknowledge_soon(list(self._receipts))
        elif not self._work:
            redeliver(self._link, self._claim(list(self._receipts)), "its consumer was closed")

    def _shut(self) -> None:
        self._stop()
        super()._shut()

    async def close(self) -> None:
        """Has what is unacknowledged delivered again, unless a transaction is to settle it."""
        if self._work and self._receipts:
            self._stop()  # the commit lets go: a subscription may end with its last attachment
        else:
            await super().close()

    async def _end_block(self, error: BaseException | None) -> None:
        if error is not None and not self._work:
            for token in self._claim(list(self._receipts)):
                self._link.post(giving_back(token, error))
        await self.close()


class _Loop(AsyncIterator[Message]):
    """Each loop acknowledges only its own message, so several can share a consumer."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._token = consumer, 0

    async def __anext__(self) -> Message:
        consumer = self._consumer
        consumer._acknowledge_soon([self._token])
        [message] = await consumer._receive(1, None, final=False)
        if message._token and consumer._mode in ("auto", "dups_ok"):
            self._token = message._token
            consumer._in_hand[self._token] = weakref.ref(self)
        return message


def _lifetime(message: Message) -> float:
    """What a message had left when it was published, by the sender's clock alone."""
    start = message.delivery_time or message.timestamp
    return message.expiration - start if message.expiration and start else math.inf
