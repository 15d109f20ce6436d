//! Why a call is refused.

use mutex_core::NodeId;

use crate::{MAX_BOOT_COUNT, MIN_FRAME};

/// Why a link refused a local event. Nothing has changed, and nothing will be sent for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The algorithm has yet to start, or to start again after a reset. Ask again when
    /// [`can_request`](crate::Link::can_request) is true.
    #[error("the link is starting, and waits for node {peer}")]
    NotAccepted {
        /// A neighbour that is missing or not ready, or behind which there is such a node.
        peer: NodeId,
    },
    /// The room that is left is kept for replies and releases. Ask again when
    /// [`can_request`](crate::Link::can_request) is true.
    #[error("too many messages are waiting for node {peer} to acknowledge them")]
    Backlog {
        /// The peer that is behind.
        peer: NodeId,
    },
    /// See [`Fault::OutOfRestarts`](crate::Fault::OutOfRestarts).
    #[error("{}", crate::Fault::OutOfRestarts)]
    OutOfRestarts,
    /// The event's messages would not fit even an empty outbox.
    #[error("this event sends more to one peer than a slot has room for")]
    Oversized,
    /// The algorithm sent a message to its own node, or to one that is not its neighbour.
    #[error("the algorithm sent a message to node {to}, which is not a peer")]
    Misaddressed {
        /// The address.
        to: NodeId,
    },
    /// The algorithm refused the event.
    #[error(transparent)]
    Protocol(#[from] mutex_core::Error),
}

/// Why a link cannot be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ConfigError {
    /// There are fewer slots than nodes.
    #[error("there are {given} slots, but each of the {needed} nodes needs one")]
    TooFewSlots {
        /// The number of slots.
        given: usize,
        /// The cluster size.
        needed: usize,
    },
    /// The node is not in its own cluster.
    #[error(transparent)]
    Cluster(#[from] mutex_core::ConfigError),
    /// The node has been used. Its messages in flight would be lost.
    #[error("a link needs a new node, but this one is not idle")]
    NodeInUse,
    /// `OUTBOX` is below [`smallest_outbox`](crate::smallest_outbox).
    #[error("OUTBOX is {given} bytes, but must be at least {needed}")]
    OutboxTooSmall {
        /// The size given.
        given: usize,
        /// The smallest that works.
        needed: usize,
    },
    /// `INBOX` is below [`smallest_inbox`](crate::smallest_inbox).
    #[error("INBOX is {given} bytes, but must be at least {needed}")]
    InboxTooSmall {
        /// The size given.
        given: usize,
        /// The smallest that works.
        needed: usize,
    },
    /// The frame size is below [`MIN_FRAME`].
    #[error("frame_size is {frame_size} bytes, but must be at least {MIN_FRAME}")]
    FrameTooSmall {
        /// The size given.
        frame_size: usize,
    },
    /// The boot count is above [`MAX_BOOT_COUNT`].
    #[error("the boot count is {given}, but fences have room for at most {MAX_BOOT_COUNT}")]
    BootCountTooLarge {
        /// The count given.
        given: u32,
    },
    /// The times are out of order.
    #[error(
        "0 < timeout ({timeout}) <= max_timeout ({max_timeout}) < patience ({patience}) must hold"
    )]
    Timing {
        /// The first timeout.
        timeout: u64,
        /// The longest timeout.
        max_timeout: u64,
        /// The time until a peer is reported.
        patience: u64,
    },
}
