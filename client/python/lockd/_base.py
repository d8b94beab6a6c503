"""What threads and asyncio share: a lock's options, and the steps of each operation on it.

An operation is a generator. It runs with the link's mutex held, and yields each call that it must wait for.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from math import inf
from typing import Any, Generic, TypeVar, Union
from weakref import WeakKeyDictionary

from . import _wire
from ._errors import LockError, LockLost
from ._link import link_to
from ._session import PATIENCE, Call, Hold, now

_SHARED = b" mode=shared"
_LINE_RESERVE = 64  # for the tag and the wait

LockT = TypeVar("LockT", bound="BaseLock")
OnLost = Union[Callable[[], object], Callable[[LockT], object]]


class _ThreadIdentity:
    """Stands for one thread, whose number is used again after its end."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.identity = _ThreadIdentity()


_thread = _ThreadState()
_task_numbers = count(1)
_task_options: WeakKeyDictionary[Hashable, bytes] = WeakKeyDictionary()


def running_loop() -> object:
    """This thread's event loop or None, without importing asyncio."""
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find and find()


def current_owner() -> Hashable:
    """The running task, or else the greenlet, or else the thread."""
    owner: Hashable = running_loop() and sys.modules["asyncio"].current_task()
    if not owner and "greenlet" in sys.modules:
        # gevent may have patched threading too late for _thread, as under gunicorn --preload.
        owner = sys.modules["greenlet"].getcurrent()
        if getattr(owner, "parent") is None:
            owner = None
    return owner or _thread.identity


def _task_option(caller: Hashable) -> bytes:
    """The same for all of a caller's locks, so that the daemon can see a deadlock between callers."""
    option = _task_options.get(caller)
    if option is None:
        option = _task_options[caller] = b" task=%d" % next(_task_numbers)
    return option


class BaseRequest(Generic[LockT]):
    def __init__(
        self,
        name: str,
        wait: float | None = None,
        *,
        lease: float | None = None,
        keep: float | None = None,
        shared: bool = False,
        limit: int | None = None,
        also: Iterable[str] = (),
        owner: str | None = None,
        note: str | None = None,
        on_lost: OnLost[LockT] | None = None,
        socket: str | None = None,
    ) -> None:
        """Describes a lock; nothing is taken yet. Threads and tasks may share the result.

        wait: raise LockBusy after this many seconds; 0 tries once, and None waits for ever.
        lease: lose the lock this long after the grant. By default it lasts until it is released.
        keep: keep others out until this long after the grant, even if it is released sooner.
        shared: a read lock.
        limit: one of this many places of a semaphore.
        also: further names, taken all or none.
        owner: who may re-enter; by default the thread or task.
        note: shown to operators.
        on_lost: called once on a loss, with the lock if it needs an argument.
        socket: the daemon's; by default $LOCKD_SOCKET, or else /run/lockd/lockd.sock.
        """
        if isinstance(also, str):
            raise TypeError("also= takes a list of names")
        self._names = (name, *also)
        self._wait = None if wait == inf else wait
        self._lease, self._owner, self._on_lost, self._socket = lease, owner, on_lost, socket
        self._mode = (_SHARED if shared else b"") + (b"" if limit is None else b" limit=%d" % limit)
        self._terms = self._mode
        if self._wait:
            _wire.duration(b"wait", self._wait)
        if lease is not None:
            self._terms += _wire.duration(b"lease", lease)
        if keep:
            self._terms += _wire.duration(b"keep", keep)
        if note:
            self._terms += b" note=" + _wire.escape(note)
        self._entered: list[LockT] = []

    def _leave(self) -> LockT:
        """The lock of the block that is ending. A generator's block may end in another thread or task."""
        entered = self._entered[:]
        held = entered[-1]
        if len(entered) > 1:
            caller = current_owner()
            held = next((each for each in reversed(entered) if each._caller is caller), held)
        self._entered.remove(held)
        return held


