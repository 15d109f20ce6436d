#![doc = include_str!("../README.md")]
#![no_std]

mod rules;

pub use mutex_core::contract::*;
pub use mutex_core::{Edge, Tree};

use mutex_core::Lifecycle;
use rules::NeilsenMizuno;

/// One node of the Neilsen-Mizuno algorithm, with room for a cluster of up to `CAP`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node<const CAP: usize = 32>(Lifecycle<NeilsenMizuno<CAP>>);

mutex_core::protocol_newtype!([const CAP: usize] Node<CAP>, NeilsenMizunoMessage);
#[cfg(feature = "serde")]
mutex_core::snapshot_newtype!([const CAP: usize] Node<CAP>);

impl<const CAP: usize> Node<CAP> {
    /// An idle node of the textbook algorithm, on a star around node 0, where the token starts.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` is not in it.
    pub fn new(id: NodeId, cluster_size: u16) -> Result<Self, ConfigError> {
        Self::with_variant(id, cluster_size, Variant::Textbook)
    }

    /// An idle node of the given variant, which all nodes must share, on the same star.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` is not in it.
    pub fn with_variant(
        id: NodeId,
        cluster_size: u16,
        variant: Variant,
    ) -> Result<Self, ConfigError> {
        Self::with_tree(id, &Tree::star(cluster_size)?, variant)
    }

    /// An idle node of this tree and variant, which all nodes must share. The token starts at the root.
    ///
    /// # Errors
    ///
    /// `id` is not in the tree.
    pub fn with_tree(id: NodeId, tree: &Tree<CAP>, variant: Variant) -> Result<Self, ConfigError> {
        Lifecycle::new(id, tree.size(), |_| NeilsenMizuno::new(id, tree, variant)).map(Self)
    }
}

/// A form of the algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Variant {
    /// Requests follow the edges of the tree.
    #[default]
    Textbook,
    /// Each node that a request passes then points straight at its origin (Naimi and Tréhel). The tree
    /// is only the starting shape, and no node stays a hub.
    PathReversal,
}

/// What the nodes send each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum NeilsenMizunoMessage {
    /// This node, the request's origin, wants the token.
    Request(NodeId),
    /// The token, and the latest fence.
    Token(Fence),
}

impl Message for NeilsenMizunoMessage {
    fn kind(&self) -> &'static str {
        match self {
            Self::Request(_) => "request",
            Self::Token(_) => "token",
        }
    }
}
