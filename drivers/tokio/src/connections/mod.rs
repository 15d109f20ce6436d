//! One secured connection to each peer, kept up for as long as the node runs, and those of clients.
//!
//! Mutexes are taken in this order: the table, a link, then whatever the [`Receiver`] takes.

mod accept;
mod address;
mod calling;
mod client_table;
mod dial;
mod errands;
mod handshake;
mod inbox;
mod inquiry;
mod link;
mod links;
mod outbox;
mod security;
mod serve;
mod socket;
mod table;

use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub(crate) use address::Address;
pub(crate) use calling::{Answered, Backoff, Caller};
pub(crate) use errands::{LockPart, Report};
use handshake::Connection;
pub(crate) use handshake::Greeter;
pub(crate) use inbox::Inbox;
pub(crate) use inquiry::Dialer;
use link::Link;
pub(crate) use links::{Flusher, Links, Receiver};
use mutex_cluster::{Incarnation, Limits};
use mutex_core::NodeId;
pub(crate) use outbox::Outbox;
pub use security::Security;
pub(crate) use security::Transport;
pub(crate) use serve::Host;
use table::Logged;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::{Instrument, debug, info, warn};

use crate::error::PeerError;
use crate::log;
use crate::platform::{Listener, Platform};

pub(crate) struct Setup {
    pub cluster_name: String,
    pub id: NodeId,
    /// The generation of the roster that added this node.
    pub since: u64,
    pub incarnation: Incarnation,
    pub greeter: Arc<dyn Greeter>,
    pub host: Arc<dyn Host>,
    pub lease: Duration,
    pub limits: Limits,
    pub transport: Arc<dyn Transport>,
    pub platform: Arc<dyn Platform>,
}

pub(crate) struct Connections {
    setup: Setup,
    links: Arc<Links>,
    /// A client's calls were read, and the replies are due.
    has_calls: Notify,
    made: AtomicU64,
    refused: AtomicU64,
    refusals_logged: Mutex<Logged>,
}

impl Connections {
    pub fn new(setup: Setup, links: Arc<Links>) -> Arc<Self> {
        Arc::new(Self {
            setup,
            links,
            has_calls: Notify::new(),
            made: AtomicU64::new(0),
            refused: AtomicU64::new(0),
            refusals_logged: Mutex::default(),
        })
    }

    /// Starts the tasks that make and watch the links. None of them ends by itself.
    pub fn spawn(self: &Arc<Self>, listener: Box<dyn Listener>, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.clone().accept(listener).in_current_span());
        tasks.spawn(self.clone().answer_calls());
        tasks.spawn(self.clone().close_silent_clients());
        let renewal = self.setup.transport.clone().renew();
        tasks.spawn(async { _ = renewal.await }.in_current_span());
        for peer in self.links.peers() {
            tasks.spawn(self.clone().dial(peer).in_current_span());
            tasks.spawn(self.clone().supervise(peer).in_current_span());
        }
    }

    pub fn id(&self) -> NodeId {
        self.setup.id
    }

    /// How many links were made, and how many callers were refused.
    pub fn totals(&self) -> (u64, u64) {
        (self.made.load(Relaxed), self.refused.load(Relaxed))
    }
}

/// What the tasks share.
impl Connections {
    /// The time between two heartbeats, or more where those come faster than TCP would repeat one.
    fn period(&self) -> Duration {
        (self.setup.lease / 10).max(Duration::from_millis(100))
    }

    fn working_link(&self, peer: NodeId) -> Option<Arc<Link>> {
        self.links.table().link(peer).filter(|link| !link.is_stalled())
    }

    /// Makes a connection the link to its peer.
    fn adopt(&self, connection: Connection) {
        let peer = connection.peer;
        let link = match connection.into_link(self.setup.platform.allows_threads()) {
            Ok(link) => link,
            Err(problem) => return self.call_failed(peer, problem),
        };
        if self.links.insert(peer, link) {
            self.made.fetch_add(1, Relaxed);
            log::write(move || info!(%peer, "peer connected"));
            *self.refusals_logged.lock().unwrap_or_else(PoisonError::into_inner) =
                Logged::default();
        }
    }

    async fn supervise(self: Arc<Self>, peer: NodeId) {
        loop {
            let link = self.links.until(|table| table.link(peer)).await;
            let problem = self.links.supervise(peer, &link, self.period()).await;
            log::write(move || info!(%peer, %problem, "peer disconnected"));
        }
    }

    fn call_failed(&self, peer: NodeId, problem: PeerError) {
        let mut table = self.links.table();
        if table.call_failed(peer, &problem) {
            let address = table.seat(peer).map(|(address, _)| address.to_string());
            log::write(move || warn!(%peer, address, %problem, "cannot connect to peer"));
        }
    }

    /// Warns once for each kind of problem between two new links, so strangers cannot fill the log.
    fn refused(&self, source: IpAddr, problem: &PeerError) {
        let (so_far, problem) = (self.refused.fetch_add(1, Relaxed) + 1, problem.clone());
        if self.refusals_logged.lock().unwrap_or_else(PoisonError::into_inner).is_news(&problem) {
            log::write(move || warn!(%source, %problem, so_far, "connection refused"));
        } else {
            log::write(move || debug!(%source, %problem, so_far, "connection refused"));
        }
    }
}
