"""The moment at which a result becomes the program's."""

from collections.abc import Callable, Coroutine, Generator
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar

P = ParamSpec("P")
T = TypeVar("T", bound=AbstractAsyncContextManager[Any])


class Claim(NamedTuple):
    keep: Callable[[], None]
    undo: Callable[[], None]


claims: ContextVar[list[Claim] | None] = ContextVar("claims", default=None)
"""Set while a coroutine works for another thread, which may be interrupted before it collects."""


def hand_over(*, undo: Callable[[], None], keep: Callable[[], None] = lambda: None) -> None:
    """The last thing that a coroutine does, so that no cancellation can come after it."""
    if (pending := claims.get()) is None:
        keep()
    else:
        pending.append(Claim(keep, undo))


class Block:
    """Can follow `async with`."""

    async def _end_block(self, error: BaseException | None) -> None:
        raise NotImplementedError

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        await self._end_block(error)


class Closing(Block):
    """Is closed at the end of its block."""

    async def close(self) -> None:
        raise NotImplementedError

    async def _end_block(self, error: BaseException | None) -> None:
        await self.close()


class Opening(Coroutine[Any, Any, T]):
    """A coroutine that can also follow `async with`, with no `await`."""

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> T:
        self._opened = await self._coroutine
        await self._opened.__aenter__()
        return self._opened

    async def __aexit__(self, *outcome: Any) -> None:
        await self._opened.__aexit__(*outcome)


def opening(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, Opening[T]]:
    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Opening[T]:
        return Opening(function(*args, **kwargs))

    return wrapper
