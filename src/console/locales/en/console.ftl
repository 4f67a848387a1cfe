## Navigation

nav-all-teams = All teams
nav-contents = Contents
nav-language = English
nav-operator = Operator
nav-return = Back to { $brand }
nav-sections = Sections
nav-signed-in-as = Signed in as { $who }
nav-skip = Skip to content
nav-switch-team = Switch team

## Pages

page-billing = Billing
    .about = Follow this period’s spend, set a budget, and choose where alerts go.
page-catalogue = Event types
    .about = The events that you can receive. Open one for its fields and an example.
page-deliveries = Deliveries
    .about = Every event sent to your destinations, and what came of it.
page-events = Events
    .about = Everything that was published for your team, and where it went.
page-guide = Guide
    .about = How to receive events in Slack, in Discord, or on your own server.
page-frame-blocked = This page cannot keep you signed in
    .about = Allow cookies or JavaScript for it, then reload.
page-link = Continue to { $team }
    .about = You will be signed in as { $email }.
    .replaces = That signs out { $who } in this browser.
page-sign-in = Sign in
    .about = Open the console from your { $brand } account, or paste a token.
page-webhooks = Webhooks
    .about = Get events as they happen, on your server or in chat.

## Cards

card-add-destination = Add a destination
card-attempts = Attempts
card-budget = Budget
card-deliveries = History
card-destinations = Webhook destinations
card-event-deliveries = Deliveries
card-events = All events
card-failed = Failed deliveries
    .about = These will not be sent again unless you retry them.
card-history = Last 14 days
card-key-pair = Signing key
    .about = Your receiver verifies with the public key. The private key is shown to nobody.
card-payload = Payload
card-settings = Settings
card-signing = Signing secret
    .about = A secret is shown only when it is made. Its fingerprint is the start of its SHA-256.
card-spend = This period
card-summary = Summary

empty-attempts = No attempts yet
    .about = Each try appears here, with the receiver’s reply.
empty-deliveries = No deliveries yet
    .about = When an event is sent to a destination, it appears here.
empty-destinations = No destinations yet
    .about = Add your server’s URL, or a Slack or Discord channel, to start receiving events.
empty-events = No events yet
    .about = When one is published for your team, it appears here.
empty-failed = Nothing has failed
    .about = A delivery that runs out of retries appears here, ready to be sent again.
empty-matches = Nothing matches
    .about = Try fewer filters, or check the spelling.
empty-page = There is nothing on this page
    .about = The list ends before it, or its address is wrong.
empty-recipients = Matched no destination
    .about = When it was published, no destination took its type and channels. A destination’s page can send it earlier events.
empty-so-far = Nothing matches so far
    .about = The list is long, so a page searches only part of it. The next page goes on.
empty-spend = No spend yet
    .about = Set a budget to see this period’s spend against it.

## Fields

field-budget = Budget for each period
    .hint = You get an alert at 50%, 75% and 100%. Leave it empty for no budget.
field-channel = Channel
field-channels = Channels
    .hint = Only events in one of these, such as project-7, eu. Leave it empty for every event.
field-chat-url = New URL
    .hint = Leave it empty to keep the current one.
field-description = Description
field-destination-name = Name
field-disabled = Disable this destination
    .hint = Deliveries wait until you enable it again, or until they expire.
field-event-types = Event types
    .hint = Names or prefixes, such as order.paid, vm.*. Leave it empty for every event.
field-find-delivery = ID, dedupe key or type
field-find-event = ID or dedupe key
field-format = Format
field-key-type = Signing key
    .hint = With a key pair, your receiver holds only a public key. The Standard Webhooks and Svix-compatible formats have them.
field-kind = Kind
field-new-format = Format from now on
    .hint = With another format, the new secret takes over at once.
field-ordered = Deliver in order
    .hint = Related events arrive one at a time, so one that keeps failing holds back those after it.
field-other-types = Prefixes and other types
    .hint = Such as vm.*. With nothing chosen or typed, you get every event.
field-overlap = Keep signing with the current secret for
    .hint = Until then requests carry its signature too, so you have time to update your receiver.
field-pause = Pause at 100%
    .hint = Your usage is paused once spend reaches the budget. Webhooks keep arriving.
field-notices = Notices about your other destinations
    .hint = These count as event types: with only these chosen, it gets no other events.
    .failing = When one is failing
    .recovered = When one has recovered
    .disabled = When one was disabled
field-period = Period
field-rate-limit = Rate limit
    .hint = Requests a second. Empty means no limit, or for Teams one message every 12 seconds.
field-recover = Recover deliveries to
field-retry = Retries
field-since = From
field-tag = Tag
field-timeout = Timeout
    .hint = How long a request may take, such as 5s. Empty means the default.
field-waits = Own waits
    .hint = The time before each retry, with commas between them, such as 1m, 30m, 4h.
field-token = Token
    .hint = An access token, or the operator’s.
field-type = Event type
field-until = To
field-url = URL

kind-discord = Discord
    .hint = Paste the channel’s webhook URL, which starts with https://discord.com/api/webhooks/. It is masked once saved.
