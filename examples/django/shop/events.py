import json

from django.db import connection


def publish(team: str, event_type: str, data: object) -> None:
    """Commits or rolls back with the surrounding transaction."""
    if connection.vendor == "sqlite":
        sql = "INSERT INTO outhook_publish (team, event_type, data) VALUES (%s, %s, %s)"
    else:
        sql = "SELECT outhook.publish(%s, %s, %s::text)"
    with connection.cursor() as cursor:
        cursor.execute(sql, [team, event_type, json.dumps(data)])
