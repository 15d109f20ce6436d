//! What a node tells its driver.

use core::fmt::{self, Display};

use mutex_core::{Fence, NodeId};

use crate::{Epoch, Message, Name, Ticket, Time, View};

/// Something for the driver to do. Carry outputs out in the order they are emitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output<M> {
    /// Send a message. Dropping, repeating or reordering messages is safe, but a loss or a change of
    /// order costs a change of view.
    Send {
        /// The receiver, never this node.
        to: NodeId,
        /// The message.
        message: Message<M>,
    },
    /// A ticket now holds its lock. This may come within the call that returns the ticket.
    Granted {
        /// The lock.
        name: Name,
        /// The request.
        ticket: Ticket,
        /// Above that of every earlier grant of this lock, and at most `i64::MAX`.
        fence: Fence,
    },
    /// A hold has ended for good without a release. The ticket needs no further call.
    Lost {
        /// The lock.
        name: Name,
        /// The request.
        ticket: Ticket,
    },
    /// The lease is extended. After a lapse, every [`Lost`](Self::Lost) comes before this.
    Lease {
        /// Until this reading of the clock, no other node enters a lock that this one holds.
        until: Time,
    },
    /// Make this epoch durable, then call [`Cluster::stored`](crate::Cluster::stored). No other is
    /// asked for until then.
    Store(Epoch),
    /// Something worth a line in a log. It needs no action.
    Note(Note),
}

/// A change that an operator may want to know of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// The node can grant locks.
    Ready,
    /// The node cannot grant locks: [`Cluster::readiness`](crate::Cluster::readiness) says why.
    NotReady,
    /// A view with this node in it has opened.
    ViewOpened(View),
    /// A peer answers heartbeats.
    Reached(NodeId),
    /// A peer has stopped answering heartbeats.
    Suspected(NodeId),
    /// A peer has said goodbye.
    Departed(NodeId),
    /// Messages from a member are missing, so a new view is needed.
    MessagesLost(NodeId),
    /// Idle locks or a lock's fences have filled this epoch, so a new view is needed.
    OutOfRoom,
    /// A lock's state machine refused a local event, so a new view is needed.
    AlgorithmFailed {
        /// The lock.
        name: Name,
        /// The algorithm's reason.
        error: mutex_core::Error,
    },
}

impl Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ready => write!(f, "ready to grant locks"),
            Self::NotReady => write!(f, "not ready to grant locks"),
            Self::ViewOpened(view) => write!(f, "{view} is open"),
            Self::Reached(peer) => write!(f, "node {peer} answers"),
            Self::Suspected(peer) => write!(f, "node {peer} has stopped answering"),
            Self::Departed(peer) => write!(f, "node {peer} has said goodbye"),
            Self::MessagesLost(peer) => write!(f, "messages from node {peer} were lost"),
            Self::OutOfRoom => write!(f, "this epoch is out of room"),
            Self::AlgorithmFailed { name, error } => write!(f, "lock {name:?} failed: {error}"),
        }
    }
}

/// A lock that this node holds or waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockStatus {
    /// The lock.
    pub name: Name,
    /// The local ticket that holds it, and its fence.
    pub hold: Option<(Ticket, Fence)>,
    /// How many local tickets wait for it.
    pub waiters: usize,
}
