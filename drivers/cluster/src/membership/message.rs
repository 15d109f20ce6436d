//! The messages that keep leases running and agree on views.

use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::{Flaw, NodeId};

use crate::{Config, Epoch, Incarnation, Members, Terms, Time, View};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Message {
    Heartbeat(Heartbeat),
    Ack(Ack),
    Propose(Proposal),
    /// `wait` is how long a node outside the view may still rely on the sender's acknowledgements.
    Promise {
        ballot: Ballot,
        wait: Duration,
    },
    Open(Ballot),
    Goodbye(Incarnation),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Heartbeat {
    pub terms: Terms,
    /// On the sender's clock.
    pub sent: Time,
    pub status: Status,
    /// The nodes that the sender reaches and the receiver does not: none in a healthy cluster.
    pub relayed: Vec<(NodeId, Status)>,
}

/// The answer to every heartbeat. Only with `excluded` does it support a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Ack {
    pub from: Incarnation,
    pub to: Incarnation,
    pub sent: Time,
    pub promised: Epoch,
    /// For a member of the sender's view: the highest epoch the sender has promised without it.
    pub excluded: Option<Epoch>,
}

/// What a node says of itself, from which every node works out who should propose what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Status {
    pub incarnation: Incarnation,
    pub version: u64,
    /// Whether it would promise a view, and soon.
    pub is_available: bool,
    /// Itself, and the peers that answer its heartbeats.
    pub reaches: Members,
    pub promised: Epoch,
    /// Of the view it last promised; none if it has promised none in this run.
    pub members: Members,
    pub stage: Stage,
    /// Whether its locks need a new view.
    pub wants_renewal: bool,
    pub holds_locks: bool,
}

/// How far a node is with its last promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Stage {
    /// It has made none in this run.
    Outside,
    Storing,
    Answered,
    Open,
}

/// Names a proposal. The epoch alone would do, but for a proposer that loses its stored epoch before
/// anyone hears of it, and then uses it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Ballot {
    pub epoch: Epoch,
    pub proposer: Incarnation,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Proposal {
    pub ballot: Ballot,
    pub members: Members,
    /// One for each member, lowest id first.
    pub incarnations: Vec<Incarnation>,
    /// To be promised even by members that would prefer another view.
    pub is_forced: bool,
}

impl Proposal {
    pub fn view(&self) -> View {
        View { epoch: self.ballot.epoch, members: self.members }
    }

    pub fn includes(&self, node: NodeId, incarnation: Incarnation) -> bool {
        self.members.contains(node)
            && self.incarnations[self.members.rank(node).index()] == incarnation
    }

    fn check(&self, from: NodeId, config: &Config) -> Result<(), Flaw> {
        check_epoch(self.ballot.epoch)?;
        let size = self.members.len();
        Flaw::out_of_range_if(!config.roster().includes(self.members), "list of members")?;
        Flaw::out_of_range_if(self.incarnations.len() != size, "list of incarnations")?;
        Flaw::impossible_if(size < config.majority(), "it proposes less than a majority")?;
        let is_own = self.ballot.epoch.proposer(config.roster_size) == from
            && self.includes(from, self.ballot.proposer);
        Flaw::impossible_if(!is_own, "it proposes another node's view")
    }
}

impl Message {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Heartbeat(_) => "heartbeat",
            Self::Ack(_) => "heartbeat-ack",
            Self::Propose(_) => "propose",
            Self::Promise { .. } => "promise",
            Self::Open(_) => "open",
            Self::Goodbye(_) => "goodbye",
        }
    }

    /// Refuses what no correct peer sends, whatever the receiver's state.
    pub fn check(&self, from: NodeId, config: &Config) -> Result<(), Flaw> {
        match self {
            Self::Heartbeat(Heartbeat { status, relayed, .. }) => {
                check_epoch(status.promised)?;
                relayed.iter().try_for_each(|(node, status)| {
                    Flaw::out_of_range_if(!config.peers().contains(*node), "relayed node")?;
                    check_epoch(status.promised)
                })
            }
            Self::Ack(ack) => check_epoch(ack.promised),
            Self::Propose(proposal) => proposal.check(from, config),
            Self::Promise { wait, .. } => Flaw::out_of_range_if(*wait > config.lease, "wait"),
            Self::Open(_) | Self::Goodbye(_) => Ok(()),
        }
    }
}

fn check_epoch(epoch: Epoch) -> Result<(), Flaw> {
    Flaw::out_of_range_if(epoch > Epoch::MAX, "epoch")
}
