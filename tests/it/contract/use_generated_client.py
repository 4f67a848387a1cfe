"""Usage: use_generated_client.py API_URL TOKEN RECEIVER_URL"""

import json
import sys

from outhook_client import AuthenticatedClient
from outhook_client.api.destinations import create_webhook
from outhook_client.api.events import publish_event
from outhook_client.api.teams import create_team
from outhook_client.models import Kind, NewTeam, NewWebhook, PublishRequest

api_url, token, receiver_url = sys.argv[1:]
client = AuthenticatedClient(api_url, token, raise_on_unexpected_status=True)

team = create_team.sync(client=client, body=NewTeam(name="Acme"))
webhook = NewWebhook(kind=Kind.WEBHOOK, name="Orders", url=receiver_url)
created = create_webhook.sync(team.id, client=client, body=webhook)
event = PublishRequest(type_="order.paid", data={"order": 7})
receipt = publish_event.sync(team.id, client=client, body=event)
print(json.dumps({"secret": created.secret, "event": receipt.id}))
