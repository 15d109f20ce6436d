//! What comes out of a link.

use mutex_core::{Fence, NodeId};

use crate::{Error, WIRE_VERSION};

/// The next thing for a driver to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use = "a dropped `Enter` is a lock that nobody releases"]
pub enum Output<'a> {
    /// Send a datagram. If that fails, carry on: it counts as lost. But wait for a transport that is
    /// only busy: datagrams come in bursts, and the handshake needs more than the first of each.
    Send {
        /// The receiver.
        to: NodeId,
        /// The bytes, at most [`frame_size`](crate::Config::frame_size) of them.
        datagram: &'a [u8],
    },
    /// The local user now holds the lock.
    Enter(Fence),
    /// Something is wrong with a peer. Reported once, however long it lasts.
    Fault {
        /// The peer, or this node for [`Fault::BootCountBehind`] and [`Fault::OutOfRestarts`].
        peer: NodeId,
        /// What is wrong.
        fault: Fault,
    },
    /// The fault that was last reported for this peer is over.
    Recovered(NodeId),
    /// There is nothing to do until a datagram arrives or the local user acts.
    Wait {
        /// When to poll again in any case: later than `now`, unless that is `u64::MAX`. `None` means
        /// that the link is idle: every peer without a [final](Fault::is_final) fault has all that
        /// it was sent.
        until: Option<u64>,
    },
}

/// What is wrong with a peer. No fault ends a hold or breaks exclusion, but any can stall the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Fault {
    /// No acknowledgement or sign of life for [`patience`](crate::Config::patience), or no end to the
    /// handshake. The peer may be dead, cut off, itself waiting for another, or set up without this
    /// node as a neighbour. The link keeps trying.
    #[error("it does not answer, or is held up by another node")]
    Silent,
    /// The peer has booted again and lost its state. This ends when the algorithm has started afresh.
    #[error("it has restarted, so the algorithm starts afresh once any holder has finished")]
    Restarted,
    /// Fences have passed this node's stored boot count. Store `needed` in its place, and call
    /// [`Link::boot_count_stored`](crate::Link::boot_count_stored): the algorithm starts only then.
    /// A node that counts its boots reports this of itself.
    #[error("it must store the boot count {needed} before the algorithm starts")]
    BootCountBehind {
        /// The count to store.
        needed: u32,
    },
    /// The highest boot count is used up, so the algorithm cannot start again. A node reports this of itself.
    #[error("fences have no room for another restart")]
    OutOfRestarts,
    /// The peer speaks another version of the wire format.
    #[error("it speaks wire version {theirs}, and this node {WIRE_VERSION}")]
    WireVersion {
        /// Its version.
        theirs: u8,
    },
    /// The peer has another cluster size.
    #[error("its cluster size is {theirs}, and this node's is {ours}")]
    ClusterSize {
        /// This node's size.
        ours: u16,
        /// The peer's size.
        theirs: u16,
    },
    /// The peer runs another algorithm.
    #[error("it runs another algorithm than {ours}")]
    Algorithm {
        /// This node's algorithm.
        ours: &'static str,
    },
    /// The peer runs the same algorithm with other options, or another tree or quorum system.
    #[error(
        "its configuration of the algorithm (options, tree or quorums) differs from this node's"
    )]
    Configuration,
    /// The peer sent a message that is larger than `INBOX` or does not decode. The link has stopped
    /// talking to it, since skipping a message could admit two holders.
    #[error("it sent a message that does not decode, or is larger than INBOX")]
    Unreadable,
    /// A step that concerns the peer cannot be taken. The link has stopped talking to it.
    #[error(transparent)]
    Step(Error),
}

impl Fault {
    /// Whether the link has stopped talking to the peer, until one of the two reboots.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Unreadable | Self::Step(_))
    }
}

/// What became of a datagram. None of these calls for action: whatever is needed is sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Receipt {
    /// It is intact, though it may be a repeat. Or it is half of a greeting, to be checked when whole.
    Taken,
    /// It is damaged, stale, early, or meant for another pair of nodes.
    Discarded,
    /// Its sender is this node, outside the cluster, or not a neighbour in the algorithm's tree.
    NotAPeer,
}
