//! Why a call is refused.

use mutex_core::NodeId;

use crate::MIN_FRAME;

/// Why a link refused a local event. Nothing has changed, and nothing will be sent for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The handshake is not over. Ask again when [`can_request`](crate::Link::can_request) is true.
    #[error("node {peer} has not accepted this node yet")]
    NotAccepted {
        /// A peer that is still missing.
        peer: NodeId,
    },
    /// The room that is left is kept for replies and releases. Ask again when
    /// [`can_request`](crate::Link::can_request) is true.
    #[error("too many messages are waiting for node {peer} to acknowledge them")]
    Backlog {
        /// The peer that is behind.
        peer: NodeId,
    },
    /// The event's messages would not fit even an empty outbox.
    #[error("this event sends more to one peer than OUTBOX has room for")]
    Oversized,
    /// The algorithm sent a message to its own node, or outside the cluster.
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
    #[error("OUTBOX is {given} bytes, but this algorithm needs {needed}")]
    OutboxTooSmall {
        /// The size given.
        given: usize,
        /// The smallest that works.
        needed: usize,
    },
    /// `INBOX` is below [`smallest_inbox`](crate::smallest_inbox).
    #[error("INBOX is {given} bytes, but this algorithm needs {needed}")]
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
