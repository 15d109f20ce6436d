use core::iter::from_fn;

use heapless::Vec;
use mutex_core::NodeId;

use super::{QuorumSystem, tag};

/// The tree quorums of Agrawal and El Abbadi: a path from the root to a leaf, about log₂ N nodes.
///
/// Node 0 is the root, and the children of `i` are `2i + 1` and `2i + 2`. A node that is down is
/// replaced by a path through each of its children, so quorums grow with failures, to about N/2.
/// The root votes on every request while it is up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BinaryTree {
    cluster_size: u16,
}

/// A place in the tree, counted from 1 so that its bits spell the way down from the root.
#[derive(Clone, Copy)]
struct Place(u32);

impl Place {
    const ROOT: Self = Self(1);

    fn node(self) -> NodeId {
        NodeId((self.0 - 1) as u16)
    }

    fn children(self) -> [Self; 2] {
        [Self(2 * self.0), Self(2 * self.0 + 1)]
    }

    /// The child that `asker` prefers comes first. Its path leads through itself, then once left
    /// and always right, which gives each inner node a leaf of its own.
    fn children_for(self, asker: NodeId) -> [Self; 2] {
        let target = 2 * (u32::from(asker.0) + 1);
        let [left, right] = self.children();
        match target.ilog2().checked_sub(left.0.ilog2()) {
            Some(levels_below) if target >> levels_below & 1 == 0 => [left, right],
            _ => [right, left],
        }
    }
}

impl BinaryTree {
    /// The complete binary tree of a cluster.
    pub const fn new(cluster_size: u16) -> Self {
        Self { cluster_size }
    }

    fn contains(self, place: Place) -> bool {
        place.0 <= self.cluster_size.into()
    }

    /// A missing child counts as down: were it to count as agreeing, a dead parent could be
    /// replaced by nobody.
    fn has_quorum(self, top: Place, is_up: impl Fn(NodeId) -> bool + Copy) -> bool {
        let [left, right] = top.children();
        if !self.contains(left) {
            self.contains(top) && is_up(top.node())
        } else if is_up(top.node()) {
            self.has_quorum(left, is_up) || self.has_quorum(right, is_up)
        } else {
            self.has_quorum(left, is_up) && self.has_quorum(right, is_up)
        }
    }
}

impl QuorumSystem for BinaryTree {
    fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        // A depth-first walk keeps at most one subtree waiting on each level.
        let mut subtrees = Vec::<Place, { u16::BITS as usize }>::from_array([Place::ROOT]);
        let walk = from_fn(move || {
            let top = subtrees.pop()?;
            let children = top.children_for(node).into_iter();
            let usable = children.filter(|&child| self.has_quorum(child, is_up));
            subtrees.extend(usable.take(if is_up(top.node()) { 1 } else { 2 }));
            Some(top.node())
        });
        self.has_quorum(Place::ROOT, is_up).then(|| walk.filter(move |&member| is_up(member)))
    }

    fn digest(&self) -> u64 {
        tag("tree")
    }
}
