//! Saying in the log why a restored database sends nothing.
use crate::model::hold::Hold;
use crate::model::time::Time;
use std::time::Duration;

const REMIND_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Reminder {
    said_at: Option<Time>,
}

impl Reminder {
    pub fn remind(&mut self, hold: Option<Hold>, now: Time) {
        let Some(Hold { restored, .. }) = hold else {
            if self.said_at.take().is_some() {
                tracing::info!("the hold has ended, and sending resumes");
            }
            return;
        };
        if self.said_at.is_some_and(|said_at| now < said_at + REMIND_EVERY) {
            return;
        }
        self.said_at = Some(now);
        let age =
            |as_of| humantime::format_duration(Duration::from_secs(now.since(as_of).as_secs())).to_string();
        tracing::warn!(
            data_as_of = restored.data_as_of.map(tracing::field::display),
            data_age = restored.data_as_of.map(age),
            "this database was restored, so nothing is sent; repeat the deletions, cancels and revocations \
             that came after its backup, and then run `outhook resume`"
        );
    }
}
