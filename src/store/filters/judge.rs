//! Running filters so that a costly one slows only its own team.
//!
//! Each is first tried in place. One that needs more begins again on a thread of its own, and teams' threads take
//! turns with the processor, a millisecond or two at a time.
use crate::model::event::{Event, KeyedEvent, Labels};
use crate::model::fair_share::{Budget, Share};
use crate::model::filter::{Meter, Pattern, Stopped, judge};
use crate::model::id::TeamId;
use crate::store::{Error, Result, Store};
use std::sync::Arc;
use tokio::sync::oneshot;

const STEPS_IN_PLACE: usize = 20_000;
const STEPS_IN_A_TURN: usize = 200_000;
/// Bytes of events that have a thread, or are large and about to be read.
const ROOM: usize = 16 << 20;
/// Which bounds the threads.
const LEAST_WEIGHT: usize = 256 << 10;

/// What a filter sees of an event.
pub struct Case {
    pub event: Arc<Event>,
    pub labels: Labels,
}

impl From<KeyedEvent> for Case {
    fn from(KeyedEvent { event, labels }: KeyedEvent) -> Self {
        Self { event: event.into(), labels }
    }
}

pub struct Judge {
    room: Budget,
    processor: Budget,
}

impl Default for Judge {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { room: Budget::new(ROOM), processor: Budget::new(cores.div_ceil(2)) }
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
        let run = move |steps_left, refill: &mut dyn FnMut() -> Result<usize, Stopped>| {
            let (each, mut meter) = (patterns.iter().map(|one| &**one), Meter { steps_left, refill });
            let verdicts = judge(&case.event.event_type, &case.event.data, &case.labels, each, &mut meter)?;
            Ok::<_, Stopped>(verdicts.unwrap_or_else(|| vec![true; patterns.len()]))
        };
        if let Ok(verdicts) = run(STEPS_IN_PLACE, &mut || Err(Stopped)) {
            return Ok(verdicts);
        }
        let room = match room {
            Some(room) => room,
            None => self.room_for(team, bytes).await,
        };
        let (processor, runtime) = (self.processor.clone(), tokio::runtime::Handle::current());
        let (reply, answer) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let (_room, mut turn) = (room, None);
            let verdicts = run(0, &mut || {
                drop(turn.take());
                turn = Some(runtime.block_on(processor.take(team, 1)));
                if reply.is_closed() { Err(Stopped) } else { Ok(STEPS_IN_A_TURN) }
            });
            // It stops only when nobody waits.
            verdicts.map(|verdicts| reply.send(verdicts))
        });
        answer.await.map_err(|_| Error::Unavailable("a filter was not run to its end".into()))
    }
}

impl Store {
    /// As a publish of it would be judged.
    pub async fn matches(&self, pattern: &Arc<Pattern>, event: KeyedEvent) -> Result<bool> {
        // However many ask, a team's requests hold one thread.
        let _turn = self.trial_turns.take(event.event.team_id).await?;
        Ok(self.judge.verdicts(&Arc::new(event.into()), vec![pattern.clone()], None).await? == [true])
    }
}