class BaseLock:
    name: str
    token: int  # the fencing token
    tokens: tuple[int, ...]  # one for each name, in the order asked

    _reason: str | None = None
    _released = False
    _lock_call: Call | None = None  # while the acquisition lasts

    def __init__(self, request: BaseRequest[Any]) -> None:
        self.name = request._names[0]
        self._on_lost = request._on_lost
        self._link = link_to(request._socket)
        self._caller = current_owner()
        self._holds: list[Hold] = []

    @property
    def reason(self) -> str | None:
        """Why the lock was lost, such as "expired"; None if it was not."""
        return "forked" if self._link.inherited else self._reason

    @property
    def lost(self) -> bool:
        """Whether the work must stop. Once true, it stays true. It does not ask the daemon."""
        if not (self._released or self.reason):
            with self._link.mutex:
                for hold in self._holds:
                    if hold.deadline <= now() and not self._released:
                        self._link.session.lose(hold, "expired" if hold.ends <= now() else "unreachable")
        return self.reason is not None

    @property
    def valid_for(self) -> float:
        """The seconds for which the lock is certain. After a loss, the most time left to stop."""
        if self._released or self._link.inherited:
            return 0.0
        return max(min(hold.deadline for hold in self._holds) - now(), 0.0)

    @property
    def lease_left(self) -> float | None:
        """The seconds left of a fixed lease; None if the lock has none."""
        ends = min(hold.ends for hold in self._holds)
        return None if ends == inf else max(ends - now(), 0.0)

    def _hear_loss(self, reason: str) -> None:
        if not self._reason:
            self._reason = reason
            if hasattr(self, "token"):  # else the acquisition fails, and there is no work to stop
                self._report_loss()

    def _report_loss(self) -> None:
        raise NotImplementedError

    def _call_on_lost(self) -> object:
        import inspect  # slow to import, and seldom needed

        callback: Any = self._on_lost
        try:
            inspect.signature(callback).bind()
        except TypeError:
            return callback(self)
        except ValueError:
            pass  # a built-in that does not say
        return callback()

    def _loss(self) -> LockLost:
        return LockLost(f"the lock {self.name!r} is lost: {self.reason}", reason=self.reason or "")

    def _require_held(self) -> None:
        if self.reason:
            raise self._loss()
        if self._released:
            raise LockLost(f"the lock {self.name!r} has been released", reason="released")

    def _require_ok(self, call: Call) -> None:
        self._require_held()
        if not (call.reply and call.reply.startswith(b"OK")):
            raise _wire.error(call.reply, call.holds[0].name)

    # Operations

    def _acquiring(self, request: BaseRequest[Any]) -> Iterator[Call]:
        """If this fails or is given up, _abandon() must follow."""
        session = self._link.session
        owner = request._owner or self._caller
        session.serial += 1
        wire_owner = b"%b~%d" % (_wire.escape(request._owner) if request._owner else b"", session.serial)
        new, entered = [], []
        for name in request._names:
            key = owner, _wire.escape(name)
            hold = session.owned.get(key)
            if hold and hold.entries and self._reenter(hold, request._mode):
                entered.append(hold)
            else:
                hold = Hold(key, wire_owner, request._mode, self)
                self._holds.append(hold)
                new.append(hold)
        if new:
            line = new[0].line(b"LOCK") + request._terms
            for hold in new[1:]:
                line += b" and=" + hold.name
            line += _task_option(self._caller)  # last, where the session can cut it off
            if len(line) > _wire.LINE_SIZE_MAX - _LINE_RESERVE:
                raise LockError("the names and the note are too long for one request", code="too-long")
            call = self._lock_call = Call(line, new, session.on_grant)
            call.lease, wait = request._lease, request._wait
            if wait is None:
                call.timeout = None
            else:
                call.wait_ends, call.timeout = now() + wait, wait + PATIENCE
            yield session.send(call)
            if not new[0].token:
                if call.reply:
                    self._lock_call = None  # refused, so there is nothing to undo
                raise _wire.error(call.reply, new[0].name)
        if entered and request._lease:
            yield from self._extending(request._lease, [hold for hold in entered if hold.ends != inf])
        for hold in self._holds:
            if hold.deadline <= now():
                yield from self._checking()
        if self._reason:
            raise self._loss()
        self.tokens = tuple([hold.token for hold in self._holds])
        self.token, self._lock_call = self.tokens[0], None

    def _reenter(self, hold: Hold, mode: bytes) -> bool:
        """Returns False if the hold was a fixed lease that has run out, so that the name is asked anew."""
        session = self._link.session
        if hold.ends <= now():
            session.lose(hold, "expired")
            session.unlock((hold,))
            return False
        if hold.lost:
            self._reason = hold.lost
            raise self._loss()
        if mode != hold.mode and (hold.mode or mode != _SHARED):
            message = f"this owner holds {_wire.show(hold.name)} in another mode or limit"
            raise LockError(message, code="conflict")
        self._holds.append(hold)
        hold.entries.append(self)
        return True

    def _abandon(self) -> None:
        if self._link.inherited:
            return
        with self._link.mutex:
            call, self._lock_call = self._lock_call, None
            # Another thread with the same owner may have re-entered the grant already.
            if call and all(hold.entries == [self] for hold in call.holds):
                self._link.session.withdraw(call)
            self._let_go(b"")
            self._link.submit()

    def _let_go(self, options: bytes) -> list[Call]:
        session = self._link.session
        by_request: dict[bytes, list[Hold]] = {}
        for hold in self._holds:
            if self in hold.entries:
                hold.entries.remove(self)
            if not hold.entries and (hold.owner, hold.name) in session.holds:
                by_request.setdefault(hold.owner, []).append(hold)
        calls = [session.unlock(holds, options) for holds in by_request.values()]
        self._released = True
        if session.questions:
            for call in [call for call in session.questions if not call.holds[0].entries]:
                session.questions.discard(call)
                call.finish()
        return calls

    def _releasing(self, waive_keep: bool) -> Iterator[Call]:
        if self._released:
            return
        moment = now()
        calls = self._let_go(b" keep=0" if waive_keep else b"")
        for call in calls:
            if not (call.done or self._reason):  # after a loss the daemon may well be hung
                yield call
            if call.reply and call.reply.startswith((b"ERR lost", b"ERR not-held")):
                self._reason = self._reason or ("expired" if call.holds[0].ends <= now() else "taken")
        for hold in self._holds:
            # Past the deadline, only the daemon can say that the lock lasted to the end of the work.
            if hold.deadline <= moment and not any(call.reply and hold in call.holds for call in calls):
                if hold.ends <= moment or not hold.entries:
                    self._reason = self._reason or ("expired" if hold.ends <= moment else "unreachable")
        if self._reason:
            raise self._loss()

    def _checking(self) -> Iterator[Call]:
        session = self._link.session
        for hold in self._holds:
            while True:
                if hold.ends <= now() and not self._released:
                    session.lose(hold, "expired")
                self._require_held()
                call = session.ask(b"CHECK", hold)
                call.timeout = None  # the loss ends it, in time to stop
                yield call
                self._require_ok(call)
                if hold.deadline > now():
                    break

    def _extending(self, lease: float, holds: list[Hold]) -> Iterator[Call]:
        for hold in holds:
            self._require_held()
            call = self._link.session.ask(b"EXTEND", hold, _wire.duration(b"lease", lease))
            call.lease = lease
            yield call
            self._require_ok(call)

    def _downgrading(self) -> Iterator[Call]:
        self._require_held()
        if any(hold.mode or len(hold.entries) > 1 for hold in self._holds):
            raise LockError("only an exclusive lock that is not re-entered can step down", code="conflict")
        for hold in self._holds:
            hold.mode = _SHARED  # from now on, whether or not an answer comes
            call = self._link.session.ask(b"DOWNGRADE", hold)
            yield call
            if call.reply and call.reply.startswith(b"ERR conflict"):
                if call.resent:  # the first sending had its effect
                    continue
                hold.mode = b""
            self._require_ok(call)
