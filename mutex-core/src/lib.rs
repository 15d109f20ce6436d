#![doc = include_str!("../README.md")]
#![no_std]

mod algorithm;
mod clock;
mod digest;
mod error;
mod lifecycle;
mod newtype;
mod node_queue;
mod node_set;
mod protocol;
#[cfg(feature = "serde")]
mod snapshot;
mod tree;

pub use algorithm::{Algorithm, Context, Local};
pub use clock::{Clock, Priority, Timestamp};
pub use contract::*;
pub use digest::Digest;
pub use lifecycle::Lifecycle;
pub use node_queue::NodeQueue;
pub use node_set::NodeSet;
pub use tree::{Edge, Tree};

/// All that a driver needs. Every algorithm crate re-exports it, so that one dependency is enough.
pub mod contract {
    pub use crate::error::{ConfigError, Error, Flaw, SnapshotError};
    pub use crate::protocol::{Action, Event, Fence, Message, NodeId, Protocol, Status};
}

/// The largest counter that a node accepts from a peer.
///
/// It is far enough below `u64::MAX` that a step which has passed its checks cannot overflow.
pub const COUNTER_LIMIT: u64 = 1 << 62;

/// For the expansion of [`snapshot_newtype!`].
#[doc(hidden)]
#[cfg(feature = "serde")]
pub use serde as __serde;