kind-eventbridge = Amazon EventBridge
    .hint = Give the endpoint, such as https://events.eu-west-1.amazonaws.com, the bus, and access with the right events:PutEvents.
kind-kinesis = Amazon Kinesis
    .hint = Give the endpoint, such as https://kinesis.eu-west-1.amazonaws.com, the stream, and access with the right kinesis:PutRecord.
kind-msteams = Microsoft Teams
    .hint = Paste the whole URL of a workflow that posts a webhook’s card to a channel. It is masked once saved.
kind-pull = Pull
    .hint = Your server fetches its events with a token, so it needs no public address.
kind-s3 = Amazon S3
    .hint = Give the bucket’s URL with any prefix, such as https://orders.s3.eu-west-1.amazonaws.com/events, and access with the right s3:PutObject.
kind-slack = Slack
    .hint = Paste the incoming webhook’s URL, which starts with https://hooks.slack.com/services/. It is masked once saved.
kind-sqs = Amazon SQS
    .hint = Give the queue’s URL, and access with the right sqs:SendMessage.
kind-webhook = Webhook
    .hint = Signed JSON is posted to this https URL. Give the final address: redirects are not followed.

format-nn = nn (timestamp and hex signature)
format-standard = Standard Webhooks
format-svix = Svix-compatible
key-ed25519 = Key pair (Ed25519)
key-hmac = Shared secret (HMAC)

retry-default = The format’s default
retry-exponential = Exponential
retry-own = Own waits
retry-stepped = Stepped

## Actions, and what they leave behind

action-add-destination = Add destination
action-cancel = Cancel
action-cancel-delivery = Cancel delivery
action-continue = Continue
action-copied = Copied
action-copy = Copy
action-delete = Delete
action-dismiss = Dismiss
action-filter = Filter
action-home = Go to the console
action-more-options = Format, event types and more
action-newer = Previous page
action-newest = First page
action-older = Next page
action-platform-login = Sign in with { $brand }
action-read-guide = Read the guide
action-recover = Recover
action-replace-token = Replace token
action-retry = Retry
action-rotate = Rotate secret
action-routing-options = Channels, description and order
action-save = Save changes
action-save-budget = Save budget
action-see-all = See all failed deliveries
action-see-deliveries = See deliveries
action-send-again = Send again
action-send-example = Send the example
action-show-exchange = Request and reply
action-sign-in = Sign in
action-sign-out = Sign out
action-test = Send a test
action-test-with-example = Test with an event type’s example

confirm-delete = Delete “{ $name }”?
    .about = It stops receiving events at once, and its pending deliveries fail. This cannot be undone.
confirm-replace-token = Replace the token?
    .about = The current token stops working at once. Events wait until you pull with the new one.
confirm-rotate = Rotate the signing secret?
    .again = Earlier secrets go on signing, each until its own time ends.
    .nn = This format has room for one signature, so the new secret takes over at once.

done-added = Added “{ $name }”.
done-budget = Budget saved.
done-no-budget = There is no budget now.
    .about = Without one, you get no spend alerts and usage is never paused.
done-copy-pull-token = Copy the token that pulls its events now. It will not be shown again.
done-copy-public-key = Give your receiver this public key. It is no secret, and the destination’s page always shows it.
done-copy-secret = Copy the signing secret now. It will not be shown again.
done-deleted = Destination deleted.
done-recovered =
    { $count ->
        [0] There was nothing to send again.
        [one] Sending { $count } delivery again.
       *[other] Sending { $count } deliveries again.
    }
done-retried = Sending it again. Reload to see the result.
done-rotated = Secret rotated.
done-saved = Changes saved.
done-test-delivered = The test was delivered.
done-test-failed = The test failed.
done-test-waits = The test is ready. The next pull gets it.
done-token-replaced = Token replaced.

note-budget-cleared = Your budget of { $budget } was cleared
    .about = Your plan’s currency changed. Until you save a new budget, you get no spend alerts and usage is not paused.
note-credit = Traffic and compute, less your plan’s monthly credit of { $credit }.
note-misses = This destination is disabled, and misses new events.
    .about = They do not wait for it. Once you have enabled it, you can replay those that it should still get.
note-disabled = This destination was disabled automatically. Mend it, then enable it under Settings.
note-failing = Deliveries to “{ $name }” are failing
note-future-usage = The total and the chart include usage that is dated after today.
note-next-plan = A new plan begins on { $day }
note-next-plan-clears = Its currency differs, so your budget will be cleared then. Save a new one once it has begun.
note-next-plan-not-billed = From then on, this team is not billed for usage.
note-next-plan-terms = It is billed in { $currency } from day { $start } of each month, with a monthly credit of { $credit }.
note-period-end = This period runs through { $day } (UTC).
note-not-billed = This team is not billed for usage, so a budget raises no alert and pauses nothing.
note-paused = Usage is paused
    .about = Spend has reached the budget. To resume, raise the budget or turn off pausing under Billing.
note-still-signed-in = This browser is still signed in to:
note-stopped = Nothing is being sent to “{ $name }”
note-unknown-type = “{ $name }” asks for events that are not listed under Event types
    .nearest = Did you mean { $nearest }?
