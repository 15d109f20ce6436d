use mutex_core::NodeId;

use super::{QuorumSystem, first_up, tag};

/// A node's own row and column, in a grid ⌈√N⌉ wide: quorums of about 2√N.
///
/// The last row may be short. With nodes down, a node takes the row and column of the next node
/// that has both whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    cluster_size: u16,
}

impl Grid {
    /// The grid of a cluster, filled row by row.
    pub const fn new(cluster_size: u16) -> Self {
        Self { cluster_size }
    }

    fn cross(self, cell: u16) -> impl Iterator<Item = NodeId> {
        let width = (self.cluster_size - 1).isqrt() + 1;
        let row = (cell - cell % width..self.cluster_size).take(width.into());
        let column = (cell % width..self.cluster_size).step_by(width.into());
        row.chain(column).map(NodeId)
    }
}

impl QuorumSystem for Grid {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        first_up(node.0, self.cluster_size, is_up, |cell| self.cross(cell))
    }

    fn digest(&self) -> u64 {
        tag("grid")
    }
}
