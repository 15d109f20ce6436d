//! The numbers that tell views, runs and requests apart.

use core::fmt::{self, Display};
use core::ops::Range;
use core::time::Duration;

use mutex_core::Fence;

/// The first epochs stand for 2²⁷ fences each. A cluster with no wall clock counts through them.
const WIDE_EPOCHS: u64 = 1 << 22;
const WIDE_BITS: u32 = 27;
/// Each later epoch stands for 2¹² fences, and for a millisecond on the wall clock.
const NARROW_BITS: u32 = 12;

/// The years 2025 to 2087, in milliseconds since 1970. Their fences stay below 2⁵³, with 2⁴⁸ to spare.
const CLOCK_YEARS: Range<u64> = 1_735_689_600_000..3_723_753_600_000;

/// The most grants of one lock in one view.
pub(crate) const MAX_GRANTS: u32 = (1 << WIDE_BITS) - 1;

/// The number of a view. The highest that a node has promised is all that it stores.
///
/// Each epoch stands for a block of fences. A view takes its fences from its own epoch, and from unused
/// ones below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Epoch(pub u64);

impl Epoch {
    /// Before every view.
    pub const ZERO: Self = Self(0);
    /// The last epoch whose fences fit an `i64`.
    pub const MAX: Self = Self::of(Fence(i64::MAX as u64));

    /// The epoch that a fence belongs to. It is at most that of the view which gave the fence.
    pub const fn of(fence: Fence) -> Self {
        match fence.0.checked_sub(WIDE_EPOCHS << WIDE_BITS) {
            Some(beyond) => Self(WIDE_EPOCHS + (beyond >> NARROW_BITS)),
            None => Self(fence.0 >> WIDE_BITS),
        }
    }

    /// Converts an epoch that release 0.1.0 stored. Those below 2²² stay as they are.
    pub fn from_first_release(stored: u64) -> Self {
        Self::of(Fence(stored.saturating_mul(1 << WIDE_BITS) | u64::from(MAX_GRANTS)))
    }

    /// The fence this far above the start of the epoch, which may be in a later one.
    pub(crate) fn fence(self, grant: u32) -> Fence {
        let wide = self.0.min(WIDE_EPOCHS);
        Fence((wide << WIDE_BITS) + ((self.0 - wide) << NARROW_BITS) + u64::from(grant))
    }

    /// The lowest epoch that is proposed when the wall clock reads `since_1970`: one for each
    /// millisecond. A reading before 2025 or after 2087 gives zero, so no clock leads to a fence of 2⁵³.
    pub fn floor(since_1970: Duration) -> Self {
        let millis = u64::try_from(since_1970.as_millis()).ok().filter(|m| CLOCK_YEARS.contains(m));
        millis.map_or(Self::ZERO, |millis| Self(WIDE_EPOCHS + (millis - CLOCK_YEARS.start)))
    }

    pub(crate) fn next(self) -> Option<Self> {
        (self < Self::MAX).then_some(Self(self.0 + 1))
    }
}

/// The fences of one view. Each lock counts through them by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fences {
    base: u64,
    /// How many there are.
    pub count: u32,
}

impl Fences {
    /// Those of the epochs from `first` to `last`.
    pub fn of(first: Epoch, last: Epoch) -> Self {
        let (base, end) = (first.fence(0).0, Epoch(last.0 + 1).fence(0).0);
        Self { base, count: (end - base - 1).min(MAX_GRANTS.into()) as u32 }
    }

    /// Counted from 1.
    pub fn nth(self, grant: u32) -> Fence {
        Fence(self.base + u64::from(grant))
    }

    pub fn are_above(self, fence: Fence) -> bool {
        fence.0 < self.base
    }
}

impl Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

/// One run of one node. Draw it at random at every start: it must differ from all earlier runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Incarnation(pub u64);

/// One request for a lock, from the wait to the end of the hold. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Ticket(pub(crate) u64);

impl Ticket {
    /// A number that counts up with each request, from a start that depends on the incarnation.
    pub fn number(self) -> u64 {
        self.0
    }
}
