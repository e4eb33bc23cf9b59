"""Takes, writes, sends and receives that happen in one step or not at all."""

from typing import Any

from ..errors import Error, Invalid, LeaseLost, RolledBack
from ..session import Call, Effect, Op
from ..tuples import Tuple, Write
from ..values import Duration
from .consumer import Work, redeliver
from .handle import Handle
from .handover import hand_over
from .jobs import BACKOFF, Job, describe
from .link import Link
from .temporary import Temporaries

_UNTIL_DISCONNECTED = -1


class Transaction(Handle):
    """One transaction after another. A `with` block commits, or rolls back if it raises."""

    _work: Work

    def __init__(self, link: Link, name: str, temporaries: Temporaries) -> None:
        super().__init__(link, name, temporaries)
        self._work = Work()
        self._jobs: list[Job] = []
        link.dependents.add(self)

    async def _write(self, writes: list[Write]) -> int:
        self._link.check()
        return self._work.writes.add(writes)

    async def _take(self, pattern: list[Any], limit: int, timeout: Duration | None) -> list[Tuple]:
        arguments = [self._name, pattern, limit, False, 0, 0, _UNTIL_DISCONNECTED]
        call = Call(Op.TAKE, *arguments, effect=Effect.TIES)
        await self._link.call(call, timeout, self._work.waits)
        holds, tokens = self._work.holds, [item.token for item in call.items]
        holds += tokens

        def undo() -> None:
            holds[:] = [token for token in holds if token not in tokens]
            self._link.abandon(call)

        hand_over(undo=undo)
        return [item.as_tuple() for item in call.items]

    async def finish(self, job: Job) -> None:
        """Makes the job's end and its results part of the commit. A rollback releases it."""
        job._check()
        if job._link is not self._link:
            raise Invalid("the job is another connection's")
        self._work.writes.absorb(job._results)
        job._settled = job._joined = True
        self._jobs.append(job)

    def _start_next(self) -> tuple[list[Write], list[int], list[int]]:
        """The writes, holds and leases of the transaction that ends."""
        work = self._work
        holds, leases = [*work.holds], [*work.receipts, *(job._token for job in self._jobs)]
        for job in self._jobs:
            job._settle()
        for spent in (work.holds, work.receipts, self._jobs):
            spent.clear()
        return work.writes.drain(), holds, leases

    def _let_consumers_go(self) -> None:
        consumers = self._work.consumers
        for consumer in consumers:
            if consumer._closed:
                consumer._shut()
        consumers[:] = [consumer for consumer in consumers if not consumer._closed]

    def _undo(self, holds: list[int], leases: list[int], reason: str, delay: int = 0) -> None:
        if holds:
            self._link.post(Call.put_back(holds))
        redeliver(self._link, leases, reason, delay)

    async def commit(self) -> None:
        """Any failure but OutcomeUnknown has rolled back. Once begun, it cannot be cancelled."""
        self._link.check()
        if self._work.waits.calls:
            raise Invalid("a transaction cannot commit while a take is unfinished")
        writes, holds, leases = self._start_next()

        def on_failure(error: Error) -> None:
            self._undo(holds, leases, str(error))
            self._let_consumers_go()

        call = Call.step(writes, holds + leases)
        call.on_answer, call.on_failure = self._let_consumers_go, on_failure
        try:
            await self._link.call(call)
        except LeaseLost:
            raise RolledBack(
                "the transaction rolled back: its connection or one of its leases was lost"
            ) from None

    def _roll_back(self, error: BaseException | None = None) -> None:
        self._work.waits.interrupt(RolledBack, "the transaction was rolled back")
        _, holds, leases = self._start_next()
        if error is None:
            self._undo(holds, leases, "rolled back")
        elif isinstance(error, Exception):
            self._undo(holds, leases, describe(error), BACKOFF)
        else:
            self._undo(holds + leases, [], "")
        self._let_consumers_go()

    async def rollback(self) -> None:
        """Taken tuples regain their places, and received messages are delivered again."""
        self._roll_back()

    def _shut(self) -> None:
        self._roll_back()

    async def close(self) -> None:
        """Rolls back, and closes the consumers that it has made."""
        consumers = list(self._work.consumers)
        self._roll_back()
        for consumer in consumers:
            consumer._shut()
        for consumer in consumers:
            await consumer._until_let_go()

    async def _end_block(self, error: BaseException | None) -> None:
        try:
            if error is None:
                await self.commit()
            else:
                self._roll_back(error)
        finally:
            await self.close()
