//! Outhook, an outbound webhook service. `docs/architecture.md` is the map of these modules.
mod clock;
mod model;
mod wire;

fn main() {}
