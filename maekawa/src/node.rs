//! The public node, and its choice of quorum.

use mutex_core::{ConfigError, Lifecycle, NodeId, NodeSet, Protocol};

use crate::MaekawaMessage;
use crate::algorithm::Maekawa;
use crate::quorums::{Cyclic, QuorumError, QuorumSystem, choose};

/// One node of Maekawa's algorithm, in a cluster of at most `CAP`.
///
/// It keeps its own quorum and not the quorum system, so it has one type and one size under all of
/// them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node<const CAP: usize = 32>(Lifecycle<Maekawa<CAP>>);

mutex_core::protocol_newtype!([const CAP: usize] Node<CAP>, MaekawaMessage);
#[cfg(feature = "serde")]
mutex_core::snapshot_newtype!([const CAP: usize] Node<CAP>);

impl<const CAP: usize> Node<CAP> {
    /// An idle node with [`Cyclic`] quorums, which load all nodes equally.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` is not in it.
    pub fn new(id: NodeId, cluster_size: u16) -> Result<Self, ConfigError> {
        // Not `with_quorums`, whose checks and fallbacks would cost firmware flash for nothing.
        let start = |_: &_| {
            let system = Cyclic::new(cluster_size);
            Maekawa::new(system.digest(), &system.rotation(id).collect())
        };
        Lifecycle::new(id, cluster_size, start).map(Self)
    }

    /// An idle node with the given quorums. Every node of a cluster must be given the same.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new), or a system of your own gives this node no proper quorum. Whether
    /// its quorums intersect is for [`check`](crate::quorums::check) to say.
    pub fn with_quorums(id: NodeId, system: &impl QuorumSystem) -> Result<Self, ConfigError> {
        let quorum = choose::<CAP>(system, id, |_| true)?
            .ok_or(ConfigError::Invalid("the quorum system gives this node no quorum"))?;
        let start = |_: &_| Maekawa::new(system.digest(), &quorum);
        Lifecycle::new(id, system.cluster_size(), start).map(Self)
    }

    /// The nodes that the next request will ask, lowest id first.
    pub fn quorum(&self) -> &[NodeId] {
        &self.0.algorithm().quorum
    }

    /// Makes later requests ask none of the nodes in `down`, and counts all others as up again.
    ///
    /// `system` is the one that the node was built with. Exclusion holds even if `down` is wrong, or
    /// differs from node to node. It routes around nodes that stopped while idle, if it is called
    /// **before anyone asks them**. A request that has asked a dead node waits for ever, cancelled or
    /// not, and the votes that it has collected block other nodes too.
    ///
    /// ```
    /// use maekawa::quorums::BinaryTree;
    /// use maekawa::{Node, NodeId, QuorumError};
    ///
    /// let tree = BinaryTree::new(3);
    /// let mut node = Node::<8>::with_quorums(NodeId(1), &tree)?;
    /// assert_eq!(node.quorum(), [NodeId(0), NodeId(1)]);
    ///
    /// node.set_down(&tree, [NodeId(0)])?;
    /// assert_eq!(node.quorum(), [NodeId(1), NodeId(2)]);
    /// assert_eq!(node.set_down(&tree, [NodeId(0), NodeId(2)]), Err(QuorumError::NoQuorum));
    /// # Ok::<(), QuorumError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`QuorumError::NoQuorum`] if every quorum has a member down. Another system, or an id outside
    /// the cluster, is refused too. After an error the node keeps the quorum that it had.
    pub fn set_down(
        &mut self,
        system: &impl QuorumSystem,
        down: impl IntoIterator<Item = NodeId>,
    ) -> Result<(), QuorumError> {
        let size = self.cluster_size();
        if (system.digest(), system.cluster_size()) != (self.0.algorithm().system, size) {
            return Err(QuorumError::OtherSystem);
        }
        let known = |node| ConfigError::check_member(node, size).map(|()| node);
        let down: NodeSet<CAP> = down.into_iter().map(known).collect::<Result<_, _>>()?;
        let quorum = choose::<CAP>(system, self.id(), |node| !down.contains(node))?;
        self.0.algorithm_mut().quorum = quorum.ok_or(QuorumError::NoQuorum)?.iter().collect();
        Ok(())
    }
}
