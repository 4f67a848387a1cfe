//! The one source of wall-clock time.
use crate::model::time::Time;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug)]
pub struct Clock {
    offset_file: Option<Arc<Path>>,
}

impl Clock {
    /// The system's time. A debug build adds the milliseconds in the file that `OUTHOOK_TEST_CLOCK` names,
    /// which lets tests take the real binary across days.
    pub fn system() -> Self {
        let file = std::env::var_os("OUTHOOK_TEST_CLOCK").filter(|_| cfg!(debug_assertions));
        Self { offset_file: file.map(|file| Path::new(&file).into()) }
    }

    pub fn now(&self) -> Time {
        let read = |file| std::fs::read_to_string(file).ok()?.trim().parse::<i64>().ok();
        let offset = self.offset_file.as_deref().and_then(read).unwrap_or(0);
        Time::from_millis(jiff::Timestamp::now().as_millisecond() + offset)
    }
}
