//! What a node's handles, guards and tasks have in common.
//!
//! A hand-off runs three tasks, each waking the next and making at most one system call: a link's
//! reader steps the cluster, the user's task works and asks again, and the flusher writes. The flusher
//! runs last, so all that has become due to a peer leaves in one write.

use std::mem;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::time::Duration;

use tokio::sync::Notify;

use crate::address::Address;
use crate::handshake::Hello;
use crate::platform::Platform;
use crate::state::State;
use crate::writer::Writers;
use crate::{Error, Security};

pub(crate) struct Shared {
    pub hello: Hello,
    pub roster: Vec<Address>,
    pub lease: Duration,
    pub security: Security,
    pub platform: Arc<dyn Platform>,
    pub state: Mutex<State>,
    /// Apart from `state`, so that no user's call waits for a write. Lock this one first.
    pub writers: Mutex<Writers>,
    /// Set while a guard is being dropped. It is only a hint to the flusher.
    pub dropping: AtomicBool,
    pub changed: Notify,
    pub wake_driver: Notify,
    pub span: tracing::Span,
}

impl Shared {
    /// Runs `change` on the state, then wakes whoever it has made work for.
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock().unwrap_or_else(|poisoned| {
            let mut state = poisoned.into_inner();
            state.halt(Error::Panicked);
            state
        });
        let result = change(&mut state);
        self.unlock(state);
        result
    }

    fn unlock(&self, mut state: MutexGuard<'_, State>) {
        let waiters = &mut state.effects.to_wake;
        let waiters = (!waiters.is_empty()).then(|| mem::take(waiters));
        let flusher = state.flusher_to_wake();
        let changed = mem::take(&mut state.effects.changed);
        let driver = state.take_need_for_driver();
        drop(state);
        if let Some(waiters) = waiters {
            waiters.into_iter().for_each(Waker::wake);
        }
        if let Some(flusher) = flusher {
            flusher.wake();
        }
        if changed {
            self.changed.notify_waiters();
        }
        if driver {
            self.wake_driver.notify_one();
        }
    }

    /// Waits until `check` gives something, trying it after each change of view, hold or link.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = self.with(&mut check) {
                return found;
            }
            changed.await;
        }
    }

    pub fn writers(&self) -> MutexGuard<'_, Writers> {
        self.writers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// [`flush`](Self::flush) from a user's thread. The driver sends what a full socket refuses.
    pub fn flush_now(&self, also: impl FnOnce(&mut State)) {
        self.flush(&mut Context::from_waker(Waker::noop()), also);
        self.wake_driver.notify_one();
    }

    /// Ends dropped tickets and writes all that is due. A socket that is full will wake `cx`.
    /// `also` runs on the state in between.
    pub fn flush(&self, cx: &mut Context<'_>, also: impl FnOnce(&mut State)) {
        let mut writers = self.writers();
        let closing = self.with(|state| {
            state.end_dropped();
            also(state);
            let effects = &mut state.effects;
            effects.peers.drain(|peer, frames| {
                writers.push(peer, frames);
                effects.counters.writes += 1;
            });
            state.engine.is_err()
        });
        writers.send(cx, closing);
    }
}
