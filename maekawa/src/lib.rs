#![doc = include_str!("../README.md")]
#![no_std]

mod algorithm;
mod message;
mod node;
mod queue;
pub mod quorums;
mod requester;
mod voter;

pub use message::MaekawaMessage;
pub use mutex_core::contract::*;
pub use mutex_core::{Digest, NodeSet, Timestamp};
pub use node::Node;
pub use quorums::{QuorumError, QuorumSystem};
