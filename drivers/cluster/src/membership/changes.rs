//! Changing the roster while running.
//!
//! The lowest member of an open view *introduces* a change with the very next view. While it is pending,
//! views and leases need a majority of the old roster and of the new. If that view opens, the change is
//! decided, and a little over a lease later it makes the next generation. If another view comes between,
//! a competing change may exist, and the latest one is introduced again from a later open view.

use core::ops::RangeInclusive;

use mutex_core::NodeId;

use super::message::{Content, Proposal};
use super::{Effect, Membership};
use crate::roster::{Edit, MAX_ADDRESS_BYTES, Version};
use crate::{Members, Note, Roster, RosterChange, RosterChangeError, Time};

/// Longer than any lease that the old roster alone supports, and than leaving out a removed member takes.
const PENDING_TENTHS: u32 = 12;
/// How long a node asks for a change, and how long the proposer remembers being asked.
const REQUEST_TENTHS: (u32, u32) = (20, 3);

#[derive(Clone, Debug, Default)]
pub(super) struct Changes {
    /// The sizes of view that the algorithm can run in. `None` if the driver does not store rosters.
    view_sizes: Option<RangeInclusive<u16>>,
    /// What this node's user has asked for, and what a peer's has, and until when.
    requests: [Option<(RosterChange, Time)>; 2],
    /// When the pending change takes effect, if it is known to be decided.
    decided: Option<Time>,
    is_removed: bool,
}

impl Changes {
    pub fn new(view_sizes: Option<RangeInclusive<u16>>) -> Self {
        Self { view_sizes, ..Self::default() }
    }

    pub fn is_removed(&self) -> bool {
        self.is_removed
    }

    pub fn own_request(&self, now: Time) -> Option<&RosterChange> {
        self.requests[0].as_ref().filter(|(_, until)| now < *until).map(|(change, _)| change)
    }

    pub fn view_sizes(&self) -> Option<(u16, u16)> {
        self.view_sizes.clone().map(RangeInclusive::into_inner)
    }

    pub fn can_run(&self, members: Members) -> bool {
        self.view_sizes.as_ref().is_none_or(|sizes| sizes.contains(&(members.len() as u16)))
    }
}

impl Membership {
    pub fn request_change(&mut self, change: RosterChange) -> Result<(), RosterChangeError> {
        self.changes.requests[0] = None;
        self.changes.view_sizes.as_ref().ok_or(RosterChangeError::Fixed)?;
        let edit = self.roster.edit_for(&change)?;
        self.obstacle().map_or(Ok(()), |obstacle| Err(RosterChangeError::NotReady(obstacle)))?;
        self.check_edit(&edit, self.policy.best().unwrap_or_default())?;
        self.changes.requests[0] = Some((change, self.now + self.config.tenths(REQUEST_TENTHS.0)));
        self.review();
        Ok(())
    }

    /// Takes a request from a peer, which made it of the roster that it had then.
    pub(super) fn hear_request(&mut self, change: &RosterChange, of: Version) {
        if of == self.roster.version() {
            let until = self.now + self.config.tenths(REQUEST_TENTHS.1);
            self.changes.requests[1] = Some((change.clone(), until));
        }
    }

    fn check_edit(&self, edit: &Edit, live: Members) -> Result<(), RosterChangeError> {
        let all_can_run = |size: &u16| {
            live.iter()
                .filter_map(|node| self.peers.state(node))
                .all(|s| s.view_sizes.is_some_and(|(least, most)| (least..=most).contains(size)))
        };
        let quorum = self.roster.quorum_with(Some(edit));
        if !quorum.is_met_by(live) {
            return Err(RosterChangeError::NoMajority {
                live: live & quorum.new,
                voters: quorum.new,
            });
        }
        let largest = self.roster.seats().len() + usize::from(matches!(edit, Edit::Add(..)));
        let needed = [quorum.new.len() as u16 / 2 + 1, largest as u16];
        if let Some(size) = needed.into_iter().find(|size| !all_can_run(size)) {
            return Err(RosterChangeError::Algorithm { size });
        }
        if self.roster.address_bytes(edit) > MAX_ADDRESS_BYTES {
            return Err(RosterChangeError::TooLong);
        }
        self.check_founders(edit, live)
    }

    /// The change to introduce next, and the members of the view that does so.
    fn next_edit(&self, members: Members) -> Option<(Edit, Members)> {
        if let Some(edit) = self.roster.pending() {
            return self.changes.decided.is_none().then(|| (edit.clone(), members));
        }
        let requests =
            self.changes.requests.iter().flatten().filter(|(_, until)| self.now < *until);
        let requested =
            requests.filter_map(|(change, _)| Some((self.roster.edit_for(change).ok()?, members)));
        // A vote for a node that cannot be reached would only make the majority harder to find.
        let newcomers =
            (self.ids - self.quorum.voters()).filter(|node| self.can_join(node, members));
        let votes = newcomers.iter().map(|node| (Edit::GiveVote(node), members.with(node)));
        requested.chain(votes).find(|(edit, members)| self.check_edit(edit, *members).is_ok())
    }

