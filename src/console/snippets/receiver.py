# WEBHOOK_SECRET=… python3 receiver.py
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from verify import verify_nn, verify_standard

SECRET = os.environ.get("WEBHOOK_SECRET") or sys.exit("set WEBHOOK_SECRET")
TEAM_ID = os.environ.get("TEAM_ID")
MAX_BYTES = 2 * 1024 * 1024
INBOX = Path("inbox")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> int:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BYTES:
            return 413
        body = self.rfile.read(int(length))
        is_nn = "webhook-signature" not in headers
        delivery_id = (verify_nn if is_nn else verify_standard)(SECRET, headers, body)
        if not delivery_id or not delivery_id.replace("_", "").isalnum():
            return 401

        # Only format standard names the team.
        names_team = not is_nn and "svix-id" not in headers
        if TEAM_ID and names_team and json.loads(body)["team_id"] != TEAM_ID:
            return 403
        # Stored under its ID, an event that arrives twice is kept once.
        (INBOX / f"{delivery_id}.json").write_bytes(body)
        return 204


INBOX.mkdir(exist_ok=True)
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8080"))), Receiver)
print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
