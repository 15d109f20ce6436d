//! The parts of the `dmutex` command, which compares, traces and model-checks the algorithms.
//!
//! [`Algorithm`] runs any of them by name, so that a program need not be generic over their types.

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
