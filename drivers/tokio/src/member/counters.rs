//! Totals, as plain data for any system of metrics.

use std::time::Duration;

use mutex_cluster::Time;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

/// Totals since a node started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// Locks granted here, to clients too.
    pub grants: u64,
    /// Holds that ended before their guards were dropped.
    pub holds_lost: u64,
    /// Views that opened with this node in them.
    pub views: u64,
    /// Messages sent, heartbeats included.
    pub messages_sent: u64,
    /// Of those, the algorithm's own.
    pub algorithm_messages_sent: u64,
    /// Batches that those messages left in: one write each, unless the socket was full.
    pub writes: u64,
    /// Messages received.
    pub messages_received: u64,
    /// Of those, the ones that no correct peer would have sent.
    pub messages_ignored: u64,
    /// Links made to peers.
    pub connections: u64,
    /// Incoming connections that failed the handshake.
    pub connections_refused: u64,
    /// Writes to the state folder that failed.
    pub storage_failures: u64,
    /// For each guard, the time from asking for its lock until getting it.
    pub waits: Histogram,
    /// For each guard that was dropped, how long it was kept.
    pub holds: Histogram,
}

/// Durations counted by size, in the form that Prometheus takes.
///
/// It serializes as `buckets`, a list of pairs as from [`buckets`](Self::buckets), then `sum` and
/// `count`. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// The last is for durations above every bound.
    counts: [u64; BOUNDS_IN_MICROS.len() + 1],
    sum_in_nanos: u128,
}

const BOUNDS_IN_MICROS: [u64; 15] = [
    10,
    30,
    100,
    300,
    1_000,
    3_000,
    10_000,
    30_000,
    100_000,
    300_000,
    1_000_000,
    3_000_000,
    10_000_000,
    30_000_000,
    100_000_000,
];

impl Histogram {
    /// Each bound, from 10 µs to 100 s, and how many durations were no longer than it.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        bounds().zip(self.counts).scan(0, |so_far, (bound, count)| {
            *so_far += count;
            Some((bound, *so_far))
        })
    }

    /// How many durations there were, which is also Prometheus's `+Inf` bucket.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// All the durations added up.
    pub fn sum(&self) -> Duration {
        let seconds = u64::try_from(self.sum_in_nanos / 1_000_000_000).unwrap_or(u64::MAX);
        Duration::new(seconds, (self.sum_in_nanos % 1_000_000_000) as u32)
    }

    #[inline]
    pub(super) fn record(&mut self, began: Time, ended: Time) {
        let nanos = ended.0.saturating_sub(began.0);
        self.counts[BOUNDS_IN_MICROS.partition_point(|&bound| bound * 1000 < nanos)] += 1;
        self.sum_in_nanos += u128::from(nanos);
    }
}

fn bounds() -> impl Iterator<Item = Duration> {
    BOUNDS_IN_MICROS.iter().copied().map(Duration::from_micros)
}

impl Serialize for Histogram {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let buckets: Vec<_> =
            self.buckets().map(|(bound, count)| (bound.as_secs_f64(), count)).collect();
        let mut fields = serializer.serialize_struct("Histogram", 3)?;
        fields.serialize_field("buckets", &buckets)?;
        fields.serialize_field("sum", &self.sum().as_secs_f64())?;
        fields.serialize_field("count", &self.count())?;
        fields.end()
    }
}
