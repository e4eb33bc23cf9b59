"""Keeps a session connected to one node or another, and lets coroutines wait for its calls."""

import asyncio
import logging
import math
import os
import ssl
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from ..addresses import Address, Rota
from ..errors import Closed, Denied, Error, Invalid, ProtocolError, Unreachable, refusal
from ..messages import Names
from ..session import Call, Session
from ..values import Duration, patience
from .wire import Silence, Wire

log = logging.getLogger("muster_client")

FORKED = "this connection belongs to the parent process; after a fork, connect again"
CLOSED = "the connection has been closed"
_FIRST_PATIENCE_S = 2
_FAREWELL_S = 2


class Dependent(Protocol):
    def _shut(self) -> None:
        """Gives back what it holds, without waiting."""


class Waits:
    """The calls that somebody is waiting for, so that a close or a rollback can end them."""

    def __init__(self) -> None:
        self.calls: dict[Call, Callable[[Error], None]] = {}

    def interrupt(self, kind: type[Error], cause: str) -> None:
        for fail in list(self.calls.values()):
            fail(kind(cause))


class Link:
    def __init__(
        self,
        addresses: list[Address],
        tls: ssl.SSLContext | None,
        names: Names,
        reconnect_s: float,
        heartbeat_ms: int,
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.session = Session(heartbeat_ms)
        self.names = names
        self.dependents: weakref.WeakSet[Dependent] = weakref.WeakSet()
        self.loss_listeners: list[Callable[[], None]] = []
        self.closed = False
        self._rota, self._tls, self._reconnect_s = Rota(addresses), tls, reconnect_s
        self._pid = os.getpid()
        self._waits = Waits()
        self._wire = Wire(self.session, self.flush_soon)
        self._wanted = asyncio.Event()  # there has been a call since it last gave up
        self._flushing = self._left = False

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._pid

    def check(self) -> None:
        if self.is_inherited:
            raise Closed(FORKED)
        if self.closed:
            raise Closed(CLOSED)
        if asyncio.get_running_loop() is not self.loop:
            raise Closed("this connection belongs to another event loop")

    def post(self, call: Call, *, insist: bool = True) -> None:
        """Makes a call that nobody waits for."""
        if not self.is_inherited and not self._left:
            call.insists = insist
            self.session.submit(call)
            self._wanted.set()
            self.flush_soon()

    def abandon(self, call: Call) -> None:
        if not self.is_inherited:
            self.session.abandon(call)
            self.flush_soon()

    def retire(self, call: Call) -> None:
        self.session.retire(call)
        self.flush_soon()

    async def call(self, call: Call, timeout: Duration | None = 0, *waits: Waits) -> Call:
        """Raises a refusal. If the caller is cancelled, a take loses nothing."""
        self.check()
        if seconds := patience(timeout):
            call.deadline = self.loop.time() + seconds
        try:
            self.post(call, insist=False)
        except Invalid as error:
            call.on_failure(error)  # so that a step which is too large gives back what it holds
            raise
        done = self.loop.create_future()
        failures: list[Error] = []
        on_answer, on_failure = call.on_answer, call.on_failure

        def end(*failure: Error) -> None:
            failures[:] = failures or failure
            if not done.done():
                done.set_result(None)

        def answer() -> None:
            on_answer()
            end()

        def fail(error: Error) -> None:
            on_failure(error)
            end(error)

        def interrupt(error: Error) -> None:
            self.abandon(call)
            end(error)

        call.on_answer, call.on_failure = answer, fail
        groups = [] if call.goes_ahead else [self._waits, *waits]
        for group in groups:
            group.calls[call] = interrupt
        try:
            await done
        except asyncio.CancelledError:
            self.abandon(call)
            raise
        finally:
            for group in groups:
                del group.calls[call]
            if done.done() and not done.cancelled():
                call.on_answer, call.on_failure = on_answer, on_failure
        if failures:
            raise failures.pop()
        return call

    def flush_soon(self) -> None:
        """All that one turn of the loop has asked for shares a system call."""
        if not self._flushing and not self.loop.is_closed():
            self._flushing = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flushing = False
        if self.closed and not self._left and self.session.ready and self.session.is_quiet:
            self._left = True
            self.session.leave()
        self._wire.flush()

    async def open(self) -> None:
        try:
            await self._connect(first=True)
        except Error as error:
            raise refusal(error.status, str(error)) from None
        self._task = self.loop.create_task(self._run(), name="muster connection")

    async def close(self) -> None:
        """Waits for the changes that are under way, and for taken tuples to be back."""
        if self.is_inherited or self._task.done():
            return
        self._begin_closing()
        if not self.session.ready and not self._must_return():
            self._task.cancel()
        await asyncio.wait([self._task])

    def _begin_closing(self) -> None:
        if not self.closed:
            self.closed = True
            self._waits.interrupt(Closed, CLOSED)
            for dependent in list(self.dependents):
                dependent._shut()
            self.flush_soon()

    def _must_return(self) -> bool:
        """Whether a lost connection is still of use."""
        if self.closed:
            return not self._left and self._wanted.is_set() and self.session.has_stake
        return True

    async def _run(self) -> None:
        try:
            await self._stay_connected()
        except asyncio.CancelledError:  # as when asyncio.run ends with the connection open
            self._begin_closing()
            with suppress(TimeoutError):
                async with asyncio.timeout(_FAREWELL_S):
                    await self._wire.ended()
            raise
        finally:
            self._left = self.closed = True
            if not self.is_inherited and not self.loop.is_closed():
                self._wire.end(Closed(CLOSED))
                self.session.give_up(Closed(CLOSED))

    async def _stay_connected(self) -> None:
        while True:
            cause = await self._wire.ended()
            if not self._must_return():
                return
            log.info("lost the connection to %s: %s", self._rota.current.url, cause)
            for listener in self.loss_listeners:
                listener()
            if isinstance(cause, Silence):
                self._rota.advance(self.loop.time(), silent=True)
            while not await self._reconnect():
                if self.closed:
                    return
                if not self.session.is_streaming:
                    await self._wanted.wait()
            log.info("connected to %s", self._rota.current.url)

    async def _reconnect(self) -> bool:
        try:
            await self._connect(first=False)
        except Error as error:
            log.info("%s", error)
            self._wanted.clear()
            self.session.give_up(error)
            return False
        return True

    async def _connect(self, *, first: bool) -> None:
        began = self.loop.time()
        patience_s = _FIRST_PATIENCE_S if first else self._reconnect_s
        causes: dict[Address, Error] = {}
        while True:
            if causes or not first:
                await asyncio.sleep(self._rota.pause_s())
            address, alive = self._rota.current, False
            self._wire = Wire(self.session, self.flush_soon)
            try:
                await self._greet(address)
                alive = True
                await self._await_welcome()
                return
            except Error as error:
                causes[address] = error
            finally:
                if not self.session.ready:
                    self._wire.end(Closed(CLOSED))
            self._rota.advance(self.loop.time(), silent=isinstance(causes[address], Silence))
            if alive and isinstance(causes[address], Unreachable):
                patience_s = max(patience_s, self._reconnect_s)
            hopeless = all(isinstance(cause, Denied | ProtocolError) for cause in causes.values())
            late = self.loop.time() - began >= patience_s
            if causes.keys() >= set(self._rota.choices) and (late or (first and hopeless)):
                status = min(cause.status for cause in causes.values())
                text = "; ".join(f"{place.url}: {cause}" for place, cause in causes.items())
                raise refusal(status, f"cannot reach a node at {text}")

    async def _greet(self, address: Address) -> None:
        try:
            async with asyncio.timeout(self._rota.wait_s):
                await self._wire.open(address, self._tls)
        except TimeoutError:
            raise Silence("there is no sign of life") from None

    async def _await_welcome(self) -> None:
        """With no other node to try, a slow disk is waited for while the heartbeats come."""
        limit_s = 3 if len(self._rota.choices) > 1 else max(3, self._reconnect_s)
        try:
            async with asyncio.timeout(None if limit_s == math.inf else limit_s):
                await self._wire.until(lambda: self.session.ready)
        except TimeoutError:
            self._wire.end(cause := Unreachable("the node does not answer"))
            raise cause from None
        self._rota.succeed()
        self._wanted.set()
