//! How requests get their timestamps, and how two are compared.

use mutex_core::{Clock, Error, Flaw, Local, Priority, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Numbering {
    Growing(Clock),
    /// Modulo 2N−1. Open requests are never more than N−1 apart, so the nearer way round tells which
    /// of two is the earlier.
    Wrapping {
        highest: Timestamp,
    },
}

impl Numbering {
    /// One more than the highest seen, this node's own included.
    pub(crate) fn next(&mut self, local: &Local) -> Timestamp {
        match self {
            Self::Growing(clock) => clock.tick(),
            Self::Wrapping { highest } => {
                highest.0 = if highest.0 + 1 == modulus(local) { 0 } else { highest.0 + 1 };
                *highest
            }
        }
    }

    pub(crate) fn observe(&mut self, seen: Timestamp, local: &Local) {
        match self {
            Self::Growing(clock) => clock.observe(seen),
            Self::Wrapping { highest } if wraps_before(*highest, seen, local) => *highest = seen,
            Self::Wrapping { .. } => {}
        }
    }

    pub(crate) fn is_before(&self, a: Priority, b: Priority, local: &Local) -> bool {
        match self {
            Self::Wrapping { .. } if a.timestamp != b.timestamp => {
                wraps_before(a.timestamp, b.timestamp, local)
            }
            _ => a < b,
        }
    }

    pub(crate) fn highest(&self) -> Timestamp {
        match self {
            Self::Growing(clock) => clock.latest(),
            Self::Wrapping { highest } => *highest,
        }
    }

    pub(crate) fn check(&self, timestamp: Timestamp, local: &Local) -> Result<(), Flaw> {
        match self {
            Self::Growing(_) => timestamp.check(),
            Self::Wrapping { .. } => {
                Flaw::out_of_range_if(timestamp.0 >= modulus(local), "timestamp")
            }
        }
    }

    pub(crate) fn check_headroom(&self) -> Result<(), Error> {
        match self {
            Self::Growing(clock) => clock.check_headroom(),
            Self::Wrapping { .. } => Ok(()),
        }
    }
}

fn modulus(local: &Local) -> u64 {
    2 * u64::from(local.cluster_size()) - 1
}

fn wraps_before(a: Timestamp, b: Timestamp, local: &Local) -> bool {
    let near = a.0.abs_diff(b.0) < local.cluster_size().into();
    if near { a < b } else { a > b }
}
