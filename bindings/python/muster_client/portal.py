"""Runs the asyncio client on a thread of its own, for callers who block.

Only that thread touches the session, so a KeyboardInterrupt cannot leave it half changed, and
heartbeats and renewals go on while the program is busy.
"""

import asyncio
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from .aio.handover import Claim, claims
from .aio.link import CLOSED, FORKED, Link
from .errors import Closed, Invalid

R = TypeVar("R")
W = TypeVar("W")

_SWEEP_S = 0.002


class _Errand:
    """One blocking call. The caller sets `collected` or `abandoned`, and the loop sets the rest."""

    def __init__(self, work: Callable[[], Awaitable[Any]]) -> None:
        self.work: Callable[[], Awaitable[Any]] | None = work
        self.task: asyncio.Task[None] | None = None
        self.result: Any = None
        self.error: BaseException | None = None
        self.claims: list[Claim] = []
        self.collected = self.abandoned = False
        self.done = threading.Lock()
        self.done.acquire()


class _Runner:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.link: Link | None = None
        self.pid = os.getpid()
        self.closed = False
        self.open: set[_Errand] = set()
        self._unclaimed: list[_Errand] = []
        self._timer: asyncio.TimerHandle | None = None
        self._stopping = asyncio.Event()
        self.thread = threading.Thread(target=self._main, name="muster", daemon=True)
        self.thread.start()

    def soon(self, callback: Callable[..., object], *arguments: Any) -> None:
        with suppress(RuntimeError):  # the loop is closed, and has failed the open errands
            self.loop.call_soon_threadsafe(callback, *arguments)

    def stop(self) -> None:
        if os.getpid() == self.pid:
            self.soon(self._stopping.set)
            if threading.current_thread() is not self.thread:
                self.thread.join()

    def _main(self) -> None:
        try:
            self.loop.run_until_complete(self._serve())
        finally:
            self.closed = True
            self.loop.close()
            for errand in self.open.copy():
                errand.error = Closed(CLOSED)
                errand.done.release()

    async def _serve(self) -> None:
        await self._stopping.wait()
        self.closed = True
        await asyncio.sleep(0)  # for errands whose answers have come
        self._sweep(last=True)
        if self.link:
            await self.link.close()
            await asyncio.sleep(0)  # for errands that the close has ended
        for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def start(self, errand: _Errand) -> None:
        self._sweep()  # so that this comes after all that its caller has collected
        errand.task = self.loop.create_task(self._run(errand))

    async def _run(self, errand: _Errand) -> None:
        work, errand.work = errand.work, None
        claims.set(errand.claims)
        try:
            if work and not errand.abandoned:
                errand.result = await work()
        except asyncio.CancelledError:
            errand.error = Closed(CLOSED)
        except Exception as error:
            errand.error = error
        if errand.claims:
            self._unclaimed.append(errand)
            self._sweep(last=self.closed)
        self.open.discard(errand)
        errand.done.release()

    def abandon(self, errand: _Errand) -> None:
        if errand.task:
            errand.task.cancel()
        self._sweep()

    def _sweep(self, last: bool = False) -> None:
        """Makes final what has been collected, and gives back what never will be."""
        errands, self._unclaimed = self._unclaimed, []
        for errand in errands:
            if errand.abandoned or errand.collected or last:
                for claim in errand.claims:
                    claim.undo() if errand.abandoned else claim.keep()
                errand.claims.clear()
            else:
                self._unclaimed.append(errand)
        if self._unclaimed and not self._timer:
            self._timer = self.loop.call_later(_SWEEP_S, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self._sweep()


class Portal:
    """Closes the connection once the program has dropped all its handles, or exits."""

    def __init__(self) -> None:
        self._runner = _Runner()
        self.close = weakref.finalize(self, self._runner.stop)

    def own(self, link: Link) -> None:
        self._runner.link = link

    def run(self, work: Callable[[], Awaitable[R]], wrap: Callable[[R], W]) -> W:
        runner, errand = self._runner, _Errand(work)
        if os.getpid() != runner.pid:
            raise Closed(FORKED)
        if threading.current_thread() is runner.thread:
            raise Invalid("the connection's own thread cannot wait for it, as in a log handler")
        try:
            runner.open.add(errand)
            if runner.closed:
                raise Closed(CLOSED)
            runner.soon(runner.start, errand)
            errand.done.acquire()
            if errand.error:
                raise errand.error
            result = wrap(errand.result)
        except BaseException:
            errand.abandoned = True
            errand.error = None  # its traceback leads here, and a cycle would delay the close
            runner.soon(runner.abandon, errand)
            runner.open.discard(errand)
            raise
        # Python runs signal handlers only at calls and in loops, and there are none from here on.
        errand.result = None
        errand.collected = True
        return result
