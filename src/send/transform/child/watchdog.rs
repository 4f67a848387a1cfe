//! Ends the child when a script has used up its CPU time. The engine's own interrupts would not do: it does not
//! look for them inside a built-in function, and one call of those can take seconds.
use crate::mutex::Mutex;
use crate::send::transform::protocol::OUT_OF_TIME;
use std::sync::{Arc, Barrier};
use std::thread::{self, Thread};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(5);

pub struct Watchdog {
    /// In the process's CPU time, so that a busy machine fails no script.
    deadline: Arc<Mutex<Option<Duration>>>,
    thread: Thread,
}

impl Watchdog {
    /// Returns once the thread runs, as starting one takes system calls that the child is about to lose.
    pub fn start() -> Self {
        let (deadline, started) = (Arc::new(Mutex::new(None)), Arc::new(Barrier::new(2)));
        let (watched, has_started) = (deadline.clone(), started.clone());
        let watch = move || {
            has_started.wait();
            loop {
                let is_over = watched.lock().map(|deadline| cpu_time() > deadline);
                match is_over {
                    None => thread::park(),
                    Some(false) => thread::sleep(LOOK_EVERY),
                    Some(true) => std::process::exit(OUT_OF_TIME),
                }
            }
        };
        let thread = thread::spawn(watch).thread().clone();
        started.wait();
        Self { deadline, thread }
    }

    pub fn set(&self, deadline: Option<Duration>) {
        *self.deadline.lock() = deadline;
        if deadline.is_some() {
            self.thread.unpark();
        }
    }
}

pub fn cpu_time() -> Duration {
    cpu_time::ProcessTime::now().as_duration()
}
