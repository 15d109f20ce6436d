//! Shared holds and permits.
//!
//! A node that finds no room in the [record](ShareRecord) keeps the turn, so later requests wait behind
//! it, and *reclaims*: it asks the nodes in the record what they still use, and hears of each release.

use mutex_core::{Fence, NodeId, Protocol};

use super::lock::Lock;
use super::message::{Inquiry, ShareMessage};
use super::record::ShareRecord;
use super::step::LockStep;
use crate::{Members, Mode, Refusal, Ticket};

#[derive(Clone, Debug, Default)]
pub(super) struct Shares {
    pub record: ShareRecord,
    /// The fence under which this node's readers enter with no message, until the share is reclaimed.
    kept: Option<Fence>,
    /// This node's latest question, for as long as its answers apply to `record`.
    reclaim: Option<Reclaim>,
    /// The nodes that wait for this one's holds to end, and the version of their record.
    waiting: (Members, u32),
}

#[derive(Clone, Copy, Debug)]
struct Reclaim {
    id: u64,
    waits: bool,
    unanswered: Members,
    /// Whether an answer counted holds of clients.
    for_clients: bool,
}

/// What the record means for the next request of the node whose turn it is.
pub(super) enum Admission {
    Enter,
    Wait,
    Refuse(Refusal),
    /// A try finds no room beside these nodes, but clients may have made some.
    Doubt(Members),
}

impl<P> Lock<P> {
    /// Notes a hold from an earlier view. A later version of the record has taken it in already.
    pub fn carry_share(&mut self, node: NodeId, mode: Mode) {
        let record = &mut self.shares.get_or_insert_default().record;
        if record.version == 0 {
            record.set(node, mode);
        }
    }

    pub fn learn_shares(&mut self, record: ShareRecord) {
        let shares = self.shares.get_or_insert_default();
        if record.version > shares.record.version {
            (shares.record, shares.reclaim) = (record, None);
        }
    }

    pub fn end_reclaim(&mut self) {
        if let Some(shares) = &mut self.shares {
            shares.reclaim = None;
        }
    }

    /// Whether this node has asked every node in the record, and must wait for room for `mode`.
    pub fn waits_for_shares(&self, mode: Mode) -> bool {
        self.shares.as_ref().is_some_and(|shares| {
            let is_answered = |reclaim: Reclaim| reclaim.waits && reclaim.unanswered.is_empty();
            let is_full =
                !shares.record.has_room_for(mode) && shares.record.mismatch(mode).is_none();
            shares.reclaim.is_some_and(is_answered) && is_full
        })
    }

    /// Whether the next request is for permits too, and was waiting when this node took its place in
    /// line. Whoever is behind it in line came later.
    pub fn next_shares_turn(&self, mode: Mode) -> bool {
        self.next_request().is_some_and(|(ticket, request)| {
            ticket < self.in_line_since && request.mode.can_join(mode)
        })
    }

    /// Stops letting readers in, and lowers this node's own entry to what it holds.
    pub fn give_up_kept_share(&mut self, id: NodeId) {
        if let Some(shares) = &mut self.shares {
            shares.kept = None;
            shares.record.lower(id, self.in_use);
        }
    }
}

impl<P: Protocol> LockStep<'_, '_, P> {
    /// Grants the next request if it is a reader's and needs no turn. Returns whether it did.
    pub fn enter_on_kept_share(&mut self) -> bool {
        let Some(fence) = self.lock.shares.as_ref().and_then(|shares| shares.kept) else {
            return false;
        };
        match self.lock.next_request() {
            Some((ticket, request))
                if request.mode == Mode::Shared && self.node.lease.is_some() =>
            {
                self.grant(ticket, fence);
                true
            }
            _ => false,
        }
    }

