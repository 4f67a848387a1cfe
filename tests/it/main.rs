//! Black-box tests: each starts the real binary and uses it as an operator, a customer or an application would.
#[macro_use]
mod harness;

mod api;
mod audit;
mod aws;
mod cli;
mod cluster;
mod console;
mod contract;
mod credentials;
mod delivery;
mod egress;
mod erasure;
mod faults;
mod filters;
mod fixtures;
mod incidents;
mod limits;
mod publish;
mod spend;
mod svix;
mod telemetry;
mod transform;