note-waits =
    { $count ->
        [one] { $count } delivery is queued, and will wait
       *[other] { $count } deliveries are queued, and will wait
    }
    .disabled = The destination is disabled. Its deliveries wait until you enable it, or until they expire.
    .held = The receiver answered 429 and asked for a pause. Its deliveries go once that is over.
    .consumer = Nothing is sent to this destination. Its deliveries wait until a consumer pulls them.
    .order = It waits for an earlier event with the same ordering key. Retry or cancel that one first.
    .proxy = The sender’s proxy is down or overloaded. Deliveries go once it is back.
    .suspended = Sending is suspended. Deliveries go once it resumes.
note-wrong-kind = “{ $name }” has a { $service } URL, but its kind is Webhook
    .about = { $service } expects messages of its own. Delete this destination and add it again, choosing the kind { $service }.

## Labels and states

label-actions = Actions
label-all = All
label-attempts = Attempts
label-budget-used = Used
label-cause = Recorded cause
label-created = Created
label-cut-response = Reply, cut after its first 4 KiB
label-dedupe-key = Dedupe key
label-deleted-destination = Deleted destination
label-delivery-id = Delivery ID
label-destination = Destination
label-event = Event
label-event-id = Event ID
label-failing-since = Failing since
label-endpoint-id = Endpoint ID
label-fingerprint = Secret’s fingerprint
label-gives-up = Gives up at
label-held-until = On hold until
label-id = ID
label-last-error = Last error
label-latest = Latest result
label-metadata = Metadata
label-next-attempt = Next attempt
label-no-overlap = No time: stop at once
label-not-set = Not set
label-old-fingerprint = Old secret’s fingerprint
label-old-until = Old secret signs until
label-old-public-key = Old public key
label-public-key = Public key
label-ordering-key = Ordering key
label-request-body = Request body
label-request-headers = Request headers
label-response-body = Reply
label-response-headers = Reply headers
label-curl = This request as a curl command
label-withheld = (not shown)
note-compressed = The reply was compressed with { $method }, so it cannot be shown.
note-curl-signed = Its signature is the original one, so a receiver that checks the time will refuse it after a few minutes.
note-curl-unsigned = This attempt has no headers on record, so the command has no signature and no credentials.
note-curl-variables = It leaves out what may be secret. Set these shell variables to supply that:
label-signed-timestamp = Signed timestamp
label-spend = Spend
label-status = Status
label-success = Success rate
label-tags = Tags
label-time-of-day = { $field }: time, optional
label-updated = Last changed
label-used = { $count } of { $limit }
label-waiting = Waiting for

health-active = Active
health-disabled = Disabled
health-failing = Failing
health-held = On hold
health-suspended = Suspended
health-untried = Not yet tried at this URL

status-cancelled = Cancelled
status-delivered = Delivered
status-failed = Failed
status-pending = Pending

waiting-acknowledgement = The consumer’s acknowledgement
waiting-backoff = The next retry
waiting-capacity = Its turn
waiting-consumer = A consumer to pull it
waiting-disabled = The destination to be enabled
waiting-order = An earlier event with the same ordering key
waiting-proxy = The sender’s proxy, which is down or overloaded
waiting-rate_limit = The destination’s rate limit
waiting-retry_after = The pause that the receiver asked for (429)
waiting-suspended = Sending to resume

chart-day = { $day }: { $delivered } delivered, { $pending } pending, { $failed } failed, { $cancelled } cancelled
chart-outcomes = Deliveries on each day, by status
chart-spend = Running spend in this period, now { $spend }

## Times

time-day =
    { $month ->
       *[1] Jan
        [2] Feb
        [3] Mar
        [4] Apr
        [5] May
        [6] Jun
        [7] Jul
        [8] Aug
        [9] Sep
        [10] Oct
        [11] Nov
        [12] Dec
    } { $day }
time-days = { $count } days
time-hours =
    { $count ->
        [one] { $count } hour
       *[other] { $count } hours
    }
time-last = Last { $duration }
time-milliseconds = { $count } ms
time-minutes =
    { $count ->
        [one] { $count } minute
       *[other] { $count } minutes
    }
time-seconds =
    { $count ->
        [one] { $count } second
       *[other] { $count } seconds
    }

## Outhook's own event types

builtin-billing-spend-threshold_reached = This period’s spend has reached 50, 75 or 100% of the budget. Amounts are in minor units of the currency.
builtin-outhook-delivery-failed = Deliveries to a team’s destination have failed for good.
builtin-outhook-destination-disabled = A team’s destination was disabled automatically.
builtin-outhook-destination-failing = Every attempt at a team’s destination has been failing.
builtin-outhook-destination-recovered = A destination that was failing has taken a delivery.
builtin-outhook-team-paused = A team that asked to be paused at its budget has reached it. The highest sequence is the latest.
builtin-outhook-team-resumed = A team is no longer paused. The highest sequence is the latest.
builtin-outhook-test = Someone sent a test to this destination.
