//! Settings that cannot work.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::Cause;

pub(crate) const LEASES: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(600);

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
    /// A client was given no address.
    #[error("a client needs the address of at least one member")]
    NoMembers,
    /// A client was given these addresses, which lead to different clusters.
    #[error("{0} and {1} belong to different clusters: list members of one only")]
    TwoClusters(String, String),
    /// Two roster entries are the same.
    #[error("the roster lists {0} twice")]
    RepeatedAddress(String),
    /// A file has both `id` and `join`, or neither.
    #[error("give `id` for a node of the first roster, or `join` for one that is added later")]
    IdOrJoin,
    /// [`Config::initialise`](crate::Config::initialise) was called for a node that joins.
    #[error("a node that joins a cluster needs no first epoch")]
    InitialiseJoiner,
    /// The roster is empty or too long, or the id is not a position in it.
    #[error(transparent)]
    Roster(#[from] mutex_core::ConfigError),
    /// The lease is outside [`Config::LEASES`](crate::Config::LEASES).
    #[error("a lease of {0:?} is outside {LEASES:?}")]
    Lease(Duration),
    /// The cluster's name is longer than 255 bytes.
    #[error("the cluster name has {0} bytes, and the most is 255")]
    ClusterName(usize),
    /// The algorithm cannot be built for this roster, or the limits make no sense.
    #[error(transparent)]
    Cluster(#[from] mutex_cluster::StartError),
    /// A certificate or key cannot be read, or peers would not accept it.
    #[error("cannot use {what} for TLS: {reason}")]
    Tls {
        /// The file or part at fault.
        what: String,
        /// What is wrong with it.
        #[source]
        reason: Cause<dyn std::error::Error + Send + Sync>,
    },
}
