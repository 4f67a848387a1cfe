# WEBHOOK_SECRET=… python3 receiver.py
import base64
import hashlib
import hmac
import json
import os
import re
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

FORMAT: dict[str, Any] = {}

TOLERANCE_SECONDS = 5 * 60
MAX_BYTES = 2 * 1024 * 1024
INBOX = Path("inbox")


def setting(name: str) -> str:
    value = os.environ.get(f"WEBHOOK_{name.upper()}")
    if value is None or (name == "secret" and not value):
        sys.exit(f"set WEBHOOK_{name.upper()}")
    return value


def key_of(secret: str) -> bytes:
    if FORMAT["key"] == "base64":
        return base64.b64decode(secret.removeprefix("whsec_") + "==")
    return bytes.fromhex(secret) if FORMAT["key"] == "hex" else secret.encode()


KEY = key_of(setting("secret"))
SETTINGS = {name: setting(name) for name in FORMAT["settings"]}


def values_in_body(body: bytes) -> dict[str, str]:
    values = {}
    for name, *path in FORMAT["body"]:
        # A script may have replaced the body. The signature decides.
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(body)
            for step in path:
                value = value[int(step) if isinstance(value, list) else step]
            values[name] = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return values


def verify(header: Callable[[str], str], body: bytes) -> str | None:
    """Returns an ID for the event if the request is genuine. `body` is the raw bytes."""
    in_body = values_in_body(body)
    values = SETTINGS | in_body
    for known in FORMAT["headers"]:
        if found := re.fullmatch(known["pattern"], header(known["name"]), re.DOTALL):
            values.update(zip(known["holds"], found.groups(), strict=True))
    for name, per_second in FORMAT["times"]:
        if abs(time.time() - int(values.get(name, 0)) / per_second) > TOLERANCE_SECONDS:
            return None
    mac = hmac.new(KEY, digestmod=FORMAT["algorithm"])
    for index, part in enumerate(re.split(r"\$\{(\w+)\}", FORMAT["signed"])):
        text = values.get(part, "") if index % 2 else part
        mac.update(body if index % 2 and part == "body" else text.encode(errors="replace"))
    expected = mac.hexdigest().encode() if FORMAT["encoding"] == "hex" else base64.b64encode(mac.digest())
    # While a secret is being rotated there may be several signatures. One match is enough.
    given = values.get("signatures", "").encode()
    if not any(hmac.compare_digest(given[at : at + len(expected)], expected) for at in range(len(given))):
        return None
    return in_body.get(FORMAT["id"]) or values.get(FORMAT["id"]) or str(uuid.uuid4())


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def raw(self, name: str) -> str:
        return self.headers.get(name, "")

    def receive(self) -> int:
        length = self.raw("content-length")
        if not length.isdecimal() or int(length) > MAX_BYTES:
            return 413
        body = self.rfile.read(int(length))
        # What a header cannot carry comes percent-encoded.
        event_id = verify(self.raw, body) or verify(lambda name: unquote(self.raw(name)), body)
        if not event_id:
            return 401
        # Stored under its ID, an event that arrives twice is kept once.
        (INBOX / f"{hashlib.sha256(event_id.encode()).hexdigest()}.json").write_bytes(body)
        return 204


INBOX.mkdir(exist_ok=True)
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8080"))), Receiver)
print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
