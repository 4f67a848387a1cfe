## Error pages

problem-dead-link = This link no longer works
    .about = A link works once, for ten minutes. Go back to where you came from and open the console again.
problem-forbidden = You cannot do that
    .about = Your role does not allow it. Ask an owner of the team.
problem-internal = Something went wrong
    .about = The fault is ours, and it has been logged.
problem-no-team = You are in no team
    .about = Ask a team’s owner to add you, then open the console again.
problem-not-found = Not found
    .about = This page does not exist, was deleted, or belongs to another team.
problem-read-only = Only an owner or a billing member can make changes.
problem-refused = That could not be done
problem-stale-form = This form has expired
    .about = Nothing was changed. Go back, reload the page and try again.
problem-throttled = Not so fast
    .about = Too much has been sent for now. Try again in { $wait }.
problem-too-large = That is too much text
    .about = Nothing was changed. Go back and shorten it.
problem-unavailable = The console is unavailable
    .about = Try again in a moment.
problem-unverified = Your email is not verified
    .about = Verify your email to make changes.

## Broken rules, by the name of the rule. An attribute is the wording for one field.

invalid-channels-malformed = List up to 10 channels, each up to 128 letters, digits and _ . : + -, with commas between them.
invalid-destination-deleted = Its destination has been deleted, so it cannot be sent again.
invalid-email-malformed = Enter an address such as name@example.com.
invalid-email-taken = An account already has this email.
invalid-empty = Fill in this field.
    .name = Enter a name.
    .url = Enter a URL.
invalid-event-types-malformed = List up to 256 event types such as order.paid, or prefixes such as vm.*, with commas between them.
invalid-external-id-taken = A team already has this external ID.
invalid-limit-reached = The team has as many destinations as it may. Delete one first.
invalid-money-malformed = Enter an amount such as 1,000.50, with no more decimal places than the currency has.
invalid-money-not-whole = Enter a whole amount, such as 50,000.
invalid-not-for-sqs = Amazon SQS destinations do not have this.
invalid-not-for-pull = A pull destination does not have this.
invalid-nul = Remove the invisible NUL character.
invalid-other = This was not accepted: { $message }.
invalid-pull-only = Only a pull destination has a token.
invalid-rate-limit-range = Enter a number from 1 to 100,000.
invalid-secret-malformed = This format needs a secret that starts with whsec_. Rotate the secret first.
invalid-token-scope = A publish key, a monitor key or a pull destination’s token cannot open the console.
invalid-token-unknown = This token does not work. It may have expired or been revoked.
invalid-too-long = This is too long.
    .description = Use at most 1,024 characters.
    .name = Shorten the name. A destination’s has at most 64 characters, and any other 255.
    .url = Use a URL of at most 2,048 characters.
invalid-unreadable = Choose one of the options.
    .event_id = An event ID is 22 letters and digits.
    .rate_limit = Enter a whole number.
invalid-url-fragment = Remove the # and what follows it.
invalid-url-malformed = Enter a whole URL, such as https://example.com/webhooks.
invalid-url-not-discord = A Discord URL starts with https://discord.com/api/webhooks/.
invalid-url-not-https = Use a URL that starts with https.
invalid-url-not-msteams = Copy the whole URL from Teams’ Workflows. It is under logic.azure.com or powerplatform.com, and has sig= in it.
invalid-url-not-public = This host has a private address. Use one that the internet can reach.
invalid-url-not-slack = A Slack URL starts with https://hooks.slack.com/services/.
invalid-url-not-sqs = A queue’s URL looks like https://sqs.eu-west-1.amazonaws.com/123456789012/orders.
invalid-url-userinfo = Remove the user@ part of the URL.
invalid-webhook-only = Chat destinations do not have this.

## What came of an attempt

cause-bad_url = The URL cannot be used in an HTTP request
cause-blocked = Not sent, as the host has a private address
cause-closed = The receiver hung up without answering
cause-connect = Could not connect to the receiver
cause-connect_timeout = Connecting took too long
cause-destination_deleted = The destination was deleted
cause-discord = Discord says that this webhook was deleted or is invalid
cause-dns = The host’s name could not be resolved
cause-expired = It expired before it could be delivered
cause-failed-long = Every attempt failed for too long
cause-gone = The receiver answered 410 Gone
cause-no_shared_cipher = The receiver refused a secure connection, most likely because no cipher is shared; enable TLS 1.3, or TLS 1.2 with ECDHE and AES-GCM or ChaCha20
cause-certificate_refused = The receiver demands a client certificate, and got none that it accepts
cause-certificate_expired = The client certificate has expired; give the destination a current one
cause-no_token = No OAuth2 token could be had from the token URL
cause-proxy_down = The sender's proxy is down, which is no fault of the receiver
cause-none = Accepted with { $status }
cause-not_http = The reply was not valid HTTP
cause-other = It could not be sent: { $cause }
cause-redirect = The receiver answered { $status }, but redirects are not followed
cause-http_status = The receiver answered { $status }
cause-timeout = The receiver did not answer in time
cause-unusable = No request could be made of this event
cause-acknowledged = A consumer pulled it and acknowledged it
cause-unacknowledged = A consumer pulled it, and has not acknowledged it
cause-tls = No secure connection could be made; check the certificate
