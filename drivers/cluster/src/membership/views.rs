//! Agreeing on a view: propose, promise, open.

use core::time::Duration;

use mutex_core::NodeId;

use super::message::{Ballot, Content, Phase, Proposal};
use super::policy::choose_home;
use super::promises::PromiseCount;
use super::{Effect, Membership};
use crate::{Epoch, Error, Members, Note, Time};

impl Membership {
    /// Does whatever the last input has made possible, and works out when to look again.
    pub(super) fn review(&mut self) {
        if let Some(count) =
            self.promise_count.take_if(|t| t.opens_at().is_some_and(|at| at <= self.now))
        {
            self.send_to_all(self.promises.members(), &Content::Open(count.ballot));
            self.on_open(count.ballot);
        }
        if self.peers.take_news() {
            self.reconsider();
        }
        self.review_other_rosters();
        if let Some(offer) = self.policy.take_acceptable(self.now) {
            self.promise(offer);
        }
        let next_step =
            self.promise_count.and_then(|count| count.opens_at()).or_else(|| self.follow_plan());
        // A member's test write could delay a real one.
        let is_left_out = self.policy.best().is_some_and(|best| !best.contains(self.config.id));
        let tests_disk = is_left_out && self.health.wants_test_write(self.now);
        self.effects.extend(
            self.promises
                .next_store(self.now, self.roster.version(), tests_disk)
                .map(Effect::Store),
        );
        let timers = [next_step, self.lease.until()];
        self.deadline = timers.into_iter().flatten().fold(self.next_beat, Time::min);
    }

    pub(super) fn reconsider(&mut self) {
        let (known_twins, on_probation) = (self.policy.twins(), self.policy.on_probation());
        self.policy.reconsider(self.now, self.ids, self.quorum, &self.peers);
        for node in (self.policy.on_probation() - on_probation).iter() {
            let note = self.policy.sick().reason(node).map(|why| Note::OnProbation(node, why));
            self.effects.extend(note.map(Effect::Note));
        }
        let twins = self.policy.twins() - known_twins;
        self.effects.extend(twins.iter().map(|node| Effect::Note(Note::Twin(node))));
        // Two majorities that share only a twin are none without it, so both lose their leases.
        if twins.contains(self.config.id)
            || !twins.is_empty() && !self.lease.stands_without(self.now, twins)
        {
            self.end_lease();
        }
    }

    /// Proposes if it is time to, or returns when it will be.
    fn follow_plan(&mut self) -> Option<Time> {
        let Self { now, config, quorum, peers, promises, given_acks, .. } = self;
        let Some((members, when)) =
            self.policy.plan(*now, config, *quorum, peers, promises, given_acks)
        else {
            self.introduce_change();
            return None;
        };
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

    pub(super) fn draft(
        &self,
        members: Members,
        is_forced: bool,
    ) -> Result<Proposal, &'static str> {
        if !self.takes_part() {
            return Err("it is still starting, or takes no part");
        }
        if !members.contains(self.config.id) || !self.quorum.is_met_by(members) {
            return Err("the members must be a majority that includes it");
        }
        let incarnations = members.iter().map(|node| Some(self.peers.state(node)?.incarnation));
        let incarnations = incarnations.collect::<Option<_>>();
        let incarnations = incarnations.ok_or("it has no recent news of one of the members")?;
        let (first_epoch, epoch) = self.next_epochs(members).ok_or("no epoch is left")?;
        let ballot = Ballot { epoch, proposer: self.config.id, incarnation: self.incarnation };
        let home = choose_home(members, &self.peers).unwrap_or(self.config.id);
        Ok(Proposal {
            ballot,
            first_epoch,
            members,
            home,
            incarnations,
            is_forced,
            roster: self.roster.version(),
            introduces_change: false,
        })
    }

    pub(super) fn on_proposal(&mut self, proposal: Proposal) {
        self.highest = self.highest.max(proposal.ballot.epoch);
        if self.may_promise(&proposal) {
            self.policy.consider(self.now, proposal);
        }
    }

    fn may_promise(&self, proposal: &Proposal) -> bool {
        self.takes_part()
            && proposal.first_epoch > self.promises.epoch()
            && proposal.includes(self.config.id, self.incarnation)
            && self.fits_roster(proposal)
    }

    /// Binds this node at once. Nobody is told until [`stored`](Self::stored).
    pub(super) fn promise(&mut self, proposal: Proposal) {
        if self.may_promise(&proposal) {
            self.effects.push_back(Effect::Promised(proposal.view(), proposal.fences()));
            self.promises.promise(proposal);
            self.policy.promised(self.now);
            self.promise_count = None;
            self.view_wanted = None;
        }
    }

    pub fn stored(&mut self, epoch: Epoch) -> Result<(), Error> {
        let began = self.promises.storing_since().unwrap_or(self.now);
        let view = self.promises.stored(epoch)?;
        self.health.wrote(began, self.now);
        if let Some(view) = view {
            self.answer(view);
            // Peers that have heard of the write renew no lease until they hear that it is over.
            if self.peers.state(self.config.id).is_some_and(|own| own.phase == Phase::Storing) {
                self.beat();
            }
        }
        self.review();
        Ok(())
    }

    fn answer(&mut self, view: Proposal) {
        let (ballot, proposer) = (view.ballot, view.ballot.proposer);
        let leases_end = self.given_acks.end_outside(|node, process| view.includes(node, process));
        let wait = leases_end.since(self.now);
        if proposer == self.config.id {
            self.promise_count = Some(PromiseCount::new(&view));
            self.on_promise(proposer, ballot, wait);
            view.members.without(proposer).iter().for_each(|member| self.share_roster(member));
            self.send_to_all(view.members, &Content::Propose(view));
        } else {
            self.send(proposer, Content::Promise { ballot, wait });
        }
        self.effects.push_back(Effect::Answered);
        self.policy.progressed(self.now);
    }

    pub(super) fn on_promise(&mut self, from: NodeId, ballot: Ballot, wait: Duration) {
        if let Some(count) = self.promise_count.as_mut().filter(|count| count.ballot == ballot) {
            count.count(from, self.now + wait);
        }
    }

    /// Remembers who is missing from the open view, if this node could grant in it. Without a lease it
    /// proves nothing: a view can open late, after the next one.
    pub(super) fn note_absences(&mut self) {
        let Some(view) = self.open_view().filter(|_| self.lease.until().is_some()) else { return };
        for absent in (Members::all(self.config.roster_size) - view.members).iter() {
            self.missed[absent.index()] = view.epoch;
        }
    }

    pub(super) fn on_open(&mut self, ballot: Ballot) {
        let Some(proposal) = self.promises.open(ballot) else { return };
        let (view, decided) =
            (proposal.view(), proposal.introduces_change.then_some(proposal.roster));
        decided.into_iter().for_each(|version| self.on_decided(version));
        self.lease.saw_open(view.epoch);
        self.note_absences();
        self.effects.push_back(Effect::Opened(view));
        self.check_lead(view.epoch);
        self.policy.progressed(self.now);
        // A new member has no lease until a heartbeat sent in this view is acknowledged.
        self.beat();
    }
}
