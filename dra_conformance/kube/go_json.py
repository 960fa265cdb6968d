"""JSON as Go's encoding/json writes a map.

The API server keeps a claim's opaque parameters as the bytes that it was sent, and compares them as bytes. A driver's
server-side apply encodes the claim anew, so any other spelling reads as a change to an immutable field.
"""

import json
import math
import re
from datetime import date
from decimal import Decimal

_ESCAPED = re.compile("[<>&\u2028\u2029]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def encode(value: object) -> bytes:
    return _text(value).encode()


def _text(value: object) -> str:
    if isinstance(value, dict):
        # YAML allows keys that are not strings.
        members = {key if isinstance(key, str) else _text(key): inner for key, inner in value.items()}
        return "{" + ",".join(f"{_text(key)}:{_text(members[key])}" for key in sorted(members)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_text, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        return _number(value)
    text = _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False, default=_as_string))
    return _ESCAPED.sub(lambda found: f"\\u{ord(found.group()):04x}", text)


def _as_string(value: object) -> str:
    """For quantities and times."""
    if not isinstance(value, Decimal | date):
        raise TypeError(f"{type(value).__name__} has no form in JSON")
    return value.isoformat() if isinstance(value, date) else str(value)


def _number(value: float) -> str:
    if value and not 1e-6 <= abs(value) < 1e21:
        return repr(value).replace("e-0", "e-")
    return f"{Decimal(repr(value)):f}".removesuffix(".0")
