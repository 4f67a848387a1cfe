"""Stores an order and publishes its event in one transaction.

DATABASE_URL=sqlite://outhook-data/outhook.db python3 publish_sqlite.py
"""

import json
import os
import sqlite3

# IMMEDIATE waits for Outhook's writer, where a plain BEGIN can fail at once with "database is locked".
db = sqlite3.connect(os.environ["DATABASE_URL"].removeprefix("sqlite://"), isolation_level="IMMEDIATE")
db.execute("CREATE TABLE IF NOT EXISTS orders (id integer PRIMARY KEY)")

with db:
    db.execute("INSERT INTO orders VALUES (?) ON CONFLICT DO NOTHING", [7])
    db.execute(
        "INSERT INTO outhook_publish (team, event_type, data, dedupe_key) VALUES (?, ?, ?, ?)",
        ["ext:acme", "order.paid", json.dumps({"order": 7}), "order-7"],
    )
db.close()
