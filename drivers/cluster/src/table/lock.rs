//! What a node knows of one named lock.

use alloc::boxed::Box;
use core::time::Duration;

use mutex_core::{Fence, Protocol, Status};

use super::forget::Idleness;
use super::pace::Pace;
use super::shares::Shares;
use super::ticket_map::TicketMap;
use super::tries::Tries;
use crate::{Epoch, Label, Members, Mode, Request, Ticket, Time};

#[derive(Clone, Debug)]
pub(super) struct Hold {
    pub mode: Mode,
    pub label: Label,
    pub fence: Fence,
    /// When it came to this node, and its age then. It may be older than this node's clock.
    pub since: (Time, Duration),
    /// When it ends, if it is revoked.
    pub deadline: Option<Time>,
    /// A client may count on it beyond this node's lease, so only the client's session ends it.
    pub is_for_client: bool,
    /// Whether that client has said that it knows of the revocation.
    pub has_heard: bool,
}

impl Hold {
    pub fn age(&self, now: Time) -> Duration {
        let (came, age_then) = self.since;
        age_then.saturating_add(now.since(came))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Lock<P> {
    pub holds: TicketMap<Hold>,
    /// The holds, added up.
    pub in_use: Option<Mode>,
    /// Requests that wait for their turn.
    pub waiters: TicketMap<Request>,
    /// Requests that do not, if there are any.
    pub tries: Option<Box<Tries>>,
    /// Once the lock has had shared holds or permits in this view.
    pub shares: Option<Box<Shares>>,
    /// Other members that hold this lock exclusively from an earlier view, or have waited through
    /// more views. There can be two holders, one of which has lost it and not said so yet.
    pub ahead: Members,
    /// The first view that this node's wait was carried into. A fresh machine knows no order and
    /// tends to pick the same node every time, which would starve the rest if views change often.
    pub waiting_since: Option<Epoch>,
    pub machine: Option<Box<P>>,
    /// The count of grants in this view. Every message carries it, and exclusion needs a chain of
    /// messages from each holder to the next, so it orders grants as the algorithm's own fence does.
    pub grants: u32,
    /// The first ticket that was taken after this node last asked for its turn.
    pub in_line_since: Ticket,
    pub pace: Pace,
    pub idleness: Idleness,
    /// Some bits of the name's hash.
    pub bucket: u8,
}

impl<P> Lock<P> {
    pub fn new(bucket: u8) -> Self {
        Self {
            holds: TicketMap::default(),
            in_use: None,
            waiters: TicketMap::default(),
            tries: None,
            shares: None,
            ahead: Members::NONE,
            waiting_since: None,
            machine: None,
            grants: 0,
            in_line_since: Ticket(0),
            pace: Pace::default(),
            idleness: Idleness::InUse,
            bucket,
        }
    }

    pub fn requests(&self) -> usize {
        self.waiters.len() + self.tries.as_ref().map_or(0, |tries| tries.queue.len())
    }

    pub fn has_requests(&self) -> bool {
        !self.waiters.is_empty() || self.tries.is_some()
    }

    pub fn has_tickets(&self) -> bool {
        !self.holds.is_empty() || self.has_requests()
    }

    pub fn has_ticket(&self, ticket: Ticket) -> bool {
        let is_try = self.tries.as_ref().is_some_and(|tries| tries.queue.get(ticket).is_some());
        is_try || self.holds.get(ticket).is_some() || self.waiters.get(ticket).is_some()
    }

    pub fn first_try(&self) -> Option<(Ticket, &Request)> {
        self.tries.as_ref()?.queue.first()
    }

    pub fn remove_try(&mut self, ticket: Ticket) -> Option<Request> {
        let request = self.tries.as_mut()?.queue.remove(ticket);
        self.tries.take_if(|tries| tries.queue.is_empty());
        request
    }

    /// The oldest request, which is the next to be granted.
    pub fn next_request(&self) -> Option<(Ticket, &Request)> {
        match (self.waiters.first(), self.first_try()) {
            (Some(waiter), Some(attempt)) if attempt.0 < waiter.0 => Some(attempt),
            (waiter, attempt) => waiter.or(attempt),
        }
    }

    #[inline(always)]
    pub fn add_hold(&mut self, ticket: Ticket, hold: Hold) {
        self.in_use = Some(hold.mode.added_to(self.in_use));
        self.holds.push(ticket, hold);
    }

    #[inline(always)]
    pub fn remove_hold(&mut self, ticket: Ticket) -> Option<Hold> {
        let hold = self.holds.remove(ticket)?;
        if self.holds.is_empty() {
            self.in_use = None;
        } else if let Some(Mode::Permits { count, .. }) = &mut self.in_use {
            *count -= hold.mode.permits();
        }
        Some(hold)
    }

    pub fn has_shares(&self) -> bool {
        self.shares.as_ref().is_some_and(|shares| !shares.record.is_empty())
    }

    /// Whether nothing on this node or in a report concerns it.
    pub fn is_unused(&self) -> bool {
        !self.has_tickets() && self.ahead.is_empty()
    }

    /// Whether dropping it loses nothing at all.
    pub fn is_blank(&self) -> bool {
        self.machine.is_none() && self.is_unused() && !self.has_shares()
    }
}

impl<P: Protocol> Lock<P> {
    pub fn status(&self) -> Status {
        self.machine.as_ref().map_or(Status::Idle, |machine| machine.status())
    }

    /// Whether the algorithm has granted its lock to this node.
    pub fn has_turn(&self) -> bool {
        matches!(self.status(), Status::Held(_))
    }
}
