//! Where a node's work runs.
//!
//! Timers, calls to peers, name lookups and the disk are on a thread of the node's own, so nothing
//! that the application does to its runtime can hold them up. Messages about locks are read and
//! written on the application's runtime, because a hop between threads would slow every hand-off. The
//! node's thread stands by, and takes those over too whenever the application is late.

mod alarm;
mod client;
mod driver;
mod executor;
mod local;
mod recovery;
mod standby;
mod start;
mod traffic;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use client::connect;
use executor::Executor;
use mutex_cluster::Members;
use mutex_core::NodeId;
pub(crate) use start::Starting;
use tokio::sync::watch;

use crate::connections::{Connections, Links, Receiver};
use crate::error::{Error, NotReady, PeerStatus};
use crate::member::{Member, Obstacle, State};

/// How long to wait for the others to read a goodbye.
const FAREWELL: Duration = Duration::from_secs(1);

/// A node or a client that has started.
pub(crate) struct Running {
    member: Arc<Member>,
    network: Network,
    executor: Executor,
    lease: Duration,
    /// Closes when the port and the state folder are free.
    ended: watch::Receiver<()>,
}

enum Network {
    Peers(Arc<Linked>, Arc<Connections>),
    /// Those that a client uses.
    Members(Arc<Linked>),
    Local(Arc<local::Clock>),
}

/// What the tasks of a node with peers, or of a client, share.
struct Linked {
    member: Arc<Member>,
    links: Arc<Links>,
}

impl Linked {
    fn readiness(&self) -> Result<(), Error> {
        let Some(Obstacle { cause, storage, suspects }) = self.member.with(State::obstacle)? else {
            return Ok(());
        };
        let mut missing = self.links.statuses(suspects);
        missing.retain(|peer| !peer.connected || peer.suspected);
        Err(Error::NotReady(Box::new(NotReady { cause, storage, missing })))
    }

    /// Closing a socket with unread input would reset it, and the goodbye could be lost. So this sends
    /// the end of each stream, and lets the other side close.
    async fn say_farewell(&self, reason: Error) {
        self.member.with(|state| state.halt(reason));
        self.links.flush();
        let _ = tokio::time::timeout(FAREWELL, self.links.all_closed()).await;
    }

    /// Also runs when a simulator's runtime ends under a live node, whose holds nothing would renew.
    fn cut_off(&self) {
        self.member.with(|state| state.halt(Error::Stopped));
        self.links.close_all();
    }
}

impl Running {
    pub fn member(&self) -> &Member {
        &self.member
    }

    fn connections(&self) -> Option<&Connections> {
        match &self.network {
            Network::Peers(_, connections) => Some(connections),
            Network::Members(_) | Network::Local(_) => None,
        }
    }

    fn linked(&self) -> Option<&Linked> {
        match &self.network {
            Network::Peers(linked, _) | Network::Members(linked) => Some(linked),
            Network::Local(_) => None,
        }
    }

    pub fn id(&self) -> NodeId {
        self.connections().map_or(NodeId(0), Connections::id)
    }

    pub fn peers(&self, suspects: Members) -> Vec<PeerStatus> {
        self.linked().map(|linked| linked.links.statuses(suspects)).unwrap_or_default()
    }

    /// How many links were made, and how many callers were refused.
    pub fn connection_totals(&self) -> (u64, u64) {
        self.connections().map(Connections::totals).unwrap_or_default()
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// If so, no task flushes for it.
    pub fn is_local(&self) -> bool {
        matches!(self.network, Network::Local(_))
    }

    pub fn readiness(&self) -> Result<(), Error> {
        match self.linked() {
            Some(linked) => linked.readiness(),
            None => self.member.with(State::obstacle).map(drop),
        }
    }

    /// Ends what was dropped and writes what is due, from this thread.
    pub fn flush(&self) {
        match self.linked() {
            Some(linked) => drop(linked.links.flush()),
            None => drop(self.member.output(None, &mut |_| {})),
        }
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.executor.lend_timers_to(future)
    }

    /// Writes the goodbyes itself if they are due, because the process may end before any task runs.
    pub fn stop(&self) {
        self.member.with(State::stop);
        self.flush();
    }

    pub async fn ended(&self) {
        // Nothing is ever sent.
        let _ = self.ended.clone().changed().await;
    }
}
