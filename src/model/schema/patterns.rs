//! What a schema's patterns may cost. A match cannot be paused, and at worst visits each live state for each byte.
use regex_syntax::hir::{Hir, HirKind, Look};

/// For one match. It is about a twentieth of a second's.
const MOST_VISITS: usize = 4 << 20;
/// The engine's cache holds every combination of this many states, so a byte takes one step.
const FEW_STATES: usize = 14;
/// For syntax that only the validator reads.
const STATES_IF_UNKNOWN: usize = 2048;

#[derive(Clone, Copy, Default)]
pub struct PatternCost {
    /// The most that any of them is in at once.
    pub states: usize,
    /// In bytes. A longer text may keep one of them too long.
    pub longest_text: Option<usize>,
}

impl PatternCost {
    pub fn add(&mut self, pattern: &str) {
        let (states, most_read) = regex_syntax::parse(pattern).map_or((STATES_IF_UNKNOWN, None), |parsed| {
            let is_anchored = parsed.properties().look_set_prefix().contains(Look::Start);
            (live_states(&parsed, is_anchored), parsed.properties().maximum_len().filter(|_| is_anchored))
        });
        self.states = self.states.max(states);
        let longest = MOST_VISITS / states.max(1);
        if states > FEW_STATES && most_read.is_none_or(|most| most > longest) {
            self.longest_text = Some(self.longest_text.map_or(longest, |other| other.min(longest)));
        }
    }
}

/// At most. A part that `starts_once`, at one place in the text, is followed along one way.
fn live_states(part: &Hir, mut starts_once: bool) -> usize {
    match part.kind() {
        HirKind::Literal(text) if !starts_once => text.0.len(),
        HirKind::Empty | HirKind::Look(_) => usize::from(!starts_once),
        HirKind::Literal(_) | HirKind::Class(_) => 1,
        HirKind::Capture(group) => live_states(&group.sub, starts_once).saturating_add(1),
        HirKind::Repetition(it) if starts_once && has_one_length(&it.sub) => live_states(&it.sub, true),
        HirKind::Repetition(it) => {
            let copies = it.max.unwrap_or(it.min).max(1) as usize;
            // Choosing whether to go on takes states too.
            let choosing = if it.max == Some(it.min) { 0 } else { 2 };
            live_states(&it.sub, false).saturating_mul(copies).saturating_add(choosing)
        }
        HirKind::Alternation(all) => {
            all.iter().map(|one| live_states(one, starts_once)).fold(0, usize::saturating_add)
        }
        HirKind::Concat(all) => all.iter().fold(0, |total: usize, one| {
            let states = live_states(one, starts_once);
            starts_once = starts_once && has_one_length(one);
            total.saturating_add(states)
        }),
    }
}

/// In characters.
fn has_one_length(part: &Hir) -> bool {
    match part.kind() {
        HirKind::Class(_) => true,
        HirKind::Repetition(it) => it.max == Some(it.min) && has_one_length(&it.sub),
        HirKind::Concat(all) => all.iter().all(has_one_length),
        HirKind::Capture(group) => has_one_length(&group.sub),
        HirKind::Alternation(_) => false,
        HirKind::Empty | HirKind::Look(_) | HirKind::Literal(_) => true,
    }
}
