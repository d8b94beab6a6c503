"""Distributed locks through this host's lockd daemon.

    with lockd.lock("import:a.zip", wait=60) as held:
        load(held.token)

`lockd.aio` has the same for asyncio. All times are in seconds.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ._errors import LockBusy, LockError, LockLost, LockUnavailable
from ._session import PATIENCE
from ._threads import Lock, lock

__all__ = ["PATIENCE", "Lock", "LockBusy", "LockError", "LockLost", "LockUnavailable", "lock"]

if TYPE_CHECKING:
    from . import aio as aio  # noqa: F401
else:

    def __getattr__(name: str) -> object:
        # Importing asyncio takes longer than all the rest, so only its users pay for it.
        if name == "aio":
            return importlib.import_module(".aio", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
