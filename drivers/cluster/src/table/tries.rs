//! Requests that do not wait for a holder.
//!
//! A try asks for the turn like any request. Until the turn comes it also *probes*, in rounds, the nodes
//! that may hold the lock. Only holds and waiters are obstacles. Other tries are not, so one of them wins.

use alloc::vec::Vec;

use mutex_core::{NodeId, Protocol};

use super::doubts::Doubt;
use super::message::{Inquiry, ProbeMessage};
use super::step::LockStep;
use super::ticket_map::TicketMap;
use crate::{Members, Mode, Refusal, Request, Ticket};

/// After this many rounds with no result something is down, and a round per heartbeat is enough.
const QUICK_ROUNDS: u8 = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct Tries {
    pub queue: TicketMap<Request>,
    pub search: Search,
    pub doubt: Option<Doubt>,
}

/// The rounds of probes for the first try.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Search {
    id: u64,
    unanswered: Members,
    /// Whom the answers so far point to.
    leads: Members,
    rounds: u8,
}

impl<P: Protocol> LockStep<'_, '_, P> {
    /// Refuses the first try if this node itself is in its way. Returns whether anything changed.
    pub fn refuse_blocked_try(&mut self) -> bool {
        let Some((ticket, request)) = self.lock.first_try() else { return false };
        match self.obstacle(request.mode, ticket) {
            Some(Refusal::Unconfirmed) => self.doubt(Members::NONE.with(self.node.id)),
            why => why.map(|why| self.refuse(ticket, why)).is_some(),
        }
    }

    /// Starts the next round, if one is due.
    pub fn probe(&mut self) {
        let Some((_, next)) = self.lock.next_request() else { return };
        self.node.has_slow_requests |= next.mode.limit().is_some();
        let Some(Search { unanswered, leads, rounds, .. }) = self.search().copied() else { return };
        if unanswered.is_empty() && self.is_behind_others() && !self.lock.is_in_doubt() {
            let peers = self.view.peers.filter(|peer| {
                leads.contains(peer) || self.lock.ahead.contains(peer) || self.leads_to(peer)
            });
            if rounds < QUICK_ROUNDS && !peers.is_empty() {
                self.start_round(peers);
            } else {
                self.node.has_slow_requests = true;
            }
        }
    }

    /// Once a heartbeat: asks everyone on behalf of a try that has stopped asking, or of a wait for
    /// permits. The turn never comes to that wait if the name is held as a lock.
    pub fn probe_slow_request(&mut self) {
        if self.is_behind_others()
            && self.search().is_some_and(|search| search.unanswered.is_empty())
        {
            self.start_round(self.view.peers);
        }
        self.probe_for_mismatch(|mode| mode.limit().is_some());
    }

    /// Asks everyone on behalf of the first waiter, if its mode is one of these.
    fn probe_for_mismatch(&mut self, is_concerned: fn(Mode) -> bool) {
        if let Some((_, &Request { mode, .. })) = self.lock.waiters.first()
            && is_concerned(mode)
            && self.view.is_running()
        {
            let probe = ProbeMessage::Probe { id: self.node.new_id(), mode };
            self.inquire(self.view.peers, &Inquiry::Probe(probe));
        }
    }

    pub fn on_probe_message(&mut self, from: NodeId, message: ProbeMessage) {
        match message {
            ProbeMessage::Probe { id, mode } => self.on_probe(from, id, mode),
            ProbeMessage::Obstacle { id, mode, why } => self.on_obstacle(from, id, mode, why),
            ProbeMessage::Clear { id, leads } => {
                if let Some(search) = self.search().filter(|search| search.id == id) {
                    search.unanswered = search.unanswered.without(from);
                    search.leads = search.leads.iter().chain(leads.iter()).collect();
                }
            }
        }
    }

    fn on_probe(&mut self, from: NodeId, id: u64, mode: Mode) {
        let answer = match self.obstacle(mode, Ticket(u64::MAX)) {
            Some(why) => ProbeMessage::Obstacle { id, mode, why },
            None => {
                let leads = self.view.peers.filter(|peer| self.leads_to(peer));
                ProbeMessage::Clear { id, leads }
            }
        };
        self.outbox.inquire(from, self.name, Inquiry::Probe(answer));
        // Waits for a lock do not probe by themselves, and the sender may be keeping the turn from this one.
        if mode.limit().is_some() {
            self.probe_for_mismatch(|own| own.limit().is_none());
        }
    }

    /// The answer speaks for the requests of that mode which were made before the probe was sent.
    fn on_obstacle(&mut self, from: NodeId, id: u64, mode: Mode, why: Refusal) {
        if let Some(search) = self.search().filter(|search| search.id == id) {
            *search = Search { leads: Members::NONE.with(from), ..Search::default() };
        }
        if why == Refusal::Unconfirmed {
            self.doubt(Members::NONE.with(from));
            return;
        }
        let asked_for = |queue: &TicketMap<Request>| -> Vec<Ticket> {
            let earlier = queue.iter().take_while(|(ticket, _)| ticket.0 < id);
            earlier.filter(|(_, request)| request.mode == mode).map(|(ticket, _)| ticket).collect()
        };
        let mut refused = self.lock.tries.as_ref().map_or(Vec::new(), |t| asked_for(&t.queue));
        if why != Refusal::Busy {
            refused.extend(asked_for(&self.lock.waiters));
        }
        refused.into_iter().for_each(|ticket| self.refuse(ticket, why));
    }

    /// What on this node would make a request wait for a holder, counting waiters before `ticket`.
    /// What rests on clients is `Unconfirmed`, and must be [checked](Self::doubt).
    fn obstacle(&self, mode: Mode, ticket: Ticket) -> Option<Refusal> {
        let is_held = self.lock.in_use.is_some_and(|held| !held.can_join(mode));
        let waiter = self.lock.waiters.first().filter(|&(first, waiter)| {
            let blocks = !waiter.mode.can_join(mode) || self.lock.waits_for_shares(waiter.mode);
            first < ticket && blocks
        });
        let for_clients = is_held.then(|| self.lock.is_held_for_clients());
        let for_clients = for_clients.or(waiter.map(|(_, waiter)| waiter.is_for_client));
        let why = for_clients.map(|is| if is { Refusal::Unconfirmed } else { Refusal::Busy });
        self.local_mismatch(mode).or(why)
    }

    fn start_round(&mut self, peers: Members) {
        let Some((_, &Request { mode, .. })) = self.lock.first_try() else { return };
        let id = self.node.new_id();
        if let Some(search) = self.search() {
            let rounds = search.rounds.saturating_add(1);
            *search = Search { id, unanswered: peers, leads: Members::NONE, rounds };
        }
        self.inquire(peers, &Inquiry::Probe(ProbeMessage::Probe { id, mode }));
    }

    fn search(&mut self) -> Option<&mut Search> {
        self.lock.tries.as_mut().map(|tries| &mut tries.search)
    }

    fn is_behind_others(&self) -> bool {
        self.view.is_running() && !self.lock.has_turn()
    }

    fn leads_to(&self, peer: NodeId) -> bool {
        let machine = self.lock.machine.as_ref().or(self.view.fresh.as_ref());
        machine.is_some_and(|p| p.leads_to_holder(self.view.ranks.of(peer).for_algorithm()))
    }
}
