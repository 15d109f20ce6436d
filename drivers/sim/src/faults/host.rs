//! One machine: its clock, its disk and perhaps a process.

use std::time::Duration;

use mutex_cluster::{Cluster, Epoch, NodeId, Protocol, Roster, Time, View};

const MILLION: u128 = 1_000_000;

/// The true wall clock when a world begins, in seconds since 1970.
const BEGINNING: u64 = 1_800_000_000;

/// A clock whose rate can change, and which never jumps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    /// The true time and the reading at the last change of rate.
    anchor: (Duration, Time),
    ticks_per_million: u128,
    is_stopped: bool,
}

impl Clock {
    pub fn starting_at(reading: Time) -> Self {
        Self { anchor: (Duration::ZERO, reading), ticks_per_million: MILLION, is_stopped: false }
    }

    pub fn read(&self, now: Duration) -> Time {
        let running = if self.is_stopped { Duration::ZERO } else { now - self.anchor.0 };
        Time(self.anchor.1.0 + (running.as_nanos() * self.ticks_per_million / MILLION) as u64)
    }

    pub fn set_stopped(&mut self, now: Duration, is_stopped: bool) {
        if is_stopped != self.is_stopped {
            (self.anchor, self.is_stopped) = ((now, self.read(now)), is_stopped);
        }
    }

    /// The first true time at which it reads `reading` or more.
    pub fn when(&self, reading: Time) -> Duration {
        let nanos =
            (reading.since(self.anchor.1).as_nanos() * MILLION).div_ceil(self.ticks_per_million);
        self.anchor.0 + Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }

    pub fn drift(&mut self, now: Duration, ppm: i32) {
        self.anchor = (now, self.read(now));
        self.ticks_per_million = MILLION.saturating_add_signed(ppm.clamp(-500_000, 500_000).into());
    }
}

#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub epoch: Epoch,
    pub roster: Roster,
}

#[derive(Clone, Debug)]
pub(super) struct Host<P: Protocol> {
    /// The id that it runs as, and the roster that it starts from if it has stored none.
    pub id: NodeId,
    pub configured: Roster,
    /// Whether it asks a member for the roster instead.
    pub joins: bool,
    /// For each address, the machine on which this one finds it.
    pub finds: Vec<NodeId>,
    pub clock: Clock,
    /// In seconds.
    pub wall_clock_error: i64,
    pub disk: Option<Stored>,
    pub backup: Option<Stored>,
    /// What the disk had before it lost a change of roster, until the node has learned that again.
    pub forgotten: Option<Stored>,
    pub write_time: Duration,
    pub process: Option<Process<P>>,
}

#[derive(Clone, Debug)]
pub(super) struct Process<P: Protocol> {
    pub cluster: Cluster<P>,
    pub is_paused: bool,
    /// The write in progress, and when it ends.
    pub write: Option<(Stored, Duration)>,
    /// The deadline for which a wake-up is planned.
    pub alarm: Option<Time>,
    /// For each id, the last view without it in which this process had a lease.
    pub missed: Vec<Epoch>,
    pub last_open: View,
}

/// What a wall clock that is `error` seconds ahead reads.
pub(super) fn wall_clock(now: Duration, error: i64) -> Duration {
    Duration::from_secs(BEGINNING.saturating_add_signed(error)) + now
}

impl<P: Protocol> Host<P> {
    /// The process, unless it is dead or frozen.
    pub fn awake(&mut self) -> Option<&mut Process<P>> {
        self.process.as_mut().filter(|process| !process.is_paused)
    }
}