    /// Only while this node has the turn.
    pub fn admission(&mut self, ticket: Ticket, mode: Mode, is_try: bool) -> Admission {
        self.lock.give_up_kept_share(self.node.id);
        let Some(shares) = &mut self.lock.shares else { return Admission::Enter };
        if let Some(in_use) = self.lock.in_use {
            shares.record.set(self.node.id, in_use);
        }
        // Whoever waited has given up the turn since.
        shares.waiting.0 = Members::NONE;
        if shares.record.has_room_for(mode) {
            return Admission::Enter;
        }
        // A refusal must rest on answers to a question that was put after the request was made.
        let suits = |reclaim: &Reclaim| ticket.0 < reclaim.id && (reclaim.waits || is_try);
        let Some(reclaim) = shares.reclaim.filter(suits) else {
            self.reclaim(!is_try);
            return self.admission(ticket, mode, is_try);
        };
        if !reclaim.unanswered.is_empty() {
            return Admission::Wait;
        }
        match (shares.record.mismatch(mode), shares.record.nodes()) {
            (Some(why), _) => Admission::Refuse(why),
            _ if !is_try => Admission::Wait,
            (_, nodes) if reclaim.for_clients || self.lock.is_held_for_clients() => {
                Admission::Doubt(nodes)
            }
            _ => Admission::Refuse(Refusal::Busy),
        }
    }

    pub fn reclaim(&mut self, waits: bool) {
        let Some(shares) = &mut self.lock.shares else { return };
        let (id, unanswered) = (self.node.new_id(), shares.record.nodes().without(self.node.id));
        let waits_at = waits.then_some(shares.record.version);
        shares.reclaim = Some(Reclaim { id, waits, unanswered, for_clients: false });
        self.inquire(unanswered, &Inquiry::Share(ShareMessage::Reclaim { id, waits_at }));
    }

    pub fn record_grant(&mut self, mode: Mode, fence: Fence) {
        let shares = self.lock.shares.get_or_insert_default();
        shares.record.version = 2 * self.lock.grants;
        shares.kept = (mode == Mode::Shared).then_some(fence);
        if let Some(in_use) = self.lock.in_use.filter(|_| mode != Mode::Exclusive) {
            shares.record.set(self.node.id, in_use);
        }
    }

    /// No share is kept: a later reader's fence must be above that of the exclusive grant.
    pub fn record_downgrade(&mut self) {
        let record = &mut self.lock.shares.get_or_insert_default().record;
        record.version = 2 * self.lock.grants + 1;
        record.set(self.node.id, Mode::Shared);
    }

    pub fn share_shrank(&mut self) {
        let (Some(shares), mode) = (&mut self.lock.shares, self.lock.in_use) else { return };
        if shares.kept.is_none() {
            shares.record.lower(self.node.id, mode);
        }
        let (waiting, _) = shares.waiting;
        if mode.is_none() {
            shares.waiting.0 = Members::NONE;
        }
        // The answer that came before has said whether clients are among the holders.
        let change = ShareMessage::InUse { id: None, mode, for_clients: false };
        self.inquire(waiting, &Inquiry::Share(change));
    }

    pub fn on_share_message(&mut self, from: NodeId, message: ShareMessage) {
        match message {
            ShareMessage::Reclaim { id, waits_at } => self.on_reclaim(from, id, waits_at),
            ShareMessage::InUse { id, mode, for_clients } => {
                self.on_in_use(from, id, mode, for_clients)
            }
        }
    }

    fn on_reclaim(&mut self, from: NodeId, id: u64, waits_at: Option<u32>) {
        self.lock.give_up_kept_share(self.node.id);
        let mode = self.lock.in_use;
        if let (Some(shares), Some(version), Some(_)) = (&mut self.lock.shares, waits_at, mode) {
            // A node that asked with an older record has passed the turn on, and no longer waits.
            match shares.waiting {
                (_, latest) if version < latest => {}
                (nodes, latest) if version == latest => shares.waiting.0 = nodes.with(from),
                _ => shares.waiting = (Members::NONE.with(from), version),
            }
        }
        let for_clients = self.lock.is_held_for_clients();
        let answer = ShareMessage::InUse { id: Some(id), mode, for_clients };
        self.outbox.inquire(from, self.name, Inquiry::Share(answer));
    }

    fn on_in_use(&mut self, from: NodeId, id: Option<u64>, mode: Option<Mode>, for_clients: bool) {
        let Some(Shares { record, reclaim: Some(reclaim), .. }) = self.lock.shares.as_deref_mut()
        else {
            return;
        };
        if id == Some(reclaim.id) {
            reclaim.unanswered = reclaim.unanswered.without(from);
            reclaim.for_clients |= for_clients;
        }
        // Links keep their order. What comes before the answer may be older than the sender's entry.
        if !reclaim.unanswered.contains(from) {
            record.lower(from, mode);
        }
    }
}
