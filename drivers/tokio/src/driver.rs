//! The task that owns a node's timer, its disk and its other tasks.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use mutex_cluster::{Epoch, Time};
use mutex_core::NodeId;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, error, info, warn};

use crate::engine::Input;
use crate::platform::Listener;
use crate::shared::Shared;
use crate::store::{Owner, Store};
use crate::{Error, StorageError, links, status};

/// How long a stopping node waits for its peers to read its goodbye.
const FAREWELL: Duration = Duration::from_secs(1);
/// A node that is not ready says why this often, counted in leases.
const COMPLAINT_LEASES: u32 = 4;

pub(crate) struct Driver {
    shared: Arc<Shared>,
    store: Arc<Store>,
    owner: Owner,
    tasks: JoinSet<()>,
    saves: JoinSet<Result<Epoch, StorageError>>,
    /// When the node was last ready, or last said why it is not.
    explained: Time,
    /// Dropped last: by then the port and the state folder are free.
    _running: watch::Sender<()>,
}

impl Driver {
    /// Starts all of a node's tasks. The receiver closes when they have ended.
    pub fn spawn(
        shared: Arc<Shared>,
        listener: Box<dyn Listener>,
        store: Arc<Store>,
        owner: Owner,
    ) -> watch::Receiver<()> {
        let span = shared.span.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(flusher(shared.clone()));
        tasks.spawn(links::accept(shared.clone(), listener).instrument(span.clone()));
        for peer in (0..).map(NodeId).take(shared.roster.len()).filter(|&id| id != owner.node) {
            tasks.spawn(links::dial(shared.clone(), peer));
        }
        let (_running, ended) = watch::channel(());
        let (saves, explained) = (JoinSet::new(), shared.with(|state| state.now()));
        let driver = Self { shared, store, owner, tasks, saves, explained, _running };
        tokio::spawn(driver.run().instrument(span));
        ended
    }

    async fn run(mut self) {
        let reason = self.serve().await;
        match reason {
            Error::Stopped => info!("stopping"),
            _ => error!(%reason, "stopping"),
        }
        // Only the user says goodbye. After a failure, work may still rely on a guard's deadline, so
        // the others must wait out the lease.
        self.shared.with(|state| state.halt(reason));
        // Closing a socket with unread input would reset it, and the goodbye could be lost. So send
        // the end of the stream, and let the peer close.
        let closed = self.shared.until(|state| (!state.effects.peers.any_linked()).then_some(()));
        let _ = timeout(FAREWELL, flushing(&self.shared, closed)).await;
        self.tasks.shutdown().await;
        while self.saves.join_next().await.is_some() {}
    }

    /// Returns the reason to stop.
    async fn serve(&mut self) -> Error {
        loop {
            let pause = match self.tick() {
                Ok(pause) => pause,
                Err(reason) => return reason,
            };
            tokio::select! {
                biased;
                () = flushing(&self.shared, sleep(pause)) => {}
                () = self.shared.wake_driver.notified() => {}
                Some(saved) = self.saves.join_next() => match saved {
                    Ok(Ok(epoch)) => self.shared.with(|state| state.input(Input::Stored(epoch))),
                    Ok(Err(error)) => return error.into(),
                    Err(_) => return Error::Stopped,
                },
                Some(Err(ended)) = self.tasks.join_next() => {
                    return if ended.is_panic() { Error::Panicked } else { Error::Stopped };
                }
            }
        }
    }

    /// Does what is due, and returns how long until more is.
    fn tick(&mut self) -> Result<Duration, Error> {
        let (now, alarm, to_store, ready) = self.shared.with(|state| {
            state.input(Input::Tick);
            let engine = state.engine.as_ref().map_err(Error::clone)?;
            let ready = engine.readiness().is_ok();
            state.alarm = engine.next_deadline();
            Ok::<_, Error>((state.now(), state.alarm, state.effects.to_store.take(), ready))
        })?;
        if let Some(epoch) = to_store {
            let (store, record) = (self.store.clone(), self.owner.record(self.shared.lease, epoch));
            self.saves.spawn_blocking(move || store.save(&record).map(|()| epoch));
        }
        if ready {
            self.explained = now;
        } else if now.since(self.explained) > self.shared.lease * COMPLAINT_LEASES {
            self.explained = now;
            if let Err(why) = self.shared.with(|state| status::readiness(&self.shared, state)) {
                warn!("{why}");
            }
        }
        Ok(alarm.since(now))
    }
}

/// Also runs when the runtime shuts down under a live node, whose holds nothing would renew.
impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.with(|state| state.halt(Error::Stopped));
        self.shared.writers().clear();
    }
}

/// A task of its own, so that it queues behind the users' tasks and gathers what they send.
async fn flusher(shared: Arc<Shared>) {
    poll_fn(|cx| {
        // Woken from a thread outside the runtime, as `#[tokio::main]`'s is, this one can take that
        // thread's core in the middle of its `drop`. Give it back, so that a `lock` can follow.
        if shared.dropping.load(Relaxed) {
            std::thread::yield_now();
        }
        let waker = cx.waker();
        shared.flush(cx, |state| state.flusher_ran(waker));
        Poll::Pending
    })
    .await
}

/// Awaits `future`, doing the flusher's work meanwhile. The flusher can be stuck behind a user's task
/// that keeps its thread, and heartbeats must not wait for that.
async fn flushing<T>(shared: &Shared, future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    poll_fn(|cx| {
        shared.flush(cx, |_| {});
        future.as_mut().poll(cx)
    })
    .await
}
