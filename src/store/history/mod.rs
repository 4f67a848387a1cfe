//! What was published and what came of it. Reads also look in the inbox, so that an event shows once it is accepted.
mod attempts;
mod deliveries;
mod erasure;
mod events;
mod health;
mod past_urls;
pub(super) mod payload;
mod periods;
mod scans;
mod search;
mod stats;
pub(super) mod summaries;
mod transformed;
mod unfiled;
