//! The nodes of a cluster, and the change to them that is under way.

use alloc::string::String;
use alloc::vec::Vec;

use mutex_core::{Digest, NodeId};

use crate::quorum::Quorum;
use crate::text::Text;
use crate::{Epoch, MAX_ROSTER, Members, RosterChangeError};

/// Keeps a roster that is sent to a peer within [`MAX_OVERHEAD`](crate::MAX_OVERHEAD).
pub(crate) const MAX_ADDRESS_BYTES: usize = 6000;

/// One node's place in a [`Roster`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Seat {
    /// The node's id. That of a removed node may be given out again.
    pub id: NodeId,
    address: Text,
    /// Whether it counts towards a majority. A new node does once every member reaches it.
    pub votes: bool,
    /// The generation that added it, which tells it from an earlier node with its id or address.
    pub since: u64,
}

impl Seat {
    /// Where the driver finds the node. The cluster only compares it.
    pub fn address(&self) -> &str {
        &self.address
    }
}

/// A change for [`Cluster::change_roster`](crate::Cluster::change_roster).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum RosterChange {
    /// Gives the node at this address the lowest free id.
    Add(String),
    /// Removes the node at this address, running or not.
    Remove(String),
}

/// The nodes of a cluster. A driver stores it with the epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Roster {
    origin: Origin,
    /// The digest of the very first roster, which unlike `origin` outlasts a rebuild.
    lineage: u64,
    generation: u64,
    /// Lowest id first.
    seats: Vec<Seat>,
    /// The next change, and the open view from which it was introduced.
    pending: Option<(Epoch, Edit)>,
}

/// Tells clusters apart through all changes: the size and a digest of the first roster. The order is
/// arbitrary, but the same on every node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Origin {
    pub size: u16,
    pub digest: u64,
}

/// Orders the rosters of one cluster. Competing changes share a generation; only one makes the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Version {
    pub generation: u64,
    pub pending: Option<Epoch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Edit {
    Add(NodeId, Text),
    GiveVote(NodeId),
    Remove(NodeId),
}

