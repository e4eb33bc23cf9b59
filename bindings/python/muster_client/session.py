"""The client's side of docs/internals/protocol.md, with no I/O or clock: bytes in, and bytes out.

It sees that each change takes effect once however often the connection is lost, and that what a
take got for a caller who has gone is given back.
"""

import math
import struct
from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum, IntEnum, auto
from typing import Any, Self

from .errors import Error, Full, Invalid, LeaseLost, ProtocolError, refusal, unknown
from .tuples import Item, Write
from .values import pack, pack_array, unpack

VERSION = 1
MAX_STEP_BYTES = 64 << 20
MAX_FETCH = 4096
_MAX_FRAME_BYTES = MAX_STEP_BYTES + 1024
_MAX_REASON_BYTES = 4096
_MAX_IN_FLIGHT = 65536
_LENGTH = struct.Struct(">BI")
_HEAD = struct.Struct(">BHBBQBq")  # the msgpack of an array's size, operation, number and timeout
_GREETING, _ANSWER, _REFUSAL, _EVENT, _HEARTBEAT = range(5)
_FORGOTTEN = "the connection was lost, and the node has since forgotten this client"
_TRANSIENTS_LOST = "the node restarted, and lost what was transient"


class Op(IntEnum):
    HELLO, BYE, CONFIRM, CANCEL, RETURN, WRITE, READ, TAKE, RETRY, COUNT, WAIT, WATCH = range(12)
    RENEW, RELEASE, PUT_BACK, STATS, ATTACH, CONFIGURE, PURGE, DELETE = range(13, 21)
    SEND_BACK, LIST, AUDIENCE = range(21, 24)
    SPACES, CLIENTS = range(25, 27)


class Effect(Enum):
    """What a request does, which decides its fate when its caller or its connection is lost."""

    LOOKS = auto()
    STREAMS = auto()  # events follow the answer
    TIES = auto()  # a take whose holds end with the connection
    LEASES = auto()
    REMOVES = auto()  # a plain take, which Return undoes until it is confirmed
    UNDOES = auto()  # Return and Put back, which are safe to repeat
    CHANGES = auto()
    FLEETS = auto()  # a write of only transient tuples
    FLEETS_AND_FINISHES = auto()


_CHANGING = {Effect.CHANGES, Effect.FLEETS, Effect.FLEETS_AND_FINISHES}
_ONCE_ONLY = {*_CHANGING, Effect.REMOVES}
_REMEMBERED = {*_ONCE_ONLY, Effect.LEASES}
_GOING_AHEAD = {*_CHANGING, Effect.UNDOES}


def _ignore(*_: object) -> None:
    pass


class Call:
    """A request, and what has become of it."""

    def __init__(self, op: Op, *arguments: Any, effect: Effect = Effect.LOOKS) -> None:
        self.op, self.effect = op, effect
        self.arguments = [pack(argument) for argument in arguments]
        self.deadline: float | None = None  # None only looks
        self.insists = False  # it is tried again for as long as the node has no room for it
        self.on_answer: Callable[[], None] = _ignore
        self.on_failure: Callable[[Error], None] = _ignore
        self.on_event: Callable[[int, Any, int], None] = _ignore  # kind, item and size

        self.number = 0
        self.sent = self.in_flight = self.answered = self.abandoned = self.outlived = False
        self.value: Any = None
        self.items: list[Item] = []

    @classmethod
    def step(cls, writes: Sequence[Write], tokens: Sequence[int] = ()) -> Self:
        effect = Effect.CHANGES
        if writes and all(write.transient for write in writes):
            effect = Effect.FLEETS_AND_FINISHES if tokens else Effect.FLEETS
        call = cls(Op.WRITE, effect=effect)
        call.arguments = [pack_array([write.packed for write in writes]), pack(list(tokens))]
        return call

    @classmethod
    def put_back(cls, tokens: Sequence[int]) -> Self:
        return cls(Op.PUT_BACK, list(tokens), effect=Effect.UNDOES)

    @classmethod
    def release(cls, token: int, delay_ms: int, reason: str) -> Self:
        fitting = reason.encode(errors="backslashreplace")[:_MAX_REASON_BYTES].decode(
            errors="ignore"
        )
        return cls(Op.RELEASE, token, delay_ms, fitting, effect=Effect.CHANGES)

    @property
    def goes_ahead(self) -> bool:
        """Whether it runs even though its caller has gone."""
        return self.effect in _GOING_AHEAD


