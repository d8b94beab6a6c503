"""The process's connection to a daemon, and the background thread that looks after it.

That thread reads the replies, keeps the deadlines and reconnects. But a hand-over between threads costs more
than a round trip, so a caller that is alone reads its own reply, and the thread then only looks in briefly.
"""

from __future__ import annotations

import fcntl
import os
import select
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import suppress
from math import inf

from ._errors import LockError, LockUnavailable
from ._session import Call, Session, now

DEFAULT_SOCKET = "/run/lockd/lockd.sock"

_BRIEF_MS = 10  # how long a caller reads for itself, and the thread leaves the socket to callers
_SLEEP_MAX_MS = 1000  # poll() does not count suspend
_RETRY_MIN, _RETRY_MAX = 0.005, 0.1
_PATH_SIZE_MAX = 107
_READ_SIZE = (65536,)
_SEND_FLAGS = (int(socket.MSG_NOSIGNAL),)
_F_OFD_SETLK = getattr(fcntl, "F_OFD_SETLK", 37)

_links: dict[str, Link] = {}
_fork_guard = threading.RLock()  # held while a descriptor is open and its link does not yet, or still, say so


def link_to(path: str | None) -> Link:
    path = path or os.environ.get("LOCKD_SOCKET") or DEFAULT_SOCKET
    link = _links.get(path)
    if link:
        return link
    with _fork_guard:
        if path not in _links:
            _links[path] = Link(path)
        return _links[path]


def _disown_links() -> None:
    for link in _links.values():
        link.disown()
    _links.clear()
    _fork_guard.release()


os.register_at_fork(
    before=_fork_guard.acquire, after_in_parent=_fork_guard.release, after_in_child=_disown_links
)


