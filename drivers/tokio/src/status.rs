//! What a node can say about itself.

use std::fmt;
use std::time::Duration;

use mutex_cluster::{Blocked, LockStatus, View};
use mutex_core::NodeId;

use crate::engine::Input;
use crate::shared::Shared;
use crate::state::State;
use crate::{Error, PeerError};

/// A snapshot of a node, from [`Node::status`](crate::Node::status).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// This node.
    pub id: NodeId,
    /// `Ok` if the node can grant locks. Otherwise [`Error::NotReady`], or why it has stopped.
    pub ready: Result<(), Error>,
    /// The last view that the node saw open.
    pub view: Option<View>,
    /// How long its holds are sure if it hears nothing more.
    pub lease_remaining: Duration,
    /// Every other node of the roster.
    pub peers: Vec<PeerStatus>,
    /// The locks that are held or awaited here.
    pub locks: Vec<LockStatus>,
    /// Totals since the node started.
    pub counters: Counters,
}

/// How one peer looks from here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PeerStatus {
    /// The peer.
    pub id: NodeId,
    /// Its roster entry.
    pub address: String,
    /// Whether there is a connection to it.
    pub connected: bool,
    /// Whether its answers to heartbeats are overdue.
    pub suspected: bool,
    /// Why it is not connected, once that is known.
    pub problem: Option<PeerError>,
}

/// Totals since a node started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Locks granted here.
    pub grants: u64,
    /// Holds that ended because the lease ran out or the node stopped.
    pub holds_lost: u64,
    /// Views that opened with this node in them.
    pub views: u64,
    /// Messages sent, heartbeats included.
    pub messages_sent: u64,
    /// Of those, the algorithm's own.
    pub algorithm_messages_sent: u64,
    /// Batches that those messages left in: one write each, unless the socket was full.
    pub writes: u64,
    /// Messages received.
    pub messages_received: u64,
    /// Of those, the ones that no correct peer would have sent.
    pub messages_ignored: u64,
    /// Links made to peers.
    pub connections: u64,
    /// Incoming connections that failed the handshake.
    pub connections_refused: u64,
}

/// Why a node cannot grant locks for now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NotReady {
    /// What it is waiting for.
    pub cause: Blocked,
    /// The peers that are not connected, or are suspected.
    pub missing: Vec<PeerStatus>,
}

impl std::error::Error for NotReady {}

impl fmt::Display for NotReady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not ready: {}", self.cause)?;
        self.missing.iter().try_for_each(|peer| write!(f, "; {peer}"))
    }
}

impl fmt::Display for PeerStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {} at {}: ", self.id, self.address)?;
        match &self.problem {
            Some(problem) => problem.fmt(f),
            None if !self.connected => f.write_str("not connected yet"),
            None if self.suspected => f.write_str("connected, but not answering"),
            None => f.write_str("connected"),
        }
    }
}

pub(crate) fn snapshot(shared: &Shared, state: &mut State) -> Status {
    state.end_dropped();
    let ready = readiness(shared, state);
    let engine = state.engine.as_ref().ok();
    Status {
        id: shared.hello.id,
        ready,
        view: engine.and_then(|engine| engine.view()),
        lease_remaining: engine.map_or(Duration::ZERO, |_| state.effects.lease.since(state.now())),
        peers: peers(shared, state).collect(),
        locks: engine.map(|engine| engine.locks()).unwrap_or_default(),
        counters: state.effects.counters,
    }
}

pub(crate) fn readiness(shared: &Shared, state: &mut State) -> Result<(), Error> {
    // The lease may have run out since the last input.
    state.input(Input::Tick);
    state.engine.as_ref().map_err(Error::clone)?.readiness().map_err(|cause| {
        let missing = peers(shared, state).filter(|peer| !peer.connected || peer.suspected);
        Error::NotReady(Box::new(NotReady { cause, missing: missing.collect() }))
    })
}

fn peers(shared: &Shared, state: &State) -> impl Iterator<Item = PeerStatus> {
    let suspects = state.engine.as_ref().ok().map(|engine| engine.suspects());
    let roster = (0..).map(NodeId).zip(&shared.roster);
    roster.filter(|(id, _)| *id != shared.hello.id).map(move |(id, address)| PeerStatus {
        id,
        address: address.to_string(),
        connected: state.effects.peers.incarnation(id).is_some(),
        suspected: suspects.is_some_and(|suspects| suspects.contains(id)),
        problem: state.effects.peers.problem(id).cloned(),
    })
}
