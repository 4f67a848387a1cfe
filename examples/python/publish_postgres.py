"""Stores an order and publishes its event in one transaction.

pip install 'psycopg[binary]'
DATABASE_URL=postgres://... python3 publish_postgres.py
"""

import json
import os

import psycopg

with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as db:
    db.execute("CREATE TABLE IF NOT EXISTS orders (id integer PRIMARY KEY)")

    with db.transaction():
        db.execute("INSERT INTO orders VALUES (%s) ON CONFLICT DO NOTHING", [7])
        db.execute(
            "SELECT outhook.publish(team => %s, event_type => %s, data => %s, dedupe_key => %s)",
            ["ext:acme", "order.paid", json.dumps({"order": 7}), "order-7"],
        )