class Link:
    def __init__(self, path: str) -> None:
        self.session = Session()
        self.mutex = threading.RLock()  # for all of the link and its session
        self.inherited = False  # this is a forked child's copy
        absolute = os.path.abspath(path)
        self._path = absolute if len(os.fsencode(absolute)) <= _PATH_SIZE_MAX else path
        self._slot = 1 + int.from_bytes(os.urandom(4), "big") % (2**31 - 2)
        self._socket: socket.socket | None = None
        self._alive: int | None = None  # the descriptor whose lock shows a restarted daemon that we live
        self._input: list[bytes] = []
        self._full = False  # the socket takes no more for now
        self._retry_at, self._retry_pause = 0.0, 0.0
        self._reader: Call | None = None  # whose caller is reading
        self._woken: set[Call] = set()  # whose callers have yet to run
        self._callers_read = False  # one has, since the thread last looked
        self._listening = False  # the thread sleeps until there is input, rather than briefly
        try:
            self._connect()
        except BlockingIOError:
            pass  # the daemon is there, with a full backlog
        except OSError as error:
            message = f"cannot reach lockd at {path}: {error.strerror or error} (is lockd.service running?)"
            raise LockUnavailable(message, reason="daemon") from error
        self._bell, self._bell_push = socket.socketpair()
        self._bell_push.setblocking(False)
        threading.Thread(target=self._serve, name="lockd", daemon=True).start()

    def disown(self) -> None:
        """After a fork, so that the child can neither release the parent's locks nor keep them alive."""
        self.inherited = True
        self.mutex = threading.RLock()
        for each in self._socket, self._bell, self._bell_push:
            if each:
                each.close()
        if self._alive is not None:
            os.close(self._alive)

    # Callers

    def run(self, steps: Iterator[Call]) -> None:
        """Takes each step with the mutex held, and waits for the call that it yields."""
        try:
            self._run(steps)
        except LockError:
            raise
        except BaseException:
            # On Python 3.9, a signal's exception at the edge of a `with` can leave the mutex held.
            with suppress(RuntimeError):
                self.mutex.release()
            raise

    def _run(self, steps: Iterator[Call]) -> None:
        session = self.session
        while True:
            with self.mutex:
                call = next(steps, None)
                if call is None:
                    if session.output or session.calls:
                        self.submit()
                    return
                sock = self._socket if len(session.calls) == 1 and not self._reader else None
                if sock:
                    self._reader, self._callers_read = call, True
                    if self._listening:
                        self._ring()
                    poller = select.poll()
                    poller.register(sock, select.POLLIN)
                self.submit()
            if sock:
                poller.poll(_BRIEF_MS)
                with self.mutex:
                    self._reader = None
                    self._read()
            if not call.done:
                self._wait(call)

    def _wait(self, call: Call) -> None:
        finished = threading.Lock()
        finished.acquire()

        def wake() -> None:
            if finished.locked():
                self._woken.add(call)
                finished.release()

        try:
            with self.mutex:
                if call.done:
                    return
                call.wake = wake
                self.submit()
            finished.acquire(True, -1 if call.timeout is None else min(call.timeout, threading.TIMEOUT_MAX))
        finally:
            with self.mutex:
                call.wake = None
                self._woken.discard(call)

    def submit(self) -> None:
        """Sends what the session has to say, and sees to it that someone reads the replies."""
        # The last of the threads that were woken together writes for them all.
        if self.session.output and not (self._full or self._woken):
            self._write()
        if not (self._listening or self._reader) or not self._socket:
            self._ring()

    def _ring(self) -> None:
        with suppress(BlockingIOError):
            self._bell_push.send(b"!")
        self._listening = False

    # The socket

    def _connect(self) -> None:
        with _fork_guard:
            sock = socket.socket(socket.AF_UNIX)
            try:
                sock.setblocking(False)
                sock.connect(self._path)
            except BaseException:
                sock.close()
                raise
            self._socket = sock
            self._show_alive()
        self.session.connect(None if self._alive is None else self._slot)

    def _show_alive(self) -> None:
        """Locks the file anew for each connection, since a new daemon may have made a new one."""
        with suppress(OSError):
            alive = os.open(f"{os.path.realpath(self._path)}.alive/{self._slot % 16}", os.O_RDONLY)
            spare: int | None = alive
            try:
                byte = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, self._slot, 1, 0)
                fcntl.fcntl(alive, _F_OFD_SETLK, byte)
                spare, self._alive = self._alive, alive
            finally:
                if spare is not None:
                    os.close(spare)

    def _disconnect(self, sock: socket.socket) -> None:
        with _fork_guard:
            self._socket = None
            sock.close()
        if self.session.accepted:
            self._retry_pause = 0.0
        self._retry_later()
        self._input.clear()
        self._full = False
        self.session.disconnect()

    def _retry_later(self) -> None:
        self._retry_at = now() + self._retry_pause
        self._retry_pause = min(max(self._retry_pause * 2, _RETRY_MIN), _RETRY_MAX)

    def _write(self) -> None:
        output = self.session.output
        if not self._socket:
            return
        try:
            # `del output[:send(output)]`, all within C. A signal's exception between the two would have the
            # requests sent twice.
            sent = map(self._socket.send, (output,), _SEND_FLAGS)
            any(map(output.__delitem__, map(slice, sent)))
        except BlockingIOError:
            pass
        except OSError:
            output.clear()  # reading finds the end, after any last replies
        if output and not self._full:
            self._ring()
        self._full = bool(output)

    def _read(self) -> bool:
        """Returns False at the end of the connection."""
        chunks = self._input
        if not self._socket:
            return False
        try:
            # All within C, so that no signal's exception can come between the reading and the storing.
            chunks.extend(map(self._socket.recv, _READ_SIZE))
        except BlockingIOError:
            if not chunks:
                return True
        except OSError:
            chunks.append(b"")
        ended = not chunks[-1]
        *lines, rest = b"".join(chunks).split(b"\n")
        for line in lines:
            try:
                self.session.hear(line)
            except (KeyError, ValueError):
                pass  # a malformed line counts as silence
        chunks[:] = (rest,) if rest else ()
        return not ended

    # The background thread

    def _serve(self) -> None:
        reader = None
        while not self.inherited:  # a green thread lives on in a forked child
            poller = select.poll()
            poller.register(self._bell, select.POLLIN)
            with self.mutex:
                if self._reader is reader:  # since the last turn, so it may be held up, or gone
                    self._reader = None
                timeout_ms = self._turn(poller)
                reader = self._reader
            if any(fd == self._bell.fileno() for fd, _ in poller.poll(timeout_ms)):
                self._bell.recv(4096)
                reader = None

    def _turn(self, poller: select.poll) -> float | None:
        """Does what is due. Returns how long to sleep, and tells the poller what to wake for."""
        session = self.session
        self._woken.clear()  # this turn writes for them
        if self._socket and not self._reader and not self._read():
            self._disconnect(self._socket)
        wanted = bool(session.holds or session.calls)
        if not self._socket and wanted and now() >= self._retry_at:
            try:
                self._connect()
            except OSError:
                self._retry_later()
        if now() >= session.due:
            session.tend()
        if session.output:
            self._write()

        self._listening = not self._reader and (bool(session.calls) or not self._callers_read)
        self._callers_read = False
        due = session.due
        if self._socket:
            events = (select.POLLIN if self._listening else 0) | (select.POLLOUT if self._full else 0)
            if events:
                poller.register(self._socket, events)
        elif wanted:
            due = min(due, self._retry_at)
        brief = bool(self._woken) or not self._listening
        if due == inf and not brief:
            return None
        return min(max(due - now(), 0) * 1000, _BRIEF_MS if brief else _SLEEP_MAX_MS)
