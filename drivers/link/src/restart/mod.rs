//! Starts the algorithm afresh on every node, after any node has lost its state.
//!
//! Each *run* of the algorithm starts by a two-phase commit over a tree whose root is node 0. `Prepare`
//! goes down and stops the old run. `Ready` comes up from a node once it does not hold the lock and its
//! children are ready. `Start` then goes to every neighbour, ahead of the new run's messages.
//!
//! Two facts keep runs apart. The root has one proposal at a time, so every node has left a run before
//! the next starts. And a node hears each `Prepare` once over all its boots, because a parent that meets
//! a new boot of its child aborts, so no node joins a run that it has been in before.

#[cfg(test)]
mod tests;

use core::mem;

use mutex_core::NodeId;
use serde::{Deserialize, Serialize};

use crate::Incarnation;
use crate::epoch::Epoch;

const ROOT: NodeId = NodeId(0);

/// Unique, since one boot of the root never proposes an epoch twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Run {
    #[serde(with = "postcard::fixint::le")]
    root_incarnation: u64,
    epoch: Epoch,
}

/// A message of the link's own. It travels in order with the algorithm's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Control {
    /// The lowest epoch that the sender takes to be unused. It is the first message of a connection.
    Floor(Epoch),
    Prepare(Run),
    Ready(Run),
    Start(Run),
    /// The sender has left this run, or will not join it.
    Abort {
        run: Run,
        floor: Epoch,
    },
}

/// How two nodes are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Edge {
    None,
    /// One is the other's parent.
    Tree,
    /// Only the algorithm needs it.
    Direct,
}

impl Edge {
    /// An algorithm without a tree of its own gets a star.
    pub fn between(own: NodeId, peer: NodeId, is_tree_neighbour: Option<bool>) -> Self {
        match is_tree_neighbour {
            _ if own == peer => Self::None,
            Some(false) => Self::None,
            None if own != ROOT && peer != ROOT => Self::Direct,
            Some(true) | None => Self::Tree,
        }
    }
}

/// What a node keeps about one other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Peer {
    edge: Edge,
    connected: bool,
    floor_sent: bool,
    floor_received: bool,
    progress: Progress,
}

/// What has passed between two nodes for the present run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Progress {
    prepare_sent: bool,
    ready_received: bool,
    start_sent: bool,
    start_received: bool,
}

impl Progress {
    const NONE: Self = Self {
        prepare_sent: false,
        ready_received: false,
        start_sent: false,
        start_received: false,
    };
}

impl Peer {
    pub const fn new(edge: Edge) -> Self {
        Self {
            edge,
            connected: false,
            floor_sent: false,
            floor_received: false,
            progress: Progress::NONE,
        }
    }

    pub fn has_met(&self) -> bool {
        self.floor_received
    }
}

/// What has a [`Peer`] in it. A node has one for each id.
pub(crate) trait HasPeer {
    fn peer(&self) -> &Peer;
    fn peer_mut(&mut self) -> &mut Peer;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    Stopped,
    Preparing(Run),
    Ready(Run),
    Running(Run),
}

