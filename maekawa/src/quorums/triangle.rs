use mutex_core::NodeId;

use super::{QuorumSystem, first_up, tag};

/// Nodes are the edges of a complete graph, and a quorum is the edges at one vertex: about √(2N).
///
/// Two quorums share the edge between their vertices. A node asks at one end of its own edge; with
/// nodes down, at the next vertex whose edges are all up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Triangle {
    cluster_size: u16,
}

impl Triangle {
    /// The smallest triangle with room for the cluster.
    pub const fn new(cluster_size: u16) -> Self {
        Self { cluster_size }
    }

    /// An edge beyond the last node is folded onto an existing one. Dropping it would part the two
    /// quorums that meet there.
    fn node_between(self, a: u16, b: u16) -> NodeId {
        let edge = edges_among(a.max(b)) + u32::from(a.min(b));
        NodeId((edge % u32::from(self.cluster_size)) as u16)
    }
}

fn edges_among(vertices: u16) -> u32 {
    u32::from(vertices) * u32::from(vertices.saturating_sub(1)) / 2
}

/// The lower and the higher vertex of an edge.
fn ends(edge: u16) -> (u16, u16) {
    let high = (8 * u32::from(edge) + 1).isqrt().div_ceil(2) as u16;
    (edge - edges_among(high) as u16, high)
}

impl QuorumSystem for Triangle {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let vertices = ends(self.cluster_size.checked_sub(1)?).1 + 1;
        let (low, high) = ends(node.0);
        // Alternating between the ends gives every vertex about as many askers.
        let own = if (low + high) % 2 == 0 { low } else { high };
        first_up(own, vertices, is_up, |vertex| {
            let others = (0..vertices).filter(move |&other| other != vertex);
            others.map(move |other| self.node_between(vertex, other))
        })
    }

    fn digest(&self) -> u64 {
        tag("triangle")
    }
}
