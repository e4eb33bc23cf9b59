"""The blocking client. Each call has the signature and the meaning of its namesake in `aio`."""

from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from . import aio
from .aio import handle, handover, writer
from .errors import Closed
from .messages import Message, Queue, Topic, several
from .portal import Portal
from .tuples import Event, Tuple

P = ParamSpec("P")
R = TypeVar("R")
W = TypeVar("W")
Inner = TypeVar("Inner", bound=handover.Block)
Closable = TypeVar("Closable", bound=handover.Closing)
Handle = TypeVar("Handle", bound=handle.Handle)


class _Face(Generic[Inner]):
    def __init__(self, portal: Portal, inner: Inner) -> None:
        self._portal, self._inner = portal, inner

    def _iterate(self, source: AsyncIterable[R], wrap: Callable[[R], W]) -> Iterator[W]:
        async def begin() -> AsyncIterator[R]:
            return aiter(source)

        items = self._portal.run(begin, _same)
        with suppress(StopAsyncIteration):
            while True:
                yield self._portal.run(items.__anext__, wrap)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        try:
            self._portal.run(partial(self._inner._end_block, error), _same)
        except Closed:
            if error is None and isinstance(self, Job | Transaction):
                raise


def _same(result: R) -> R:
    return result


def _wrapped(
    face: Callable[[Portal, R], W], method: Callable[Concatenate[Any, P], Awaitable[R]]
) -> Callable[Concatenate[_Face[Any], P], W]:
    @wraps(method)
    def call(self: _Face[Any], /, *args: P.args, **kwargs: P.kwargs) -> W:
        work = partial(method, self._inner, *args, **kwargs)
        return self._portal.run(work, partial(face, self._portal))

    return call


def _blocking(
    method: Callable[Concatenate[Any, P], Awaitable[R]],
) -> Callable[Concatenate[_Face[Any], P], R]:
    return _wrapped(lambda _, result: result, method)


