//! The lock table: named locks, their holds and requests, and what is carried from view to view.
//!
//! It knows nothing of how views are agreed. It is told the time, when a view is promised, when that
//! promise is durable, when the view opens, and whether the lease runs.

mod arrivals;
mod budget;
mod carry;
mod doubts;
mod forget;
mod lock;
mod message;
mod pace;
mod record;
mod shares;
mod step;
#[cfg(test)]
mod tests;
mod ticket_map;
mod tries;
mod view_state;
mod watch;

use alloc::collections::BTreeMap;
use core::hash::BuildHasher;

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use indexmap::map::raw_entry_v1::RawEntryMut;
use mutex_core::{Flaw, NodeId, Protocol};

pub(crate) use self::doubts::Check;
use self::forget::Idleness;
use self::lock::{Hold, Lock};
use self::message::ProbeMessage;
pub(crate) use self::message::{Finding, HoldReport, Inquiry, LockMessage};
use self::step::LockStep;
use self::view_state::{NodeState, ViewState};
pub(crate) use self::watch::Purpose;
use self::watch::Watches;
use crate::ids::{Fences, MAX_GRANTS};
use crate::links::Outbox;
use crate::ranks::Ranks;
use crate::{Error, Limits, LockStatus, Name, Output, Request, Ticket, Time, View};

#[derive(Clone, Debug)]
pub(crate) struct Table<P> {
    locks: IndexMap<Name, Lock<P>, FixedState>,
    arrivals: BTreeMap<Name, Lock<P>>,
    node: NodeState,
    view: ViewState<P>,
    watches: Watches,
}

/// The inputs from users.
impl<P: Protocol> Table<P> {
    /// A random `seed` keeps whoever chooses names from knowing which ones collide, and keeps a ticket
    /// of an earlier run from matching one of this run.
    pub fn new(id: NodeId, limits: Limits, seed: u64) -> Self {
        let node = NodeState::new(id, limits, seed >> 1);
        Self {
            locks: IndexMap::with_hasher(FixedState::with_seed(seed)),
            view: ViewState::new(&node, View::default(), Fences::default(), Ranks::default(), None),
            arrivals: BTreeMap::new(),
            node,
            watches: Watches::default(),
        }
    }

