//! What all nodes must agree on.

use alloc::string::String;
use core::time::Duration;

use crate::roster::Origin;
use crate::text::Text;
use crate::{Config, WIRE_VERSION};

/// Keeps heartbeats small, whatever an algorithm calls itself.
const MAX_ALGORITHM_CHARS: usize = 64;

/// The settings on which all nodes must agree.
///
/// Every heartbeat carries them, and a node never joins a view with one that differs. A transport
/// with a handshake can refuse such a peer sooner, with [`Cluster::greet`](crate::Cluster::greet).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Terms {
    wire_version: u16,
    origin: Origin,
    lease: Duration,
    drift_ppm: u32,
    locks: u64,
    algorithm: Text,
    options: u64,
}

/// The first difference between this node's [`Terms`] and a peer's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {setting} differs: {ours} here, {theirs} there")]
#[non_exhaustive]
pub struct Mismatch {
    /// What differs, such as `"lease"`.
    pub setting: &'static str,
    /// Its value on this node.
    pub ours: String,
    /// Its value on the peer, with control characters escaped.
    pub theirs: String,
}

impl Terms {
    pub(crate) fn new(config: &Config, origin: Origin, algorithm: &str, options: u64) -> Self {
        Self {
            wire_version: WIRE_VERSION,
            origin,
            lease: config.lease,
            drift_ppm: config.drift_ppm,
            locks: config.limits.locks as u64,
            algorithm: String::from_iter(algorithm.chars().take(MAX_ALGORITHM_CHARS))
                .as_str()
                .into(),
            options,
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        self.origin
    }

    /// Checks that a peer with terms `theirs` may work with this node.
    ///
    /// # Errors
    ///
    /// The first difference.
    pub fn check(&self, theirs: &Self) -> Result<(), Mismatch> {
        Mismatch::check("wire version", &self.wire_version, &theirs.wire_version)?;
        Mismatch::check("roster size", &self.origin.size, &theirs.origin.size)?;
        Mismatch::check("digest of the first roster", &self.origin.digest, &theirs.origin.digest)?;
        Mismatch::check("lease", &self.lease, &theirs.lease)?;
        Mismatch::check("clock drift in ppm", &self.drift_ppm, &theirs.drift_ppm)?;
        Mismatch::check("limit on locks", &self.locks, &theirs.locks)?;
        Mismatch::check("algorithm", &self.algorithm, &theirs.algorithm)?;
        Mismatch::check("digest of the algorithm's options", &self.options, &theirs.options)
    }
}

impl Mismatch {
    /// Compares one setting, so that a driver can report its own in the same way.
    ///
    /// # Errors
    ///
    /// If the values differ. They are quoted with `Debug`, so a peer's text cannot forge a line of a log.
    pub fn check<T: PartialEq + core::fmt::Debug>(
        setting: &'static str,
        ours: &T,
        theirs: &T,
    ) -> Result<(), Self> {
        if ours == theirs {
            return Ok(());
        }
        Err(Self {
            setting,
            ours: alloc::format!("{ours:?}"),
            theirs: alloc::format!("{theirs:?}"),
        })
    }
}
