//! What an import tells its user: progress, each thing that it could not carry, and counts.
use crate::cli::terminal::clean;
use crate::model::catalogue::Saved;
use crate::service;
use anstream::{eprintln, println};
use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::fmt::Display;

pub const EVENT_TYPES: &str = "Event types";
pub const APPLICATIONS: &str = "Applications";
pub const ENDPOINTS: &str = "Endpoints";
/// Without a terminal there is no bar, so a line is printed after this many applications.
const LINE_EVERY: u64 = 1000;

pub struct Report {
    bar: ProgressBar,
    counts: RefCell<BTreeMap<&'static str, Counts>>,
    warnings: Cell<usize>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    new: usize,
    changed: usize,
    unchanged: usize,
    left_out: usize,
}

impl Report {
    pub fn new(applications: usize) -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:40} {human_pos}/{human_len} applications")?;
        let (counts, warnings) = Default::default();
        Ok(Self { bar: ProgressBar::new(applications as u64).with_style(style), counts, warnings })
    }

    pub fn finish_application(&self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.bar.position().is_multiple_of(LINE_EVERY) {
            eprintln!("{} of {} applications", self.bar.position(), self.bar.length().unwrap_or_default());
        }
    }

    pub fn warn(&self, id: &str, words: impl Display) {
        self.warnings.update(|count| count + 1);
        self.bar.suspend(|| eprintln!("{}: {}", clean(id), clean(words)));
    }

    /// Counts one thing. A rule that refuses it is reported, and any other error stops the import.
    pub fn count(&self, kind: &'static str, id: &str, outcome: service::Result<Saved>) -> Result<()> {
        match outcome {
            Ok(Saved::Created) => self.counts(kind).new += 1,
            Ok(Saved::Updated) => self.counts(kind).changed += 1,
            Ok(Saved::Unchanged) => self.counts(kind).unchanged += 1,
            Err(service::Error::Invalid(why) | service::Error::Conflict(why)) => {
                self.leave_out(kind, id, why)
            }
            Err(other) => return Err(other.into()),
        }
        Ok(())
    }

    pub fn leave_out(&self, kind: &'static str, id: &str, why: impl Display) {
        self.counts(kind).left_out += 1;
        self.warn(id, format!("not imported: {why}"));
    }

    fn counts(&self, kind: &'static str) -> RefMut<'_, Counts> {
        RefMut::map(self.counts.borrow_mut(), |counts| counts.entry(kind).or_default())
    }

    pub fn print_counts(&self, dry_run: bool) {
        self.bar.finish_and_clear();
        if dry_run {
            println!("Dry run: nothing was imported.");
        }
        for kind in [EVENT_TYPES, APPLICATIONS, ENDPOINTS] {
            let Counts { new, changed, unchanged, left_out } = *self.counts(kind);
            println!("{kind}: {new} new, {changed} changed, {unchanged} unchanged, {left_out} left out");
        }
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.warnings.get() == 0, "not everything was carried over; see the lines above");
        Ok(())
    }
}
