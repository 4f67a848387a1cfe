//! Opening the lanes that a suspension closed, as soon as the operator ends or shortens it.
use super::Dispatcher;
use crate::clock;
use crate::store::Outage;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Looks only from when a worker closes such a lane until no suspension is left.
pub async fn watch(dispatcher: &Dispatcher) {
    let (mut outage, mut seen) = (Outage::of("reading suspensions"), None);
    loop {
        dispatcher.has_suspended_lanes.notified().await;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(suspensions) = outage.pause_on_error(dispatcher.store.read_suspensions().await).await
            else {
                continue;
            };
            if seen.replace(suspensions.version) != Some(suspensions.version) {
                dispatcher.schedule(|scheduler, now| scheduler.reopen_lanes(now));
            }
            if suspensions.in_force(clock::now()).next().is_none() {
                break;
            }
        }
    }
}
