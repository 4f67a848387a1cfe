### Each line of a longer string is one paragraph or one list item. Text between backticks is set as code.

guide-slack = Slack
    .steps =
        At `api.slack.com/apps`, create an app in your workspace.
        Under “Incoming Webhooks”, turn the feature on.
        Choose “Add New Webhook to Workspace”, and pick the channel.
        Copy the webhook URL, and add it in { $brand } as a destination of kind Slack.

guide-discord = Discord
    .steps =
        Open “Edit Channel” on the channel. You need the right to manage webhooks there.
        Go to “Integrations”, then “Webhooks”, and create a webhook.
        Choose “Copy Webhook URL”, and add it in { $brand } as a destination of kind Discord.

guide-msteams = Microsoft Teams
    .steps =
        Open “Workflows” in the channel’s menu.
        Choose the template that sends webhook alerts to a channel, and save it.
        Copy the workflow’s URL, and add it in { $brand } as a destination of kind Microsoft Teams.

guide-private = Keep the URL private: anyone who has it can post to your channel. If it leaks, delete that webhook and add a new one.

guide-webhook = Your own server
    .body = { $brand } sends each event as a `POST` of JSON to a public https URL. Give the final URL: a redirect counts as a failure. Each destination has one of these formats.
    .standard = Format `standard` follows Standard Webhooks, so its libraries work too. The signature is the base64 HMAC-SHA256 of `id.timestamp.body`. Its key is the part of the secret after `whsec_`, decoded from base64. Format `svix` is signed the same way, and its body is `data` alone.
    .nn = In format `nn` the signature is the hex HMAC-SHA256 of `timestamp.body`. Its key is the secret as it is written, with `whsec_` and not decoded. `{ $prefix }-Event` and `{ $prefix }-Delivery-Id` are not signed, so read the type from the body and check the ID’s form before you use it. The body names no team: the secret tells you whose event it is.
    .key-pairs = A destination with an Ed25519 key pair is verified with the `whpk_` public key on its page. Format `standard` then signs `v2a`: the SHA-256 of `endpoint_id.id.timestamp.body`, with the endpoint ID from that page and never from the request. The official library verifies it with `WebhookAsymmetric(endpoint_id, [public_key]).verify(body, headers)`: install `standardwebhooks[asymmetric]` for Python, or `standardwebhooks` for JavaScript, where the call starts with `new`. The sample code below is for shared secrets. Format `svix` signs `id.timestamp.body` itself, as `v1a`.

guide-format = Your team’s format
    .body = { $brand } sends your team’s events as below, unless a destination has another format. Each placeholder stands for a value of the event or the attempt. In the body it is JSON; in a header, anything but printable ASCII is percent-encoded.
    .signed = What is signed
    .digest = Digest
    .signature = One signature
    .separator = Between signatures
    .key-text = The key is the secret as it is written, with any prefix and not decoded.
    .key-base64 = The key is the secret decoded from base64, without any `whsec_` before it.
    .key-hex = The key is the secret decoded from hex.
    .several = While a secret is being rotated, a request has several signatures. One match is enough.
    .one = A request has one signature, so a new secret takes over at once.
    .timeless = The time of sending is not signed, so an old request cannot be told from a fresh one.
    .nameless = A request carries no ID. Tell a repeated event by its data.
    .also-standard = Requests also carry the three headers of Standard Webhooks, over the same body and key, so you can move to its libraries at any time.
    .unknowable = A request alone cannot be verified, since it does not carry these signed values. Ask { $brand } how to get them:
    .receiver = A whole receiver for it, with the standard library alone. It listens on port 8080, for use behind your https proxy, and stores every event in a folder. Set these variables:

