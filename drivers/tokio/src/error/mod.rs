//! What can go wrong, and why.

mod cause;
mod config;
mod not_ready;
mod peer;
mod storage;

use std::io;
use std::time::Duration;

pub use cause::Cause;
pub use config::ConfigError;
pub(crate) use config::LEASES;
pub use not_ready::{NotReady, PeerStatus, Unreachable};
pub use peer::{PeerError, Refusal};
pub use storage::StorageError;

/// Why a node did not start, or a lock was not taken or kept.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The state folder cannot be used at start. A running node keeps trying instead.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The node's port cannot be opened.
    #[error("cannot listen on {address}: {error}")]
    Listen {
        /// The address tried.
        address: String,
        /// What the operating system said.
        #[source]
        error: Cause<io::Error>,
    },
    /// The node's own thread cannot be started.
    #[error("cannot start the node's thread: {0}")]
    Thread(#[source] Cause<io::Error>),
    /// No member answered a client.
    #[error(transparent)]
    Unreachable(Box<Unreachable>),
    /// A client without a member's certificate asked to revoke, or to change the roster.
    #[error("only a caller with a member's certificate may revoke a hold or change the roster")]
    NotPermitted,
    /// The lock's name is empty or too long.
    #[error(transparent)]
    Name(#[from] mutex_cluster::NameError),
    /// The label is too long.
    #[error(transparent)]
    Label(#[from] mutex_cluster::LabelTooLong),
    /// The call makes no sense, such as asking for more permits than there are.
    #[error(transparent)]
    Invalid(mutex_cluster::Error),
    /// The name is held as another kind of lock or as a semaphore with another limit, a client has
    /// reached a limit of its member's, or a try has found a client in its way that does not answer.
    #[error("lock {name:?} is refused: {why}")]
    Refused {
        /// The lock.
        name: String,
        /// What was asked, and what stands against it.
        #[source]
        why: mutex_cluster::Refusal,
    },
    /// The node already has as many locks or waiters as its limits allow.
    #[error(transparent)]
    Limit(mutex_cluster::Error),
    /// Time ran out while the node was unable to grant any lock.
    #[error(transparent)]
    NotReady(Box<NotReady>),
    /// Time ran out while the node was ready: the lock is busy, or its holder has just failed.
    #[error("lock {name:?} was not granted within {waited:?}")]
    Timeout {
        /// The lock.
        name: String,
        /// The time allowed.
        waited: Duration,
    },
    /// The node is ready, but the cluster did not say in time whether the lock is free, or who has it.
    #[error("the cluster gave no answer about lock {name:?} within {waited:?}")]
    NoAnswer {
        /// The lock.
        name: String,
        /// The time allowed.
        waited: Duration,
    },
    /// The hold ended before the work under it did.
    #[error("the hold on lock {name:?} was lost")]
    Lost {
        /// The lock.
        name: String,
    },
    /// The roster was not changed.
    #[error("the roster cannot be changed: {0}")]
    RosterChange(#[source] mutex_cluster::RosterChangeError),
    /// The roster did not change in time. It still may.
    #[error("the roster has not changed after {0:?}; it still may")]
    RosterUnchanged(Duration),
    /// A node with an empty folder found no member that lists it.
    #[error("cannot join as {address}: {}", match problem {
        Some(problem) => format!("no member answers; the last: {problem}"),
        None => "it is not in the cluster's roster, so add it first".to_owned(),
    })]
    Join {
        /// This node's address.
        address: String,
        /// Why the last member that was asked gave no roster, unless one did.
        #[source]
        problem: Option<PeerError>,
    },
    /// [`Config::rebuild`](crate::Config::rebuild) found no need, or nothing to rebuild from.
    #[error("the cluster is not rebuilt: {0}")]
    Rebuild(String),
    /// The node was removed from the roster.
    #[error("the node has stopped, because it was removed from the roster")]
    Removed,
    /// The node or client was shut down, closed or dropped.
    #[error("the node has stopped")]
    Stopped,
    /// The algorithm panicked, so its state cannot be trusted.
    #[error("the node has stopped after a panic")]
    Panicked,
}

/// Writes an error as its message.
pub(crate) fn as_text<S: serde::Serializer>(
    error: &Option<impl std::error::Error>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&error.as_ref().map(ToString::to_string), serializer)
}

/// An [`Error`] on the path of every lock, where its size would slow each result that could hold one.
pub(crate) struct Failure(Box<Error>);

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(Failure(error): Failure) -> Self {
        *error
    }
}
