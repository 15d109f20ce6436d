//! What a node is started with.

use core::time::Duration;

use mutex_core::NodeId;

use crate::ids::MAX_GRANTS;
use crate::{Epoch, Incarnation, MAX_ROSTER, Members, StartError, Time};

const MILLION: u32 = 1_000_000;

/// A node's settings. Start from [`Config::new`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// This node's place in the roster.
    pub id: NodeId,
    /// How many nodes are configured, running or not: 1 to [`MAX_ROSTER`]. Equal on all nodes.
    pub roster_size: u16,
    /// How long the others wait for a silent node: 10 ms to a day, 3 s by default. Equal on all nodes.
    ///
    /// Choose at least ten times the slowest round trip, and more than a slow write to disk.
    pub lease: Duration,
    /// How far any clock's rate may be from true, in parts per million. Equal on all nodes.
    ///
    /// The default of 100,000 (10%) is far beyond a working clock; the most is 200,000.
    pub drift_ppm: u32,
    /// Bounds on memory.
    pub limits: Limits,
}

impl Config {
    /// The default settings for one node of a roster.
    pub fn new(id: NodeId, roster_size: u16) -> Self {
        let lease = Duration::from_secs(3);
        Self { id, roster_size, lease, drift_ppm: 100_000, limits: Limits::default() }
    }

    pub(crate) fn check(&self) -> Result<(), StartError> {
        let Self { id, roster_size, lease, drift_ppm, limits } = *self;
        let require = |holds: bool, setting, range| {
            if holds { Ok(()) } else { Err(StartError::OutOfRange { setting, range }) }
        };
        let leases = Duration::from_millis(10)..=Duration::from_secs(24 * 60 * 60);
        require((1..=MAX_ROSTER).contains(&roster_size), "the roster's size", "1 to 64")?;
        require(id.0 < roster_size, "the node's id", "below the roster's size")?;
        require(leases.contains(&lease), "the lease", "10 ms to a day")?;
        require(drift_ppm <= 200_000, "the clock drift", "at most 200,000 ppm")?;
        require(limits.locks > 0, "the limit on locks", "at least 1")?;
        require(limits.tickets > 0, "the limit on tickets", "at least 1")?;
        require(limits.idle_bytes > 0, "the limit on idle bytes", "at least 1")?;
        require(limits.early_messages > 0, "the limit on early messages", "at least 1")?;
        let grants = limits.grants_per_epoch;
        require((1..=MAX_GRANTS).contains(&grants), "the grants per epoch", "1 to 134,217,727")
    }

    pub(crate) fn roster(&self) -> Members {
        Members::all(self.roster_size)
    }

    pub(crate) fn peers(&self) -> Members {
        self.roster().without(self.id)
    }

    pub(crate) fn majority(&self) -> usize {
        usize::from(self.roster_size) / 2 + 1
    }

    /// L(1−ρ)/(1+ρ): over on the slowest clock before L is over on the fastest.
    pub(crate) fn sure_time(&self) -> Duration {
        self.lease * (MILLION - self.drift_ppm) / (MILLION + self.drift_ppm)
    }

    pub(crate) fn tenths(&self, tenths: u32) -> Duration {
        self.lease * tenths / 10
    }
}

/// Bounds on a node's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most locks that one node holds or waits for at once: 65,536 by default. Equal on all nodes,
    /// because each keeps track of the others' holds across a change of view.
    pub locks: usize,
    /// The most holds and waits at once on this node, over all locks: 262,144 by default.
    pub tickets: usize,
    /// How much state of idle locks makes this node ask for a new view, which drops it: 16 MiB by
    /// default. At twice as much, locks that are new to this node wait for that view.
    ///
    /// Every lock first used in a view counts, unless it was held or awaited when the view began. So
    /// taking very many locks costs a few changes of view, each with room for all taken so far.
    pub idle_bytes: usize,
    /// The most messages kept for a view that this node has not promised yet: 131,072 by default.
    pub early_messages: usize,
    /// How many grants of one lock make this node ask for a new view. The default is the most that
    /// a fence has room for, 2²⁷ − 1.
    pub grants_per_epoch: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            locks: 1 << 16,
            tickets: 1 << 18,
            idle_bytes: 16 << 20,
            early_messages: 1 << 17,
            grants_per_epoch: MAX_GRANTS,
        }
    }
}

/// What is particular to one start of a node.
///
/// At most one run of a node may exist at a time: keep an exclusive lock on its stored epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boot {
    /// The clock, read after the previous run has stopped for good.
    pub now: Time,
    /// A fresh random number.
    pub incarnation: Incarnation,
    /// The last epoch that this node stored; never one from a backup or from another node.
    ///
    /// With `None` the node first learns the epoch of every other roster node, so all must be up.
    /// `Some(Epoch::ZERO)` skips that, and is right only for the first start of a new cluster.
    pub stored: Option<Epoch>,
}
