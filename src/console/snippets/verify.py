"""Each verifier returns the delivery's ID if the request is genuine, else None.

`body` is the raw bytes, before any JSON parser has touched them.
The names in `headers` are in lower case.
"""

import base64
import hmac
import re
import time
from collections.abc import Mapping

TOLERANCE_SECONDS = 5 * 60
PREFIX = "NN".lower()


def verify_standard(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    event_id = headers.get("webhook-id", "")
    timestamp = headers.get("webhook-timestamp", "")
    if not event_id or not is_fresh(timestamp):
        return None

    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{event_id}.{timestamp}.".encode() + body, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    # While a secret is being rotated there are several signatures. One match is enough.
    signatures = headers.get("webhook-signature", "").encode().split()
    matches = any(hmac.compare_digest(given, expected) for given in signatures)
    return event_id if matches else None


def verify_nn(secret: str, headers: Mapping[str, str], body: bytes) -> str | None:
    delivery_id = headers.get(f"{PREFIX}-delivery-id", "")
    timestamp = headers.get(f"{PREFIX}-timestamp", "")
    if not delivery_id or not is_fresh(timestamp):
        return None

    # The key is the secret as it is written, whsec_ included.
    digest = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256")
    expected = f"sha256={digest.hex()}".encode()
    given = headers.get(f"{PREFIX}-signature", "").encode()
    return delivery_id if hmac.compare_digest(given, expected) else None


def is_fresh(timestamp: str) -> bool:
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        return False
    return abs(time.time() - int(timestamp)) <= TOLERANCE_SECONDS
