//! How a background task outlasts a database that is away: it says so once, and keeps trying calmly.
use super::Result;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(200);

pub struct Outage {
    task: &'static str,
    is_on: bool,
}

impl Outage {
    pub fn of(task: &'static str) -> Self {
        Self { task, is_on: false }
    }

    /// Gives the value, or pauses and gives nothing.
    pub async fn pause_on_error<T>(&mut self, result: Result<T>) -> Option<T> {
        match (&result, std::mem::replace(&mut self.is_on, result.is_err())) {
            (Ok(_), false) | (Err(_), true) => {}
            (Ok(_), true) => tracing::info!("{} works again", self.task),
            (Err(error), false) if error.is_transient() => {
                tracing::warn!(%error, "{} has to wait", self.task)
            }
            (Err(error), false) => tracing::error!(%error, "{} failed", self.task),
        }
        if self.is_on {
            tokio::time::sleep(PAUSE).await;
        }
        result.ok()
    }
}
