//! Running filters, and checks against schemas, so that a costly one slows only its own team.
//!
//! Each is first tried in place. One that needs more begins again on a thread of its own, and teams' threads take
//! turns with the processor, a millisecond or two at a time. One that needs many turns is costly. It may take hours,
//! so it gives up its room and begins once more, in a room that only such filters wait for.
use crate::model::event::{Event, KeyedEvent, Labels, NewEvent};
use crate::model::fair_share::{Budget, Share};
use crate::model::filter::{Meter, Pattern, Stopped, judge};
use crate::model::id::{TeamId, TeamRef};
use crate::model::schema::{Mismatch, Schema, Stack, on_a_large_stack};
use crate::store::{Error, Result, Store};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;

const STEPS_IN_PLACE: usize = 20_000;
const STEPS_IN_A_TURN: usize = 200_000;
/// Enough to take the largest event apart, several levels deep.
const ORDINARY_TURNS: usize = 16;
/// Bytes of events that have a thread, or are large and about to be read. Costly filters have as much again.
const ROOM: usize = 8 << 20;
/// Bytes of events that wait for that. They are not parsed meanwhile, which takes many times as much.
const WAITING_ROOM: usize = 128 << 20;
const LOOK_FOR_COSTLY_EVERY: Duration = Duration::from_secs(1);
/// Which bounds the threads.
const LEAST_WEIGHT: usize = 256 << 10;

/// What a filter sees of an event.
pub struct Case {
    pub event: Arc<Event>,
    pub labels: Labels,
}

pub struct Judge {
    room: Budget,
    waiting_room: Budget,
    costly_room: Budget,
    processor: Budget,
    /// A costly filter waits here first, so that few of them stand in line for the processor.
    costly_turns: Budget,
}

impl Default for Judge {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(2);
        Self {
            room: Budget::new(ROOM),
            waiting_room: Budget::new(WAITING_ROOM),
            costly_room: Budget::new(ROOM),
            processor: Budget::new(cores),
            costly_turns: Budget::new(cores),
        }
    }
}

impl Judge {
    pub async fn room_for(&self, team: TeamId, bytes: usize) -> Share {
        self.room.take(team, bytes.max(LEAST_WEIGHT)).await
    }

    /// Whether the event matches each. Data that is not JSON matches all, so that its deliveries show what became of it.
    pub async fn verdicts(
        &self,
        case: &Arc<Case>,
        patterns: Vec<Arc<Pattern>>,
        room: Option<Share>,
    ) -> Result<Vec<bool>> {
        let (team, bytes, case) = (case.event.team_id, case.event.data.len(), case.clone());
        let trial = move |meter: &mut Meter, _| {
            let (Case { event, labels }, each) = (&*case, patterns.iter().map(|one| &**one));
            let verdicts = judge(&event.event_type, &event.data, labels, each, meter)?;
            Ok(verdicts.unwrap_or_else(|| vec![true; patterns.len()]))
        };
        self.decide(team, bytes, trial, Stack::Usual, room).await
    }

    pub async fn mismatch(
        &self,
        team: TeamId,
        schema: Arc<Schema>,
        data: Data,
        room: Option<Share>,
    ) -> Result<Option<Mismatch>> {
        let bytes = data.bytes().len();
        let trial = move |meter: &mut Meter, stack| schema.check(data.bytes(), meter, stack);
        self.decide(team, bytes, trial, Stack::Large, room).await
    }

    /// `stack` is what the trial wants of a thread of its own.
    async fn decide<V: Send + 'static>(
        &self,
        team: TeamId,
        bytes: usize,
        trial: impl Trial<V>,
        stack: Stack,
        room: Option<Share>,
    ) -> Result<V> {
        if let Ok(verdict) =
            trial(&mut Meter { steps_left: STEPS_IN_PLACE, refill: &mut || Err(Stopped) }, Stack::Usual)
        {
            return Ok(verdict);
        }
        let room = match room {
            Some(room) => room,
            None => self.room_for(team, bytes).await,
        };
        let lines = vec![self.processor.clone()];
        let room = match on_a_thread(team, trial.clone(), stack, room, lines, ORDINARY_TURNS).await? {
            (Ok(verdict), _) => return Ok(verdict),
            (Err(Stopped), room) => room,
        };
        let waiting = self.waiting_room.take(team, bytes).await;
        drop(room);
        let room = self.costly_room.take(team, bytes.max(LEAST_WEIGHT)).await;
        drop(waiting);
        let lines = vec![self.costly_turns.clone(), self.processor.clone()];
        on_a_thread(team, trial, stack, room, lines, usize::MAX).await?.0.map_err(|Stopped| unfinished())
    }

    /// Ends after a second at the earliest, and only while some costly filter runs.
    pub async fn until_a_costly_one_runs(&self) {
        loop {
            tokio::time::sleep(LOOK_FOR_COSTLY_EVERY).await;
            if self.costly_room.free() < ROOM {
                return;
            }
        }
    }
}

/// It is told which stack it runs on, and may be begun again.
trait Trial<V>: Fn(&mut Meter, Stack) -> Result<V, Stopped> + Clone + Send + Sync + 'static {}

impl<V, F: Fn(&mut Meter, Stack) -> Result<V, Stopped> + Clone + Send + Sync + 'static> Trial<V> for F {}

/// An event's data, where it lies.
#[derive(Clone)]
pub enum Data {
    Stored(Arc<Event>),
    New(Arc<[(TeamRef, NewEvent)]>, usize),
}

impl Data {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Stored(event) => &event.data,
            Self::New(events, index) => events[*index].1.data.get().as_bytes(),
        }
    }
}

/// For each turn it waits in all the lines. The thread has the room until it ends, also if nobody waits for it.
async fn on_a_thread<V: Send + 'static>(
    team: TeamId,
    trial: impl Trial<V>,
    stack: Stack,
    room: Share,
    lines: Vec<Budget>,
    turns: usize,
) -> Result<(Result<V, Stopped>, Share)> {
    let (runtime, (reply, answer)) = (tokio::runtime::Handle::current(), oneshot::channel());
    let run = move || {
        let (mut turn, mut turns_left) = (Vec::new(), turns);
        let refill = &mut || {
            turn.clear();
            turns_left = turns_left.checked_sub(1).ok_or(Stopped)?;
            turn.extend(lines.iter().map(|line| runtime.block_on(line.take(team, 1))));
            if reply.is_closed() { Err(Stopped) } else { Ok(STEPS_IN_A_TURN) }
        };
        let verdict = trial(&mut Meter { steps_left: 0, refill }, stack);
        drop(reply.send((verdict, room)));
    };
    tokio::task::spawn_blocking(move || match stack {
        Stack::Usual => run(),
        Stack::Large => on_a_large_stack(run).unwrap_or_default(),
    });
    answer.await.map_err(|_| unfinished())
}

fn unfinished() -> Error {
    Error::Unavailable("a filter or a schema was not run to its end".into())
}

impl Store {
    /// As a publish of it would be judged.
    pub async fn matches(&self, pattern: &Arc<Pattern>, event: KeyedEvent) -> Result<bool> {
        // However many ask, a team's requests hold one thread.
        let _turn = self.trial_turns.take(event.event.team_id).await?;
        let case = Arc::new(Case { event: event.event.into(), labels: event.labels });
        Ok(self.judge.verdicts(&case, vec![pattern.clone()], None).await? == [true])
    }
}
