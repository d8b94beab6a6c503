"""Locks whose calls block the thread."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import TracebackType
from typing import Any, TypeVar, cast

from . import _wire
from ._base import BaseLock, BaseRequest, running_loop
from ._errors import LockError, LockLost
from ._session import Call

Function = TypeVar("Function", bound=Callable[..., Any])


class Lock(BaseLock):
    """A lock that is held. Any thread may use it."""

    def check(self) -> float:
        """Asks the daemon. Returns the seconds for which the lock is certain, or raises LockLost."""
        self._run(self._checking())
        return self.valid_for

    def extend(self, lease: float) -> None:
        """Makes a fixed lease last at least this many seconds from now."""
        self._run(self._extending(lease, self._holds))

    def downgrade(self) -> None:
        """Steps down from writer to reader, with no gap."""
        self._run(self._downgrading())

    def release(self, *, waive_keep: bool = False) -> None:
        """Raises LockLost if the lock did not last. Does nothing a second time, or in a forked child."""
        if self._link.inherited or sys.is_finalizing():
            return
        try:
            self._link.run(self._releasing(waive_keep))
        except BaseException:
            self._abandon()
            raise

    def _run(self, steps: Iterator[Call]) -> None:
        self._require_held()
        self._link.run(steps)

    def _report_loss(self) -> None:
        if self._on_lost:
            try:
                threading.Thread(target=self._call_on_lost, name="lockd on_lost", daemon=True).start()
            except RuntimeError:  # no thread is to be had, and the work must still stop
                with suppress(Exception):
                    self._call_on_lost()

    def _refuse_to_freeze_loop(self, request: lock) -> None:
        """A task that blocks its loop would wait for ever for another task of that loop."""
        loop, names = running_loop(), [_wire.escape(name) for name in request._names]
        with self._link.mutex:
            for hold in self._link.session.holds.values():
                task: Any = hold.key[0]
                if hold.name in names and task is not self._caller and not (hold.mode and request._mode):
                    if hasattr(task, "get_loop") and task.get_loop() is loop:
                        message = f"another task has {_wire.show(hold.name)}: use lockd.aio.lock to wait"
                        raise LockError(message, code="conflict")


class lock(BaseRequest[Lock]):
    """Holds a lock for a `with` block, or for each call of a function that it decorates."""

    def acquire(self) -> Lock:
        """Takes the lock, for the caller to release."""
        held = Lock(self)
        if self._wait is None and running_loop():
            held._refuse_to_freeze_loop(self)
        try:
            held._link.run(held._acquiring(self))
            return held
        except BaseException:
            held._abandon()
            raise

    def __enter__(self) -> Lock:
        held = self.acquire()
        try:
            self._entered.append(held)
            return held
        except BaseException:
            held._abandon()
            raise

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self._leave().release()
        except LockLost:
            if error is None:
                raise

    def __call__(self, function: Function) -> Function:
        import inspect  # slow to import, and seldom needed

        lazy = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(test(function) for test in lazy):
            raise TypeError("the body would run after the release: use lockd.aio.lock, or a `with` inside")

        @functools.wraps(function)
        def locked(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return cast(Function, locked)