impl Roster {
    /// The first roster of a cluster, with ids from 0. Every node must be given the same.
    pub fn new<'a>(addresses: impl IntoIterator<Item = &'a str>) -> Self {
        let seat = |(id, address)| Seat {
            id: NodeId(id),
            address: Text::from(address),
            votes: true,
            since: 0,
        };
        Self::of((0..=u16::MAX).zip(addresses).map(seat).collect(), 0)
    }

    fn of(seats: Vec<Seat>, salt: u64) -> Self {
        let mut digest = Digest::new();
        digest.add(salt);
        for seat in &seats {
            digest.add(seat.address.len() as u64);
            digest.add_bytes(seat.address.as_bytes());
        }
        let origin =
            Origin { size: seats.len().try_into().unwrap_or(u16::MAX), digest: digest.finish() };
        Self { origin, lineage: origin.digest, generation: 0, seats, pending: None }
    }

    /// The roster of a new cluster in which `survivor` is alone, or `None` if it has no seat here. The
    /// nodes of the old cluster are strangers to it. `nonce` is a fresh random number.
    pub fn rebuilt(&self, survivor: NodeId, nonce: u64) -> Option<Self> {
        let seat = Seat { votes: true, since: 0, ..self.seat(survivor)?.clone() };
        Some(Self { lineage: self.lineage, ..Self::of(alloc::vec![seat], nonce) })
    }

    /// Every node, lowest id first.
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    /// The node with this id.
    pub fn seat(&self, id: NodeId) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.id == id)
    }

    /// The node at this address.
    pub fn find(&self, address: &str) -> Option<&Seat> {
        self.seats.iter().find(|seat| seat.address() == address)
    }

    /// Every node's id.
    pub fn ids(&self) -> Members {
        self.seats.iter().map(|seat| seat.id).collect()
    }

    /// How many changes have been made since the first roster.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether both stem from one first roster, through any changes and rebuilds. A client should use only
    /// members for which this holds.
    pub fn is_related_to(&self, other: &Self) -> bool {
        self.lineage == other.lineage
    }

    /// Whether a change is being agreed.
    pub fn is_changing(&self) -> bool {
        self.pending.is_some()
    }

    /// Whether these nodes are enough for a view.
    pub fn has_majority(&self, nodes: Members) -> bool {
        self.quorum().is_met_by(nodes)
    }

    pub(crate) fn origin(&self) -> Origin {
        self.origin
    }

    /// The nodes of the first roster, unless one has been removed.
    pub(crate) fn founders(&self) -> Option<Members> {
        let founders = self.ids().filter(|id| self.seat(id).is_some_and(|seat| seat.since == 0));
        (founders.len() == usize::from(self.origin.size)).then_some(founders)
    }

    pub(crate) fn version(&self) -> Version {
        Version {
            generation: self.generation,
            pending: self.pending.as_ref().map(|(epoch, _)| *epoch),
        }
    }

    pub(crate) fn pending(&self) -> Option<&Edit> {
        self.pending.as_ref().map(|(_, edit)| edit)
    }

    pub(crate) fn quorum(&self) -> Quorum {
        self.quorum_with(self.pending())
    }

    /// The quorum while `edit` is pending.
    pub(crate) fn quorum_with(&self, edit: Option<&Edit>) -> Quorum {
        let old: Members =
            self.seats.iter().filter(|seat| seat.votes).map(|seat| seat.id).collect();
        let new = match edit {
            Some(Edit::GiveVote(node)) => old.with(*node),
            Some(Edit::Remove(node)) => old.without(*node),
            Some(Edit::Add(..)) | None => old,
        };
        Quorum { old, new }
    }

    pub(crate) fn edit_for(&self, change: &RosterChange) -> Result<Edit, RosterChangeError> {
        match change {
            RosterChange::Remove(address) => {
                Ok(Edit::Remove(self.find(address).ok_or(RosterChangeError::NotAMember)?.id))
            }
            RosterChange::Add(address) if self.find(address).is_some() => {
                Err(RosterChangeError::AlreadyAMember)
            }
            RosterChange::Add(address) => {
                let id = (Members::all(MAX_ROSTER) - self.ids())
                    .lowest()
                    .ok_or(RosterChangeError::Full)?;
                Ok(Edit::Add(id, Text::from(address.as_str())))
            }
        }
    }

    pub(crate) fn address_bytes(&self, edit: &Edit) -> usize {
        let added = if let Edit::Add(_, address) = edit { address.len() } else { 0 };
        self.seats.iter().map(|seat| seat.address.len()).sum::<usize>() + added
    }

    pub(crate) fn with_pending(&self, introduced_in: Epoch, edit: Edit) -> Self {
        Self { pending: Some((introduced_in, edit)), ..self.clone() }
    }

    /// The next generation, as the change that is being agreed would make it.
    #[must_use]
    pub fn successor(&self) -> Self {
        let (generation, mut seats) = (self.generation.saturating_add(1), self.seats.clone());
        match self.pending().cloned() {
            Some(Edit::Add(id, address)) => {
                seats.push(Seat { id, address, votes: false, since: generation })
            }
            Some(Edit::GiveVote(id)) => {
                seats.iter_mut().for_each(|seat| seat.votes |= seat.id == id)
            }
            Some(Edit::Remove(id)) => seats.retain(|seat| seat.id != id),
            None => {}
        }
        seats.sort_unstable_by_key(|seat| seat.id);
        Self { generation, seats, pending: None, ..*self }
    }

    /// Whether it is one that a cluster could have made. One that was decoded need not be.
    pub(crate) fn is_sound(&self) -> bool {
        let is_edit_sound = match self.pending() {
            Some(Edit::Add(id, _)) => id.0 < MAX_ROSTER && self.seat(*id).is_none(),
            Some(Edit::GiveVote(id) | Edit::Remove(id)) => self.seat(*id).is_some(),
            None => true,
        };
        is_edit_sound && self.ids().len() == self.seats.len() && self.has_majority(self.ids())
    }
}
