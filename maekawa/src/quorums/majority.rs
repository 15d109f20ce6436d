use mutex_core::NodeId;

use super::{QuorumSystem, ring, tag};

/// Any ⌊N/2⌋ + 1 nodes: the largest quorums, and the only ones that survive every minority's loss.
///
/// A node asks itself and the next nodes that are up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Majority {
    cluster_size: u16,
}

impl Majority {
    /// The majorities of a cluster.
    pub const fn new(cluster_size: u16) -> Self {
        Self { cluster_size }
    }
}

impl QuorumSystem for Majority {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let needed = usize::from(self.cluster_size / 2 + 1);
        let nodes = ring(node.0, self.cluster_size).map(NodeId);
        let members = nodes.filter(move |&member| is_up(member)).take(needed);
        (members.clone().count() == needed).then_some(members)
    }

    fn digest(&self) -> u64 {
        tag("majority")
    }
}