    /// Queues a new ticket, and in the same step ends `old`, which makes room for it.
    pub fn request(
        &mut self,
        name: &Name,
        request: Request,
        old: Option<Ticket>,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<Ticket, Error> {
        let mode = request.mode;
        mode.check()?;
        let Limits { locks, tickets, .. } = self.node.limits;
        if !self.has_room_for_ticket() && !old.is_some_and(|old| self.has_ticket(name, old)) {
            return Err(Error::TooManyTickets { limit: tickets });
        }
        if self.node.totals.locks + self.arrivals.len() >= locks
            && self.locks.get(name).is_none_or(|lock| !lock.has_tickets())
        {
            return Err(Error::TooManyLocks { limit: locks });
        }
        if let Some(old) = old {
            self.cancel_query(name, old, outbox);
            self.cancel_arrival(name, old);
        }
        let ticket = self.node.new_ticket();
        self.step_or_add(name, outbox, |step| {
            step.enqueue(ticket, request);
            if let Some(old) = old {
                step.end(old);
            }
            if let Some(why) = step.local_mismatch(mode) {
                step.refuse(ticket, why);
            }
        });
        Ok(ticket)
    }

    pub fn release(
        &mut self,
        name: &Name,
        ticket: Ticket,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Error> {
        let was_held = self.step_if_known(name, outbox, |step| step.end_hold(ticket));
        if was_held == Some(true) { Ok(()) } else { Err(Error::NotHeld) }
    }

    pub fn downgrade(
        &mut self,
        name: &Name,
        ticket: Ticket,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Error> {
        self.step_if_known(name, outbox, |step| step.downgrade(ticket)).ok_or(Error::NotHeld)?
    }

    pub fn cancel(&mut self, name: &Name, ticket: Ticket, outbox: &mut Outbox<'_, P::Message>) {
        self.cancel_query(name, ticket, outbox);
        self.cancel_arrival(name, ticket);
        self.step_if_known(name, outbox, |step| step.end(ticket));
    }

    pub fn sure_until(&self, name: &Name, ticket: Ticket) -> Option<Time> {
        self.hold(name, ticket)?.deadline.or(self.node.lease)
    }

    pub fn statuses(&self) -> impl Iterator<Item = LockStatus> {
        self.locks.iter().filter(|(_, lock)| lock.has_tickets()).map(|(name, lock)| LockStatus {
            name: name.clone(),
            hold: lock.holds.first().map(|(ticket, hold)| (ticket, hold.fence)),
            holds: lock.holds.len(),
            mode: lock.in_use,
            waiters: lock.requests(),
        })
    }

    fn hold(&self, name: &Name, ticket: Ticket) -> Option<&Hold> {
        self.locks.get(name)?.holds.get(ticket)
    }

    fn has_ticket(&self, name: &Name, ticket: Ticket) -> bool {
        self.watches.has(name, ticket)
            || self.locks.get(name).is_some_and(|lock| lock.has_ticket(ticket))
    }

    fn has_room_for_ticket(&self) -> bool {
        self.node.totals.holds + self.node.totals.requests + self.watches.len()
            < self.node.limits.tickets
    }
}

/// The inputs from peers and from membership.
impl<P: Protocol> Table<P> {
    pub fn is_ready(&self) -> bool {
        self.view.is_running() && self.node.lease.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.view.is_running()
    }

    pub fn holds_any(&self) -> bool {
        self.node.totals.holds > 0
    }

    /// When the next revoked hold ends.
    pub fn next_deadline(&self) -> Time {
        self.watches.next_deadline()
    }

    #[inline]
    pub fn read_clock(&mut self, now: Time) {
        self.node.now = self.node.now.max(now);
    }

    /// Takes the next message from a member of the view.
    pub fn on_message(
        &mut self,
        from: NodeId,
        LockMessage { name, grants, shares, probe, message }: LockMessage<P::Message>,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Error> {
        let is_bad = shares.as_ref().is_some_and(|s| !s.is_valid(self.view.view.members, grants));
        Flaw::out_of_range_if(grants > MAX_GRANTS, "count of grants")
            .and(Flaw::out_of_range_if(is_bad, "record of shares"))
            .map_err(|flaw| Error::BadMessage { from, flaw })?;
        self.step_or_add(&name, outbox, |step| {
            if !step.make_machine() {
                return Err(Error::TableFull { from });
            }
            step.lock.grants = step.lock.grants.max(grants);
            if let Some(record) = shares {
                step.lock.learn_shares(*record);
            }
            step.receive(from, message, probe)
        })
    }

    /// Takes the next inquiry from a member of the view.
    pub fn on_inquiry(
        &mut self,
        from: NodeId,
        name: &Name,
        inquiry: Inquiry,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Error> {
        match inquiry {
            Inquiry::Share(m) => self.step_or_add(name, outbox, |s| s.on_share_message(from, m)),
            Inquiry::Probe(m) => {
                let is_own =
                    matches!(m, ProbeMessage::Probe(_, path) if path.asker == self.node.id);
                Flaw::out_of_range_if(is_own || !m.is_within(self.view.view.members), "path")
                    .map_err(|flaw| Error::BadMessage { from, flaw })?;
                self.step_or_add(name, outbox, |s| s.on_probe_message(m));
            }
            Inquiry::Check(m) => self.step_or_add(name, outbox, |s| s.on_check_message(from, m)),
            Inquiry::Watch(message) => self.on_watch_message(from, name, message, outbox),
        }
        Ok(())
    }

    pub fn open(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        self.view.is_open = true;
        self.resume(outbox);
    }

    /// Comes once a heartbeat, for as long as the lease runs.
    pub fn lease_runs(&mut self, until: Time, outbox: &mut Outbox<'_, P::Message>) {
        if self.node.lease.replace(until).is_none() {
            self.resume(outbox);
        }
        if core::mem::take(&mut self.node.has_slow_requests) {
            self.step_all(Lock::has_requests, outbox, |step| step.probe_slow_request());
        }
    }

    pub fn lease_lapsed(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        self.node.lease = None;
        self.step_all(|lock| !lock.holds.is_empty(), outbox, |step| step.lose_all());
    }

    /// Ends every ticket, and tells no peer.
    pub fn close(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        let empty = Self::new(self.node.id, self.node.limits, 0);
        for (name, lock) in core::mem::replace(self, empty).locks {
            for (ticket, _) in lock.holds.iter() {
                outbox.emit(Output::Lost { name: name.clone(), ticket });
            }
        }
    }

    fn resume(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        if self.view.is_running() {
            self.step_all(|_| true, outbox, |_| {});
            self.resume_queries(outbox);
        }
    }
}

/// The ways to change a lock.
impl<P: Protocol> Table<P> {
    /// The lock's place in the table, and whether it is new. The name is hashed once.
    fn find_or_add(&mut self, name: &Name) -> (usize, bool) {
        let hash = self.locks.hasher().hash_one(name);
        let entry = self.locks.raw_entry_mut_v1().from_key_hashed_nocheck(hash, name);
        let index = entry.index();
        let RawEntryMut::Vacant(entry) = entry else { return (index, false) };
        entry.insert_hashed_nocheck(hash, name.clone(), Lock::new((hash >> 32) as u8));
        (index, true)
    }

    fn step_or_add<T>(
        &mut self,
        name: &Name,
        outbox: &mut Outbox<'_, P::Message>,
        change: impl FnOnce(&mut LockStep<'_, '_, P>) -> T,
    ) -> T {
        let (index, is_new) = self.find_or_add(name);
        self.locks[index].idleness = Idleness::InUse;
        let result = self.step(index, outbox, change);
        // Only a lock that stays pays for a sweep. A sweep's own questions must not start more of them.
        if is_new && index < self.locks.len() {
            self.sweep(outbox);
        }
        result
    }

    fn step_if_known<T>(
        &mut self,
        name: &Name,
        outbox: &mut Outbox<'_, P::Message>,
        change: impl FnOnce(&mut LockStep<'_, '_, P>) -> T,
    ) -> Option<T> {
        let (index, _, lock) = self.locks.get_full_mut(name)?;
        lock.idleness = Idleness::InUse;
        Some(self.step(index, outbox, change))
    }

    fn step_all(
        &mut self,
        is_concerned: fn(&Lock<P>) -> bool,
        outbox: &mut Outbox<'_, P::Message>,
        change: fn(&mut LockStep<'_, '_, P>),
    ) {
        // Backwards, because removing a lock moves the last one into its place.
        for index in (0..self.locks.len()).rev() {
            if is_concerned(&self.locks[index]) {
                self.step(index, outbox, change);
            }
        }
    }

    /// Every change to a lock goes through here, which settles it and tells its watchers.
    fn step<T>(
        &mut self,
        index: usize,
        outbox: &mut Outbox<'_, P::Message>,
        change: impl FnOnce(&mut LockStep<'_, '_, P>) -> T,
    ) -> T {
        let is_watched = self.has_subscribers();
        let Self { locks, node, view, .. } = self;
        let (name, lock) = locks.get_index_mut(index).expect("callers have just found it");
        let had_tickets = lock.has_tickets();
        let mut step = LockStep { name, lock, node, view, outbox, holds_changed: false };
        let result = change(&mut step);
        step.settle();
        let changed = (step.holds_changed && is_watched).then(|| name.clone());
        node.totals.locks =
            node.totals.locks + usize::from(lock.has_tickets()) - usize::from(had_tickets);
        if lock.is_blank() {
            locks.swap_remove_index(index);
        }
        if let Some(name) = changed {
            self.tell_subscribers(&name, outbox);
        }
        result
    }
}
