//! Tries that find a client in their way.
//!
//! A member hears of a client's release late, so a client's hold or wait is no proof that a lock is busy.
//! The try stays in line while its node has the obstacles *checked*. Each member concerned counts its own
//! users' tickets, and those of the clients that it has heard from since. If they leave room, the try
//! starts again.

use alloc::vec::Vec;

use mutex_core::{NodeId, Protocol};

use super::Table;
use super::lock::Lock;
use super::message::{CheckMessage, Finding, Inquiry};
use super::step::LockStep;
use crate::links::Outbox;
use crate::{Epoch, Members, Mode, Name, Refusal, Ticket};

/// One reader is enough to refuse a try. Asking a few gets past those that are silent.
const READERS_ASKED: usize = 8;

/// The asking side of a check. It speaks for the tries of that mode which were made before `id`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Doubt {
    id: u64,
    mode: Mode,
    unanswered: Members,
    found: Finding,
}

/// The answering side, which needs word from clients.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    from: NodeId,
    epoch: Epoch,
    id: u64,
    name: Name,
    pub mode: Mode,
}

/// A hold or a wait in a try's way. The try is refused if the weights add up to more than its room.
pub(crate) struct Obstacle {
    pub ticket: Ticket,
    pub weight: u32,
    pub is_for_client: bool,
}

impl Finding {
    pub fn with(self, weight: u32) -> Self {
        Self { weight: self.weight.saturating_add(weight), ..self }
    }

    pub fn is_busy_for(self, mode: Mode) -> bool {
        self.weight > mode.limit().unwrap_or(0).saturating_sub(mode.permits())
    }
}

impl<P> Lock<P> {
    /// Whether it takes a client's hold for this node's holds to stand in the way as they do.
    pub fn is_held_for_clients(&self) -> bool {
        let count = if self.in_use.and_then(Mode::limit).is_some() { usize::MAX } else { 1 };
        self.holds.iter().take(count).any(|(_, hold)| hold.is_for_client)
    }

    pub fn is_in_doubt(&self) -> bool {
        self.tries.as_ref().is_some_and(|tries| tries.doubt.is_some())
    }

    fn obstacles(&self, mode: Mode) -> impl Iterator<Item = Obstacle> {
        let conflicts = move |other: Mode| mode.limit().is_some() || !other.can_join(mode);
        let count = match self.in_use {
            Some(held) if held.limit() != mode.limit() || !conflicts(held) => 0,
            _ if mode.limit().is_some() => usize::MAX,
            _ => READERS_ASKED,
        };
        let holds = self.holds.iter().take(count);
        let holds = holds.map(|(it, hold)| (it, hold.mode.permits().max(1), hold.is_for_client));
        let waiter = self.waiters.first().filter(|(_, waiter)| conflicts(waiter.mode));
        let all = holds.chain(waiter.map(|(it, waiter)| (it, u32::MAX, waiter.is_for_client)));
        all.map(|(ticket, weight, is_for_client)| Obstacle { ticket, weight, is_for_client })
    }
}

impl<P: Protocol> LockStep<'_, '_, P> {
    /// Has these nodes check what is in the first try's way. Returns false if a check is under way.
    pub fn doubt(&mut self, nodes: Members) -> bool {
        let Some(tries) = self.lock.tries.as_mut().filter(|tries| tries.doubt.is_none()) else {
            return false;
        };
        let Some(mode) = tries.queue.first().map(|(_, request)| request.mode) else { return false };
        let (id, own) = (self.node.new_id(), self.node.id);
        tries.doubt = Some(Doubt { id, mode, unanswered: nodes, found: Finding::default() });
        self.inquire(nodes.without(own), &Inquiry::Check(CheckMessage::Check { id, mode }));
        if nodes.contains(own) {
            self.on_check(own, id, mode);
        }
        true
    }

    pub fn on_check_message(&mut self, from: NodeId, message: CheckMessage) {
        match message {
            CheckMessage::Check { id, mode } => self.on_check(from, id, mode),
            CheckMessage::Found { id, finding } => self.on_found(from, id, finding),
        }
    }

    fn on_check(&mut self, from: NodeId, id: u64, mode: Mode) {
        if self.lock.obstacles(mode).any(|obstacle| obstacle.is_for_client) {
            let (epoch, name) = (self.view.view.epoch, self.name.clone());
            return self.node.checks.push(Check { from, epoch, id, name, mode });
        }
        let weights = self.lock.obstacles(mode).map(|obstacle| obstacle.weight);
        self.answer_check(from, id, weights.fold(Finding::default(), Finding::with));
    }

    fn answer_check(&mut self, to: NodeId, id: u64, finding: Finding) {
        if to == self.node.id {
            self.on_found(to, id, finding);
        } else {
            self.outbox.inquire(to, self.name, Inquiry::Check(CheckMessage::Found { id, finding }));
        }
    }

    fn on_found(&mut self, from: NodeId, id: u64, finding: Finding) {
        let Some(tries) = &mut self.lock.tries else { return };
        let Some(doubt) = tries.doubt.as_mut().filter(|doubt| doubt.id == id) else { return };
        doubt.unanswered = doubt.unanswered.without(from);
        doubt.found = doubt.found.with(finding.weight);
        doubt.found.is_partial |= finding.is_partial;
        let Doubt { mode, found, unanswered, .. } = *doubt;
        let is_busy = found.is_busy_for(mode);
        if !is_busy && !unanswered.is_empty() {
            return;
        }
        tries.doubt = None;
        if !is_busy && !found.is_partial {
            // The record of shares is out of date.
            return self.lock.end_reclaim();
        }
        let earlier = tries.queue.iter().take_while(|(ticket, _)| ticket.0 < id);
        let refused = earlier.filter(|(_, request)| request.mode == mode).map(|(ticket, _)| ticket);
        for ticket in Vec::from_iter(refused) {
            self.refuse(ticket, if is_busy { Refusal::Busy } else { Refusal::Unconfirmed });
        }
    }
}

/// For the sessions, which know what clients have said.
impl<P: Protocol> Table<P> {
    pub fn next_check(&mut self) -> Option<Check> {
        self.node.checks.pop()
    }

    pub fn obstacles(&self, check: &Check) -> impl Iterator<Item = Obstacle> {
        let mode = check.mode;
        self.locks.get(&check.name).into_iter().flat_map(move |lock| lock.obstacles(mode))
    }

    /// After a change of view, the try's node asks again.
    pub fn answer(&mut self, check: &Check, finding: Finding, outbox: &mut Outbox<'_, P::Message>) {
        if check.epoch == self.promised() {
            self.step_or_add(&check.name, outbox, |step| {
                step.answer_check(check.from, check.id, finding);
            });
        }
    }
}
