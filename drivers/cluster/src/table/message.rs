//! What the lock tables of a view send each other.

use alloc::boxed::Box;

use mutex_core::NodeId;

use super::record::ShareRecord;
use crate::{Epoch, Holder, Members, Mode, Name, Refusal};

/// A message of one lock's state machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct LockMessage<M> {
    pub name: Name,
    /// No grant of this lock that the sender knows of in this epoch had a higher count.
    pub grants: u32,
    /// The sender's copy, if the lock has had shared holds or permits.
    pub shares: Option<Box<ShareRecord>>,
    /// With a try's request. An answer is due, unless the receiver answers the request itself at once.
    pub probe: Option<Probe>,
    pub message: M,
}

/// How holds and waits are carried into a view. Each member tells every other, one lock to a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum HoldReport {
    /// The sender holds this lock from an earlier view, with this much in all.
    Holding { name: Name, mode: Mode },
    /// The sender has waited for this lock ever since it promised that epoch.
    Waiting { name: Name, since: Epoch },
    /// The sender has named all its holds and waits.
    Reported,
    /// An exclusive hold or a wait that the sender reported has ended.
    Released(Name),
    /// An exclusive hold that the sender reported is now shared.
    Downgraded(Name),
    /// The sender tries for this lock, so a further view would not drop it.
    Trying(Name),
}

/// A question or an answer about one lock, which goes beside the algorithm's messages.
///
/// An `id` is taken from the asker's count of tickets, so it also tells which requests came before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Inquiry {
    Share(ShareMessage),
    Probe(ProbeMessage),
    Watch(WatchMessage),
    Check(CheckMessage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum ShareMessage {
    /// Give up what you do not use, and say what you do. If the sender waits for the rest, `waits_at`
    /// is the version of its record.
    Reclaim { id: u64, waits_at: Option<u32> },
    /// All that the sender holds: the answer to that `Reclaim`, or with no `id`, a later change. What
    /// it holds `for_clients` may have been released already.
    InUse { id: Option<u64>, mode: Option<Mode>, for_clients: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum ProbeMessage {
    /// Does anything on your node stand in the way?
    Probe(Probe, Path),
    /// Yes, on the node `at`.
    Obstacle { probe: Probe, path: Path, at: NodeId, why: Refusal },
    /// No, but these nodes may know more.
    Clear { id: u64, path: Path, leads: Members },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Probe {
    pub id: u64,
    pub mode: Mode,
    /// How often it may still be passed on.
    pub passes_left: u8,
}

/// Where a probe began. Its answer goes back the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Path {
    pub asker: NodeId,
    pub first_asked: NodeId,
}

impl ProbeMessage {
    /// Whether every node that it names is one of these.
    pub fn is_within(&self, members: Members) -> bool {
        let (Self::Probe(_, path) | Self::Obstacle { path, .. } | Self::Clear { path, .. }) = self;
        let at = if let Self::Obstacle { at, .. } = self { *at } else { path.first_asked };
        let nodes = [path.first_asked, at];
        members.contains(path.asker)
            && nodes.into_iter().all(|node| members.without(path.asker).contains(node))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum CheckMessage {
    /// What on your node is sure to have stood in the way of this mode, at some moment from now on?
    Check { id: u64, mode: Mode },
    /// This much.
    Found { id: u64, finding: Finding },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Finding {
    /// Of the obstacles that are sure.
    pub weight: u32,
    /// Whether there are others, whose clients did not answer.
    pub is_partial: bool,
}

/// Here the `id` is the number of the asking ticket.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum WatchMessage {
    /// List your holds, and if the sender subscribes, say when they next change.
    List {
        id: u64,
        subscribes: bool,
    },
    /// One hold of the list.
    Holder {
        id: u64,
        holder: Box<Holder>,
    },
    /// The list is complete.
    Listed {
        id: u64,
    },
    /// The list is out of date, and the subscription is over.
    Changed {
        id: u64,
    },
    Unsubscribe {
        id: u64,
    },
    /// Revoke the hold with this ticket of yours.
    Revoke {
        ticket: u64,
    },
    /// Give no later hold the fence of a present one.
    RetireFence,
}

impl<M: mutex_core::Message> LockMessage<M> {
    pub fn kind(&self) -> &'static str {
        self.message.kind()
    }
}

impl HoldReport {
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Holding { name, .. } | Self::Waiting { name, .. } => Some(name),
            Self::Released(name) | Self::Downgraded(name) | Self::Trying(name) => Some(name),
            Self::Reported => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Holding { .. } => "holding",
            Self::Waiting { .. } => "waiting",
            Self::Reported => "reported",
            Self::Released(_) => "released",
            Self::Downgraded(_) => "downgraded",
            Self::Trying(_) => "trying",
        }
    }
}

impl Inquiry {
    pub fn label_len(&self) -> usize {
        match self {
            Self::Watch(WatchMessage::Holder { holder, .. }) => holder.label.as_str().len(),
            _ => 0,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Share(ShareMessage::Reclaim { .. }) => "reclaim",
            Self::Share(ShareMessage::InUse { .. }) => "in-use",
            Self::Probe(ProbeMessage::Probe(..)) => "probe",
            Self::Probe(ProbeMessage::Obstacle { .. }) => "obstacle",
            Self::Probe(ProbeMessage::Clear { .. }) => "clear",
            Self::Check(CheckMessage::Check { .. }) => "check",
            Self::Check(CheckMessage::Found { .. }) => "found",
            Self::Watch(WatchMessage::List { .. }) => "list",
            Self::Watch(WatchMessage::Holder { .. }) => "holder",
            Self::Watch(WatchMessage::Listed { .. }) => "listed",
            Self::Watch(WatchMessage::Changed { .. }) => "changed",
            Self::Watch(WatchMessage::Unsubscribe { .. }) => "unsubscribe",
            Self::Watch(WatchMessage::Revoke { .. }) => "revoke",
            Self::Watch(WatchMessage::RetireFence) => "retire-fence",
        }
    }
}
