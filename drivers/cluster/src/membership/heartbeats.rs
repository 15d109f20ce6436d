//! Heartbeats and their answers: they renew leases, spread each node's state, and show faults.

use alloc::boxed::Box;

use mutex_core::{Flaw, NodeId};

use super::message::{Ack, Content, Heartbeat, NodeState, Phase};
use super::peers::Answer;
use super::{Effect, Membership};
use crate::links::Urgency;
use crate::{Epoch, Error, Incarnation, Members, Note, Time};

/// A node whose disk has been silent for this long is in no view, even if no majority remains.
const HUNG_DISK_TENTHS: u32 = 20;

impl Membership {
    /// Publishes this node's state. Its own policy reads the same state as everyone else's does.
    pub(super) fn beat(&mut self) {
        for peer in self.peers.expire(self.now).iter() {
            self.effects.push_back(Effect::Note(Note::Suspected(peer)));
            self.link_failed(peer, true);
        }
        let writing_since = self.promises.storing_since();
        let hangs_at = |since| since + self.config.tenths(HUNG_DISK_TENTHS);
        let is_hung = writing_since.is_some_and(|since| hangs_at(since) <= self.now);
        self.beats += 1;
        let state = NodeState {
            incarnation: self.incarnation,
            version: self.beats,
            wall_clock: self.wall_clock_millis(),
            is_available: self.takes_part() && !is_hung && !self.promises.has_failed(),
            reaches: self.peers.reaches(),
            promised: self.promises.epoch(),
            roster: self.roster.version(),
            members: self.promises.members(),
            phase: self.promises.phase(),
            wants_view: self.view_wanted.is_some(),
            is_out_of_fences: self.view_wanted == Some(Urgency::ForFences),
            has_lease: self.lease.until().is_some(),
            view_sizes: self.changes.view_sizes(),
            joins: self.joins,
            holds_locks: self.now < self.holder_until,
            health: self.health.report(self.now, writing_since, self.peers.find_slow(self.now)),
            twins: self.peers.twins(self.now),
        };
        self.peers.record(self.now, self.config.id, state);
        self.others().iter().for_each(|peer| self.send_heartbeat(peer));
        self.count_ack(self.config.id, self.now, Epoch::ZERO);
        self.probed = Members::NONE;
        self.next_beat = self.now + self.config.tenths(1);
        if self.now < self.quiet_until {
            self.next_beat = self.next_beat.min(self.quiet_until);
        }
    }

    fn send_heartbeat(&mut self, to: NodeId) {
        let Some(&state) = self.peers.state(self.config.id) else { return };
        let heartbeat = Heartbeat {
            standing: self.standing(),
            sent: self.now,
            state,
            relayed: self.peers.relay_to(to),
            contacts: self.peers.contacts(),
            other_roster: self.other_rosters.met(self.now),
            request: self.changes.own_request(self.now).cloned(),
        };
        self.share_roster(to);
        self.send(to, Content::Heartbeat(Box::new(heartbeat)));
    }

    /// Sends `peer` a heartbeat now, so that it soon sees whether anything was lost.
    pub fn link_lost(&mut self, peer: NodeId) {
        if self.others().contains(peer) {
            self.link_failed(peer, false);
            if !self.probed.contains(peer) {
                self.probed = self.probed.with(peer);
                self.send_heartbeat(peer);
            }
        }
    }

    /// Messages about locks from `peer` are missing.
    pub fn messages_lost(&mut self, peer: NodeId) {
        self.link_failed(peer, true);
    }

    /// A fault is a strike if it ends a view, or comes while one is being agreed.
    fn link_failed(&mut self, peer: NodeId, ends_view: bool) {
        let is_agreeing = self.promises.phase() != Phase::Open;
        if self.promises.members().contains(peer) && (ends_view || is_agreeing) {
            self.health.strike(self.now, peer, self.promises.epoch());
        } else {
            self.health.trouble(self.now, peer);
        }
    }

    pub(super) fn on_heartbeat(
        &mut self,
        from: NodeId,
        heartbeat: &Heartbeat,
    ) -> Result<(), Error> {
        let state = &heartbeat.state;
        let follows_a_gap = self.peers.state(from).is_some_and(|last| {
            last.incarnation == state.incarnation && state.version.saturating_sub(last.version) > 1
        });
        if follows_a_gap {
            self.link_failed(from, false);
        }
        if self.peers.heard(self.now, from, heartbeat)? {
            // In another generation of the roster, an id may be another node's.
            let has_same_ids = state.roster.generation == self.roster.generation();
            for &contact in heartbeat.contacts.iter().filter(|_| has_same_ids) {
                self.peers.compare(self.now, self.incarnation, contact);
            }
            heartbeat.other_roster.into_iter().for_each(|other| self.hear_of(other));
            heartbeat.request.iter().for_each(|change| self.hear_request(change, state.roster));
        }
        self.highest = self.highest.max(state.promised);
        let to = state.incarnation;
        let excluded = self.promises.excluded(from, to).filter(|_| self.supports(from, state));
        if excluded.is_some() {
            self.given_acks.give(self.now, from, to);
        }
        let (promised, roster) = (self.promises.epoch(), self.roster.version());
        let ack =
            Ack { from: self.incarnation, to, sent: heartbeat.sent, promised, roster, excluded };
        self.send(from, Content::Ack(ack));
        Ok(())
    }

    /// Whether to renew a member's lease. Declining is always safe, and a view without the member
    /// opens one lease after the last renewal. So they stop as soon as such a view is in prospect.
    fn supports(&self, member: NodeId, state: &NodeState) -> bool {
        let may_hang = state.phase == Phase::Storing && self.policy.can_spare(member, self.quorum);
        let is_unwanted = self.policy.does_without(self.now, member, self.quorum);
        !(may_hang || is_unwanted || self.is_in_conflict() || self.policy.twins().contains(member))
    }

    pub(super) fn on_ack(&mut self, from: NodeId, ack: Ack) -> Result<(), Flaw> {
        if ack.to != self.incarnation {
            return Ok(());
        }
        Flaw::impossible_if(ack.sent > self.now, "it answers a heartbeat that was not sent")?;
        self.highest = self.highest.max(ack.promised);
        self.promises.learn(self.now, from, &ack, &self.roster);
        match self.peers.answered(self.now, from, ack.from, ack.sent) {
            Answer::Reached => self.effects.push_back(Effect::Note(Note::Reached(from))),
            Answer::Restarted => self.link_failed(from, true),
            Answer::NothingNew => {}
        }
        if let Some(excluded) = ack.excluded {
            self.count_ack(from, ack.sent, excluded);
        }
        Ok(())
    }

    fn count_ack(&mut self, by: NodeId, sent: Time, excluded: Epoch) {
        if self.takes_part()
            && !self.policy.twins().contains(by)
            && let Some(until) = self.lease.count(self.now, by, sent, excluded)
        {
            self.effects.push_back(Effect::Lease(until));
            self.note_absences();
        }
    }

    pub(super) fn on_goodbye(&mut self, from: NodeId, incarnation: Incarnation) {
        self.given_acks.forget(from, incarnation);
        if self.peers.departed(from, incarnation) {
            self.effects.push_back(Effect::Note(Note::Departed(from)));
            if self.is_member(from, incarnation) {
                self.policy.hurry();
            }
        }
    }
}
