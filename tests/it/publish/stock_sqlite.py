"""Runs statements with the system's SQLite, which is older than the one in Outhook.

Arguments: a database, and a JSON file of [statement, parameters] pairs. Prints each one's error, or null.
"""

import json
import sqlite3
import sys
from pathlib import Path

db = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None)
# The strictest that an application may be. SQLite recommends it, and some builds default to it.
db.execute("PRAGMA trusted_schema = OFF")


def error_of(statement: str, parameters: list[str]) -> str | None:
    try:
        db.execute(statement, parameters)
    except sqlite3.Error as error:
        return str(error)
    return None


print(json.dumps([error_of(*pair) for pair in json.loads(Path(sys.argv[2]).read_bytes())]))
