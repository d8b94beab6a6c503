"""The exceptions."""

from __future__ import annotations


class LockError(Exception):
    """The daemon or the library refused. `code` is the protocol's word for why, such as "conflict"."""

    code = ""

    def __init__(self, *args: object, code: str = "", reason: str = "") -> None:
        super().__init__(*args)
        self.code = code or self.code
        self.reason = reason


class LockBusy(LockError):
    """Someone else still had the lock when the wait ran out."""

    code = "busy"


class LockLost(LockError):
    """The lock is no longer certain: stop the work. `reason` is a word such as "expired"."""

    code = "lost"


class LockUnavailable(LockError):
    """The daemon cannot be reached, or cannot grant locks now. `reason` is "daemon", or the daemon's word."""

    code = "unavailable"
