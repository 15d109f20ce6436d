//! A timer that another thread can move without waking the thread that waits for it.
//!
//! Only Linux has one. Elsewhere the alarm rings early instead, at the shortest time ever set.

use std::io;
use std::time::Duration;

#[cfg(target_os = "linux")]
pub(super) struct Alarm(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl Alarm {
    /// Call it on the runtime that will wait.
    pub fn new(_shortest: Duration) -> io::Result<Self> {
        use rustix::time::{TimerfdClockId, TimerfdFlags, timerfd_create};
        use tokio::io::{Interest, unix::AsyncFd};

        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let timer = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        #[allow(deprecated, reason = "its successor is unsafe; it owns the descriptor")]
        AsyncFd::with_interest(timer, Interest::READABLE).map(Self)
    }

    /// Replaces any earlier setting.
    pub fn set(&self, after: Duration) {
        use rustix::time::{Itimerspec, TimerfdTimerFlags, Timespec, timerfd_settime};

        let it_value = Timespec::try_from(after).expect("it is under a second");
        let setting = Itimerspec { it_value, it_interval: Timespec::default() };
        timerfd_settime(self.0.get_ref(), TimerfdTimerFlags::empty(), &setting)
            .expect("the timer and the time are valid");
    }

    /// Ends once for each time that the alarm rings.
    pub async fn rings(&self) {
        // Each ring is an edge, so the count of rings need not be read.
        if let Ok(mut ready) = self.0.readable().await {
            ready.clear_ready();
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct Alarm(Duration);

#[cfg(not(target_os = "linux"))]
impl Alarm {
    pub fn new(shortest: Duration) -> io::Result<Self> {
        Ok(Self(shortest))
    }

    pub fn set(&self, _after: Duration) {}

    pub async fn rings(&self) {
        tokio::time::sleep(self.0).await;
    }
}
