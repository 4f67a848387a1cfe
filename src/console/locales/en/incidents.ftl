# Suspending, bulk actions and the audit log.
page-audit = Audit log
    .about = Who changed what, and when.
page-incidents = Incidents
    .about = Stop sending for a while, and cancel what should never go.

card-audit = Changes
card-cancel = Cancel pending deliveries
    .about = By time, type and team. You see their count first.
card-replay = Send earlier events
    .about = Stored events that this destination takes now, and never had. You see their count first.
card-suspend = Suspend sending
    .about = Publishing goes on, and deliveries wait.
card-suspensions = Suspensions
empty-suspensions = Nothing is suspended
    .about = Every team’s deliveries are being sent.

field-action = Action
field-actor = Who
field-resume-at = Resume at
    .hint = Leave it empty to resume by hand.
field-target = What changed: name or ID
field-team-id = Team’s ID or external ID
field-team = Team
    .hint = Its ID or external ID. Leave it empty for every team.
field-types = Event types
    .hint = Names or prefixes, such as order.paid, vm.*. Leave it empty for all.
label-changes = What changed
label-data-age = Age of the data
label-data-as-of = Data as of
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
    .about = Their history is kept, and each can still be retried on its own.
    .action = Cancel them
confirm-recover =
    { $count ->
        [0] There is nothing to send again.
        [one] Send { $count } delivery again?
       *[other] Send { $count } deliveries again?
    }
    .about = These are its failed and pending ones. They keep their IDs.
    .action = Send them
confirm-replay =
    { $count ->
        [0] It has had every stored event that matches.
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
note-restored = This database was restored, so nothing is sent
    .about = Repeat the deletions, cancellations and revocations that came after its backup, and then resume sending. Deliveries do not expire meanwhile.
note-suspended = Sending is suspended
    .about = Events are kept, and go out once it resumes unless they have expired.
