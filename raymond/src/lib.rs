#![doc = include_str!("../README.md")]
#![no_std]

mod rules;

pub use mutex_core::contract::*;
pub use mutex_core::{Edge, Tree};

use mutex_core::Lifecycle;
use rules::Raymond;

/// One node of Raymond's algorithm, with room for a cluster of up to `CAP`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node<const CAP: usize = 32>(Lifecycle<Raymond<CAP>>);

mutex_core::protocol_newtype!([const CAP: usize] Node<CAP>, RaymondMessage);
#[cfg(feature = "serde")]
mutex_core::snapshot_newtype!([const CAP: usize] Node<CAP>);

impl<const CAP: usize> Node<CAP> {
    /// An idle node of a balanced binary tree. The token starts at node 0.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` is not in it.
    pub fn new(id: NodeId, cluster_size: u16) -> Result<Self, ConfigError> {
        Self::with_tree(id, &Tree::balanced(cluster_size)?)
    }

    /// An idle node of `tree`, which all nodes must share. The token starts at its root.
    ///
    /// # Errors
    ///
    /// `id` is not in the tree.
    pub fn with_tree(id: NodeId, tree: &Tree<CAP>) -> Result<Self, ConfigError> {
        Lifecycle::new(id, tree.size(), |_| Raymond::new(id, tree)).map(Self)
    }
}

/// What neighbours in the tree send each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RaymondMessage {
    /// The sender, or a node behind it, wants the token.
    Request,
    /// The token, and the latest fence.
    Token(Fence),
}

impl Message for RaymondMessage {
    fn kind(&self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Token(_) => "token",
        }
    }
}