guide-verify = Verifying a request
    .steps =
        Verify the raw bytes of the body. JSON that was parsed and written again has another signature.
        Compare signatures in constant time.
        Keep your clock synchronised, and refuse a timestamp that is more than five minutes off. That tolerance is your own choice and no expiry of the delivery: every retry is signed afresh.
        Keep the secret out of source code, in an environment variable or a secret store.
        Check that the team and the event type are ones that you expect.
        An event can arrive twice. Skip a `webhook-id` or `{ $prefix }-Delivery-Id` that you have already stored.
        Store the event, answer with a 2xx within { $timeout } or the destination’s own timeout, and do slow work afterwards.

guide-code = Sample code
    .body = A whole receiver, with the standard library alone. It listens on port 8080, for use behind your https proxy, and stores every event in a folder; put your own database there. It takes all three formats. With `TEAM_ID` set, it also checks the team in format `standard`.
    .language = Language
    .team = Your TEAM_ID

guide-retries = Retries
    .rules =
        Any 2xx is success. Every other status, a timeout or a network error is tried again, under the same ID.
        Exponential retries, the default, wait { $base } and then twice as long each time, up to { $cap }.
        Stepped retries, the default for format `nn`, wait { $steps } seconds: { $tries } tries in all.
        A destination with its own waits is tried once more after each of them, and then no more.
        Answer 429 with `Retry-After`, and nothing is sent to that destination for that long, up to an hour.
        A delivery is given up { $expiry } after its event was created. You can still retry it under Deliveries.
        Unless the destination is ordered, events may arrive in any order. Sort them by the time in `timestamp`, or in format `nn` in `occurred_at`, and not by its text.
    .own-waits = “{ $name }” has its own waits: { $waits }.
    .own-timeout = “{ $name }” has its own timeout: { $timeout }.

guide-notices = Notices of trouble
    .body =
        A destination can hear when another of yours is failing, has recovered or was disabled: in Slack, say, when your webhook is down. Tick those notices in its settings.
        Their types are `outhook.destination.failing`, `outhook.destination.recovered` and `outhook.destination.disabled`, and no prefix matches them. A notice that cannot be delivered raises no other.

guide-order = Ordered delivery
    .body =
        An ordered destination gets the events of one ordering key, such as one order’s, one at a time and in the order in which they were published. { $brand } sets the key, and events with none share one.
        The next is sent only once the one before it is delivered or given up. So an event that keeps failing holds back its key, and no other: answer 2xx to events that you do not want.
        An event can still arrive twice, even after a later one. Skip the IDs that you have stored, and the rest are in order.

guide-channels = Channels
    .body =
        { $brand } may put an event in channels, such as one for each project. A destination that lists channels gets only the events that are in one of them. A destination that lists none gets every event.
        Event types narrow it further. A change applies to the events that are published after it.

guide-pull = Pulling
    .body = With no public URL, behind a firewall or on a laptop, add a destination of kind pull and fetch its events yourself. Its token is shown once, and opens only these two requests.
    .rules =
        Each item has the `headers` and `body` that a webhook would get, so verify it in the same way.
        Acknowledge an item’s `id` once you have stored the event. Otherwise it comes again after `hide_for`: `30s` unless you ask for up to `1h`.
        With nothing to give, a request waits for `wait`, up to `30s`. It gives up to `limit` items: 50 unless you ask for up to 250.
        Several consumers can pull at once, and no two hold the same item.
        An event that nobody acknowledges is given up { $expiry } after it was created.
    .forward = The `outhook` command does this for you. It posts each item to a server on your own machine, and acknowledges it on a 2xx.

guide-moving = Moving from the old spend webhook
    .steps =
        Your old webhook is now the destination “Spend alerts”, with the same URL. It receives every event unless you limit its event types.
        The old flat payload and its signature header are no longer sent. Verify format `standard` instead.
        Your key has not changed. Where a secret is asked for, write `whsec_` and the base64 of your old secret, or rotate it to get a new one.
        Look for the type `billing.spend.threshold_reached`, and read `threshold`, `spend_minor` and `budget_minor` from `data`. Amounts are in minor units; `currency_minor_digits` gives their decimal places.
