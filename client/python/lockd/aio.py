"""Locks for asyncio. A lock belongs to the task that took it, and no call blocks the loop.

    async with lockd.aio.lock("import:a.zip") as held:
        await load(held.token)
"""

from __future__ import annotations

import asyncio
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from types import TracebackType
from typing import Any, TypeVar, cast

from ._base import BaseLock, BaseRequest, running_loop
from ._errors import LockLost
from ._session import Call

__all__ = ["Lock", "lock"]

Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

_callbacks: set[asyncio.Future[Any]] = set()  # a loop keeps only weak references to its tasks


def _schedule(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    with suppress(RuntimeError):  # the loop is closed
        loop.call_soon_threadsafe(callback)


class Lock(BaseLock):
    """A lock that is held."""

    _block: asyncio.Task[Any] | None = None  # the task that is inside `async with`
    _cancelled = False
    _cancels_before = 0

    def __init__(self, request: lock) -> None:
        super().__init__(request)
        self._loop = asyncio.get_running_loop()

    def check(self) -> float:
        """Returns the seconds for which the lock is certain, or raises LockLost. It does not wait."""
        if self.lost or self._released:
            self._require_held()
        return self.valid_for

    async def extend(self, lease: float) -> None:
        """Makes a fixed lease last at least this many seconds from now."""
        self._require_held()
        await self._run(self._extending(lease, self._holds))

    async def downgrade(self) -> None:
        """Steps down from writer to reader, with no gap."""
        self._require_held()
        await self._run(self._downgrading())

    async def release(self, *, waive_keep: bool = False) -> None:
        """Raises LockLost if the lock did not last. Does nothing a second time, or in a forked child."""
        if self._link.inherited or sys.is_finalizing():
            return
        try:
            await self._run(self._releasing(waive_keep))
        except BaseException:
            self._abandon()
            raise

    async def _run(self, steps: Iterator[Call]) -> None:
        loop, link = asyncio.get_running_loop(), self._link
        while True:
            with link.mutex:
                call = next(steps, None)
                link.submit()
                if call is None:
                    return
                finished = asyncio.Event()
                call.wake = functools.partial(_schedule, loop, finished.set)
            timer = None if call.timeout is None else loop.call_later(call.timeout, finished.set)
            try:
                await finished.wait()
            finally:
                if timer:
                    timer.cancel()

    def _report_loss(self) -> None:
        _schedule(self._loop, self._stop_work)

    def _stop_work(self) -> None:
        if self._block and not self._released:
            self._cancelled = self._block.cancel()
        if self._on_lost:
            result = self._call_on_lost()
            if inspect.isawaitable(result):
                future = asyncio.ensure_future(result)
                _callbacks.add(future)
                future.add_done_callback(_callbacks.discard)

    def _enter_block(self) -> None:
        self._block = asyncio.current_task()
        if sys.version_info >= (3, 11) and self._block:
            self._cancels_before = self._block.cancelling()

    def _leave_block(self) -> bool:
        """Returns whether the loss, and nothing else, has cancelled the task."""
        task, self._block = self._block, None
        if sys.version_info >= (3, 11) and task and self._cancelled:
            return task.uncancel() <= self._cancels_before
        return self._cancelled


class lock(BaseRequest[Lock]):
    """Holds a lock for an `async with` block, or for each call of a coroutine function that it decorates.

    A loss cancels the block, which then raises LockLost.
    """

    async def acquire(self) -> Lock:
        """Takes the lock, for the caller to release. A loss then cancels nothing."""
        held = Lock(self)
        try:
            await held._run(held._acquiring(self))
            return held
        except BaseException:
            held._abandon()
            raise

    async def __aenter__(self) -> Lock:
        held = await self.acquire()
        held._enter_block()
        self._entered.append(held)
        return held

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        held = self._leave()
        cancelled_by_loss = held._leave_block()
        if isinstance(error, GeneratorExit) and not running_loop():  # the coroutine is being collected
            held._abandon()
            return
        try:
            await held.release()
        except LockLost:
            if error is None or (cancelled_by_loss and isinstance(error, asyncio.CancelledError)):
                raise

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        async def locked(*args: Any, **kwargs: Any) -> Any:
            async with self:
                return await function(*args, **kwargs)

        return cast(Function, locked)
