//! The process's slots for requests. Those that hold a slot long compete only with their like.
use crate::model::fair_share::FairShare;
use crate::model::id::{DestinationId, TeamId};
use crate::model::standing::Standing;
use std::collections::{HashMap, VecDeque};

/// For each standing, and then for those that wait long. Most are for the unproven, so that thousands get their first try together.
const SLOTS: [usize; 5] = [4096, 2048, 10240, 2048, 2048];
/// A low limit on open files shrinks no pool below this.
const FEWEST_SLOTS: usize = 16;
/// These hold no file, and last for one read.
const SLOTS_TO_READ_ROWS: usize = 512;
/// The places in [`SlotPool::lines`].
const EVERYONE: usize = 0;
const HURRIED: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// The destination's row has not been read. A claim reads it, and goes back to its lane.
    /// A new term finds every backlog at once, so those have a line of their own.
    Unread {
        is_backlog: bool,
    },
    Of(Standing),
    /// Whatever its standing, any request may hang for longer than the others have to wait for a slot.
    WaitsLong,
}

/// Whom a worker serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkerGroup {
    Answering,
    /// Nearly each of these needs a handshake, and thousands may come at once.
    Unresponsive,
}

impl Class {
    fn index(self) -> usize {
        match self {
            Self::Of(standing) => standing as usize,
            Self::WaitsLong => Standing::ALL.len(),
            Self::Unread { is_backlog } => SLOTS.len() + usize::from(is_backlog),
        }
    }

    fn group(self) -> WorkerGroup {
        match self {
            Self::Of(Standing::Unproven | Standing::Hanging) => WorkerGroup::Unresponsive,
            _ => WorkerGroup::Answering,
        }
    }
}

#[derive(Default)]
pub struct SlotPools {
    all: Vec<SlotPool>,
    /// For each group.
    turns: [usize; 2],
}

struct SlotPool {
    class: Class,
    slots: FairShare<TeamId>,
    waiting: HashMap<TeamId, Waiting>,
    /// A hurried team stands in both, and they take turns: one turn among many thousands is too little for it.
    /// A team that the rule refuses leaves the line until one of its requests ends.
    lines: [VecDeque<TeamId>; 2],
    turn: usize,
}

#[derive(Default)]
struct Waiting {
    lanes: VecDeque<DestinationId>,
    is_in_line: [bool; 2],
    /// Until all of these lanes have had a turn, since the hurried one may be the last.
    is_hurried: bool,
}

impl SlotPools {
    pub fn new(most_requests: usize) -> Self {
        let (wanted, least) = (SLOTS.iter().sum(), SLOTS.len() * FEWEST_SLOTS);
        let spare = most_requests.clamp(least, wanted) - least;
        let shrunk = |slots| FEWEST_SLOTS + (slots - FEWEST_SLOTS) * spare / (wanted - least);
        let pools = Standing::ALL.map(Class::Of).into_iter().chain([Class::WaitsLong]).zip(SLOTS.map(shrunk));
        let pools =
            pools.chain([false, true].map(|is_backlog| (Class::Unread { is_backlog }, SLOTS_TO_READ_ROWS)));
        let pool = |(class, slots)| SlotPool {
            class,
            slots: FairShare::new(slots),
            waiting: HashMap::new(),
            lines: Default::default(),
            turn: EVERYONE,
        };
        Self { all: pools.map(pool).collect(), turns: [0; 2] }
    }

    pub fn move_lane(&mut self, team: TeamId, lane: DestinationId, from: Option<Class>, to: Option<Class>) {
        if from == to {
            return;
        }
        if let Some(waiting) = from.and_then(|class| self.all[class.index()].waiting.get_mut(&team)) {
            waiting.lanes.retain(|other| *other != lane);
        }
        if let Some(pool) = to.map(|class| &mut self.all[class.index()]) {
            pool.waiting.entry(team).or_default().lanes.push_back(lane);
            pool.line_up(team);
        }
    }

    pub fn hurry(&mut self, class: Class, team: TeamId) {
        let pool = &mut self.all[class.index()];
        pool.waiting.entry(team).or_default().is_hurried = true;
        pool.line_up(team);
    }

    /// Pools take turns, as do the teams in a pool and the lanes of a team. The lane leaves its pool.
    pub fn take_slot(&mut self, group: WorkerGroup) -> Option<(Class, DestinationId)> {
        let turn = &mut self.turns[group as usize];
        (0..self.all.len()).find_map(|_| {
            *turn = (*turn + 1) % self.all.len();
            Some(&mut self.all[*turn]).filter(|pool| pool.class.group() == group)?.take_slot()
        })
    }

    /// For a request that was just given its first slot.
    pub fn take_extra(&mut self, class: Class, team: TeamId, extra: usize) {
        let pool = &mut self.all[class.index()];
        pool.slots.take(team, pool.shrunk(extra));
    }

    pub fn give_back(&mut self, class: Class, team: TeamId, extra: usize) {
        let pool = &mut self.all[class.index()];
        pool.slots.give_back(team, 1 + pool.shrunk(extra));
        pool.line_up(team);
    }

    pub fn has_takers(&self, group: WorkerGroup) -> bool {
        let is_awaited = |pool: &SlotPool| pool.lines.iter().any(|line| !line.is_empty());
        self.all.iter().any(|pool| is_awaited(pool) && pool.slots.free() > 0 && pool.class.group() == group)
    }
}

/// Slots that a team which holds `held` has to leave free. A slot cannot be taken back from a request that hangs,
/// and under the rule alone a dozen teams that come one after another would halve the pool away to nothing.
fn kept_from(held: usize, capacity: usize) -> usize {
    capacity * held.min(8) / 16
}

impl SlotPool {
    /// Extra slots stand for memory, of which a low limit on open files takes nothing away.
    fn shrunk(&self, extra: usize) -> usize {
        SLOTS.get(self.class.index()).map_or(0, |full| extra * self.slots.capacity() / full)
    }

    fn take_slot(&mut self) -> Option<(Class, DestinationId)> {
        while self.slots.free() > 0 {
            if !self.lines[1 - self.turn].is_empty() {
                self.turn = 1 - self.turn;
            }
            let team = self.lines[self.turn].pop_front()?;
            let waiting = self.waiting.get_mut(&team).expect("a team in line is kept");
            waiting.is_in_line[self.turn] = false;
            if waiting.lanes.is_empty() {
                self.line_up(team);
            } else if self.slots.admits(&team)
                && self.slots.free() > kept_from(self.slots.held_by(&team), self.slots.capacity())
            {
                let lane = waiting.lanes.pop_front()?;
                self.slots.take(team, 1);
                self.line_up(team);
                return Some((self.class, lane));
            }
        }
        None
    }

    /// A team with no lane here is forgotten instead, once it stands in neither line.
    fn line_up(&mut self, team: TeamId) {
        let Some(waiting) = self.waiting.get_mut(&team) else { return };
        let has_lanes = !waiting.lanes.is_empty();
        waiting.is_hurried &= has_lanes;
        for (line, belongs) in [(EVERYONE, has_lanes), (HURRIED, waiting.is_hurried)] {
            if belongs && !std::mem::replace(&mut waiting.is_in_line[line], true) {
                self.lines[line].push_back(team);
            }
        }
        if waiting.is_in_line == [false; 2] {
            self.waiting.remove(&team);
        }
    }
}
