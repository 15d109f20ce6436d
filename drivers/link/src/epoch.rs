//! How fences keep growing from one run of the algorithm to the next.
//!
//! From the top, a fence has a boot count, a count of restarts and the algorithm's own fence. The first two
//! are the run's *epoch*. In all it has 53 bits, so that a double holds it exactly.

use mutex_core::Fence;
use serde::{Deserialize, Serialize};

const BOOT_BITS: u32 = 21;
const RESTART_BITS: u32 = 8;
const GRANT_BITS: u32 = 24;

/// The highest count that [`Link::with_boot_count`](crate::Link::with_boot_count) accepts.
pub const MAX_BOOT_COUNT: u32 = (1 << BOOT_BITS) - 1;

/// The highest of the algorithm's fences that an epoch has room for.
pub(crate) const LAST_GRANT: Fence = Fence((1 << GRANT_BITS) - 1);

/// A run ends with the first grant from here on.
pub(crate) const RESTART_AT: Fence = Fence(1 << (GRANT_BITS - 1));

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Epoch(u64);

impl Epoch {
    pub const ZERO: Self = Self(0);

    pub fn first_of_boot(count: u32) -> Option<Self> {
        (count <= MAX_BOOT_COUNT).then_some(Self(u64::from(count) << RESTART_BITS))
    }

    #[cfg(test)]
    pub fn last_of_boot(count: u32) -> Self {
        Self(Self::first_of_boot(count + 1).unwrap().0 - 1)
    }

    pub fn boot_count(self) -> u32 {
        (self.0 >> RESTART_BITS).try_into().unwrap_or(u32::MAX)
    }

    /// `None` if no run may have this epoch.
    pub fn next(self) -> Option<Self> {
        (self.boot_count() <= MAX_BOOT_COUNT).then(|| Self(self.0 + 1))
    }

    pub fn fence(self, grant: Fence) -> Fence {
        Fence(self.0 << GRANT_BITS | grant.0)
    }
}
