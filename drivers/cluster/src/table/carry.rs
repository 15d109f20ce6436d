//! Carries holds and waits from view to view. Each member reports its own to every other.

use mutex_core::{Flaw, NodeId, Protocol};

use super::Table;
use super::budget::footprint;
use super::lock::Lock;
use super::message::HoldReport;
use super::tries::Search;
use super::view_state::ViewState;
use crate::ids::Fences;
use crate::links::Outbox;
use crate::ranks::Ranks;
use crate::{Epoch, Members, Mode, Name, View};

impl<P> Lock<P> {
    /// Drops all that belongs to the old view, a turn that was not used included.
    fn carry_into(&mut self, epoch: Epoch, id: NodeId) {
        (self.machine, self.shares, self.grants, self.ahead) = (None, None, 0, Members::NONE);
        if let Some(tries) = &mut self.tries {
            (tries.search, tries.doubt) = (Search::default(), None);
        }
        if self.in_use == Some(Mode::Exclusive) {
            return;
        }
        if let Some(mode) = self.in_use {
            self.carry_share(id, mode);
        }
        if !self.waiters.is_empty() {
            self.waiting_since.get_or_insert(epoch);
        }
    }
}

impl<P: Protocol> Table<P> {
    /// Leaves the old view for good. Holds and requests stay; every machine goes.
    pub fn promise(&mut self, view: View, fences: Fences, ranks: Ranks, fresh: &P) {
        self.view = ViewState::new(&self.node, view, fences, ranks, Some(fresh));
        self.watches.restart();
        self.admit_arrivals();
        self.locks.retain(|_, lock| {
            lock.carry_into(view.epoch, self.node.id);
            !lock.is_blank()
        });
        let exempt = if self.view.can_forget() {
            // Idle locks go by themselves, so a new view helps only past all that members can use.
            let in_use = self.node.limits.locks.saturating_mul(view.members.len());
            in_use.saturating_mul(footprint::<P>(Name::MAX_LEN))
        } else {
            self.locks.keys().map(|name| footprint::<P>(name.as_str().len())).sum()
        };
        self.view.budget.exempt(exempt);
    }

    /// Tells the other members which locks this node holds and waits for, once its promise is durable.
    pub fn report(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        for (name, lock) in &self.locks {
            if let Some(mode) = lock.in_use {
                outbox.announce(&HoldReport::Holding { name: name.clone(), mode });
            }
            if let Some(since) = lock.waiting_since {
                outbox.announce(&HoldReport::Waiting { name: name.clone(), since });
            } else if lock.tries.is_some() {
                outbox.announce(&HoldReport::Trying(name.clone()));
            }
        }
        outbox.announce(&HoldReport::Reported);
        self.view.has_reported = true;
    }

    /// Takes the next report from a member of the view.
    pub fn on_report(
        &mut self,
        from: NodeId,
        report: HoldReport,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Flaw> {
        let is_listing = self.view.unreported.contains(from);
        let is_change = matches!(report, HoldReport::Released(_) | HoldReport::Downgraded(_));
        Flaw::impossible_if(is_listing == is_change, "it is out of turn in its sender's report")?;
        match report {
            HoldReport::Holding { name, mode: Mode::Exclusive } => {
                let lock = self.listed_by(from, &name)?;
                lock.ahead = lock.ahead.with(from);
            }
            HoldReport::Holding { name, mode } => {
                self.listed_by(from, &name)?.carry_share(from, mode);
            }
            HoldReport::Waiting { name, since } => {
                let lock = self.listed_by(from, &name)?;
                // The algorithm orders waits of equal age.
                if lock.waiting_since.is_none_or(|own| since < own) {
                    lock.ahead = lock.ahead.with(from);
                }
            }
            HoldReport::Trying(name) => _ = self.listed_by(from, &name)?,
            HoldReport::Reported => {
                self.view.unreported = self.view.unreported.without(from);
                self.resume(outbox);
            }
            HoldReport::Released(name) => {
                self.step_if_known(&name, outbox, |step| {
                    step.lock.ahead = step.lock.ahead.without(from);
                });
            }
            HoldReport::Downgraded(name) => {
                self.step_if_known(&name, outbox, |step| {
                    step.lock.carry_share(from, Mode::Shared);
                    step.lock.ahead = step.lock.ahead.without(from);
                });
            }
        }
        Ok(())
    }

    /// The entry of a lock that a member names in its report.
    fn listed_by(&mut self, member: NodeId, name: &Name) -> Result<&mut Lock<P>, Flaw> {
        let listed = &mut self.view.listed[self.view.ranks.of(member).index()];
        // A node can both share a lock and wait for it.
        Flaw::out_of_range_if(*listed / 2 >= self.node.limits.locks, "number of holds and waits")?;
        *listed += 1;
        let (index, is_new) = self.find_or_add(name);
        if is_new {
            self.view.budget.exempt(footprint::<P>(name.as_str().len()));
        }
        Ok(&mut self.locks[index])
    }
}
