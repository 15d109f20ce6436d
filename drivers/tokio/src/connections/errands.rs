//! What a client may open a connection for, and what a member answers.

use mutex_cluster::{Holder, Incarnation, Name, Roster, RosterChange, RosterChangeError, View};
use mutex_core::NodeId;
use serde::{Deserialize, Serialize};

use std::time::Duration;

use crate::error::Refusal;

/// Each is answered with an [`Introduction`] first.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Errand {
    /// Calls and replies follow, for as long as the connection lasts.
    Session,
    /// A [`Report`] follows, and then lists of [`LockPart`]s, the last one empty.
    Report,
    /// A [`ChangeOutcome`] follows.
    ChangeRoster { cluster_name: String, change: RosterChange },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Introduction {
    pub cluster_name: String,
    pub id: NodeId,
    pub lease: Duration,
    pub roster: Roster,
    /// The member's own, and those that it is linked to.
    pub processes: Vec<(NodeId, Incarnation)>,
    pub verdict: Result<(), Refusal>,
}

impl Introduction {
    /// Whether two members, asked at about the same time, are in different clusters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let has_majority =
            |it: &Self| it.roster.has_majority(it.processes.iter().map(|&(id, _)| id).collect());
        // Two rosters can read the same, where names resolve differently. Majorities of one cluster overlap.
        let overlap = self.processes.iter().any(|process| other.processes.contains(process));
        !self.roster.is_related_to(&other.roster)
            || has_majority(self) && has_majority(other) && !overlap
    }
}

/// What a member says of itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    pub view: Option<View>,
    /// Why it is not ready.
    pub problem: Option<String>,
    pub clients: u64,
}

/// One hold on a member, or the waiters there.
#[derive(Serialize, Deserialize)]
pub(crate) struct LockPart {
    pub name: Name,
    pub holder: Option<Holder>,
    pub waiters: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ChangeOutcome {
    Changed(Roster),
    Refused(RosterChangeError),
    NotPermitted,
    /// It may still be made.
    Unknown,
}
