"""A lockd client as a context manager. Copy this file, or try it: python3 lockd.py NAME STEPS

    with lock("import:a.zip", wait=60) as held:
        for part in parts:
            held.check()
            load(part, held.token)
"""

from __future__ import annotations

import os
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

PATIENCE = 5.0  # seconds that the daemon may be silent, beyond the wait


class LockError(Exception):
    """The daemon refused, or cannot be reached."""


class LockBusy(LockError):
    """Someone else still had the lock when the wait ran out."""


class LockLost(LockError):
    """The lock is no longer certain: stop the work."""


def _now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)  # unlike time.monotonic(), it counts suspend


class Lock:
    """One held lock, on a connection of its own. Not for several threads at once."""

    def __init__(self, connection: socket.socket, name: str, wait: float | None) -> None:
        self._connection = connection
        self._unread = b""
        self._name = quote(name, safe="")
        self._deadline = 0.0
        if wait is None:
            self.token = self._confirm(f"LOCK {self._name}", None)
        else:
            self.token = self._confirm(f"LOCK {self._name} wait={wait:.3f}", wait + PATIENCE)

    def check(self) -> float:
        """Returns the seconds for which the lock is certain, or raises LockLost.

        Call it before each step of the work, and keep each step shorter than that.
        """
        left = self._deadline - _now()
        try:
            # If the daemon hangs, give up while there is still time to stop.
            self._confirm(f"CHECK {self._name}", left * 0.75 if left > 0 else 1.0)
        except LockError as error:
            raise LockLost(f"the lock is lost: {error}") from error
        return self._deadline - _now()

    def _confirm(self, request: str, timeout: float | None) -> int:
        sent = _now()  # the reply may lie unread for any time, so count from here
        fields = self._ask(request, timeout)
        self._deadline = sent + (int(fields["waited_ms"]) + int(fields["valid_ms"])) / 1000
        return int(fields["token"])

    def _ask(self, request: str, timeout: float | None) -> dict[str, str]:
        try:
            self._connection.settimeout(timeout)
            self._connection.sendall(request.encode() + b"\n")
            line = self._read_line()
            while line.startswith("* ") and not line.startswith("* LOST "):
                line = self._read_line()
        except OSError as error:
            raise LockError(f"no answer from lockd: {error}") from error
        if line.startswith("BUSY"):
            raise LockBusy("someone else has the lock")
        if line.startswith(("* LOST ", "ERR lost")):
            raise LockLost(line)
        if not line.startswith("OK"):
            raise LockError(line)
        return {key: value for key, _, value in (word.partition("=") for word in line.split())}

    def _read_line(self) -> str:
        while b"\n" not in self._unread:
            data = self._connection.recv(4096)
            if not data:
                raise ConnectionError("it closed the connection")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()


@contextmanager
def lock(name: str, wait: float | None = None) -> Iterator[Lock]:
    """Holds the lock for the block. Waits up to `wait` seconds for it; for ever if that is None."""
    path = os.environ.get("LOCKD_SOCKET") or "/run/lockd/lockd.sock"
    with socket.socket(socket.AF_UNIX) as connection:  # closing it frees the lock, whatever was raised
        try:
            connection.connect(path)
        except OSError as error:
            raise LockError(f"cannot reach lockd at {path}: {error}") from error
        held = Lock(connection, name, wait)
        yield held
        held._ask(f"UNLOCK {held._name}", PATIENCE)


def main(name: str, steps: str) -> int:
    try:
        with lock(name, wait=60) as held:
            print(f"working with token {held.token}", flush=True)
            for _ in range(int(steps)):
                held.check()
                time.sleep(0.05)  # one short step of the work
    except LockError as error:
        print(error, file=sys.stderr)
        return {LockBusy: 1, LockLost: os.EX_TEMPFAIL}.get(type(error), os.EX_UNAVAILABLE)
    print("done")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