    fn can_join(&self, node: NodeId, members: Members) -> bool {
        let reaches_it =
            |member| self.peers.state(member).is_some_and(|s| s.reaches.contains(node));
        self.peers.state(node).is_some_and(|s| s.is_available && s.reaches.includes(members))
            && members.iter().all(reaches_it)
            && !(self.policy.sick().all() | self.policy.twins()).contains(node)
    }

    /// Introduces a change if there is one to make. Only an open view's lowest member does, so that no
    /// two changes bear the same version.
    pub(super) fn introduce_change(&mut self) -> Option<()> {
        let view = self.open_view().filter(|view| view.members.lowest() == Some(self.config.id))?;
        if self.policy.best() != Some(view.members)
            || self.roster.version().pending >= Some(view.epoch)
        {
            return None;
        }
        let (edit, members) = self.next_edit(view.members)?;
        let draft = self.draft(members, true).ok()?;
        self.adopt(self.roster.with_pending(view.epoch, edit));
        self.promise(Proposal { roster: self.roster.version(), introduces_change: true, ..draft });
        Some(())
    }

    /// Whether the rules on rosters let this node promise `proposal`.
    pub(super) fn fits_roster(&self, proposal: &Proposal) -> bool {
        let is_next_view = Some(self.promises.epoch()) <= proposal.roster.pending;
        proposal.roster == self.roster.version()
            && (is_next_view || !proposal.introduces_change)
            && self.quorum.is_met_by(proposal.members)
            && self.changes.can_run(proposal.members)
    }

    /// The view that introduced this version has opened.
    pub(super) fn on_decided(&mut self, version: Version) {
        if version == self.roster.version() {
            self.changes.decided = Some(self.now + self.config.tenths(PENDING_TENTHS));
        }
    }

    /// Makes a decided change once it is due.
    pub(super) fn complete_change(&mut self) {
        let Some(due) = self.changes.decided.filter(|&due| due <= self.now) else { return };
        if self.roster.pending() != Some(&Edit::Remove(self.config.id)) {
            self.adopt(self.roster.successor());
        } else if due + self.config.lease <= self.now {
            // This node leaves that to the others, which may need its vote until then. They must have
            // restarted and forgotten, so the change is to be introduced again.
            self.changes.decided = None;
        }
    }

    /// The roster to show to peers. A removed node stops on seeing it, so it must be stored first.
    pub(super) fn shown_roster(&self) -> Option<&Roster> {
        let is_stored = self.promises.stored_roster() == self.roster.version();
        (is_stored || self.roster.is_changing()).then_some(&self.roster)
    }

    /// Sends the roster to a peer that is not known to have it.
    pub(super) fn share_roster(&mut self, peer: NodeId) {
        let theirs = self.peers.state(peer).map(|state| state.roster).unwrap_or_default();
        if let Some(roster) = self.shown_roster().filter(|roster| roster.version() > theirs) {
            self.send(peer, Content::Roster(roster.clone().into()));
        }
    }

    pub(super) fn on_roster(&mut self, roster: &Roster) {
        let is_later =
            roster.origin() == self.roster.origin() && roster.version() > self.roster.version();
        if !is_later || !roster.is_sound() || self.changes.view_sizes.is_none() {
            return;
        }
        if roster.seat(self.config.id).map(|seat| seat.since) == Some(self.since) {
            self.adopt(roster.clone());
        } else if !core::mem::replace(&mut self.changes.is_removed, true) {
            // It keeps its old roster, or at its next start it could take another node's seat for its own.
            self.effects.push_back(Effect::Note(Note::Removed));
            self.end_lease();
        }
    }

    fn adopt(&mut self, roster: Roster) {
        for seat in self.roster.seats() {
            if roster.seat(seat.id).is_none_or(|next| next.since != seat.since) {
                self.peers.forget(seat.id);
                self.health.forget(seat.id);
                self.lease.forget(seat.id);
            }
        }
        if roster.generation() != self.roster.generation() {
            self.effects.push_back(Effect::Note(Note::RosterChanged));
            self.changes.requests[0].take_if(|(change, _)| roster.edit_for(change).is_err());
        }
        (self.changes.requests[1], self.changes.decided) = (None, None);
        (self.ids, self.quorum, self.roster) = (roster.ids(), roster.quorum(), roster);
        self.lease.set_quorum(self.quorum);
        self.reconsider();
    }
}
