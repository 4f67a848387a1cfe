//! What was published and what came of it. Reads also look in the inbox, so that an event shows once it is accepted.
mod deliveries;
mod erasure;
mod events;
mod health;
mod unfiled;
