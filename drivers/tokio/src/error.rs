//! What can go wrong, and why.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::AlertDescription::{DecryptError, UnknownCA};
use rustls::CertificateError::{BadSignature, UnknownIssuer};
use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

use crate::NotReady;

/// Why a node did not start, or a lock was not taken or kept.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The state folder cannot be used. A running node that meets this stops.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The node's port cannot be opened.
    #[error("cannot listen on {address}: {error}")]
    Listen {
        /// The address tried.
        address: String,
        /// What the operating system said.
        error: Arc<io::Error>,
    },
    /// The lock's name is empty or too long.
    #[error(transparent)]
    Name(#[from] mutex_cluster::NameError),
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
    /// The hold ended before the work under it did.
    #[error("the hold on lock {name:?} was lost")]
    Lost {
        /// The lock.
        name: String,
    },
    /// The node was shut down, or its runtime was.
    #[error("the node has stopped")]
    Stopped,
    /// The algorithm panicked, so its state cannot be trusted.
    #[error("the node has stopped after a panic")]
    Panicked,
}

/// Why settings cannot work.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A roster entry is not a `host:port` that peers can dial.
    #[error("roster entry {entry:?} is refused: {reason}")]
    Address {
        /// The entry as it was given.
        entry: String,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// Two roster entries are the same.
    #[error("the roster lists {0} twice")]
    RepeatedAddress(String),
    /// The roster is empty or too long, or the id is not a position in it.
    #[error(transparent)]
    Roster(#[from] mutex_core::ConfigError),
    /// The lease is outside [`Config::LEASES`](crate::Config::LEASES).
    #[error("a lease of {:?} is outside {:?}", .0, crate::Config::LEASES)]
    Lease(Duration),
    /// The cluster's name is longer than 255 bytes.
    #[error("the cluster name has {0} bytes, and the most is 255")]
    ClusterName(usize),
    /// The algorithm cannot be built for this roster, or the limits make no sense.
    #[error(transparent)]
    Cluster(#[from] mutex_cluster::StartError),
    /// A certificate or key cannot be read or does not fit.
    #[error("cannot use {what} for TLS: {reason}")]
    Tls {
        /// The file or part at fault.
        what: String,
        /// What is wrong with it.
        reason: String,
    },
}

/// Why a state folder cannot be used. None of these is ever taken for a first start.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// Another running node has the folder.
    #[error("state folder {path:?} is in use by another running node")]
    InUse {
        /// The folder.
        path: PathBuf,
    },
    /// The stored epoch fails its checks.
    #[error(
        "{path:?} is damaged; delete it while all other nodes are up, and this node will learn \
         the epoch from them"
    )]
    Damaged {
        /// The file.
        path: PathBuf,
    },
    /// The stored epoch was written in another format.
    #[error("{path:?} has format version {found}, which this release does not read")]
    Version {
        /// The file.
        path: PathBuf,
        /// Its version.
        found: u8,
    },
    /// Another node, or another cluster, wrote the stored epoch.
    #[error(
        "{path:?} belongs to {found}, not to {expected}; to change the roster or name, carry its \
         epoch over with `stored_epoch` and `Config::initialise`, or fences will go back"
    )]
    Foreign {
        /// The file.
        path: PathBuf,
        /// Whose it is.
        found: String,
        /// Who tried to use it.
        expected: String,
    },
    /// [`Config::initialise`](crate::Config::initialise) found a stored epoch.
    #[error("{path:?} exists, so this node is initialised already")]
    Initialised {
        /// The file.
        path: PathBuf,
    },
    /// The disk is full, a permission is missing, or the like.
    #[error("cannot {action} {path:?}: {error}")]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the operating system said.
        error: Arc<io::Error>,
    },
}

/// Why there is no link to a peer. The node keeps trying.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PeerError {
    /// The network or TLS failed, in these words.
    #[error("{0}")]
    Io(String),
    /// The peer's settings differ in this way.
    #[error("{0}")]
    Mismatch(String),
    /// One side turned the other away, for this reason.
    #[error("refused: {0}")]
    Refused(String),
    /// What answered does not speak this protocol.
    #[error("it is not a mutex-tokio node, or only one side uses TLS")]
    Stranger,
    /// A frame is too large, or does not decode.
    #[error("it sent a bad frame: {0}")]
    BadFrame(String),
    /// The peer closed the connection.
    #[error("it closed the connection")]
    Closed,
    /// Nothing arrived for this long.
    #[error("it was silent for {0:?}")]
    Silent(Duration),
    /// Too much was waiting to be sent to it.
    #[error("it does not read what it is sent")]
    Backlog,
}

impl From<io::Error> for PeerError {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(InvalidMessage(_)) => Self::Stranger,
            Some(tls @ InvalidCertificate(UnknownIssuer | BadSignature)) => Self::Io(format!(
                "TLS: its certificate is from an authority that we do not trust ({tls})"
            )),
            Some(tls @ AlertReceived(UnknownCA | DecryptError)) => {
                Self::Io(format!("TLS: it does not trust the authority of our certificate ({tls})"))
            }
            Some(tls) => Self::Io(format!("TLS: {tls}")),
            None if error.kind() == io::ErrorKind::UnexpectedEof => Self::Closed,
            None => Self::Io(error.to_string()),
        }
    }
}

impl PeerError {
    pub(crate) fn bad_frame(cause: impl ToString) -> Self {
        Self::BadFrame(cause.to_string())
    }
}
