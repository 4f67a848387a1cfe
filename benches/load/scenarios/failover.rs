//! How long deliveries wait when the leader goes.
use crate::load::Load;
use crate::receiver::AT_ONCE;
use crate::stand::Stand;
use anyhow::Result;
use rustix::process::Signal;
use std::time::{Duration, Instant};

/// Lets the leader record what it sent and, after SIGTERM, stop claiming.
const SETTLE: Duration = Duration::from_millis(100);

pub async fn run(stand: &Stand<'_>) -> Result<()> {
    for (name, signal) in [("SIGKILL", Signal::KILL), ("SIGTERM", Signal::TERM)] {
        let database = stand.database().await?;
        let leader = stand.serve(&database).await?;
        let teams = leader.api.add_teams(1, 1, AT_ONCE).await?;
        // Only a leader delivers. Its lease is new, so a kill now is about the worst case.
        Load::flat_out(1).measure(&leader.api, &teams).await?;
        let follower = stand.serve(&database).await?;
        tokio::time::sleep(SETTLE).await;

        leader.signal(signal)?;
        let signalled = Instant::now();
        tokio::time::sleep(SETTLE).await;
        let mut run = Load::flat_out(1).publish(&follower.api, &teams).await?;
        run.started = signalled;
        let gap = run.arrival().await.seconds;
        stand.report(
            format!("From the leader's {name} to its successor's first delivery"),
            format!("{gap:.2} s"),
        )?;
    }
    Ok(())
}
