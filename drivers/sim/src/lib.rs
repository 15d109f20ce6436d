#![doc = include_str!("../README.md")]

mod cluster;
mod conformance;
mod contract;
#[cfg(feature = "faults")]
pub mod faults;
mod monitor;
mod nodes;
mod schedule;
mod script;
mod timed;
pub mod trace;
mod violation;

pub use cluster::{Cluster, Links};
pub use conformance::{Conformance, Coverage, assert_conforms};
pub use contract::Command;
pub use monitor::Monitor;
pub use nodes::Envelope;
pub use schedule::{Move, Schedule, schedules};
pub use script::Script;
pub use timed::{Load, Measurements, Simulation, Summary, messages_per_entry};
pub use trace::Trace;
pub use violation::{Failure, RunError, Violation};
