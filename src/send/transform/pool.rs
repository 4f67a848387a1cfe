//! The children, each of which only ever serves one team. So a script that took over its child would still see nothing
//! of another team's.
//!
//! Waking a child and being woken by it take longer than most scripts do, so a turn carries all that its team has waiting.
use super::protocol::{Answer, Job, Returned, Unsent};
use super::runner::Runner;
use super::turns::Turns;
use crate::model::id::TeamId;
use crate::mutex::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

const LONGEST_WAIT: Duration = Duration::from_secs(3);
const MOST_JOBS_IN_A_TURN: usize = 32;
const MOST_BYTES_IN_A_TURN: usize = 256 << 10;
/// Starting a child costs as much as twenty jobs. One that has run small jobs holds about 2 MiB.
const MOST_IDLE_BYTES: usize = 512 << 20;
const IDLE_FOR: Duration = Duration::from_secs(30);
/// A child keeps the memory that it has used, and a job that took this long may have used much.
const HEAVY_JOB: Duration = Duration::from_millis(10);

pub struct Pool {
    turns: Mutex<Turns<Waiting>>,
    idle: Mutex<Vec<Idle>>,
    most_idle: usize,
}

struct Waiting {
    job: Arc<Job>,
    /// It was in a turn that ended its child, and only alone does it show whether it was the cause.
    is_suspect: bool,
    /// Dropped if the job cannot be run for now.
    reply: oneshot::Sender<Result<Returned, Unsent>>,
}

struct Idle {
    team: TeamId,
    runner: Runner,
    bytes: usize,
    since: Instant,
}

impl Pool {
    pub fn start(most_idle: usize) -> Arc<Self> {
        // Outhook's own descriptors close in a child anyway. Those that it inherited may not.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        // A team alone gets half of the turns, and so one for each core.
        let turns = Turns::new(2 * std::thread::available_parallelism().map_or(1, usize::from));
        let pool = Arc::new(Self { turns: Mutex::new(turns), idle: Mutex::default(), most_idle });
        let kept = Arc::downgrade(&pool);
        tokio::spawn(async move {
            while kept
                .upgrade()
                .inspect(|pool| pool.idle.lock().retain(|idle| idle.since.elapsed() < IDLE_FOR))
                .is_some()
            {
                sleep(IDLE_FOR).await;
            }
        });
        pool
    }

    pub async fn run(self: &Arc<Self>, team: TeamId, job: Job) -> Result<Returned, Unsent> {
        let (job, (reply, mut result)) = (Arc::new(job), oneshot::channel());
        self.turns.lock().join(team, Waiting { job: job.clone(), is_suspect: false, reply });
        self.grant();
        loop {
            match timeout(LONGEST_WAIT, &mut result).await {
                Ok(result) => return result.unwrap_or(Err(Unsent::Busy)),
                // One that a child has is waited for.
                Err(_) => self.turns.lock().leave(team, |waiting| Arc::ptr_eq(&waiting.job, &job)),
            }
        }
    }

    fn grant(self: &Arc<Self>) {
        let mut turns = self.turns.lock();
        while let Some((team, waiting)) = turns.next() {
            let batch = waiting.drain(..jobs_for_a_turn(waiting)).collect();
            tokio::spawn(self.clone().take_turn(team, batch));
        }
    }

    async fn take_turn(self: Arc<Self>, team: TeamId, mut batch: Vec<Waiting>) {
        let since = Instant::now();
        batch.retain(|waiting| !waiting.reply.is_closed());
        let results = if batch.is_empty() { Vec::new() } else { self.run_batch(team, &mut batch).await };
        let unanswered = batch.split_off(results.len().min(batch.len()));
        self.turns.lock().finish(team, since.elapsed(), unanswered);
        self.grant();
        // Only now, so that the team's next job finds this child.
        batch.into_iter().zip(results).for_each(|(waiting, result)| drop(waiting.reply.send(result)));
    }

    /// The results of the first jobs. The others need another turn.
    async fn run_batch(&self, team: TeamId, batch: &mut [Waiting]) -> Vec<Result<Returned, Unsent>> {
        let mut runner = match self.runner_for(team).await {
            Ok(runner) => runner,
            Err(error) => {
                tracing::error!(%error, "cannot start a process for transformations; their deliveries wait");
                return batch.iter().map(|_| Err(Unsent::Busy)).collect();
            }
        };
        let jobs = Vec::from_iter(batch.iter().map(|waiting| &*waiting.job));
        match runner.run(&jobs).await {
            Ok(answers) => {
                let is_light =
                    |it: &Answer| it.cpu < HEAVY_JOB && !matches!(it.result, Err(Unsent::OutOfMemory));
                if answers.iter().all(is_light) {
                    self.keep(Idle { team, bytes: runner.memory(), runner, since: Instant::now() });
                }
                answers.into_iter().map(|answer| answer.result).collect()
            }
            Err(unsent) if batch.len() == 1 => vec![Err(unsent)],
            Err(_) => {
                batch.iter_mut().for_each(|waiting| waiting.is_suspect = true);
                Vec::new()
            }
        }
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
        let mut idle = self.idle.lock();
        let latest = idle.iter().rposition(|idle| idle.team == team)?;
        Some(idle.remove(latest).runner)
    }

    /// A team's second child gives way first, and else any. Were it the longest idle, teams that come in rotation
    /// would each lose theirs just before they need it.
    fn keep(&self, newest: Idle) {
        let (mut idle, team) = (self.idle.lock(), newest.team);
        let mut spare = idle.iter().position(|idle| idle.team == team);
        idle.push(newest);
        while idle.len() > self.most_idle
            || idle.iter().map(|idle| idle.bytes).sum::<usize>() > MOST_IDLE_BYTES
        {
            let place = spare.take().unwrap_or_else(|| rand::random_range(..idle.len()));
            idle.remove(place);
        }
    }
}

/// At least one.
fn jobs_for_a_turn(waiting: &VecDeque<Waiting>) -> usize {
    let mut bytes = 0;
    let fits = |waiting: &&Waiting| {
        bytes += waiting.job.script.expose().len() + waiting.job.payload_bytes();
        !waiting.is_suspect && bytes <= MOST_BYTES_IN_A_TURN
    };
    waiting.iter().take(MOST_JOBS_IN_A_TURN).take_while(fits).count().max(1)
}
