# A destination's script.
card-transformation = Transformation
    .about = JavaScript that changes each request before it is signed and sent.
field-transformation = Script
    .hint = handler(webhook) may change payload, headers, method and the path of url, or set rawPayload or cancel, and returns webhook. Only those who may change this destination can read the script.
field-preview-event = Preview with
label-test-event = The test event
label-preview = What would be sent, before signing
action-add-transformation = Add a script
action-show-transformation = Show the script
action-preview = Preview
action-save-transformation = Save script
action-remove-transformation = Remove script
done-transformation-removed = The script was removed. Requests are sent unchanged.
note-transformation-hidden = This destination has a script. Only those who may change the destination can read it.
note-preview-cancelled = Nothing would be sent: the delivery would be cancelled.
note-transformations-off = Scripts have been switched off
    .about = Every attempt fails while this destination has one. Remove it to get events unchanged.
