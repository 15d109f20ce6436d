//! How one lock's requests become holds.
//!
//! The algorithm gives nodes their *turn*, one at a time. An exclusive hold keeps the turn until it
//! ends. A shared hold or a permit is written into the lock's record, and passes the turn on once the node's
//! other such requests from before it took its place in line are granted too.

use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::{Action, Event, Fence, NodeId, Protocol, Status};

use super::budget::{Level, footprint};
use super::lock::{Hold, Lock};
use super::message::{HoldReport, Inquiry, LockMessage, Probe};
use super::shares::Admission;
use super::view_state::{NodeState, ViewState};
use crate::links::{Outbox, Urgency};
use crate::ranks::Rank;
use crate::{Error, Members, Mode, Name, Note, Output, Refusal, Request, Ticket, Time};

/// A lock together with its surroundings, for the length of one input.
pub(super) struct LockStep<'a, 'b, P: Protocol> {
    pub name: &'a Name,
    pub lock: &'a mut Lock<P>,
    pub node: &'a mut NodeState,
    pub view: &'a mut ViewState<P>,
    pub outbox: &'a mut Outbox<'b, P::Message>,
    /// Whether watchers have something to hear of.
    pub holds_changed: bool,
}

/// Tickets.
impl<P: Protocol> LockStep<'_, '_, P> {
    #[inline]
    pub fn enqueue(&mut self, ticket: Ticket, request: Request) {
        self.node.totals.requests += 1;
        if request.is_try {
            self.lock.tries.get_or_insert_default().queue.push(ticket, request);
        } else {
            self.lock.waiters.push(ticket, request);
        }
    }

    /// Ends a ticket's hold or request, if it has either.
    pub fn end(&mut self, ticket: Ticket) {
        if !self.end_hold(ticket) && self.dequeue(ticket).is_some() && self.lock.waiters.is_empty()
        {
            self.end_wait();
        }
    }

    pub fn refuse(&mut self, ticket: Ticket, why: Refusal) {
        self.end(ticket);
        self.outbox.emit(Output::Refused { name: self.name.clone(), ticket, why });
    }

    /// A lease can return with no change of view, so a lost hold is given up like any other.
    pub fn lose(&mut self, ticket: Ticket) {
        self.outbox.emit(Output::Lost { name: self.name.clone(), ticket });
        self.end_hold(ticket);
    }

    pub fn lose_all(&mut self) {
        let holds = self.lock.holds.iter().map(|(ticket, hold)| (ticket, hold.is_for_client));
        for (ticket, is_for_client) in Vec::from_iter(holds) {
            if is_for_client { self.revoke(ticket, self.node.now) } else { self.lose(ticket) }
        }
    }

    /// Tells the holder, unless it knows already.
    pub fn revoke(&mut self, ticket: Ticket, until: Time) {
        if let Some(hold) = self.lock.holds.get_mut(ticket).filter(|hold| hold.deadline.is_none()) {
            (hold.deadline, self.holds_changed) = (Some(until), true);
            self.outbox.emit(Output::Revoked { name: self.name.clone(), ticket, until });
        }
    }

    pub fn downgrade(&mut self, ticket: Ticket) -> Result<(), Error> {
        let hold = self.lock.holds.get_mut(ticket).filter(|hold| hold.deadline.is_none());
        let hold = hold.ok_or(Error::NotHeld)?;
        if hold.mode != Mode::Exclusive {
            return Err(Error::NotExclusive);
        }
        (hold.mode, self.lock.in_use) = (Mode::Shared, Some(Mode::Shared));
        self.holds_changed = true;
        if !self.view.fences.are_above(hold.fence) {
            self.record_downgrade();
            self.pass_turn();
        } else {
            self.lock.carry_share(self.node.id, Mode::Shared);
            self.announce(HoldReport::Downgraded);
        }
        Ok(())
    }

    /// The mismatch between `mode` and this node's holds, if there is one.
    pub fn local_mismatch(&self, mode: Mode) -> Option<Refusal> {
        Refusal::mismatch(mode, self.lock.in_use?, self.node.id)
    }