impl Phase {
    fn run(self) -> Option<Run> {
        match self {
            Self::Stopped => None,
            Self::Preparing(run) | Self::Ready(run) | Self::Running(run) => Some(run),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Restart {
    id: NodeId,
    incarnation: Incarnation,
    /// No epoch from this one up is known to have been used.
    floor: Epoch,
    /// The boot count that this node has stored, if it counts its boots. Its next boot starts above it.
    stored: Option<u32>,
    phase: Phase,
    /// Learned from the first `Prepare`.
    parent: Option<NodeId>,
    owed_to_parent: Option<Control>,
}

impl Restart {
    pub fn new(id: NodeId, incarnation: Incarnation, floor: Epoch, stored: Option<u32>) -> Self {
        let phase = Phase::Stopped;
        Self { id, incarnation, floor, stored, phase, parent: None, owed_to_parent: None }
    }

    /// Whether no epoch is left for the next run.
    pub fn is_exhausted(&self) -> bool {
        self.phase == Phase::Stopped && self.floor.next().is_none()
    }

    /// The boot count that must be stored before this node votes, or its next boot would use the run's
    /// fences again.
    pub fn count_to_store(&self) -> Option<u32> {
        let Phase::Preparing(Run { epoch, .. }) = self.phase else { return None };
        (epoch.next().is_some() && epoch.boot_count() > self.stored?).then(|| epoch.boot_count())
    }

    pub fn on_stored(&mut self, count: u32) {
        self.stored = self.stored.map(|stored| stored.max(count));
    }

    /// The epoch of the run, while the algorithm may take steps.
    pub fn running(&self) -> Option<Epoch> {
        match self.phase {
            Phase::Running(run) => Some(run.epoch),
            _ => None,
        }
    }

    /// Whether the algorithm's messages from this peer belong to the run that is going on here.
    pub fn shares_run_with(&self, peer: &Peer) -> bool {
        self.running().is_some() && peer.progress.start_received
    }

    /// A neighbour that holds up the next run.
    pub fn waits_for(&self, peers: &[impl HasPeer]) -> Option<NodeId> {
        let first = |wanted: &dyn Fn(NodeId, &Peer) -> bool| {
            (0..).map(NodeId).zip(peers).find(|(id, it)| wanted(*id, it.peer())).map(|(id, _)| id)
        };
        first(&|_, peer| peer.edge != Edge::None && !peer.floor_received)
            .or_else(|| first(&|id, peer| self.is_child(id, peer) && !peer.progress.ready_received))
    }

    pub fn parent(&self) -> Option<NodeId> {
        self.parent
    }

    /// A connection to a new boot of a peer has opened. Whatever the last one carried may be lost.
    pub fn on_connected(&mut self, peer: &mut Peer) {
        if peer.connected {
            self.abort();
        }
        *peer = Peer { connected: true, ..Peer::new(peer.edge) };
    }

    pub fn receive(&mut self, peers: &mut [impl HasPeer], from: NodeId, control: Control) {
        let peer = peers[from.index()].peer_mut();
        match control {
            Control::Floor(floor) => {
                peer.floor_received = true;
                self.floor = self.floor.max(floor);
            }
            Control::Prepare(run) => {
                self.parent = Some(from);
                self.prepare(peers, run);
            }
            Control::Ready(run) => peer.progress.ready_received |= self.phase.run() == Some(run),
            Control::Start(run) => {
                if self.phase == Phase::Ready(run) {
                    self.phase = Phase::Running(run);
                }
                peer.progress.start_received = self.phase == Phase::Running(run);
            }
            Control::Abort { run, floor } => {
                self.floor = self.floor.max(floor);
                if self.phase.run() == Some(run) {
                    self.abort();
                }
            }
        }
    }

    /// Leaves the present run or proposal, so that the root makes another.
    pub fn abort(&mut self) {
        if let Some(run) = mem::replace(&mut self.phase, Phase::Stopped).run() {
            self.owed_to_parent = Some(Control::Abort { run, floor: self.floor });
        }
    }

    /// Proposes, votes or starts if it is time to. `finished` says that the last run has ended here.
    pub fn advance(&mut self, peers: &mut [impl HasPeer], finished: bool) {
        if self.id == ROOT
            && self.phase == Phase::Stopped
            && peers.iter().map(HasPeer::peer).all(|it| it.edge == Edge::None || it.floor_received)
            && let Some(next) = self.floor.next()
        {
            let epoch = mem::replace(&mut self.floor, next);
            self.prepare(peers, Run { root_incarnation: self.incarnation.0, epoch });
        }
        if let Phase::Preparing(run) = self.phase
            && finished
            && self.count_to_store().is_none()
            && self.waits_for(peers).is_none()
        {
            self.vote(run);
        }
    }

    /// The next message for a peer.
    pub fn take_control(&mut self, to: NodeId, peer: &mut Peer) -> Option<Control> {
        let first_time = |sent: &mut bool| !mem::replace(sent, true);
        if !peer.connected {
            return None;
        }
        if first_time(&mut peer.floor_sent) {
            return Some(Control::Floor(self.floor));
        }
        match self.phase {
            Phase::Running(run) => {
                first_time(&mut peer.progress.start_sent).then_some(Control::Start(run))
            }
            _ if self.parent == Some(to) => self.owed_to_parent.take(),
            Phase::Preparing(run) if self.is_child(to, peer) => {
                first_time(&mut peer.progress.prepare_sent).then_some(Control::Prepare(run))
            }
            _ => None,
        }
    }

    fn is_child(&self, id: NodeId, peer: &Peer) -> bool {
        peer.edge == Edge::Tree && self.parent != Some(id)
    }

    fn prepare(&mut self, peers: &mut [impl HasPeer], run: Run) {
        self.phase = Phase::Preparing(run);
        self.owed_to_parent = None;
        peers.iter_mut().for_each(|it| it.peer_mut().progress = Progress::NONE);
    }

    /// Every node notes an epoch before any grants in it, so any one survivor keeps fences growing.
    fn vote(&mut self, run: Run) {
        match run.epoch.next() {
            _ if self.id == ROOT => self.phase = Phase::Running(run),
            Some(next) if run.epoch >= self.floor => {
                self.floor = next;
                self.phase = Phase::Ready(run);
                self.owed_to_parent = Some(Control::Ready(run));
            }
            _ => self.abort(),
        }
    }
}
