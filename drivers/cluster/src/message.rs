//! What nodes send each other.

use alloc::boxed::Box;

use crate::{Epoch, Incarnation, Name, membership};

/// Changes whenever the meaning or the encoding of a [`Message`] does.
pub const WIRE_VERSION: u16 = 1;

/// Encoded with postcard, no [`Message`] is more than this many bytes longer than the algorithm's own.
pub const MAX_OVERHEAD: usize = 8192;

/// A message between nodes, where `M` is the algorithm's own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Message<M>(pub(crate) Body<M>);

impl<M: mutex_core::Message> Message<M> {
    /// The message's name without its content, for traces and metrics.
    pub fn kind(&self) -> &'static str {
        match &self.0 {
            Body::Algorithm { letter, .. } => letter.message.kind(),
            Body::Notice { notice: Notice::Holding(_), .. } => "holding",
            Body::Notice { notice: Notice::Waiting { .. }, .. } => "waiting",
            Body::Notice { notice: Notice::Reported, .. } => "reported",
            Body::Notice { notice: Notice::Released(_), .. } => "released",
            Body::Membership { message, .. } => message.kind(),
        }
    }

    /// Whether it carries one of the algorithm's own messages, as opposed to upkeep.
    pub fn is_algorithm(&self) -> bool {
        matches!(self.0, Body::Algorithm { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Body<M> {
    Algorithm { at: Position, letter: Letter<M> },
    // Sent before a view opens, when a node that lost its epoch could still propose that epoch again.
    // The incarnation tells the two proposals apart.
    Notice { at: Position, incarnation: Incarnation, notice: Notice },
    // `next` reveals the loss of a link's last messages. Boxed, to keep the common case small.
    Membership { next: Position, message: Box<membership::Message> },
}

/// A place in the stream of lock messages from one member to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Position {
    pub epoch: Epoch,
    pub index: u64,
}

/// A message of one lock's state machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Letter<M> {
    pub name: Name,
    /// How many grants of this lock the sender knows of in this epoch.
    pub grants: u32,
    pub message: M,
}

/// How holds and waits are carried into a view. Each member tells every other, one lock to a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Notice {
    /// The sender holds this lock from an earlier view.
    Holding(Name),
    /// The sender has waited for this lock ever since it promised that epoch.
    Waiting { name: Name, since: Epoch },
    /// The sender has named all its holds and waits.
    Reported,
    /// A hold or a wait that the sender reported has ended.
    Released(Name),
}
