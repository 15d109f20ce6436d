//! The safety of one lock, as seen from outside the cluster.

use mutex_core::{Fence, NodeId};

use crate::Violation;

/// Checks that one lock has one holder at a time, and that its fences grow.
///
/// ```
/// use mutex_core::{Fence, NodeId};
/// use mutex_sim::Monitor;
///
/// let mut monitor = Monitor::default();
/// assert!(monitor.enter(NodeId(0), Fence(1)).is_ok());
/// assert!(monitor.enter(NodeId(1), Fence(2)).is_err());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Monitor {
    holder: Option<NodeId>,
    last_fence: Option<Fence>,
}

impl Monitor {
    /// Records an entry.
    ///
    /// # Errors
    ///
    /// The lock is held, or the fence is not above the last. The entry is recorded all the same.
    pub fn enter(&mut self, node: NodeId, fence: Fence) -> Result<(), Violation> {
        match (self.holder.replace(node), self.last_fence.replace(fence)) {
            (Some(first), _) => Err(Violation::TwoHolders { first, second: node }),
            (_, Some(previous)) if fence <= previous => {
                Err(Violation::StaleFence { node, fence, previous })
            }
            _ => Ok(()),
        }
    }

    /// Records that `node` does not hold the lock, whether or not it did.
    pub fn leave(&mut self, node: NodeId) {
        self.holder.take_if(|holder| *holder == node);
    }

    /// The node that holds the lock.
    pub fn holder(&self) -> Option<NodeId> {
        self.holder
    }

    /// The fence of the latest entry.
    pub fn last_fence(&self) -> Option<Fence> {
        self.last_fence
    }

    /// Records one step of `node`. Any command from a holder ends its hold.
    pub(crate) fn step(
        &mut self,
        node: NodeId,
        commanded: bool,
        entered: Option<Fence>,
    ) -> Result<(), Violation> {
        if commanded {
            self.leave(node);
        }
        entered.map_or(Ok(()), |fence| self.enter(node, fence))
    }
}
