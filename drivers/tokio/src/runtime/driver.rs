//! The task that owns a node's timer, its disk and its other tasks.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::{Blocked, Epoch};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::{error, info, warn};

use super::Linked;
use super::traffic::Traffic;
use crate::connections::Connections;
use crate::error::{Error, StorageError};
use crate::log;
use crate::member::State;
use crate::platform::Listener;
use crate::storage::{Record, Store};

/// A node says why it is not ready once that has lasted this many leases.
const COMPLAINT_LEASES: u32 = 4;

pub(super) struct Driver {
    node: Arc<Linked>,
    store: Arc<Store>,
    /// With the roster that the connections follow.
    record: Record,
    lease: Duration,
    tasks: JoinSet<()>,
    saves: JoinSet<(Epoch, Result<(), StorageError>)>,
    /// An epoch whose write has failed, and when to try again.
    retry: Option<(Epoch, Instant)>,
    is_failing: bool,
    /// When the node was last ready, and the reasons that it has logged since.
    last_ready: (Instant, Vec<Discriminant<Blocked>>),
    /// Dropped last: by then the port and the state folder are free.
    _running: watch::Sender<()>,
}

impl Driver {
    pub fn new(
        node: Arc<Linked>,
        store: Arc<Store>,
        record: Record,
        running: watch::Sender<()>,
    ) -> Self {
        Self {
            node,
            store,
            lease: record.lease,
            record,
            tasks: JoinSet::new(),
            saves: JoinSet::new(),
            retry: None,
            is_failing: false,
            last_ready: (Instant::now(), Vec::new()),
            _running: running,
        }
    }

    pub async fn run(
        mut self,
        connections: Arc<Connections>,
        listener: Box<dyn Listener>,
        traffic: Traffic,
    ) {
        connections.spawn(listener, &mut self.tasks);
        traffic.spawn(&self.node, self.lease, &mut self.tasks);
        let reason = self.serve().await;
        match reason.clone() {
            Error::Stopped => log::write(|| info!("stopping")),
            reason => log::write(move || error!(%reason, "stopping")),
        }
        self.node.say_farewell(reason).await;
        self.tasks.shutdown().await;
        while self.saves.join_next().await.is_some() {}
        log::flush().await;
    }

    /// Returns the reason to stop.
    async fn serve(&mut self) -> Error {
        loop {
            let due = match self.node.member.with(State::tick) {
                Ok(due) => due,
                Err(reason) => return reason,
            };
            self.node.links.flush();
            self.follow_roster();
            let retry = self.retry.take_if(|(_, at)| *at <= Instant::now());
            if let Some(epoch) = due.to_store.or(retry.map(|(epoch, _)| epoch)) {
                let (store, record) = (self.store.clone(), Record { epoch, ..self.record.clone() });
                let platform = self.node.member.with(|state| state.platform.clone());
                self.saves.spawn_blocking(move || (epoch, store.save(&record, &*platform)));
            }
            self.explain();
            tokio::select! {
                biased;
                () = sleep(due.pause) => {}
                () = self.node.member.tick_is_due() => {}
                Some(saved) = self.saves.join_next() => match saved {
                    Ok((epoch, outcome)) => self.saved(epoch, outcome),
                    Err(_) => return Error::Stopped,
                },
                Some(Err(ended)) = self.tasks.join_next() => {
                    return if ended.is_panic() { Error::Panicked } else { Error::Stopped };
                }
            }
        }
    }

    fn follow_roster(&mut self) {
        let known = &self.record.roster;
        if let Some(roster) = self.node.member.with(|s| s.roster().filter(|&r| r != known).cloned())
        {
            self.node.links.set_roster(&roster);
            self.record.roster = roster;
        }
    }

    /// Any failure may pass: a disk is cleared, a permission mended, a descriptor closed.
    fn saved(&mut self, epoch: Epoch, outcome: Result<(), StorageError>) {
        match (outcome.clone(), std::mem::replace(&mut self.is_failing, outcome.is_err())) {
            (Ok(()), true) => log::write(move || info!("the epoch is stored again")),
            (Err(error), false) => {
                log::write(move || error!(%error, "taking no part until the epoch can be stored"))
            }
            _ => {}
        }
        self.retry = outcome.is_err().then(|| (epoch, Instant::now() + self.lease / 10));
        self.node.member.with(|state| match outcome {
            Ok(()) => state.stored(epoch),
            Err(error) => state.store_failed(error),
        });
    }

    /// Logs each lasting reason for not being ready, once.
    fn explain(&mut self) {
        let (since, logged) = &mut self.last_ready;
        match self.node.member.with(State::obstacle) {
            Ok(Some(obstacle)) => {
                let kind = discriminant(&obstacle.cause);
                if since.elapsed() > self.lease * COMPLAINT_LEASES && !logged.contains(&kind) {
                    logged.push(kind);
                    if let Err(why) = self.node.readiness() {
                        log::write(move || warn!("{why}"));
                    }
                }
            }
            _ => self.last_ready = (Instant::now(), Vec::new()),
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.node.cut_off();
    }
}
