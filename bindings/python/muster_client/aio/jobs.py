"""Tuples under leases that renew themselves."""

import traceback
import weakref
from contextlib import suppress
from typing import Any, Self

from ..errors import Closed, Error, Invalid, LeaseLost, Timeout
from ..session import Call, Effect, Op
from ..tuples import Item, Tuple, Write
from ..values import Duration, at_least_one, milliseconds, positive_milliseconds
from .handover import Block, Closing, hand_over
from .link import Link, Waits, log
from .writer import Pending, Writer

BACKOFF = -1
LEFT_EARLY = "the loop was left before this was finished"
_CLOSED = "the loop over jobs has been closed"


def describe(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def delay_ms(delay: Duration | None) -> int:
    return BACKOFF if delay is None else milliseconds(delay, "a delay")


def giving_back(token: int, error: BaseException) -> Call:
    """An interrupt, an exit or a cancellation is not the job's fault, so it counts no attempt."""
    if isinstance(error, Exception):
        return Call.release(token, BACKOFF, describe(error))
    return Call.put_back([token])


class Job(Writer, Block):
    """A leased tuple. What is written through it appears when it is finished, in the same step.

    A `with` block finishes it, or releases it if the block raises.
    """

    def __init__(self, link: Link, name: str, item: Item, term_ms: int) -> None:
        super().__init__(link, name)
        self.tuple: Tuple = item.as_tuple()
        self.attempt = item.attempts
        """1 the first time."""
        self.token = f"L{item.token:016x}"
        """As `muster done` takes it."""
        self.lost = False
        """Whether a renewal has been refused, so that further work is in vain."""
        self._token, self._pause_s = item.token, term_ms / 3000
        self._results = Pending()
        self._settled = False
        self._interrupted = False  # the connection was closed while the program had it
        self._joined = False  # a transaction is to finish it, and until then it is renewed
        link.dependents.add(self)
        self._renew_later()

    def _renew_later(self) -> None:
        """Holds the job weakly, so that the lease of one that the program drops runs out."""
        renew = weakref.WeakMethod(self._renew)
        self._timer = self._link.loop.call_later(self._pause_s, lambda: (r := renew()) and r())

    def _renew(self) -> None:
        call = Call(Op.RENEW, [self._token])
        call.on_answer = call.on_failure = self._on_renewal
        self._link.post(call, insist=False)

    def _on_renewal(self, error: Error | None = None) -> None:
        if self._joined or not self._settled:
            self.lost = isinstance(error, LeaseLost)
            if not self.lost:
                self._renew_later()

    def _check(self) -> None:
        self._link.check()
        if self._settled:
            raise Invalid("the job has been finished or given back already")

    def _settle(self) -> None:
        self._settled, self._joined = True, False
        self._timer.cancel()

    def _give_back(self, call: Call) -> None:
        if not self._settled:
            self._settle()
            self._link.post(call)

    def _put_back_now(self) -> None:
        self._give_back(Call.put_back([self._token]))

    def _shut(self) -> None:
        self._interrupted = not self._settled
        self._put_back_now()

    def _release_now(self, error: Error) -> None:
        if not isinstance(error, LeaseLost):
            self._link.post(giving_back(self._token, error))

    async def _write(self, writes: list[Write]) -> int:
        self._check()
        return self._results.add(writes)

    async def finish(self) -> None:
        """Removes the tuple and writes the results. If they are refused, it is released."""
        self._check()
        self._settle()
        call = Call.step(self._results.drain(), [self._token])
        call.on_failure = self._release_now
        await self._link.call(call)

    async def release(self, reason: str = "", *, delay: Duration | None = None) -> bool:
        """Counts a failed attempt. The next follows the back-off or `delay`; True if none does."""
        self._check()
        call = Call.release(self._token, delay_ms(delay), reason)
        self._settle()
        return bool((await self._link.call(call)).value)

    async def put_back(self) -> None:
        """Returns the tuple to its place, with no attempt counted."""
        self._check()
        self._settle()
        await self._link.call(Call.put_back([self._token]))

    async def _end_block(self, error: BaseException | None) -> None:
        if error is not None:
            self._give_back(giving_back(self._token, error))
        elif self._interrupted or not self._settled:
            await self.finish()

    def __repr__(self) -> str:
        return f"<Job {self.tuple!r}, attempt {self.attempt}>"


class Lessor:
    """Leases the matches of one template, on the same terms each time."""

    def __init__(
        self,
        link: Link,
        space: str,
        pattern: list[Any],
        timeout: Duration | None,
        term: Duration,
        tries: int,
        backoff: Duration,
    ) -> None:
        self.link, self.waits = link, Waits()
        self._space, self._timeout = space, timeout
        self._term_ms = positive_milliseconds(term, "a term")
        terms = [self._term_ms, at_least_one(tries, "tries"), milliseconds(backoff, "a back-off")]
        self._arguments = [space, pattern, 1, False, 0, 0, *terms]

    async def lease(self) -> Job:
        call = Call(Op.TAKE, *self._arguments, effect=Effect.LEASES)
        await self.link.call(call, self._timeout, self.waits)
        job = Job(self.link, self._space, call.items[0], self._term_ms)
        hand_over(undo=job._put_back_now)
        return job


class Jobs(Closing):
    """One job after another. Asking for the next finishes the one before."""

    def __init__(self, lessor: Lessor) -> None:
        self._link, self._lessor = lessor.link, lessor
        self._job: Job | None = None
        self._looping = self._closed = False

    def __aiter__(self) -> Self:
        if self._looping:
            raise Invalid("jobs() serves one loop; call it again for another")
        self._looping = True
        return self

    async def __anext__(self) -> Job:
        await self._finish()
        if self._closed:
            raise Closed(_CLOSED)
        try:
            self._job = await self._lessor.lease()
        except Timeout:
            raise StopAsyncIteration from None
        return self._job

    async def _finish(self) -> None:
        job, self._job = self._job, None
        if job and not job._settled:
            try:
                await job.finish()
            except LeaseLost as lost:
                log.warning("%r was not finished: %s", job, lost)

    def _leave(self) -> None:
        """A break looks like an exception that was caught, so neither may finish the job."""
        if job := self._job:
            self._job = None
            job._give_back(Call.release(job._token, BACKOFF, LEFT_EARLY))

    async def close(self) -> None:
        """Releases a job that has not been finished, and ends the wait for the next."""
        self._closed = True
        self._lessor.waits.interrupt(Closed, _CLOSED)
        self._leave()

    async def _end_block(self, error: BaseException | None) -> None:
        if self._job and error is not None:
            await self._job._end_block(error)
        await self.close()

    def __del__(self) -> None:
        if self._job and not self._link.is_inherited:
            with suppress(RuntimeError):  # the loop has been closed
                self._link.loop.call_soon_threadsafe(self._leave)
