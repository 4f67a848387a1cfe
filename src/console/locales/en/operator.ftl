page-accounts = Accounts
    .about = People whom your platform has signed in. A console link makes the account for you.
page-keys = Keys
    .about = Tokens for your own services.
page-overview = Overview
    .about = The backlog, the leaders, and the destinations in trouble.
page-teams = Teams
    .about = Your customers. Open one to see what it sees.

card-accounts = All accounts
card-add-account = Add an account
card-add-key = Create a key
card-add-team = Add a team
card-backlog = Backlog
card-keys = All keys
card-leaders = Leaders
card-teams = All teams
card-worst = Destinations in trouble
    .about = Outages of the last day come first, and then the largest backlogs.

empty-accounts = No accounts yet
    .about = Create a console link from your platform, or add an account below.
empty-keys = No keys yet
    .about = Give your application a publish key, and your monitoring a monitor key.
empty-leaders = Nobody leads
    .about = Nothing is sent until a process takes over. If this lasts, read the logs.
empty-worst = No destination is in trouble
    .about = One that keeps failing, or has deliveries waiting, appears here.

field-email = Email
field-external-id = External ID
    .hint = Optional: your platform’s own ID for the team.
field-find-account = Find by email
field-find-team = Find by name, ID or external ID
field-name = Name
field-scope = Scope
    .hint = Publish posts events and usage. Console makes console links. Monitor reads status and metrics. Read reads everything but secrets. Operator may do everything.
field-verified = Verified
    .hint = Only a verified account can make changes.

scope-console = Console
scope-monitor = Monitor
scope-operator = Operator
scope-publish = Publish

action-add-account = Add account
action-add-key = Create key
action-add-team = Add team
action-find = Find
action-revoke = Revoke

confirm-revoke = Revoke “{ $name }”?
    .about = Whatever uses this key stops working, and so do console sessions opened with it.
    .last = This is the last operator key. Create another first, or nobody can manage Outhook until it is restarted.

done-copy-token = Copy the token now. It will not be shown again.
done-revoked = Key revoked.

label-last-spend-check = Last spend check
label-node = Process
label-none = None
label-oldest-due = Oldest due delivery
label-partition = Partition
label-paused = Paused
label-pending = Pending deliveries
label-term = Term
label-this-node = This process
label-unverified = Unverified

time-just-now = Just now
time-ago = { $duration } ago

page-staff = Staff
    .about = Your own people who are signed in by a staff link.
page-staff-link = Continue as staff
card-staff = Sessions
empty-staff = No staff are signed in
    .about = Your own login signs them in with a staff link.
action-end-sessions = End sessions
done-staff-ended = Ended the sessions of { $email }.
staff-viewer = Viewer
staff-support = Support
staff-operator = Operator
actor-staff = Staff
scope-read = Read
field-key-expiry = Expires at
    .hint = Leave it empty for a key that works until it is revoked.
field-one-team = Team
    .hint = Its ID or external ID.
label-expired = Expired
label-last-used = Last used
note-payload-hidden = Your role does not show payloads or receivers’ replies.
problem-staff-role = Your staff role does not allow this.
invalid-one-team = Name a team. Your role acts within one team at a time.
invalid-in-the-past = Choose a time in the future, or none.

card-limits = Limits
note-usual-limits = Leave a field empty for the installation’s setting: events are kept for { $duration }, and a team may have { $count } destinations.
field-retain-for = Keep events for
    .hint = Such as 7d or 400d. Older events are deleted for good, starting now. One with a pending delivery stays.
field-max-destinations = Most destinations
    .hint = Those that the team already has stay.
action-save-limits = Save limits
done-limits = Limits saved.
invalid-retention-out-of-range = Enter a time above zero and of at most 100 years, such as 90d.
invalid-limit-out-of-range = Enter a number from 1 to 1,000.

action-erase = Erase by tag
card-erase = Events to erase
    .about = Only the whole tag matches, in its letter case. The audit log gets the count, and not the tag.
confirm-erase =
    { $count ->
        [0] No event has this tag.
        [one] Erase { $count } event with this tag?
       *[other] Erase { $count } events with this tag?
    }
    .about = Their deliveries and attempts go too, and what is pending is not sent. This cannot be undone.
    .action = Erase
done-erased =
    { $count ->
        [one] Erased { $count } event.
       *[other] Erased { $count } events.
    }
invalid-tag-malformed = Enter a tag of 1 to 128 characters.