    /// Grants what can be granted, refuses what must be refused, and asks for the rest.
    #[inline]
    pub fn settle(&mut self) {
        while self.lock.has_requests() {
            let has_refused = self.lock.tries.is_some() && self.refuse_blocked_try();
            if !has_refused && !self.serve_next() {
                return self.probe();
            }
        }
        if self.lock.in_use != Some(Mode::Exclusive) {
            self.give_up_turn();
        }
    }

    /// Returns whether it disposed of a request.
    fn serve_next(&mut self) -> bool {
        let Some((ticket, &Request { mode, is_try, .. })) = self.lock.next_request() else {
            return false;
        };
        if let Some(why) = self.local_mismatch(mode) {
            self.refuse(ticket, why);
            return true;
        }
        let is_excluded = self.lock.in_use == Some(Mode::Exclusive) || !self.lock.ahead.is_empty();
        if is_excluded || !self.view.is_running() {
            return false;
        }
        if mode == Mode::Shared && self.enter_on_kept_share() {
            return true;
        }
        // Without a lease the machine keeps the turn, until the lease returns or the view ends.
        if !self.ask_for_turn() || self.node.lease.is_none() {
            return false;
        }
        if self.lock.shares.is_none() {
            return self.enter(ticket, mode);
        }
        match self.admission(ticket, mode, is_try) {
            Admission::Enter => self.enter(ticket, mode),
            Admission::Wait => false,
            Admission::Doubt(nodes) => self.doubt(nodes),
            Admission::Refuse(why) => {
                self.refuse(ticket, why);
                true
            }
        }
    }

    fn enter(&mut self, ticket: Ticket, mode: Mode) -> bool {
        let fences = self.view.fences;
        if self.lock.grants >= fences.count.min(self.node.limits.grants_per_epoch) {
            let has_used_all = self.lock.grants >= fences.count;
            let urgency = if has_used_all { Urgency::ForFences } else { Urgency::AtOnce };
            self.outbox.ask_for_view(urgency, Note::OutOfRoom);
            return false;
        }
        self.lock.grants += 1;
        self.lock.pace.granted(self.node.now);
        let fence = fences.nth(self.lock.grants);
        self.grant(ticket, fence);
        if mode != Mode::Exclusive || self.lock.shares.is_some() {
            self.record_grant(mode, fence);
        }
        if mode != Mode::Exclusive {
            while self.enter_on_kept_share() {}
            if !self.lock.next_shares_turn(mode) {
                self.pass_turn();
            }
        }
        true
    }

    #[inline]
    pub fn grant(&mut self, ticket: Ticket, fence: Fence) {
        let Some(Request { mode, label, is_for_client, .. }) = self.dequeue(ticket) else { return };
        let since = (self.node.now, Duration::ZERO);
        let hold =
            Hold { mode, label, fence, since, deadline: None, is_for_client, has_heard: false };
        self.lock.add_hold(ticket, hold);
        self.node.totals.holds += 1;
        self.holds_changed = true;
        self.outbox.emit(Output::Granted { name: self.name.clone(), ticket, fence });
        // Also after a try: `Released` cannot tell the end of a wait from that of an exclusive hold.
        self.end_wait();
    }

    #[inline(always)]
    fn dequeue(&mut self, ticket: Ticket) -> Option<Request> {
        let request = match self.lock.waiters.remove(ticket) {
            Some(request) => request,
            None => self.lock.remove_try(ticket)?,
        };
        self.node.totals.requests -= 1;
        Some(request)
    }

    /// Returns whether the ticket had a hold.
    #[inline]
    pub fn end_hold(&mut self, ticket: Ticket) -> bool {
        let in_use = self.lock.in_use;
        let Some(hold) = self.lock.remove_hold(ticket) else { return false };
        self.node.totals.holds -= 1;
        self.holds_changed = true;
        match hold.mode {
            Mode::Exclusive if !self.view.fences.are_above(hold.fence) => self.pass_turn(),
            Mode::Exclusive => self.announce(HoldReport::Released),
            _ if self.lock.in_use != in_use => self.share_shrank(),
            _ => {}
        }
        true
    }

    #[inline]
    fn end_wait(&mut self) {
        if self.lock.waiting_since.take().is_some() {
            self.announce(HoldReport::Released);
        }
    }

