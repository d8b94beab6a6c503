"""What the process holds and has asked for, and each lock's deadline. It does no I/O.

Every LOCK has an owner= of its own, and re-entries are counted here. The daemon's count is thus always 1,
and CANCEL followed by UNLOCK undoes a request whatever has become of it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import inf
from time import CLOCK_BOOTTIME, clock_gettime
from typing import Protocol

from . import _wire

PATIENCE = 5.0  # how long the daemon may be silent, beyond the wait

_RENEW_AFTER = 1 / 18  # of the validity
_STOP_WITHIN = 1 / 7
_RENEW_INTERVAL_MIN = 0.01
_LATE_PATIENCE = 0.5  # for the daemon to vouch for a lock whose deadline passed while this process stood

now: Callable[[], float] = partial(clock_gettime, CLOCK_BOOTTIME)  # unlike monotonic(), it counts suspend


class Entry(Protocol):
    """One acquisition of a hold: the first, or a re-entry."""

    def _hear_loss(self, reason: str) -> None:
        """Is called with the mutex held, so it must not block."""


class Hold:
    """One name of one owner, from the request until the last release."""

    token = 0  # until it is granted
    lost: str | None = None  # the reason
    deadline = 0.0  # it is certain until then
    ends = inf  # of a fixed lease
    validity = 0.0  # as last promised
    resuming = False  # the new daemon has yet to answer its HOLD
    give_up: float | None = None  # set while a renewal is awaited

    def __init__(self, key: tuple[Hashable, bytes], owner: bytes, mode: bytes, entry: Entry) -> None:
        self.key = key  # the program's owner, and the name
        self.name = key[1]
        self.owner = owner  # as the daemon knows it
        self.mode = mode  # the options that say it; empty for an exclusive lock
        self.entries = [entry]

    def line(self, verb: bytes) -> bytes:
        return b"%b %b owner=%b" % (verb, self.name, self.owner)


class Call:
    """A request, until its reply."""

    tag = b""
    sent = 0.0
    resent = False
    timeout: float | None = PATIENCE  # for whoever waits
    wait_ends: float | None = None  # of a LOCK
    lease: float | None = None
    done = False  # there is no more to wait for, though there may be no reply
    reply: bytes | None = None
    wake: Callable[[], object] | None = None

    def __init__(self, line: bytes, holds: Sequence[Hold] = (), on_reply: OnReply | None = None) -> None:
        self.line = line
        self.holds = holds
        self.on_reply = on_reply

    def finish(self) -> None:
        self.done = True
        if self.wake:
            self.wake()


OnReply = Callable[["Call", bytes], None]


class Session:
    """The caller holds the link's mutex.

    A signal's exception may end a method anywhere. The line is then heard again, or the lock released, so
    hearing and releasing are safe to repeat.
    """

    def __init__(self) -> None:
        self.output = bytearray()
        self.calls: dict[bytes, Call] = {}  # by tag, oldest first
        self.owned: dict[tuple[Hashable, bytes], Hold] = {}  # by Hold.key
        self.holds: dict[tuple[bytes, bytes], Hold] = {}  # by the daemon's owner, and the name
        self.questions: set[Call] = set()  # calls that the loss of their hold ends
        self.due = inf  # when tend() has work
        self.serial = 0
        self.connected = False
        self.accepted = False  # the daemon has answered on this connection
        self._secret = os.urandom(16).hex().encode()
        self._has_renew = True

    # Requests

    def send(self, call: Call) -> Call:
        self.serial += 1
        call.tag = tag = b"@%d" % self.serial
        self.calls[tag] = call
        if self.connected:
            call.sent = now()
            wait = b"" if call.wait_ends is None else _wire.duration(b"wait", max(call.wait_ends - now(), 0))
            self.output += b"%b %b%b\n" % (tag, call.line, wait)
        return call

    def ask(self, verb: bytes, hold: Hold, options: bytes = b"") -> Call:
        """Sends a request whose reply is a grant for a lock that is held."""
        call = Call(hold.line(verb) + options, (hold,), self._on_answer)
        self.questions.add(call)
        return self.send(call)

    def unlock(self, holds: Sequence[Hold], options: bytes = b"") -> Call:
        """The holds are of one request."""
        line = holds[0].line(b"UNLOCK") + options
        for hold in holds[1:]:
            line += b" and=" + hold.name
        call = self.send(Call(line, holds))
        call.done = not self.connected
        for hold in holds:
            if self.owned.get(hold.key) is hold:
                del self.owned[hold.key]
            self.holds.pop((hold.owner, hold.name), None)  # last, since it marks the release as made
        return call

    def withdraw(self, call: Call) -> None:
        """Undoes a LOCK whose grant the program will never see. No work was done, so a keep is lifted."""
        self.calls.pop(call.tag, None)
        if self.connected and call.tag:
            self.output += b"@0 CANCEL %b\n" % call.tag[1:]
        self.unlock(call.holds, b" keep=0")

    # The connection

    def connect(self, slot: int | None) -> None:
        """Opens or resumes the session on a new connection."""
        unanswered, self.calls = list(self.calls.values()), {}
        self.connected = self._has_renew = True
        self.output += b"@0 SESSION %b%b\n" % (self._secret, b" slot=%d" % slot if slot else b"")
        if client := os.environ.get("LOCKD_CLIENT"):
            self.output += b"@0 HELLO client=%b\n" % _wire.escape(client)
        if jobs := os.environ.get("LOCKD_JOBS"):
            self.output += b"@0 JOB under=%b\n" % _wire.escape(jobs)
        leaving = [hold for call in unanswered if call.line.startswith(b"UNLOCK") for hold in call.holds]
        for hold in dict.fromkeys([*self.holds.values(), *leaving]):
            if hold.token and (not hold.lost or hold.deadline > now()):
                hold.resuming = True
                line = hold.line(b"HOLD") + b" token=%d count=1" % hold.token
                self.send(Call(line, (hold,), self._on_answer))
        for call in unanswered:
            if not call.line.startswith((b"HOLD", b"RESUMED")):
                call.resent = call.sent > 0
                self.send(call)
        self.send(Call(b"RESUMED"))

    def disconnect(self) -> None:
        self.connected = self.accepted = False
        self.output.clear()
        for call in self.calls.values():
            if call.line.startswith(b"UNLOCK"):
                call.finish()

    # Replies and notices

    def hear(self, line: bytes) -> None:
        tag, _, reply = line.partition(b" ")
        call = self.calls.get(tag)
        if call:
            if reply.startswith((b"OK", b"BUSY")):
                self._answer(call, reply)
            elif reply.startswith(b"ERR"):
                self._on_error(tag, call, reply)
        elif tag == b"@0":
            self.accepted = True
        elif line.startswith(b"* LOST "):
            self._on_notice(reply)
        elif line.startswith(b"ERR limit") and not self.accepted:
            for call in list(self.calls.values()):
                if call.line.startswith(b"LOCK"):
                    self._answer(call, line)

    def _on_error(self, tag: bytes, call: Call, reply: bytes) -> None:
        if reply.startswith(b"ERR bad-request") and b" task=" in call.line:  # which an older daemon refuses
            call.line = call.line.rpartition(b" task=")[0]
            self.send(call)
        if call.tag == tag:
            self._answer(call, reply)
        else:
            del self.calls[tag]

    def _answer(self, call: Call, reply: bytes) -> None:
        if call.on_reply and call.reply is None:
            call.on_reply(call, reply)
        call.reply = reply
        call.finish()
        self.calls.pop(call.tag, None)

    def on_grant(self, call: Call, reply: bytes) -> None:
        if not reply.startswith(b"OK"):
            return
        fields = _wire.fields(reply)
        for hold, token in zip(call.holds, fields[b"token"].split(b",")):
            hold.token = int(token)
            self.holds[hold.owner, hold.name] = self.owned[hold.key] = hold
            self._confirm(hold, call, fields)

    def _on_answer(self, call: Call, reply: bytes) -> None:
        self.questions.discard(call)
        hold = call.holds[0]
        if reply.startswith(b"OK"):
            hold.resuming = False
            self._confirm(hold, call, _wire.fields(reply))
        elif reply.startswith((b"ERR lost", b"ERR not-held")) or call.line.startswith(b"HOLD"):
            if hold.entries:
                self.lose(hold, "expired" if hold.ends <= now() else "taken")

    def _on_renewal(self, call: Call, reply: bytes) -> None:
        if reply.startswith(b"OK"):
            validity = int(_wire.fields(reply)[b"valid_ms"]) / 1000
            for hold in self.holds.values():
                if not hold.resuming:
                    self._prolong(hold, call.sent, validity)
        elif reply.startswith(b"ERR bad-request"):  # a daemon from before sessions
            self._has_renew = False
            self._renew()

    def _on_notice(self, notice: bytes) -> None:
        _, name, rest = notice.split(b" ", 2)
        fields = _wire.fields(b" " + rest)
        hold = self.holds.get((_wire.normalize(fields.get(b"owner", b"")), _wire.normalize(name)))
        if not hold:
            return
        left = int(fields.get(b"valid_ms", 0)) / 1000
        reason = fields.get(b"reason", b"taken").decode()
        hold.deadline = min(hold.deadline, now() + left)
        self.lose(hold, reason)
        if reason == "expired" and not left:  # a program may well leave a fixed lease to run out
            self.unlock((hold,))

    # Deadlines

    def _confirm(self, hold: Hold, call: Call, grant: dict[bytes, bytes]) -> None:
        # The reply may have lain unread for any time, so count from the request.
        start = call.sent + int(grant.get(b"waited_ms", 0)) / 1000
        lease = int(grant[b"lease_ms"]) / 1000 if b"lease_ms" in grant else call.lease
        if lease is not None:
            hold.ends = start + lease if hold.ends == inf else max(hold.ends, start + lease)
        self._prolong(hold, start, int(grant[b"valid_ms"]) / 1000)

    def _prolong(self, hold: Hold, start: float, validity: float) -> None:
        if hold.lost:
            return
        if validity:
            hold.give_up = None
            if start + validity > hold.deadline:
                hold.deadline, hold.validity = min(start + validity, hold.ends), validity
        due = min(start + max(validity * _RENEW_AFTER, _RENEW_INTERVAL_MIN), hold.ends)
        if due < self.due:
            self.due = due

    def lose(self, hold: Hold, reason: str) -> None:
        if not hold.lost:
            hold.lost = reason
        for entry in hold.entries:
            entry._hear_loss(hold.lost)
        for call in [call for call in self.questions if call.holds[0] is hold]:
            call.finish()
            self.questions.discard(call)

    def tend(self) -> None:
        """Renews the deadlines, and gives up the locks for which that has failed. Call it when it is due."""
        moment, due, renew = now(), inf, False
        for hold in list(self.holds.values()):
            if hold.lost:
                continue
            if moment >= hold.ends:
                self.lose(hold, "expired")
            elif hold.deadline >= hold.ends:
                due = min(due, hold.ends)
            elif hold.give_up is not None and moment >= hold.give_up:
                self.lose(hold, "unreachable")
            else:
                if hold.give_up is None:
                    hold.give_up, renew = _give_up_time(hold, moment), True
                due = min(due, hold.give_up, hold.ends)
        self.due = due
        if renew:
            self._renew()

    def _renew(self) -> None:
        if self._has_renew:
            self.send(Call(b"RENEW", (), self._on_renewal))
            return
        for hold in self.holds.values():
            if not hold.lost:
                self.send(Call(hold.line(b"CHECK"), (hold,), self._on_answer))


def _give_up_time(hold: Hold, moment: float) -> float:
    """For a renewal that is asked for at this moment. One that is late still gets time for its answer."""
    if moment >= hold.deadline:
        return moment + _LATE_PATIENCE
    usual = hold.deadline - hold.validity * _STOP_WITHIN
    return min(max(usual, moment + hold.validity * _RENEW_AFTER), hold.deadline)
