"""Publishes with each type that psycopg binds, cast as the docs say. Argument: a database's URL."""

import json
import sys
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import psycopg
from psycopg.types.json import Json, Jsonb

DATA = {"order": 7}
MESSAGE = {"title": "T", "text": "x"}
TIME = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)

with psycopg.connect(sys.argv[1]) as db:
    for data, key, time, message in [
        (Json(DATA), 7, TIME, Json(MESSAGE)),
        (Jsonb(DATA), UUID(int=7), TIME.isoformat(), Jsonb(MESSAGE)),
        (json.dumps(DATA), Decimal("7.5"), TIME, json.dumps(MESSAGE)),
    ]:
        db.execute(
            "SELECT outhook.publish('ext:acme', 'a', %s, %s::text, %s, %s::jsonb)", [data, key, time, message]
        )
    db.execute("SELECT outhook.publish('ext:other', 'a', '1', %s, %s, %s)", [None, None, None])