def _made(
    face: Callable[[Portal, R], W], method: Callable[Concatenate[Any, P], R]
) -> Callable[Concatenate[_Face[Any], P], W]:
    """For a method that is no coroutine."""

    @wraps(method)
    async def coroutine(inner: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return method(inner, *args, **kwargs)

    return _wrapped(face, coroutine)


class _Closing(_Face[Closable]):
    def close(self) -> None:
        with suppress(Closed):
            self._portal.run(self._inner.close, _same)


class _Writer(_Face[Inner]):
    write = _blocking(writer.Writer.write)
    send = _blocking(writer.Writer.send)
    publish = _blocking(writer.Writer.publish)
    reply = _blocking(writer.Writer.reply)
    _write_many = _blocking(writer.Writer.write_many)
    _send_many = _blocking(writer.Writer.send_many)

    # A generator is the program's code, so it runs on the program's thread.

    def write_many(self, tuples: Iterable[Sequence[Any]]) -> int:
        """Writes all or none, and counts them. Each is a `Tuple`, or a tuple or list of fields."""
        return self._write_many(list(tuples))

    def send_many(self, to: str | Queue | Topic, messages: Iterable[Any]) -> list[str]:
        """Sends all or none, and returns their ids. Each is a `Message`, or only a body."""
        return self._send_many(to, several(messages))


class Job(_Writer[aio.Job]):
    """A leased tuple. What is written through it appears when it is finished, in the same step.

    A `with` block finishes it, or releases it if the block raises.
    """

    finish = _blocking(aio.Job.finish)
    release = _blocking(aio.Job.release)
    put_back = _blocking(aio.Job.put_back)

    def __init__(self, portal: Portal, inner: aio.Job) -> None:
        super().__init__(portal, inner)
        self.tuple: Tuple = inner.tuple
        self.attempt, self.token = inner.attempt, inner.token

    @property
    def lost(self) -> bool:
        """Whether a renewal has been refused, so that further work is in vain."""
        return self._inner.lost

    def __repr__(self) -> str:
        return repr(self._inner)


class Jobs(_Closing[aio.Jobs]):
    """One job after another. Asking for the next finishes the one before."""

    def __iter__(self) -> Iterator[Job]:
        return self._iterate(self._inner, partial(Job, self._portal))


class Watcher(_Closing[aio.Watcher]):
    """Tells of the matches that come and go. After a gap, list the space again."""

    get = _blocking(aio.Watcher.get)

    def __iter__(self) -> Iterator[Event]:
        return self._iterate(self._inner, _same)


class Advertisement(_Closing[aio.Advertisement]):
    """Is listed until it is closed."""


class Consumer(_Closing[aio.Consumer]):
    """Receives from a queue or a subscription. A loop over it acknowledges after each pass."""

    receive = _blocking(aio.Consumer.receive)
    receive_many = _blocking(aio.Consumer.receive_many)
    acknowledge = _blocking(aio.Consumer.acknowledge)
    recover = _blocking(aio.Consumer.recover)
    release = _blocking(aio.Consumer.release)
    missed = _blocking(aio.Consumer.missed)

    def __iter__(self) -> Iterator[Message]:
        return self._iterate(self._inner, _same)


class _Handle(_Writer[Handle]):
    read = _blocking(handle.Handle.read)
    read_all = _blocking(handle.Handle.read_all)
    take = _blocking(handle.Handle.take)
    take_many = _blocking(handle.Handle.take_many)
    count = _blocking(handle.Handle.count)
    counts = _blocking(handle.Handle.counts)
    consume = _wrapped(Consumer, handle.Handle.consume)
    subscribe = _wrapped(Consumer, handle.Handle.subscribe)

    def in_space(self, name: str) -> Self:
        """The same connection or transaction, in another named space."""
        return type(self)(self._portal, self._inner.in_space(name))


class Transaction(_Handle[aio.Transaction], _Closing[aio.Transaction]):
    """One transaction after another. A `with` block commits, or rolls back if it raises."""

    commit = _blocking(aio.Transaction.commit)
    rollback = _blocking(aio.Transaction.rollback)
    _finish = _blocking(aio.Transaction.finish)

    def finish(self, job: Job) -> None:
        """Makes the job's end and its results part of the commit. A rollback releases it."""
        self._finish(job._inner)


class Space(_Handle[aio.Space]):
    """A named space on a node, for any number of threads."""

    transaction = _made(Transaction, aio.Space.transaction)
    lease = _wrapped(Job, aio.Space.lease)
    jobs = _made(Jobs, aio.Space.jobs)
    wait = _blocking(aio.Space.wait)
    dead = _blocking(aio.Space.dead)
    retry = _blocking(aio.Space.retry)
    purge_dead = _blocking(aio.Space.purge_dead)
    watch = _wrapped(Watcher, aio.Space.watch)
    request = _blocking(aio.Space.request)
    temporary_queue = _blocking(aio.Space.temporary_queue)
    temporary_topic = _blocking(aio.Space.temporary_topic)
    advertise = _wrapped(Advertisement, aio.Space.advertise)
    subscribers = _blocking(aio.Space.subscribers)
    browse = _blocking(aio.Space.browse)
    configure = _blocking(aio.Space.configure)
    purge = _blocking(aio.Space.purge)
    delete = _blocking(aio.Space.delete)
    unsubscribe = _blocking(aio.Space.unsubscribe)
    send_back = _blocking(aio.Space.send_back)
    destinations = _blocking(aio.Space.destinations)
    spaces = _blocking(aio.Space.spaces)
    clients = _blocking(aio.Space.clients)
    stats = _blocking(aio.Space.stats)

    def close(self) -> None:
        """Closes the connection: ends the waits, gives back what is held, and completes changes."""
        self._portal.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def _connecting(function: Callable[P, Awaitable[aio.Space]]) -> Callable[P, Space]:
    @wraps(function)
    def connect(*args: P.args, **kwargs: P.kwargs) -> Space:
        portal = Portal()
        try:
            inner = portal.run(partial(function, *args, **kwargs), _same)
            portal.own(inner._link)
            return Space(portal, inner)
        except BaseException:
            portal.close()
            raise

    return connect


connect = _connecting(aio.connect)
