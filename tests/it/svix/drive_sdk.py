"""Drives every supported operation through whichever version of Svix's Python SDK is on the path."""

import itertools
import json
import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import svix as package
from svix import api
from svix.api.message import message_in_raw
from svix.exceptions import HttpError, HTTPValidationError

assert package.__version__.startswith(os.environ["SDK_MAJOR"]), package.__version__
IS_NEW = os.environ["SDK_MAJOR"] == "2"
TYPES = "event_types" if IS_NEW else "filter_types"
RECEIVER = os.environ["RECEIVER_URL"]
OPTIONS = api.SvixOptions(server_url=os.environ["SERVER_URL"])
SINCE = datetime.now(UTC) - timedelta(hours=1)
svix = api.Svix(os.environ["TOKEN"], OPTIONS)


def put(resource: Any) -> Any:
    return resource.upsert if IS_NEW else resource.update


def refusal(call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        call(*arguments)
    except HTTPValidationError as error:
        return error.detail[0].loc
    except HttpError as error:
        return error.status_code, error.code
    raise AssertionError("it was not refused")


def until(probe: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 100
    while not (found := probe()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def check_paging(fetch: Callable[..., Any], expected: list[str], key: str = "id") -> None:
    """Walks to the end two at a time, and then back from the last page."""
    pages = [fetch(limit=2)]
    while not pages[-1].done:
        pages.append(fetch(limit=2, iterator=pages[-1].iterator))
    assert [getattr(item, key) for page in pages for item in page.data] == expected
    assert len(pages) > 1
    for earlier, later in itertools.pairwise(pages):
        assert fetch(limit=2, iterator=later.prev_iterator).data == earlier.data


def applications() -> None:
    apps = svix.application
    shop = apps.create(api.ApplicationIn(name="Shop", uid="shop", metadata={"plan": "pro"}))
    assert apps.get("shop") == apps.get(shop.id) == shop
    assert apps.get_or_create(api.ApplicationIn(name="Other", uid="shop")).id == shop.id
    assert refusal(apps.create, api.ApplicationIn(name="Other", uid="shop"))[0] == 409
    assert refusal(apps.create, api.ApplicationIn(name="")) == ["body", "name"]
    assert refusal(apps.create, api.ApplicationIn(name="x", throttle_rate=5)) == ["body", "throttleRate"]
    assert refusal(apps.get, "nobody") == (404, "not_found")
    stranger = api.Svix("wrong", OPTIONS)
    assert refusal(stranger.application.get, "shop") == (401, "authentication_failed")

    once = api.ApplicationCreateOptions(idempotency_key="one")
    first = apps.create(api.ApplicationIn(name="Once"), once)
    assert apps.create(api.ApplicationIn(name="Once"), once) == first
    other = put(apps)("other", api.ApplicationIn(name="Other", uid="other", metadata={"a": "b"}))
    assert apps.patch("other", api.ApplicationPatch(name="Renamed")).metadata == {"a": "b"}
    assert apps.patch("other", api.ApplicationPatch(uid=None)).uid is None
    assert put(apps)(other.id, api.ApplicationIn(name="Again")).metadata == {}
    ids = sorted([shop.id, first.id, other.id])
    check_paging(lambda **page: apps.list(api.ApplicationListOptions(**page)), ids)
    descending = api.Ordering.DESCENDING
    check_paging(lambda **page: apps.list(api.ApplicationListOptions(order=descending, **page)), ids[::-1])
    apps.delete(other.id)
    assert refusal(apps.get, other.id)[0] == 404


def event_types() -> None:
    types, schemas = svix.event_type, {"1": {"type": "object", "examples": [{"order": 0}]}}
    paid = types.create(api.EventTypeIn(name="order.paid", description="Paid", schemas=schemas))
    assert types.get("order.paid") == paid and paid.schemas == schemas
    again = api.EventTypeIn(name="order.paid", description="")
    assert refusal(types.create, again) == (409, "event_type_exists")
    whole = api.EventTypeUpsertIn if IS_NEW else api.EventTypeUpdate
    put(types)("order.lost", whole(description="Lost", schemas=schemas))
    patched = types.patch("order.lost", api.EventTypePatch(schemas=None))
    assert (patched.description, patched.schemas) == ("Lost", None)
    grouped = api.EventTypePatch(group_name="Orders")
    assert refusal(types.patch, "order.lost", grouped) == ["body", "groupName"]

    body = {"content": {"application/json": {"schema": {"type": "object"}}}}
    spec = {"openapi": "3.1.0", "webhooks": {"vm.up": {"post": {"description": "Up", "requestBody": body}}}}
    dry = types.import_openapi(api.EventTypeImportOpenApiIn(spec=spec, dry_run=True))
    assert dry.data.modified == ["vm.up"] and refusal(types.get, "vm.up")[0] == 404
    types.import_openapi(api.EventTypeImportOpenApiIn(spec_raw=json.dumps(spec)))
    names = ["order.lost", "order.paid", "vm.up"]
    check_paging(lambda **page: types.list(api.EventTypeListOptions(**page)), names, "name")

    types.delete("order.lost")
    assert types.get("order.lost").archived and len(types.list().data) == 2
    assert len(types.list(api.EventTypeListOptions(include_archived=True)).data) == 3
    assert not types.create(api.EventTypeIn(name="order.lost", description="Back")).archived
    types.delete("order.lost", api.EventTypeDeleteOptions(expunge=True))
    assert refusal(types.get, "order.lost")[0] == 404


def endpoints() -> None:
    ends = svix.endpoint
    fields = {TYPES: ["order.paid"], "channels": ["eu"], "metadata": {"a": "b"}, "throttle_rate": 500}
    made = ends.create("shop", api.EndpointIn(url=f"{RECEIVER}/eu", uid="eu", **fields))
    assert ends.get("shop", "eu") == made and all(getattr(made, k) == v for k, v in fields.items())
    assert refusal(ends.create, "shop", api.EndpointIn(url="ftp://x")) == ["body", "url"]
    patched = ends.patch("shop", "eu", api.EndpointPatch(description="EU", **{TYPES: None}))
    assert (patched.description, getattr(patched, TYPES), patched.channels) == ("EU", None, ["eu"])
    whole = api.EndpointUpsertIn if IS_NEW else api.EndpointUpdate
    up = put(ends)("shop", "up", whole(url=f"{RECEIVER}/old", uid="up", channels=["x"]))
    assert put(ends)("shop", "up", whole(url=f"{RECEIVER}/up", uid="up")).channels is None
    down = ends.create("shop", api.EndpointIn(url=f"{RECEIVER}/down", uid="down", **{TYPES: ["vm.up"]}))
    ids = sorted([made.id, up.id, down.id], reverse=True)
    check_paging(lambda **page: ends.list("shop", api.EndpointListOptions(**page)), ids)

    assert ends.get_secret("shop", "up").key.startswith("whsec_")
    ends.rotate_secret("shop", "up", api.EndpointSecretRotateIn(key=os.environ["SECRET"]))
    assert ends.get_secret("shop", "up").key == os.environ["SECRET"]
    replace = ends.set_headers if IS_NEW else ends.update_headers
    replace("shop", "up", api.EndpointHeadersIn(headers={"X-A": "1", "X-B": "2", "Authorization": "s"}))
    ends.patch_headers("shop", "up", api.EndpointHeadersPatchIn(headers={"x-a": "3"}, delete_headers=["X-B"]))
    shown = ends.get_headers("shop", "up")
    assert (shown.headers, shown.sensitive) == ({"x-a": "3"}, ["Authorization"])

    code = "function handler(webhook) { webhook.payload.seen = true; return webhook; }"
    change = ends.transformation.patch if IS_NEW else ends.patch_transformation
    read = ends.transformation.get if IS_NEW else ends.transformation_get
    change("shop", "eu", api.EndpointTransformationPatch(code=code, enabled=True))
    assert (read("shop", "eu").code, read("shop", "up").enabled) == (code, False)
    example = ends.send_example("shop", "eu", api.EventExampleIn(event_type="order.paid"))
    assert example.payload == {"order": 0}


def messages() -> None:
    msgs = svix.message
    paid = api.MessageIn(
        event_type="order.paid", payload={"order": 7}, event_id="7", channels=["eu"], tags=["t"]
    )
    once = api.MessageCreateOptions(idempotency_key="seven", with_content=True)
    first = msgs.create("shop", paid, once)
    assert msgs.create("shop", paid, once) == first and refusal(msgs.create, "shop", paid)[0] == 409
    content = api.MessageGetOptions(with_content=True)
    assert msgs.get("shop", "7", content) == msgs.get("shop", first.id, content) == first
    plain, once = (
        api.MessageIn(event_type="vm.up", payload={}),
        api.MessageCreateOptions(idempotency_key="up"),
    )
    second = msgs.create("shop", plain, once)
    assert msgs.create("shop", plain, once).id == second.id and second.event_id is None
    raw = msgs.create("shop", message_in_raw("order.paid", "<order>8</order>", "application/xml"))
    later = api.MessageIn(event_type="a", payload={}, deliver_at=datetime.now(UTC))
    assert refusal(msgs.create, "shop", later) == ["body", "deliverAt"]
    new = api.MessageIn(event_type="a", payload={}, application=api.ApplicationIn(name="New", uid="new"))
    msgs.create("new", new)
    assert svix.application.get("new").name == "New"

    ids = sorted([first.id, second.id, raw.id], reverse=True)
    check_paging(lambda **page: msgs.list("shop", api.MessageListOptions(**page)), ids)
    for narrowing in ({"channel": "eu"}, {"tag": "t"}):
        assert [m.id for m in msgs.list("shop", api.MessageListOptions(**narrowing)).data] == [first.id]
    assert (
        len(msgs.list("shop", api.MessageListOptions(event_types=["vm.up", "none"], after=SINCE)).data) == 1
    )
    assert not msgs.list("shop", api.MessageListOptions(before=SINCE)).data
    attempts(first.id, second.id)
    msgs.expunge_content("shop", "7")
    assert msgs.get("shop", "7", content).payload == {"expired": True}


def attempts(paid: str, failing: str) -> None:
    tries, ends = svix.message_attempt, svix.endpoint
    until(lambda: ends.get_stats("shop", "up").success == 3 and ends.get_stats("shop", "down").fail == 1)
    every = [attempt.id for attempt in tries.list_by_endpoint("shop", "up").data]
    by_endpoint = api.MessageAttemptListByEndpointOptions
    check_paging(lambda **page: tries.list_by_endpoint("shop", "up", by_endpoint(**page)), every)
    sent = [message.id for message in tries.list_attempted_messages("shop", "up").data]
    attempted = api.MessageAttemptListAttemptedMessagesOptions
    check_paging(lambda **page: tries.list_attempted_messages("shop", "up", attempted(**page)), sent)
    assert len(every) == len(sent) == 3

    only_failed = api.MessageAttemptListByMsgOptions(status=api.MessageStatus.FAIL, with_content=True)
    failed = tries.list_by_msg("shop", failing, only_failed).data[0]
    assert (failed.response_status_code, failed.response, failed.url) == (500, "broken", f"{RECEIVER}/down")
    assert tries.get("shop", failing, failed.id) == failed
    tries.expunge_content("shop", failing, failed.id)
    assert tries.get("shop", failing, failed.id).response == "EXPUNGED"
    states = {end.uid: end.status for end in tries.list_attempted_destinations("shop", failing).data}
    assert states == {"up": api.MessageStatus.SUCCESS, "down": api.MessageStatus.FAIL}

    tries.resend("shop", paid, "up")
    to_up = api.MessageAttemptListByMsgOptions(endpoint_id="up")
    until(lambda: len(tries.list_by_msg("shop", paid, to_up).data) == 2)
    ends.patch("shop", "down", api.EndpointPatch(url=f"{RECEIVER}/mended", **{TYPES: None}))
    assert ends.recover("shop", "down", api.RecoverIn(since=SINCE)).status == "finished"
    ends.replay_missing("shop", "down", api.ReplayIn(since=SINCE))
    until(lambda: ends.get_stats("shop", "down").success == 3 and ends.get_stats("shop", "eu").success == 1)
    ends.delete("shop", "down")
    assert refusal(ends.get, "shop", "down")[0] == 404


def portal_and_the_rest() -> None:
    access = svix.authentication.app_portal_access("shop", api.AppPortalAccessIn(read_only=True))
    assert access.url.endswith(access.token)
    api.Svix(access.token, OPTIONS).authentication.logout()
    assert refusal(api.Svix(access.token, OPTIONS).authentication.logout)[0] == 401
    assert refusal(svix.connector.list) == (501, "not_implemented")
    svix.health.get()


for part in (applications, event_types, endpoints, messages, portal_and_the_rest):
    part()
