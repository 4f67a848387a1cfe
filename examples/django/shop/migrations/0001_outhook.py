"""Runs what `outhook migrate --print-sql` printed. An upgrade is another such migration, with `--from`."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from django.db import connection, migrations

SQL = Path(__file__).with_name("outhook.sql").read_text()


def sqlite_statements(script: str) -> Iterator[str]:
    """SQLite takes one statement at a time, and Django's own splitting would cut its triggers apart."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


class Migration(migrations.Migration):
    # Django runs each item of a list as it is.
    operations = [migrations.RunSQL(list(sqlite_statements(SQL)) if connection.vendor == "sqlite" else [SQL])]
