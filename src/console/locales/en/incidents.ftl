# Suspending, bulk actions and the audit log.
page-audit = Audit log
    .about = Who changed what, and when.
page-incidents = Incidents
    .about = Stop sending for a while, and cancel what should never go.

card-audit = Changes
card-cancel = Cancel pending deliveries
    .about = By time, type and team. You see their count first.
card-recover = Recover deliveries
    .about = Send again what this destination has a delivery of. You see their count first.
card-replay = Send earlier events
    .about = Stored events that this destination takes now, and never had. You see their count first.
card-suspend = Suspend sending
    .about = Publishing goes on, and deliveries wait.
card-suspensions = Suspensions
empty-failed-lately = Only older failures
    .about = Deliveries that failed before this period can still be recovered.
empty-suspensions = Nothing is suspended
    .about = Every team’s deliveries are being sent.

field-action = Action
field-actor = Who
field-recovery-period = Period
    .hint = A failed delivery counts by when it failed, and a pending one always counts.
field-resume-at = Resume at
    .hint = Leave it empty to resume by hand.
field-target = What changed: name or ID
field-team-id = Team’s ID or external ID
field-team = Team
    .hint = Its ID or external ID. Leave it empty for every team.
field-types = Event types
    .hint = Names or prefixes, such as order.paid, vm.*. Leave it empty for all.
label-all-time = All time
label-changes = What changed
label-created-before = Created before
label-created-since = Created since
label-data-age = Age of the data
label-data-as-of = Data as of
label-every-type = Every type
label-own-period = As in From and To
label-resumes = Resumes

actor-account = Account
actor-command = Command
actor-key = Key
actor-system = Automatic

action-choose-deliveries = Choose deliveries
action-count = Count them
action-resume = Resume
action-suspend = Suspend

confirm-cancel =
    { $count ->
        [0] No pending delivery matches.
        [one] Cancel { $count } pending delivery?
       *[other] Cancel { $count } pending deliveries?
    }
    .about = Their history is kept, and you can still retry or recover them.
    .action = Cancel them
confirm-recover =
    { $count ->
        [0] There is nothing to send again.
        [one] Send { $count } delivery again?
       *[other] Send { $count } deliveries again?
    }
    .about = They keep their IDs.
    .action = Send them
confirm-replay =
    { $count ->
        [0] There is no earlier event to send.
        [one] Send { $count } earlier event?
       *[other] Send { $count } earlier events?
    }
    .about = They are queued in the order in which they were published.
    .action = Send them

done-cancelled =
    { $count ->
        [0] There was nothing left to cancel.
        [one] Cancelled { $count } delivery.
       *[other] Cancelled { $count } deliveries.
    }
done-replayed =
    { $count ->
        [0] There was nothing left to send.
        [one] Sending { $count } earlier event.
       *[other] Sending { $count } earlier events.
    }
done-resumed = That suspension has ended.
done-suspended = Sending is suspended.
note-count-again = The selection has changed. Count them again.
note-count-grown = There are more now than were counted, so nothing was done. Here is the new count.
note-in-order = Each waits for earlier events with the same ordering key.
note-recover-cancelled = What the operator cancelled is left out.
note-recover-delivered = The receiver gets delivered ones a second time, and may drop them as duplicates.
note-replay-cancelled =
    { $count ->
        [one] { $count } event has a delivery to it that was cancelled. Recover sends that.
       *[other] { $count } events have deliveries to it that were cancelled. Recover sends those.
    }
note-replay-delivered =
    { $count ->
        [one] { $count } event was delivered to it already. Recover can send that again.
       *[other] { $count } events were delivered to it already. Recover can send those again.
    }
note-replay-none = No stored event of this selection passes its event types, channels and filter, apart from any that were erased, were cancelled by the operator or break their schema.
note-replay-undelivered =
    { $count ->
        [one] { $count } event has a delivery to it that failed or is pending. Recover sends that.
       *[other] { $count } events have deliveries to it that failed or are pending. Recover sends those.
    }
note-replay-untaken = It does not take { $types }. Change its event types first.
note-still-waiting =
    { $count ->
        [one] { $count } delivery to “{ $name }” still waits for a retry
       *[other] { $count } deliveries to “{ $name }” still wait for a retry
    }
note-restored = This database was restored, so nothing is sent
    .about = Repeat the deletions, cancellations and revocations that came after its backup, and then resume sending. Deliveries do not expire meanwhile.
note-suspended = Sending is suspended
    .about = Events are kept, and go out once it resumes unless they have expired.
