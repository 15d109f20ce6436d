//! The requests that wait for one vote.

use core::fmt::{self, Debug};
use core::hash::{Hash, Hasher};

use mutex_core::{NodeId, Priority, Timestamp};

/// No request has this timestamp, since a clock ticks before it is read.
const ABSENT: Timestamp = Timestamp(0);
/// No node has this id, since ids are below the cluster size.
const NOBODY: NodeId = NodeId(u16::MAX);

/// At most one request per node, earliest first, with changes in O(log CAP).
///
/// It is a tournament and not a heap, so that its layout does not depend on the order of arrival.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Queue<const CAP: usize> {
    timestamps: [Timestamp; CAP],
    /// Match `i` is between the winners at `2i` and `2i + 1`, and node `n` starts at `CAP + n`.
    winners: [NodeId; CAP],
}

impl<const CAP: usize> Queue<CAP> {
    pub(crate) const fn new() -> Self {
        Self { timestamps: [ABSENT; CAP], winners: [NOBODY; CAP] }
    }

    pub(crate) fn head(&self) -> Option<Priority> {
        self.request_of(self.winner(1))
    }

    pub(crate) fn request_of(&self, node: NodeId) -> Option<Priority> {
        let timestamp = *self.timestamps.get(node.index())?;
        (timestamp != ABSENT).then_some(Priority { timestamp, node })
    }

    pub(crate) fn push(&mut self, request: Priority) {
        self.set(request.node, request.timestamp);
    }

    pub(crate) fn pop(&mut self) -> Option<Priority> {
        self.head().inspect(|head| self.set(head.node, ABSENT))
    }

    /// The requests, in the order of their node ids.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Priority> {
        (0..NOBODY.0).take(CAP).filter_map(|node| self.request_of(NodeId(node)))
    }

    fn set(&mut self, node: NodeId, timestamp: Timestamp) {
        let Some(slot) = self.timestamps.get_mut(node.index()) else { return };
        *slot = timestamp;
        let mut place = CAP + node.index();
        let mut best = self.request_of(node);
        while place > 1 {
            let rival = self.request_of(self.winner(place ^ 1));
            if rival.is_some_and(|rival| best.is_none_or(|best| rival < best)) {
                best = rival;
            }
            place /= 2;
            self.winners[place] = best.map_or(NOBODY, |best| best.node);
        }
    }

    fn winner(&self, place: usize) -> NodeId {
        self.winners.get(place).copied().unwrap_or_else(|| NodeId((place - CAP) as u16))
    }
}

impl<const CAP: usize> Debug for Queue<CAP> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

impl<const CAP: usize> Hash for Queue<CAP> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().for_each(|request| request.hash(state));
        ABSENT.hash(state);
    }
}

/// As a list of requests, so that `CAP` does not show.
#[cfg(feature = "serde")]
mod list {
    use heapless::Vec;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use super::{Priority, Queue};

    impl<const CAP: usize> Serialize for Queue<CAP> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.iter().collect::<Vec<_, CAP>>().serialize(serializer)
        }
    }

    impl<'de, const CAP: usize> Deserialize<'de> for Queue<CAP> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let requests = Vec::<Priority, CAP>::deserialize(deserializer)?;
            let mut queue = Self::new();
            requests.iter().for_each(|&request| queue.push(request));
            if queue.iter().eq(requests) {
                Ok(queue)
            } else {
                Err(Error::custom("a queued request is repeated, misplaced or out of range"))
            }
        }
    }
}
