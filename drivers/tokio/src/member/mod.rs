//! This node's [`Cluster`], or a [`Client`] in its place, behind a mutex. Whichever thread has an input steps it, and then wakes
//! the tasks that have work as a result.

mod as_client;
mod counters;
mod effects;
mod engine;
mod host;
mod requests;
mod roster;
mod state;

use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use as_client::ClientEngine;
pub use counters::{Counters, Histogram};
pub(crate) use effects::Answer;
use effects::Effects;
pub(crate) use engine::Question;
use engine::{Engine, Input};
use mutex_cluster::{Client, Cluster, Time};
use mutex_core::{NodeId, Protocol};
pub(crate) use requests::{Asked, Receipt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use state::Wakeups;
pub(crate) use state::{Obstacle, State};
use tokio::sync::Notify;
use tracing::Span;

use crate::connections::{Flusher, Inbox, Outbox, Receiver};
use crate::error::{Error, PeerError};
use crate::platform::Platform;

pub(crate) fn read_clock(platform: &dyn Platform) -> Time {
    Time(platform.now().as_nanos().try_into().unwrap_or(u64::MAX))
}

pub(crate) struct Member {
    state: Mutex<State>,
    changed: Notify,
    wake_timer: Notify,
}

impl Member {
    pub fn new<P>(cluster: Cluster<P>, platform: Arc<dyn Platform>, span: Span) -> Self
    where
        P: Protocol<Message: Serialize + DeserializeOwned + Send> + Send + 'static,
    {
        Self::of(Box::new(cluster), platform, span)
    }

    pub fn of_client(client: Client, platform: Arc<dyn Platform>, span: Span) -> Self {
        Self::of(Box::new(ClientEngine::new(client)), platform, span)
    }

    fn of(engine: Box<dyn Engine>, platform: Arc<dyn Platform>, span: Span) -> Self {
        let state = State::new(engine, Effects::new(span), platform);
        Self { state: Mutex::new(state), changed: Notify::new(), wake_timer: Notify::new() }
    }

    /// Runs `change` on the state, then wakes whoever it has made work for.
    #[inline]
    pub fn with<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock().unwrap_or_else(halt_after_panic);
        let result = change(&mut state);
        if state.has_wakeups() {
            self.wake(state);
        }
        result
    }

    /// Releases the mutex first, so that whoever is woken does not find it taken.
    #[inline(never)]
    fn wake(&self, mut state: MutexGuard<'_, State>) {
        let Wakeups { tasks, watchers, timer } = state.take_wakeups();
        drop(state);
        tasks.into_iter().for_each(Waker::wake);
        if watchers {
            self.changed.notify_waiters();
        }
        if timer {
            self.wake_timer.notify_one();
        }
    }

    /// Waits until `check` gives something, trying it after each change of view or hold.
    pub async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = self.with(&mut check) {
                return found;
            }
            changed.await;
        }
    }

    /// Ends when [`State::tick`] is due sooner than it last said.
    pub async fn tick_is_due(&self) {
        self.wake_timer.notified().await;
    }

    /// Has `waker` woken when there is something to flush: at once, if there is already.
    pub fn await_work(&self, flusher: Flusher, waker: &Waker) {
        self.with(|state| state.await_work(flusher, waker));
    }
}

#[cold]
fn halt_after_panic(poisoned: PoisonError<MutexGuard<'_, State>>) -> MutexGuard<'_, State> {
    let mut state = poisoned.into_inner();
    state.halt(Error::Panicked);
    state
}

impl Receiver for Member {
    fn set_linked(&self, peer: NodeId, linked: bool) {
        self.with(|state| {
            state.effects.outbox.set_linked(peer, linked);
            let input = if linked { Input::Connected(peer) } else { Input::Disconnected(peer) };
            state.input(state.now(), input);
        });
    }

    fn receive(&self, from: NodeId, inbox: &mut Inbox) -> Result<(), PeerError> {
        self.with(|state| {
            // After the read: an acknowledgement dated before its heartbeat arrived would expire early.
            let now = state.now();
            // A guard that is gone must not make a peer's try fail.
            state.end_dropped(now);
            let Some(engine) = &mut state.engine else {
                inbox.clear();
                return Ok(());
            };
            engine.receive(now, from, inbox, &mut state.effects)
        })
    }

    fn output(&self, next: Option<(Flusher, &Waker)>, take: &mut dyn FnMut(&mut Outbox)) -> bool {
        self.with(|state| {
            state.settle();
            state.effects.counters.writes += state.effects.outbox.writes() as u64;
            take(&mut state.effects.outbox);
            next.inspect(|&(flusher, waker)| state.await_work(flusher, waker));
            state.engine.is_none()
        })
    }
}
