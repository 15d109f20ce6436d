//! Requests that do not wait for a holder.
//!
//! A try asks for the turn like any request. Until the turn comes it also *probes*, in rounds, the nodes
//! that may hold the lock. Only holds and waiters are obstacles. Other tries are not, so one of them wins.
//!
//! The first probe goes with the request. A node that knows of one other to ask passes the probe on, so
//! with a central algorithm, probes share the connections and the writes of the algorithm's messages.

use alloc::vec::Vec;

use mutex_core::{Event, NodeId, Protocol};

use super::doubts::Doubt;
use super::message::{Inquiry, Path, Probe, ProbeMessage};
use super::step::LockStep;
use super::ticket_map::TicketMap;
use crate::{Members, Mode, Refusal, Request, Ticket};

/// After this many rounds with no result something is down, and a round per heartbeat is enough.
const QUICK_ROUNDS: u8 = 16;
/// Enough to follow a token out and back twice.
const PASSES: u8 = 4;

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
            let peers = self.view.peers & (leads | self.lock.ahead | self.leads());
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
            let probe = Probe { id: self.node.new_id(), mode, passes_left: 0 };
            self.send_probes(self.view.peers, probe);
        }
    }

    /// Asks for the turn, with a probe if a try needs one.
    pub fn request_with_probe(&mut self) {
        let is_new = self.search().is_some_and(|search| search.unanswered.is_empty());
        let mode = self.lock.first_try().filter(|_| is_new).map(|(_, request)| request.mode);
        let probe = mode.map(|mode| Probe { id: self.node.new_id(), mode, passes_left: PASSES });
        let asked = self.apply_with(Event::Request, probe);
        if let Some((Probe { id, .. }, search)) = probe.zip(self.search()) {
            *search = Search { id, unanswered: asked, ..Search::default() };
        }
    }

    /// After a message of the algorithm, which this node has `answered` or not.
    #[inline]
    pub fn after_message(&mut self, from: NodeId, probe: Option<Probe>, answered: bool) {
        if let Some(search) = self.search().filter(|search| search.rounds == 0) {
            search.unanswered = search.unanswered.without(from);
        }
        if let Some(probe) = probe {
            self.on_probe(probe, Path { asker: from, first_asked: self.node.id }, answered);
        }
    }

    pub fn on_probe_message(&mut self, message: ProbeMessage) {
        match message {
            ProbeMessage::Probe(probe, path) => self.on_probe(probe, path, false),
            ProbeMessage::Obstacle { path, .. } | ProbeMessage::Clear { path, .. }
                if path.asker != self.node.id =>
            {
                self.send_back(path, message);
            }
            ProbeMessage::Obstacle { probe, at, why, .. } => self.on_obstacle(at, probe, why),
            ProbeMessage::Clear { id, path, leads } => {
                if let Some(search) = self.search().filter(|search| search.id == id) {
                    search.unanswered = search.unanswered.without(path.first_asked);
                    search.leads = search.leads | leads;
                }
            }
        }
    }

    fn on_probe(&mut self, probe: Probe, path: Path, answered: bool) {
        let Probe { id, mode, passes_left } = probe;
        if let Some(why) = self.obstacle(mode, Ticket(u64::MAX)) {
            self.send_back(path, ProbeMessage::Obstacle { probe, path, at: self.node.id, why });
        } else if !answered {
            let leads = self.leads().without(path.asker);
            if leads.len() == 1 && passes_left > 0 {
                let probe = Probe { passes_left: passes_left - 1, ..probe };
                self.inquire(leads, &Inquiry::Probe(ProbeMessage::Probe(probe, path)));
            } else {
                self.send_back(path, ProbeMessage::Clear { id, path, leads });
            }
        }
        // Waits for a lock do not probe by themselves, and the sender may be keeping the turn from this one.
        if mode.limit().is_some() {
            self.probe_for_mismatch(|own| own.limit().is_none());
        }
    }

    fn send_back(&mut self, Path { asker, first_asked }: Path, answer: ProbeMessage) {
        let to = if first_asked == self.node.id { asker } else { first_asked };
        self.outbox.inquire(to, self.name, Inquiry::Probe(answer));
    }

    /// The answer speaks for the requests of that mode which were made before the probe was sent.
    fn on_obstacle(&mut self, from: NodeId, Probe { id, mode, .. }: Probe, why: Refusal) {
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
        // Several probes that were passed on would only ask the same nodes again.
        let passes_left = if peers.len() == 1 { PASSES } else { 0 };
        self.send_probes(peers, Probe { id, mode, passes_left });
    }

    fn send_probes(&mut self, peers: Members, probe: Probe) {
        for first_asked in peers.iter() {
            let message = ProbeMessage::Probe(probe, Path { asker: self.node.id, first_asked });
            self.outbox.inquire(first_asked, self.name, Inquiry::Probe(message));
        }
    }

    fn search(&mut self) -> Option<&mut Search> {
        self.lock.tries.as_mut().map(|tries| &mut tries.search)
    }

    fn is_behind_others(&self) -> bool {
        self.view.is_running() && !self.lock.has_turn()
    }

    /// The peers that may hold the lock, or know who does.
    fn leads(&self) -> Members {
        let Some(machine) = self.lock.machine.as_ref().or(self.view.fresh.as_ref()) else {
            return Members::NONE;
        };
        let ranks = &self.view.ranks;
        self.view.peers.filter(|peer| machine.leads_to_holder(ranks.of(peer).for_algorithm()))
    }
}
