"""The protocol's words, to and from Python's values."""

from __future__ import annotations

import math
import re
from urllib.parse import unquote_to_bytes

from ._errors import LockBusy, LockError, LockLost, LockUnavailable

LINE_SIZE_MAX = 16 * 1024

_SPECIAL = re.compile(rb"[\x00-\x20%=\x7f]")
_FIELD = re.compile(rb" ([^ =]+)=([^ ]*)")


def _escape_byte(match: re.Match[bytes]) -> bytes:
    return b"%%%02X" % match[0][0]


def escape(text: str) -> bytes:
    """A lone surrogate is passed on, for the daemon to refuse like any other text that is not UTF-8."""
    if not text:
        raise LockError("a lock's name is empty", code="bad-request")
    return _SPECIAL.sub(_escape_byte, text.encode("utf-8", "surrogatepass"))


def normalize(word: bytes) -> bytes:
    """The daemon's spelling of a text, as `escape` would write it."""
    return _SPECIAL.sub(_escape_byte, unquote_to_bytes(word))


def show(word: bytes) -> str:
    return repr(unquote_to_bytes(word).decode(errors="replace"))


def duration(key: bytes, seconds: float) -> bytes:
    if not 0 <= seconds < math.inf:
        raise LockError(f"{key.decode()} must be a number of seconds, not {seconds}", code="bad-request")
    return b" %b=%dms" % (key, math.ceil(seconds * 1000))


def fields(line: bytes) -> dict[bytes, bytes]:
    return dict(_FIELD.findall(line))


def error(reply: bytes | None, name: bytes) -> LockError:
    """The exception for a reply other than OK, or for none."""
    if reply is None:
        return LockUnavailable(f"no answer from lockd about {show(name)}", reason="daemon")
    if reply.startswith(b"BUSY"):
        return LockBusy(f"someone else has the lock {show(name)}")
    code, _, sentence = reply.decode(errors="replace").partition(" ")[2].partition(" ")
    reason = ""
    if sentence.startswith("reason="):
        reason, _, sentence = sentence[len("reason="):].partition(" ")
    kind = {"lost": LockLost, "unavailable": LockUnavailable}.get(code, LockError)
    return kind(f"{show(name)}: {sentence}", code=code, reason=reason)
