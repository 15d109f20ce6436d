//! What the examples share.

pub mod job;
