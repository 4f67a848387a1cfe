//! Sending what is due.
mod excerpt;
mod health;
mod rejections;
mod sender;

pub use health::Health;
pub use sender::Sender;
