//! Agreeing on a view: propose, promise, open.

use core::time::Duration;

use mutex_core::NodeId;

use super::message::{Ballot, Message, Proposal};
use super::promises::Tally;
use super::{Effect, Membership};
use crate::{Epoch, Error, Members, Time};

impl Membership {
    /// Does whatever the last input has made possible, and works out when to look again.
    pub(super) fn review(&mut self) {
        if let Some(tally) = self.tally.take_if(|t| t.opens_at().is_some_and(|at| at <= self.now)) {
            self.send_to_all(self.promises.members(), &Message::Open(tally.ballot));
            self.on_open(tally.ballot);
        }
        if self.peers.take_news() {
            self.policy.reconsider(self.now, &self.config, &self.peers);
        }
        if let Some(offer) = self.policy.take_acceptable(self.now) {
            self.promise(offer);
        }
        let next_step =
            self.tally.and_then(|tally| tally.opens_at()).or_else(|| self.follow_plan());
        self.effects.extend(self.promises.next_store(self.now).map(Effect::Store));
        let timers = [next_step, self.lease.until()];
        self.deadline = timers.into_iter().flatten().fold(self.next_beat, Time::min);
    }

    /// Proposes if it is time to, or returns when it will be.
    fn follow_plan(&mut self) -> Option<Time> {
        let (members, when) = self.policy.plan(&self.config, &self.peers, &self.promises)?;
        if when > self.now {
            return Some(when);
        }
        // This fails only when no epoch is left, which `obstacle` reports.
        let proposal = self.draft(members, false).ok()?;
        self.promise(proposal);
        None
    }

    /// Proposes a view whatever the policy says.
    pub fn force(&mut self, members: Members) -> Result<(), Error> {
        let proposal = self.draft(members, true).map_err(Error::CannotPropose)?;
        self.promise(proposal);
        self.review();
        Ok(())
    }

    fn draft(&self, members: Members, is_forced: bool) -> Result<Proposal, &'static str> {
        if !self.takes_part() {
            return Err("it is still starting");
        }
        if !members.contains(self.config.id) || members.len() < self.config.majority() {
            return Err("the members must be a majority that includes it");
        }
        let incarnations = members.iter().map(|node| Some(self.peers.status(node)?.incarnation));
        let incarnations = incarnations.collect::<Option<_>>();
        let incarnations = incarnations.ok_or("it has no recent news of one of the members")?;
        let epoch = self.highest_epoch().next_for(self.config.id, self.config.roster_size);
        let ballot = Ballot { epoch: epoch.ok_or("no epoch is left")?, proposer: self.incarnation };
        Ok(Proposal { ballot, members, incarnations, is_forced })
    }

    pub(super) fn on_proposal(&mut self, proposal: Proposal) {
        self.highest = self.highest.max(proposal.ballot.epoch);
        if self.may_promise(&proposal) {
            self.policy.consider(self.now, proposal);
        }
    }

    fn may_promise(&self, proposal: &Proposal) -> bool {
        self.takes_part()
            && proposal.ballot.epoch > self.promises.epoch()
            && proposal.includes(self.config.id, self.incarnation)
    }

    /// Binds this node at once. Nobody is told until [`stored`](Self::stored).
    fn promise(&mut self, proposal: Proposal) {
        if self.may_promise(&proposal) {
            self.effects.push_back(Effect::Promised(proposal.view()));
            self.promises.promise(proposal);
            self.policy.promised(self.now);
            self.tally = None;
            self.renewal = None;
        }
    }

    pub fn stored(&mut self, epoch: Epoch) -> Result<(), Error> {
        if let Some(view) = self.promises.stored(epoch)? {
            self.answer(view);
        }
        self.review();
        Ok(())
    }

    fn answer(&mut self, view: Proposal) {
        let (ballot, wait) = (view.ballot, self.pledges.wait_for(self.now, &view));
        let proposer = ballot.epoch.proposer(self.config.roster_size);
        if proposer == self.config.id {
            self.tally = Some(Tally::new(&view));
            self.on_promise(proposer, ballot, wait);
            self.send_to_all(view.members, &Message::Propose(view));
        } else {
            self.effects.push_back(Effect::Send(proposer, Message::Promise { ballot, wait }));
        }
        self.effects.push_back(Effect::Answered);
        self.policy.progressed(self.now);
    }

    pub(super) fn on_promise(&mut self, from: NodeId, ballot: Ballot, wait: Duration) {
        if let Some(tally) = self.tally.as_mut().filter(|tally| tally.ballot == ballot) {
            tally.count(from, self.now + wait);
        }
    }

    pub(super) fn on_open(&mut self, ballot: Ballot) {
        let Some(view) = self.promises.open(ballot).map(Proposal::view) else { return };
        self.lease.saw_open(view.epoch);
        self.effects.push_back(Effect::Opened(view));
        self.policy.progressed(self.now);
        // A new member has no lease until a heartbeat sent in this view is acknowledged.
        self.beat();
    }
}