class Session:
    def __init__(self, promised_ms: int) -> None:
        self.greeted = self.ready = False
        self.heartbeat_ms = self._promised_ms = promised_ms
        self._id = self._start = self._shift = self._last_number = 0
        self._calls: dict[int, Call] = {}  # all that may not be confirmed yet, in order
        self._unsent: deque[Call] = deque()
        self._debts: list[Call] = []
        self._retired: list[int] = []
        self._in_flight = 0
        self._input = bytearray()
        self._output: list[bytes] = []

    @property
    def is_streaming(self) -> bool:
        return any(call.effect is Effect.STREAMS for call in self._calls.values())

    @property
    def is_quiet(self) -> bool:
        return not self._unsent and not self._in_flight

    @property
    def has_stake(self) -> bool:
        """Whether leaving now could lose a change or a tuple. Leases run out by themselves."""
        return any(
            call.op is Op.RETURN or (call.effect in _CHANGING and not call.insists)
            for call in self._calls.values()
        )

    def submit(self, call: Call) -> None:
        if sum(map(len, call.arguments)) > MAX_STEP_BYTES:
            raise Invalid("one request takes at most 64 MiB")
        self._last_number = call.number = self._last_number + 1
        self._calls[call.number] = call
        self._unsent.append(call)

    def retire(self, call: Call) -> None:
        """Lets the node forget the answer. A plain take waits for this, and is then final."""
        if self._calls.pop(call.number, None) and call.sent and call.effect in _REMEMBERED:
            self._retired.append(call.number)

    def abandon(self, call: Call) -> None:
        """The caller has gone: a wait or a stream ends, and whatever was taken goes back."""
        if call.abandoned or call.goes_ahead:
            return
        call.abandoned = True
        if call.in_flight:
            if call.deadline is not None or call.effect is Effect.STREAMS:
                self._send(Op.CANCEL, call.number)
        elif call.answered and call.effect is not Effect.STREAMS:
            self._give_back(call)
        elif call.number in self._calls:
            self._unsent.remove(call)
            self._requeue(call)

    def _give_back(self, call: Call) -> None:
        if call.effect is Effect.REMOVES:
            call.op, call.effect, call.arguments = Op.RETURN, Effect.UNDOES, []
            call.answered, call.insists = False, True
            self._unsent.append(call)
        elif tokens := [item.token for item in call.items if item.token]:
            undo = Call.put_back(tokens)
            undo.insists = True
            self.submit(undo)

    def _requeue(self, call: Call) -> None:
        """An abandoned lease is asked for again, since only its answer has the tokens."""
        if not call.abandoned or call.goes_ahead or (call.sent and call.effect is Effect.LEASES):
            self._unsent.append(call)
        elif call.sent and call.effect is Effect.REMOVES:
            self._give_back(call)
        else:
            self.retire(call)

    def connect(self) -> None:
        """The hello does not wait for the greeting, which a node with a key would never send."""
        self._send(Op.HELLO, 0, VERSION, self._id, self._shift, self._promised_ms)

    def disconnect(self) -> None:
        self.greeted = self.ready = False
        self.heartbeat_ms, self._in_flight = self._promised_ms, 0
        for leftovers in (self._input, self._output, self._unsent, self._debts):
            leftovers.clear()
        for call in list(self._calls.values()):
            call.in_flight = False
            if not call.answered or call.effect is Effect.STREAMS:
                self._requeue(call)

    def give_up(self, cause: Error) -> None:
        """Fails the open calls, but for streams that have begun. There is no connection."""
        self._shift += 1
        calls, self._unsent = self._unsent, deque()
        for call in calls:
            if call.answered or call.op is Op.RETURN:
                self._unsent.append(call)
            elif call.sent and call.effect is Effect.REMOVES:
                call.abandoned = True  # so it still goes back, should the node come back
                self._give_back(call)
                call.on_failure(unknown(cause))
            elif call.sent and call.effect in _ONCE_ONLY:
                self._fail(call, unknown(cause))
            else:
                self._fail(call, refusal(cause.status, f"{cause}; nothing was changed"))

    def beat(self) -> None:
        self._send(Op.CONFIRM, 0, 0)
        self._unsent += self._debts
        self._debts.clear()

    def leave(self) -> None:
        self._send(Op.BYE, 0)

    def output(self, now: float) -> bytes:
        if self.ready:
            self._confirm_retired()
            while self._unsent and self._in_flight < _MAX_IN_FLIGHT:
                self._send_call(self._unsent.popleft(), now)
        data = b"".join(self._output)
        self._output.clear()
        return data

    def _frame(self, op: Op, number: int, timeout_ms: int, arguments: list[bytes]) -> None:
        head = _HEAD.pack(0xDC, 3 + len(arguments), op, 0xCF, number, 0xD3, timeout_ms)
        size = len(head) + sum(map(len, arguments))
        self._output += [_LENGTH.pack(0xCE, size), head, *arguments]

    def _send(self, op: Op, number: int, *arguments: int) -> None:
        self._frame(op, number, 0, [pack(argument) for argument in arguments])

    def _send_call(self, call: Call, now: float) -> None:
        if call.deadline is None or call.abandoned:
            timeout_ms = 0
        elif call.deadline == math.inf:
            timeout_ms = -1
        else:
            timeout_ms = max(math.ceil((call.deadline - now) * 1000), 0)
        self._frame(call.op, call.number, timeout_ms, call.arguments)
        call.sent = call.in_flight = True
        self._in_flight += 1

    def _confirm_retired(self) -> None:
        numbers, self._retired = sorted(self._retired), []
        first = 0
        for at, number in enumerate(numbers, 1):
            if at == len(numbers) or numbers[at] != number + 1:
                self._send(Op.CONFIRM, numbers[first], number)
                first = at

    def receive(self, data: bytes) -> None:
        """An Error from here is the end of the connection."""
        self._input += data
        while len(self._input) >= _LENGTH.size:
            mark, size = _LENGTH.unpack_from(self._input)
            if mark != 0xCE or size > _MAX_FRAME_BYTES:
                raise ProtocolError("the other side is not a Muster node")
            end = _LENGTH.size + size
            if len(self._input) < end:
                return
            frame = self._input[_LENGTH.size : end]
            del self._input[:end]
            try:
                self._dispatch(size, *unpack(frame)[:4])
            except Error:
                raise
            except (ValueError, TypeError, LookupError) as error:
                raise ProtocolError(f"the node sent a bad frame: {error}") from error

    def _dispatch(
        self, size: int, kind: int, number: int = 0, value: Any = None, more: Any = None
    ) -> None:
        if not number:
            self._on_connection_frame(kind, value, more)
            return
        call = self._calls.get(number)
        if call is None or not call.in_flight or kind not in (_ANSWER, _REFUSAL, _EVENT):
            raise ProtocolError("the node sent a frame that makes no sense here")
        if kind == _ANSWER:
            self._on_answer(call, value or 0, [Item.read(item) for item in more or ()])
        elif kind == _REFUSAL:
            self._on_refusal(call, refusal(value, more))
        elif not call.abandoned:
            call.on_event(value or 0, more, size)

    def _on_connection_frame(self, kind: int, value: Any, more: Any) -> None:
        if kind == _REFUSAL:
            raise refusal(value, more)
        if kind == _GREETING and not self.greeted:
            self.greeted = True
        elif kind == _HEARTBEAT and value > 0:
            self.heartbeat_ms = min(value, self._promised_ms)
        elif kind == _ANSWER and self.greeted and not self.ready and value:
            self._on_welcome(value, more)
        else:
            raise ProtocolError("the node sent a frame that makes no sense here")

    def _on_welcome(self, client_id: int, start: int) -> None:
        known, restarted = client_id == self._id, start != self._start
        self._id, self._start, self.ready = client_id, start, True
        self._retired.clear()
        first = 1  # confirmations may have been lost, so all that is not open is confirmed
        for number in [*self._calls, self._last_number + 1] if known else []:
            if first < number:
                self._send(Op.CONFIRM, first, number - 1)
            first = number + 1

        calls, self._unsent = self._unsent, deque()
        for call in calls:
            call.outlived |= call.sent and restarted
            if call.sent and not known and call.effect in _ONCE_ONLY:
                self._fail(call, unknown(_FORGOTTEN))
            elif call.outlived and call.effect is Effect.FLEETS:
                self._fail(call, unknown(_TRANSIENTS_LOST))
            else:
                self._unsent.append(call)

    def _land(self, call: Call) -> None:
        call.in_flight = False
        self._in_flight -= 1

    def _on_answer(self, call: Call, value: Any, items: list[Item]) -> None:
        call.answered, call.value, call.items = True, value, items
        if call.effect is not Effect.STREAMS:
            self._land(call)
            if call.effect is not Effect.REMOVES:
                self.retire(call)
        if not call.abandoned:
            call.on_answer()
        elif call.effect is not Effect.STREAMS:
            self._give_back(call)

    def _on_refusal(self, call: Call, error: Error) -> None:
        self._land(call)
        lost = call.outlived and isinstance(error, LeaseLost)
        if call.insists and isinstance(error, Full):
            self._debts.append(call)
        elif lost and call.effect is Effect.FLEETS_AND_FINISHES:
            self._fail(call, unknown(_TRANSIENTS_LOST))
        else:
            self._fail(call, error)

    def _fail(self, call: Call, error: Error) -> None:
        self.retire(call)
        call.on_failure(error)
