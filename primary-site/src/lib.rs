#![doc = include_str!("../README.md")]
#![no_std]

mod rules;

pub use mutex_core::contract::*;

use mutex_core::Lifecycle;
use rules::PrimarySite;

/// The primary or one of its clients, with room for a cluster of up to `CAP`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node<const CAP: usize = 32>(Lifecycle<PrimarySite<CAP>>);

mutex_core::protocol_newtype!([const CAP: usize] Node<CAP>, PrimarySiteMessage);
#[cfg(feature = "serde")]
mutex_core::snapshot_newtype!([const CAP: usize] Node<CAP>);

impl<const CAP: usize> Node<CAP> {
    /// An idle node of a cluster whose primary is node 0.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` is not in it.
    pub fn new(id: NodeId, cluster_size: u16) -> Result<Self, ConfigError> {
        Self::with_primary(id, cluster_size, NodeId(0))
    }

    /// An idle node of a cluster with this primary, on which all nodes must agree.
    ///
    /// # Errors
    ///
    /// The cluster is empty or above `CAP`, or `id` or `primary` is not in it.
    pub fn with_primary(
        id: NodeId,
        cluster_size: u16,
        primary: NodeId,
    ) -> Result<Self, ConfigError> {
        let node = Lifecycle::new(id, cluster_size, |_| PrimarySite::new(primary))?;
        ConfigError::check_member(primary, cluster_size)?;
        Ok(Self(node))
    }
}

/// What the primary and its clients send each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum PrimarySiteMessage {
    /// To the primary: the sender wants the lock.
    Request,
    /// From the primary: the receiver may enter, after this fence.
    Grant(Fence),
    /// To the primary: the sender has left, and knows of this fence.
    Release(Fence),
}

impl Message for PrimarySiteMessage {
    fn kind(&self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Grant(_) => "grant",
            Self::Release(_) => "release",
        }
    }
}
