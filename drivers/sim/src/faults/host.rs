//! One machine: its clock, its disk and perhaps a process.

use std::time::Duration;

use mutex_cluster::{Cluster, Epoch, Time};

const MILLION: u128 = 1_000_000;

/// A clock whose rate can change, and which never jumps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    /// The true time and the reading at the last change of rate.
    anchor: (Duration, Time),
    ticks_per_million: u128,
}

impl Clock {
    pub fn starting_at(reading: Time) -> Self {
        Self { anchor: (Duration::ZERO, reading), ticks_per_million: MILLION }
    }

    pub fn read(&self, now: Duration) -> Time {
        let ticks = (now - self.anchor.0).as_nanos() * self.ticks_per_million / MILLION;
        Time(self.anchor.1.0 + ticks as u64)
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
pub(super) struct Host<P> {
    pub clock: Clock,
    pub disk: Option<Epoch>,
    pub write_time: Duration,
    pub process: Option<Process<P>>,
}

#[derive(Clone, Debug)]
pub(super) struct Process<P> {
    pub cluster: Cluster<P>,
    pub is_paused: bool,
    /// The write in progress, and when it ends.
    pub write: Option<(Epoch, Duration)>,
    /// The deadline for which a wake-up is on the agenda.
    pub alarm: Option<Time>,
}

impl<P> Host<P> {
    /// The process, unless it is dead or frozen.
    pub fn awake(&mut self) -> Option<&mut Process<P>> {
        self.process.as_mut().filter(|process| !process.is_paused)
    }
}