    /// Corrects what this node reported. A report that is still to come needs no correction.
    fn announce(&mut self, report: fn(Name) -> HoldReport) {
        if self.view.has_reported {
            self.outbox.announce(&report(self.name.clone()));
        }
    }

    pub fn inquire(&mut self, peers: Members, inquiry: &Inquiry) {
        peers.iter().for_each(|peer| self.outbox.inquire(peer, self.name, inquiry.clone()));
    }
}

/// The state machine.
impl<P: Protocol> LockStep<'_, '_, P> {
    #[inline]
    pub fn receive(
        &mut self,
        from: NodeId,
        message: P::Message,
        probe: Option<Probe>,
    ) -> Result<(), Error> {
        let event = Event::Receive { from: self.view.ranks.of(from).for_algorithm(), message };
        let handled = self.handle(event, None);
        let sent_to =
            handled.map_err(|error| Error::Algorithm { from, name: self.name.clone(), error })?;
        self.after_message(from, probe, sent_to.contains(from));
        Ok(())
    }

    /// Returns whether this node has the turn.
    pub fn ask_for_turn(&mut self) -> bool {
        if matches!(self.lock.status(), Status::Idle | Status::Cancelled) && self.make_machine() {
            self.lock.pace.asked(self.node.now);
            self.lock.in_line_since = Ticket(self.node.next_ticket);
            self.request_with_probe();
        }
        self.lock.has_turn()
    }

    /// Never straight to the next local request: other nodes keep their turns.
    fn pass_turn(&mut self) {
        self.lock.end_reclaim();
        self.lock.in_line_since = Ticket(self.node.next_ticket);
        let wants_another = self.lock.has_requests() || self.lock.pace.left(self.node.now);
        self.apply(if wants_another { Event::Requeue } else { Event::Release });
    }

    #[inline]
    pub fn give_up_turn(&mut self) {
        if matches!(self.lock.status(), Status::Waiting | Status::Held(_)) {
            self.lock.end_reclaim();
            self.apply(Event::Cancel);
        }
    }

    /// Whether the lock has a machine, made now if there is room.
    pub fn make_machine(&mut self) -> bool {
        if self.lock.machine.is_some() {
            return true;
        }
        let Some(fresh) = &self.view.fresh else { return false };
        let level = self.view.budget.take(footprint::<P>(self.name.as_str().len()));
        if level != Level::Within {
            self.outbox.ask_for_view(Urgency::AtOnce, Note::OutOfRoom);
        }
        if level != Level::Full {
            self.view.forgotten.revive(self.lock, fresh);
        }
        self.lock.machine.is_some()
    }

    fn apply(&mut self, event: Event<P::Message>) {
        self.apply_with(event, None);
    }

    /// A local event fails only when a counter is used up, which a fresh machine cures.
    pub fn apply_with(&mut self, event: Event<P::Message>, probe: Option<Probe>) -> Members {
        self.handle(event, probe).unwrap_or_else(|error| {
            let why = Note::AlgorithmFailed { name: self.name.clone(), error };
            self.outbox.ask_for_view(Urgency::AtNextBeat, why);
            Members::NONE
        })
    }

    /// Returns the nodes that it sent to. The probe goes with each message.
    fn handle(
        &mut self,
        event: Event<P::Message>,
        probe: Option<Probe>,
    ) -> Result<Members, mutex_core::Error> {
        let mut sent_to = Members::NONE;
        let Lock { machine: Some(machine), grants, shares, .. } = self.lock else {
            return Ok(sent_to);
        };
        let wrap = |message, probe| LockMessage {
            name: self.name.clone(),
            grants: *grants,
            shares: shares.as_ref().map(|shares| shares.record.clone().into()),
            probe,
            message,
        };
        machine.handle(event, |action| match action {
            Action::Send { to, message } => {
                let to = self.view.ranks.member(Rank::from_algorithm(to));
                sent_to = sent_to.with(to);
                self.outbox.send(to, wrap(message, probe));
            }
            Action::Broadcast(message) => {
                sent_to = self.view.peers;
                let probe = probe.map(|probe| Probe { passes_left: 0, ..probe });
                self.outbox.broadcast(&wrap(message, probe));
            }
            // `settle` reads it from the status, which also covers a turn that had to be kept.
            Action::Enter(_) => {}
        })?;
        Ok(sent_to)
    }
}
