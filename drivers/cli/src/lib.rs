//! The parts of the `dmutex` command, which compares, traces and model-checks the algorithms.
//!
//! This library serves the command and its tests, and may change in any release. To do the same
//! from a program, use `mutex-sim`.

mod catalogue;
mod check;
mod command;
mod compare;
mod diagram;
mod options;
mod progress;
mod trace;

pub use catalogue::Algorithm;
pub use command::Dmutex;
