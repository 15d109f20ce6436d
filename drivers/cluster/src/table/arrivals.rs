//! Holds that clients bring from another member. They wait outside the table until the next view is
//! promised, and are then carried into it like any hold of this node's.

use mutex_core::Protocol;

use super::Table;
use super::lock::{Hold, Lock};
use crate::calls::Claim;
use crate::{Epoch, Mode, Name, Ticket, Time};

impl<P> Lock<P> {
    fn can_add(&self, mode: Mode) -> bool {
        self.in_use.is_none_or(|held| held.can_join(mode))
    }

    fn permits(&self) -> u32 {
        self.in_use.map_or(0, Mode::permits)
    }
}

impl<P: Protocol> Table<P> {
    pub fn now(&self) -> Time {
        self.node.now
    }

    pub fn promised(&self) -> Epoch {
        self.view.view.epoch
    }

    /// The ticket that the next request or query gets.
    pub fn next_ticket(&self) -> Ticket {
        Ticket(self.node.next_ticket)
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arrivals.is_empty()
    }

    /// `None` if there is no room, or the claim conflicts with another hold here.
    pub fn arrive(&mut self, claim: &Claim) -> Option<Ticket> {
        let Claim { name, mode, fence, .. } = claim;
        let (settled, arrived) = (self.locks.get(name), self.arrivals.get(name));
        // Stale claims can add up to more than the limit, but the sum must fit.
        let permits = settled.map_or(0, Lock::permits).max(mode.limit().unwrap_or(0));
        permits.checked_add(arrived.map_or(0, Lock::permits))?.checked_add(mode.permits())?;
        let is_possible = mode.check().is_ok()
            && Epoch::of(*fence) <= self.promised()
            && settled.into_iter().chain(arrived).all(|lock| lock.can_add(*mode));
        let has_room = self.node.totals.locks + self.arrivals.len() < self.node.limits.locks;
        if !is_possible || !has_room || !self.has_room_for_ticket() {
            return None;
        }
        let since = (self.node.now, claim.age);
        let (label, ticket) = (claim.label.clone(), self.node.new_ticket());
        let hold = Hold {
            mode: *mode,
            label,
            fence: *fence,
            since,
            deadline: None,
            is_for_client: true,
            has_heard: false,
        };
        self.arrivals.entry(name.clone()).or_insert_with(|| Lock::new(0)).add_hold(ticket, hold);
        self.node.totals.holds += 1;
        Some(ticket)
    }

    #[inline]
    pub(super) fn cancel_arrival(&mut self, name: &Name, ticket: Ticket) {
        let Some(lock) = self.arrivals.get_mut(name) else { return };
        self.node.totals.holds -= usize::from(lock.remove_hold(ticket).is_some());
        if lock.holds.is_empty() {
            self.arrivals.remove(name);
        }
    }

    pub fn downgrade_arrival(&mut self, name: &Name, ticket: Ticket) {
        if let Some(lock) = self.arrivals.get_mut(name)
            && let Some(hold) =
                lock.holds.get_mut(ticket).filter(|hold| hold.mode == Mode::Exclusive)
        {
            (hold.mode, lock.in_use) = (Mode::Shared, Some(Mode::Shared));
        }
    }

    /// A grant here since the claim shows that the hold has ended, or was downgraded elsewhere.
    pub(super) fn admit_arrivals(&mut self) {
        for (name, arrived) in core::mem::take(&mut self.arrivals) {
            let (index, _) = self.find_or_add(&name);
            let lock = &mut self.locks[index];
            for (ticket, hold) in arrived.holds.iter() {
                let is_downgraded = hold.mode == Mode::Exclusive && lock.in_use.is_some();
                let mode = if is_downgraded { Mode::Shared } else { hold.mode };
                if !lock.can_add(mode) {
                    self.node.totals.holds -= 1;
                    continue;
                }
                self.node.totals.locks += usize::from(!lock.has_tickets());
                lock.add_hold(ticket, Hold { mode, ..hold.clone() });
            }
            if lock.in_use == Some(Mode::Exclusive) {
                // Peers could not tell the end of a reported wait from the end of the hold.
                lock.waiting_since = None;
            }
        }
    }
}
