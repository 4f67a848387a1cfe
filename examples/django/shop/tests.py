import json

from django.db import connection, transaction
from django.test import TestCase, TransactionTestCase

from shop.events import publish


def published() -> list[tuple[str, object]]:
    view = "outhook_published" if connection.vendor == "sqlite" else "outhook.published"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT event_type, data FROM {view} ORDER BY position")
        return [(event_type, json.loads(data)) for event_type, data in cursor.fetchall()]


def clear_published() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("INSERT INTO outhook_clear_published DEFAULT VALUES")
        else:
            cursor.execute("SELECT outhook.clear_published()")


class RolledBackTests(TestCase):
    """Django rolls each of these back, events included."""

    def test_an_event_is_published(self) -> None:
        publish("ext:acme", "order.paid", {"order": 7})
        self.assertEqual(published(), [("order.paid", {"order": 7})])

    def test_a_rollback_takes_its_event_with_it(self) -> None:
        with transaction.atomic():
            publish("ext:acme", "order.paid", {"order": 8})
            transaction.set_rollback(True)
        self.assertEqual(published(), [])


class CommittedTests(TransactionTestCase):
    """These commit, and Django empties only its own tables after each."""

    def setUp(self) -> None:
        self.addCleanup(clear_published)

    def test_a_payment_is_published(self) -> None:
        publish("ext:acme", "order.paid", {"order": 9})
        self.assertEqual(published(), [("order.paid", {"order": 9})])

    def test_a_refund_is_published(self) -> None:
        publish("ext:acme", "order.refunded", {"order": 9})
        self.assertEqual(published(), [("order.refunded", {"order": 9})])
