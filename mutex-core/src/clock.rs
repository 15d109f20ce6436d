//! Logical time, which puts requests in one order on every node.

use crate::{COUNTER_LIMIT, Error, Flaw, NodeId};

/// A reading of a logical [`Clock`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Refuses a timestamp above [`COUNTER_LIMIT`].
    pub fn check(self) -> Result<(), Flaw> {
        Flaw::out_of_range_if(self.0 > COUNTER_LIMIT, "timestamp")
    }
}

/// A request's place in line. The lowest goes first, and the node id breaks ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Priority {
    /// When the request was made.
    pub timestamp: Timestamp,
    /// Who made it.
    pub node: NodeId,
}

/// A Lamport clock: the latest timestamp that a node has made or seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Clock(Timestamp);

impl Clock {
    /// The latest timestamp made or seen.
    pub fn latest(self) -> Timestamp {
        self.0
    }

    /// The timestamp that the next [`tick`](Self::tick) gives, which is past all made or seen.
    pub fn upcoming(self) -> Timestamp {
        Timestamp(self.0.0.saturating_add(1))
    }

    /// Makes a new timestamp. Call [`check_headroom`](Self::check_headroom) first.
    pub fn tick(&mut self) -> Timestamp {
        self.0 = self.upcoming();
        self.0
    }

    /// Takes note of a peer's timestamp.
    pub fn observe(&mut self, timestamp: Timestamp) {
        self.0 = self.0.max(timestamp);
    }

    /// Refuses a tick near the limit of timestamps.
    pub fn check_headroom(self) -> Result<(), Error> {
        Error::check_headroom(self.0.0, "logical clock")
    }
}
