# WEBHOOK_SECRET=… TEAM_ID=… python3 receiver.py
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from verify import verify_nn, verify_standard

SECRET = os.environ["WEBHOOK_SECRET"]
TEAM_ID = os.environ["TEAM_ID"]
IS_NN = os.environ.get("WEBHOOK_FORMAT") == "nn"
WANTED_TYPE = "billing.spend.threshold_reached"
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
        delivery_id = (verify_nn if IS_NN else verify_standard)(SECRET, headers, body)
        if not delivery_id or not delivery_id.replace("_", "").isalnum():
            return 401

        event = json.loads(body)
        if not IS_NN and event["team_id"] != TEAM_ID:
            return 403
        # Other types get a 2xx too, or they would be sent again.
        if event["event" if IS_NN else "type"] == WANTED_TYPE:
            # Stored under its ID, an event that arrives twice is kept once.
            (INBOX / f"{delivery_id}.json").write_bytes(body)
        return 204


INBOX.mkdir(exist_ok=True)
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8080"))), Receiver)
print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
