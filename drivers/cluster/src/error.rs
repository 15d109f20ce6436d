//! Why a node does not start, or refuses an input.

use mutex_core::{ConfigError, Flaw, NodeId};

use crate::{Blocked, Epoch, Members, Mismatch, Name};

/// Why a node cannot start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// A setting is outside its range.
    #[error("{setting} must be {range}")]
    OutOfRange {
        /// Which setting.
        setting: &'static str,
        /// What it may be.
        range: &'static str,
    },
    /// The algorithm's constructor failed for a view that this node could be in.
    #[error("the algorithm cannot run as node {id} in a view of {size}: {error}")]
    Algorithm {
        /// This node's id within that view.
        id: NodeId,
        /// How many members that view has.
        size: u16,
        /// What the constructor said.
        error: ConfigError,
    },
    /// See [`Cluster::set_configured_roster`](crate::Cluster::set_configured_roster).
    #[error(
        "this node's cluster has outgrown its roster of one, so give it settings that join: with \
         these and an empty disk, it would start a second cluster"
    )]
    WouldFoundAgain,
}

pub(crate) fn require(
    holds: bool,
    setting: &'static str,
    range: &'static str,
) -> Result<(), StartError> {
    if holds { Ok(()) } else { Err(StartError::OutOfRange { setting, range }) }
}

/// Why the roster cannot be changed as asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum RosterChangeError {
    /// The node was not started with [`Cluster::with_roster`](crate::Cluster::with_roster).
    #[error("this node's driver does not store its roster")]
    Fixed,
    /// The node is in no working view.
    #[error("{0}")]
    NotReady(Blocked),
    /// The address to add is in the roster.
    #[error("that address is in the roster already")]
    AlreadyAMember,
    /// The address to remove is not.
    #[error("that address is not in the roster")]
    NotAMember,
    /// The roster has [`MAX_ROSTER`](crate::MAX_ROSTER) nodes.
    #[error("the roster has 64 nodes, which is the most")]
    Full,
    /// The addresses would not fit a message.
    #[error("the roster's addresses take more than 6,000 bytes together")]
    TooLong,
    /// The cluster would stop.
    #[error("it would leave no live majority: of the voting nodes {voters}, only {live} take part")]
    NoMajority {
        /// Those of `voters` that are in the view.
        live: Members,
        /// The nodes that would vote after the change.
        voters: Members,
    },
    /// The algorithm's constructor fails for a view that the new roster could have.
    #[error("the algorithm cannot run in a view of {size} nodes")]
    Algorithm {
        /// How many members that view has.
        size: u16,
    },
    /// See [`Cluster::set_configured_roster`](crate::Cluster::set_configured_roster).
    #[error(
        "first restart one of the nodes {founders} with settings that join, and keep those: with \
         their present settings and empty disks, they would start a second cluster"
    )]
    CouldFoundAgain {
        /// The nodes of the first roster.
        founders: Members,
    },
}

/// Why an input was refused. The node carries on, and no error endangers a lock.
///
/// Time has passed for the node even so, and it may have emitted what was due.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This node already holds or waits for [`Limits::locks`](crate::Limits::locks) locks.
    #[error("this node already holds or waits for {limit} locks, which is its limit")]
    TooManyLocks {
        /// The limit.
        limit: usize,
    },
    /// This node already has [`Limits::tickets`](crate::Limits::tickets) holds and waits.
    #[error("this node already has {limit} holds and waiters, which is its limit")]
    TooManyTickets {
        /// The limit.
        limit: usize,
    },
    /// The ticket is waiting, was released, or has lost its hold.
    #[error("this ticket does not hold the lock: it is waiting, or its hold has ended or was lost")]
    NotHeld,
    /// Only an exclusive hold can be downgraded.
    #[error("this hold is not exclusive, so it cannot be downgraded")]
    NotExclusive,
    /// The ticket is not that of a watch of this lock, or was cancelled.
    #[error("this ticket does not watch the lock")]
    NotWatching,
    /// A request for permits could never be granted.
    #[error("cannot take {count} of a semaphore's {limit} permits: ask for 1 up to the limit")]
    BadPermits {
        /// How many were asked for.
        count: u32,
        /// How many there are.
        limit: u32,
    },
    /// The node has left the cluster.
    #[error("this node has left the cluster")]
    Left,
    /// `stored` named an epoch that the node was not waiting for.
    #[error("epoch {0} is not the one that this node asked to have stored")]
    NotStoring(Epoch),
    /// A forced view is not possible.
    #[error("this node cannot propose that view: {0}")]
    CannotPropose(&'static str),
    /// The id is this node's own, or is outside the roster.
    #[error("a message came from node {from}, which is this node's own id or outside the roster")]
    NotAPeer {
        /// The sender.
        from: NodeId,
    },
    /// The peer is set up differently, and is kept out of every view.
    #[error("node {from} is refused: {mismatch}")]
    Mismatch {
        /// The sender.
        from: NodeId,
        /// The difference.
        mismatch: Mismatch,
    },
    /// Two running processes claim one id. The one that does not answer this node is ignored.
    #[error("two running processes claim to be node {from}")]
    Twin {
        /// The id that both claim.
        from: NodeId,
    },
    /// A message that no correct peer sends.
    #[error("a message from node {from} is refused: {flaw}")]
    BadMessage {
        /// The sender.
        from: NodeId,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// A call that no correct client makes.
    #[error("a client's call is refused: {0}")]
    BadCall(&'static str),
    /// A lock's state machine refused a message. A new view will start it afresh.
    #[error("lock {name:?} refused a message from node {from}: {error}")]
    Algorithm {
        /// The sender.
        from: NodeId,
        /// The lock.
        name: Name,
        /// The algorithm's reason, which numbers nodes within the view.
        error: mutex_core::Error,
    },
    /// A message about a new lock was dropped, with idle locks at twice
    /// [`Limits::idle_bytes`](crate::Limits::idle_bytes). The request is made again in the next view.
    #[error("no room for a new lock from node {from} until a new view drops the idle ones")]
    TableFull {
        /// The sender.
        from: NodeId,
    },
    /// A message was dropped, with [`Limits::early_messages`](crate::Limits::early_messages) waiting.
    /// Another view makes up for it.
    #[error("{limit} messages already wait for a later view, so one from node {from} is dropped")]
    TooManyEarlyMessages {
        /// The sender.
        from: NodeId,
        /// The limit.
        limit: usize,
    },
}
