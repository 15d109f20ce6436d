//! What the lock guards. Any fault panics, which ends the program with a failure.

use mutex_core::{Fence, NodeId};

/// How often each node takes the lock.
const TURNS: u32 = 25;

pub struct Resource<const NODES: usize> {
    holder: Option<NodeId>,
    fence: Fence,
    turns: [u32; NODES],
}

impl<const NODES: usize> Resource<NODES> {
    pub fn new() -> Self {
        Self { holder: None, fence: Fence(0), turns: [0; NODES] }
    }

    pub fn is_wanted_by(&self, node: NodeId) -> bool {
        self.turns[node.index()] < TURNS
    }

    pub fn enter(&mut self, node: NodeId, fence: Fence) {
        assert_eq!(self.holder.replace(node), None, "two holders");
        assert!(fence > self.fence, "a fence is out of order");
        self.fence = fence;
        self.turns[node.index()] += 1;
    }

    pub fn leave(&mut self, node: NodeId) {
        assert_eq!(self.holder.take(), Some(node));
    }

    /// The number of entries, once every node has had all its turns.
    pub fn finished(&self) -> Option<u32> {
        (self.turns == [TURNS; NODES]).then(|| self.turns.iter().sum())
    }
}
