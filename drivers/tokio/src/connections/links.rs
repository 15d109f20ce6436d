//! The links of one node or client, however they were made: writing, reading and watching them.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::time::Duration;

use mutex_cluster::{Limits, MAX_ROSTER, Members, Roster};
use mutex_core::NodeId;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::inbox::Inbox;
use super::link::Link;
use super::outbox::Outbox;
use super::table::Table;
use crate::error::{PeerError, PeerStatus};

/// How soon a socket that was full is tried again.
const WRITE_RETRY: Duration = Duration::from_millis(2);

/// Who waits for something to become due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flusher {
    /// A task on the application's runtime.
    Application,
    /// A task on the node's own thread.
    Standby,
    /// What makes that thread look, in case the application is late.
    Alarm,
}

/// What the links serve. It is called from any thread.
pub(crate) trait Receiver: Send + Sync {
    /// A link to `peer` was made or has ended. Either way, messages may have been lost.
    fn set_linked(&self, peer: NodeId, linked: bool);

    /// Takes every whole message. An error closes the link.
    fn receive(&self, from: NodeId, inbox: &mut Inbox) -> Result<(), PeerError>;

    /// Lends `take` what is due to be sent. True if nothing will ever follow it. The waker of `next` is
    /// woken when more is due.
    fn output(&self, next: Option<(Flusher, &Waker)>, take: &mut dyn FnMut(&mut Outbox)) -> bool;
}

pub(crate) struct Links {
    /// `None` for a client.
    own: Option<NodeId>,
    receiver: Arc<dyn Receiver>,
    table: Mutex<Table>,
    /// A link was made, has stalled or has ended.
    changed: Notify,
    socket_full: Notify,
}

impl Links {
    pub fn new(own: Option<NodeId>, limits: &Limits, receiver: Arc<dyn Receiver>) -> Arc<Self> {
        let table = Mutex::new(Table::new(limits));
        Arc::new(Self { own, receiver, table, changed: Notify::new(), socket_full: Notify::new() })
    }

    pub fn set_roster(&self, roster: &Roster) {
        self.table().set_roster(roster);
        self.changed.notify_waiters();
    }

    /// Every id that a peer could have. The tasks for a free one wait until it is given out.
    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<> {
        let own = self.own;
        (0..MAX_ROSTER).map(NodeId).filter(move |&peer| Some(peer) != own)
    }

    pub fn statuses(&self, suspects: Members) -> Vec<PeerStatus> {
        let table = self.table();
        let status = |id: NodeId| {
            Some(PeerStatus {
                id,
                address: table.seat(id)?.0.to_string(),
                connected: table.link(id).is_some(),
                suspected: suspects.contains(id),
                problem: table.problem(id),
            })
        };
        self.peers().filter_map(status).collect()
    }

    /// Writes all that is due, from this thread and without waiting for the network. True if anything was.
    pub fn flush(&self) -> bool {
        self.flush_and_await(None)
    }

    /// [`flush`](Self::flush), and has the waker woken when more is due.
    pub fn flush_and_await(&self, next: Option<(Flusher, &Waker)>) -> bool {
        let (mut table, mut was_due) = (self.table(), false);
        if self.receiver.output(next, &mut |outbox| was_due = table.take(outbox)) {
            table.end();
        }
        if !table.write() {
            self.socket_full.notify_one();
        }
        was_due
    }

    /// Reads every link to a peer on the current runtime, where their sockets allow it. Never ends.
    pub async fn read_all(self: Arc<Self>, on_input: impl Fn() + Clone + Send + Sync + 'static) {
        let (mut readers, mut known) = (JoinSet::new(), BTreeMap::<NodeId, Weak<Link>>::new());
        loop {
            let is_new = |(peer, link): &(NodeId, &Arc<Link>)| {
                known.get(peer).is_none_or(|known| known.as_ptr() != Arc::as_ptr(link))
            };
            let find_new =
                |table: &Table| table.links().find(is_new).map(|(peer, link)| (peer, link.clone()));
            let (peer, link) = self.until(find_new).await;
            known.insert(peer, Arc::downgrade(&link));
            let (links, on_input) = (self.clone(), on_input.clone());
            readers.spawn(async move {
                link.read_on_this_runtime(&links.input_from(peer), &on_input).await;
            });
            while readers.try_join_next().is_some() {}
        }
    }

    /// Reads whatever such sockets have now. True if there was anything.
    pub fn read_now(&self) -> bool {
        let links: Vec<_> = self.table().links().map(|(peer, link)| (peer, link.clone())).collect();
        links.iter().filter(|(peer, link)| link.read_now(&self.input_from(*peer))).count() > 0
    }

    /// How many peers a node has links to, or `None` for a client.
    pub fn peer_count(&self) -> Option<usize> {
        self.own.map(|_| self.table().links().count())
    }

    /// Never ends.
    pub async fn retry_writes(self: Arc<Self>) {
        loop {
            self.socket_full.notified().await;
            while !self.table().write_again() {
                sleep(WRITE_RETRY).await;
            }
        }
    }

    pub async fn all_closed(&self) {
        self.until(|table| table.is_empty().then_some(())).await;
    }

    pub fn close_all(&self) {
        self.table().close_all();
    }
}

/// What those who make links need.
impl Links {
    pub(super) fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn until<T>(&self, check: impl Fn(&Table) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(found) = check(&self.table()) {
                return found;
            }
            changed.await;
        }
    }

    pub(super) fn announce_change(&self) {
        self.changed.notify_waiters();
    }

    pub(super) fn input_from(
        &self,
        peer: NodeId,
    ) -> impl Fn(&mut Inbox) -> Result<(), PeerError> + Sync {
        move |inbox| self.receiver.receive(peer, inbox)
    }

    /// False if the peer was removed during the handshake, or the links have ended.
    pub(super) fn insert(&self, peer: NodeId, link: Link) -> bool {
        let mut table = self.table();
        let is_inserted = table.seat(peer).is_some() && table.insert(peer, link);
        if is_inserted {
            self.receiver.set_linked(peer, true);
            drop(table);
            self.changed.notify_waiters();
        }
        is_inserted
    }

    /// Looks after a link until it closes, and says why it did. The peer speaks once a `period`.
    pub(super) async fn supervise(
        &self,
        peer: NodeId,
        link: &Arc<Link>,
        period: Duration,
    ) -> PeerError {
        let on_stall = || self.changed.notify_waiters();
        let problem = link.supervise(&self.input_from(peer), period, on_stall).await;
        let mut table = self.table();
        if table.remove(peer, link, problem.clone()) {
            self.receiver.set_linked(peer, false);
            self.changed.notify_waiters();
        }
        problem
    }
}
