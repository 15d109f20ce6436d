//! Reads and writes messages on the node's own thread whenever the application's runtime does not.
//!
//! While locks are in use and the application keeps up, the standby only *watches*: it looks in when
//! the application has not flushed for a few milliseconds. Otherwise it *serves*: it is woken by every
//! message, as the application is, and needs no timer. So an idle node sleeps, and a busy one wakes a
//! single thread for each hand-off.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Linked;
use super::alarm::Alarm;
use super::traffic::flush;
use crate::connections::Flusher;

/// About the longest that a release waits for a blocked application, and in a small cluster, a peer's
/// message too.
pub(super) const SOON: Duration = Duration::from_millis(7);
/// A look reads every link, so a peer's message may wait one `SOON` for each so many links.
const LINKS_PER_LOOK: usize = 8;
/// The longest time between looks. Nobody else waits for what a client reads, so it needs no more.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
/// So many flushes in quick succession make a run. One hold takes up to two.
const SHORTEST_RUN: u32 = 4;
/// After this many looks with no lock in use, watching costs more than serving.
const QUIET_LOOKS: u32 = 30;

pub(super) struct Standby {
    alarm: Alarm,
    longest_pause: Duration,
    /// What the application's runtime has done since the standby last asked.
    has_read: AtomicBool,
    has_flushed: AtomicBool,
    /// In nanoseconds: how long a message may stay unread. Zero while the standby serves.
    patience: AtomicU64,
}

/// Makes the standby look soon. It is woken when there is something to flush.
impl Wake for Standby {
    fn wake(self: Arc<Self>) {
        self.alarm.set(SOON);
    }
}

impl Standby {
    pub fn new(alarm: Alarm, lease: Duration) -> Arc<Self> {
        Arc::new(Self {
            alarm,
            longest_pause: (lease / 20).clamp(SOON, LONGEST_PAUSE),
            has_read: AtomicBool::new(false),
            has_flushed: AtomicBool::new(false),
            patience: AtomicU64::new(0),
        })
    }

    pub async fn run(self: Arc<Self>, node: Arc<Linked>, application: Option<Handle>) {
        // If the application's runtime ends, so do these tasks, and the standby serves for good.
        let mut tasks = JoinSet::new();
        if let Some(runtime) = application {
            let standby = self.clone();
            let on_input = move || standby.has_read.store(true, Relaxed);
            tasks.spawn_on(node.links.clone().read_all(on_input), &runtime);
            tasks.spawn_on(self.clone().flush_in_application(node.clone()), &runtime);
        }
        loop {
            self.serve(&node).await;
            self.watch(&node).await;
        }
    }

    /// Returns when locks are in use and the application's runtime is running.
    async fn serve(&self, node: &Arc<Linked>) {
        let mut in_use = lock_use(node);
        self.patience.store(0, Relaxed);
        self.has_flushed.store(false, Relaxed);
        let is_done = || self.has_flushed.swap(false, Relaxed) & in_use();
        tokio::select! {
            biased;
            () = node.links.clone().read_all(|| {}) => {}
            () = flush(node, Flusher::Standby, is_done) => {}
        }
    }

    /// Returns when locks are out of use, or the application's runtime has left a message unread.
    async fn watch(self: &Arc<Self>, node: &Linked) {
        let (mut in_use, mut quiet) = (lock_use(node), 0);
        let patience = match node.links.peer_count() {
            Some(count) => (SOON * (count / LINKS_PER_LOOK).max(1) as u32).min(self.longest_pause),
            None => self.longest_pause,
        };
        self.patience.store(patience.as_nanos() as u64, Relaxed);
        self.relax(node, patience);
        loop {
            // Flushes alone do not show that all is well: one reader may be stuck behind a task that
            // keeps its thread, while the others run.
            let _ = timeout(self.longest_pause, self.alarm.rings()).await;
            let is_reading = self.has_read.swap(false, Relaxed);
            let unread = node.links.read_now();
            let unsent = node.links.flush();
            quiet = if in_use() { 0 } else { quiet + 1 };
            if (unread && !is_reading) || quiet == QUIET_LOOKS {
                return;
            }
            // If the application is late, the answer to what was just sent will find it so.
            if unsent { self.alarm.set(SOON) } else { self.relax(node, patience) }
        }
    }

    /// Puts the next look off for as long as `patience`, unless something becomes due to be sent.
    fn relax(self: &Arc<Self>, node: &Linked, patience: Duration) {
        self.alarm.set(patience);
        if patience > SOON {
            node.member.await_work(Flusher::Alarm, &Waker::from(self.clone()));
        }
    }

    /// Flushes put off the next look. That takes a system call, so a run of them shares a few.
    async fn flush_in_application(self: Arc<Self>, node: Arc<Linked>) {
        let (mut last_flush, mut last_setting) = (Instant::now(), Instant::now());
        let mut run = 0_u32;
        let after_flush = || {
            self.has_flushed.store(true, Relaxed);
            let (now, patience) = (Instant::now(), self.patience.load(Relaxed));
            let is_quick = now - mem::replace(&mut last_flush, now) < SOON / 2;
            run = if is_quick { run.saturating_add(1) } else { 0 };
            let patience = Duration::from_nanos(patience);
            if run < SHORTEST_RUN {
                if patience > SOON {
                    self.relax(&node, patience);
                }
            } else if !patience.is_zero() && now - last_setting > SOON / 2 {
                self.alarm.set(SOON);
                last_setting = now;
            }
            false
        };
        flush(&node, Flusher::Application, after_flush).await;
    }
}

/// Tells whether any lock was used since it was last asked.
fn lock_use(node: &Linked) -> impl FnMut() -> bool {
    let traffic = || node.member.with(|state| state.lock_traffic());
    let mut seen = traffic();
    move || {
        let before = mem::replace(&mut seen, traffic());
        seen != before
    }
}
