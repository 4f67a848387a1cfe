//! The children, each of which only ever serves one team. So a script that took over its child would still see nothing
//! of another team's.
use super::protocol::{Answer, Job, Returned, Unsent};
use super::runner::Runner;
use super::turns::Turns;
use crate::model::id::TeamId;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

const LONGEST_WAIT: Duration = Duration::from_secs(3);
const MOST_IDLE: usize = 64;
const IDLE_FOR: Duration = Duration::from_secs(30);
/// A child keeps the memory that it has used, and a job that took this long may have used much.
const HEAVY_JOB: Duration = Duration::from_millis(10);

pub struct Pool {
    turns: Arc<Turns>,
    /// Longest idle first.
    idle: Mutex<VecDeque<Idle>>,
}

struct Idle {
    team: TeamId,
    runner: Runner,
    since: Instant,
}

impl Pool {
    pub fn start() -> Arc<Self> {
        // Outhook's own descriptors close in a child anyway. Those that it inherited may not.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        // A team alone gets half of the turns, and so one for each core.
        let turns = Turns::new(2 * std::thread::available_parallelism().map_or(1, usize::from));
        let pool = Arc::new(Self { turns, idle: Mutex::default() });
        let kept = Arc::downgrade(&pool);
        tokio::spawn(async move {
            while kept
                .upgrade()
                .inspect(|pool| pool.idle().retain(|idle| idle.since.elapsed() < IDLE_FOR))
                .is_some()
            {
                sleep(IDLE_FOR).await;
            }
        });
        pool
    }

    pub async fn run(&self, team: TeamId, job: &Job<'_>) -> Result<Returned, Unsent> {
        let turn = timeout(LONGEST_WAIT, self.turns.take(team)).await.map_err(|_| Unsent::Busy)?;
        let mut runner = self.runner_for(team).await.map_err(|error| {
            tracing::error!(%error, "cannot start a process for transformations; their deliveries wait");
            Unsent::Busy
        })?;
        let Answer { result, cpu } = runner.run(job).await?;
        if cpu < HEAVY_JOB && !matches!(result, Err(Unsent::OutOfMemory)) {
            self.keep(Idle { team, runner, since: Instant::now() });
        }
        // Only now, so that the team's next job finds this child.
        drop(turn);
        result
    }

    /// One that was killed while idle costs no attempt.
    async fn runner_for(&self, team: TeamId) -> std::io::Result<Runner> {
        while let Some(mut runner) = self.take_idle(team) {
            if runner.is_alive() {
                return Ok(runner);
            }
        }
        Runner::start().await
    }

    fn take_idle(&self, team: TeamId) -> Option<Runner> {
        let mut idle = self.idle();
        let latest = idle.iter().rposition(|idle| idle.team == team)?;
        idle.remove(latest).map(|idle| idle.runner)
    }

    fn keep(&self, newest: Idle) {
        let mut idle = self.idle();
        idle.push_back(newest);
        if idle.len() > MOST_IDLE {
            idle.pop_front();
        }
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Idle>> {
        self.idle.lock().expect("no holder panics")
    }
}
