//! The one source of wall-clock time.
use crate::model::time::Time;
use std::ffi::OsString;
use std::sync::LazyLock;

static OFFSET_FILE: LazyLock<Option<OsString>> =
    LazyLock::new(|| std::env::var_os("OUTHOOK_TEST_CLOCK").filter(|_| cfg!(debug_assertions)));

/// The system's time. A debug build adds the milliseconds in the file that `OUTHOOK_TEST_CLOCK` names,
/// which lets tests take the real binary across days.
pub fn now() -> Time {
    let read = |file| std::fs::read_to_string(file).ok()?.trim().parse::<i64>().ok();
    let offset = OFFSET_FILE.as_ref().and_then(read).unwrap_or(0);
    Time::from_millis(jiff::Timestamp::now().as_millisecond() + offset)
}
