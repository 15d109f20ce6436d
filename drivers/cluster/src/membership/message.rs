//! The messages that keep leases running and agree on views.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::{Flaw, NodeId};

use super::health::HealthReport;
use super::other_rosters::{OtherRoster, Standing};
use crate::ids::Fences;
use crate::roster::Version;
use crate::{Config, Epoch, Incarnation, Members, Roster, RosterChange, Time, View};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Message {
    /// The generation of the roster that added the sender.
    pub since: u64,
    /// The last view without the receiver in which the sender could grant.
    pub missed: Epoch,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Content {
    Heartbeat(Box<Heartbeat>),
    Ack(Ack),
    Propose(Proposal),
    /// `wait` is how long a node outside the view may still rely on the sender's acknowledgements.
    Promise {
        ballot: Ballot,
        wait: Duration,
    },
    Open(Ballot),
    Goodbye(Incarnation),
    Roster(Box<Roster>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Heartbeat {
    pub standing: Standing,
    /// On the sender's clock.
    pub sent: Time,
    pub state: NodeState,
    /// The nodes that the sender reaches and the receiver does not: none in a healthy cluster.
    pub relayed: Vec<(NodeId, NodeState)>,
    pub contacts: Vec<Contact>,
    /// One that the sender has met itself.
    pub other_roster: Option<OtherRoster>,
    pub request: Option<RosterChange>,
}

/// The process that answers the sender under an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Contact {
    pub node: NodeId,
    pub incarnation: Incarnation,
    /// Another process with that id, which had already started when this one last answered.
    pub ran_after: Option<Incarnation>,
}

/// The answer to every heartbeat. Only with `excluded` does it support a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Ack {
    pub from: Incarnation,
    pub to: Incarnation,
    pub sent: Time,
    pub promised: Epoch,
    pub roster: Version,
    /// For a member of the sender's view: the highest epoch the sender has promised without it.
    pub excluded: Option<Epoch>,
}

/// What a node says of itself, from which every node works out who should propose what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct NodeState {
    pub incarnation: Incarnation,
    /// Counts the node's rounds of heartbeats.
    pub version: u64,
    /// In milliseconds since 1970.
    pub wall_clock: Option<u64>,
    /// Whether it would promise a view, and soon.
    pub is_available: bool,
    /// Itself, and the peers that answer its heartbeats.
    pub reaches: Members,
    pub promised: Epoch,
    pub roster: Version,
    /// Of the view it last promised; none if it has promised none in this run.
    pub members: Members,
    pub phase: Phase,
    /// Whether its locks need a new view.
    pub wants_view: bool,
    /// Whether that is because one of them has used all the fences of this one.
    pub is_out_of_fences: bool,
    pub has_lease: bool,
    pub holds_locks: bool,
    /// The smallest and the largest view that its algorithm can run in, if the roster can change.
    pub view_sizes: Option<(u16, u16)>,
    /// Whether it would ask a member for the roster if it lost its disk.
    pub joins: bool,
    pub health: HealthReport,
    /// The ids that it knows to be in use twice.
    pub twins: Members,
}

impl NodeState {
    /// Whether they differ in more than what changes with every heartbeat.
    pub fn differs_from(&self, other: &Self) -> bool {
        *self != Self { version: self.version, wall_clock: self.wall_clock, ..*other }
    }
}

/// How far a node is with its last promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Phase {
    /// It has made none in this run.
    Outside,
    Storing,
    Answered,
    Open,
}

/// Names a proposal. Two may have one epoch, but a node promises only one, so at most one opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Ballot {
    pub epoch: Epoch,
    pub proposer: NodeId,
    pub incarnation: Incarnation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Proposal {
    pub ballot: Ballot,
    /// The view has the fences of the epochs from this one to its own.
    pub first_epoch: Epoch,
    pub members: Members,
    pub home: NodeId,
    /// One for each member, lowest id first.
    pub incarnations: Vec<Incarnation>,
    /// To be promised even by members that would prefer another view.
    pub is_forced: bool,
    pub roster: Version,
    /// Whether the roster's pending change is new with this view.
    pub introduces_change: bool,
}

impl Proposal {
    pub fn view(&self) -> View {
        View { epoch: self.ballot.epoch, members: self.members, home: self.home }
    }

    pub fn fences(&self) -> Fences {
        Fences::of(self.first_epoch, self.ballot.epoch)
    }

    pub fn processes(&self) -> impl Iterator<Item = (NodeId, Incarnation)> {
        self.members.iter().zip(self.incarnations.iter().copied())
    }

    pub fn includes(&self, node: NodeId, incarnation: Incarnation) -> bool {
        self.processes().any(|member| member == (node, incarnation))
    }

    fn check(&self, from: NodeId, config: &Config) -> Result<(), Flaw> {
        check_epoch(self.ballot.epoch)?;
        Flaw::out_of_range_if(self.first_epoch > self.ballot.epoch, "first epoch")?;
        let size = self.members.len();
        Flaw::out_of_range_if(
            !Members::all(config.roster_size).includes(self.members),
            "list of members",
        )?;
        Flaw::out_of_range_if(self.incarnations.len() != size, "list of incarnations")?;
        Flaw::out_of_range_if(!self.members.contains(self.home), "home")?;
        let is_own = self.ballot.proposer == from && self.includes(from, self.ballot.incarnation);
        Flaw::impossible_if(!is_own, "it proposes another node's view")
    }
}

impl Message {
    pub fn kind(&self) -> &'static str {
        match self.content {
            Content::Heartbeat(_) => "heartbeat",
            Content::Ack(_) => "heartbeat-ack",
            Content::Propose(_) => "propose",
            Content::Promise { .. } => "promise",
            Content::Open(_) => "open",
            Content::Goodbye(_) => "goodbye",
            Content::Roster(_) => "roster",
        }
    }

    pub fn approximate_size(&self) -> usize {
        match &self.content {
            Content::Heartbeat(beat) => 80 + 40 * beat.relayed.len() + 12 * beat.contacts.len(),
            Content::Propose(proposal) => 10 * proposal.incarnations.len(),
            _ => 16,
        }
    }

    /// Refuses what no correct peer sends, whatever the receiver's state.
    pub fn check(&self, from: NodeId, config: &Config) -> Result<(), Flaw> {
        check_epoch(self.missed)?;
        match &self.content {
            Content::Heartbeat(heartbeat) => heartbeat.check(config),
            Content::Ack(ack) => check_epoch(ack.promised),
            Content::Propose(proposal) => proposal.check(from, config),
            Content::Promise { wait, .. } => Flaw::out_of_range_if(*wait > config.lease, "wait"),
            Content::Open(_) | Content::Goodbye(_) | Content::Roster(_) => Ok(()),
        }
    }
}

impl Heartbeat {
    fn check(&self, config: &Config) -> Result<(), Flaw> {
        check_epoch(self.state.promised)?;
        for (node, state) in &self.relayed {
            Flaw::out_of_range_if(
                node.0 >= config.roster_size || *node == config.id,
                "relayed node",
            )?;
            check_epoch(state.promised)?;
        }
        let is_in_roster = |contact: &Contact| contact.node.0 < config.roster_size;
        Flaw::out_of_range_if(!self.contacts.iter().all(is_in_roster), "contact")
    }
}

fn check_epoch(epoch: Epoch) -> Result<(), Flaw> {
    Flaw::out_of_range_if(epoch > Epoch::MAX, "epoch")
}
