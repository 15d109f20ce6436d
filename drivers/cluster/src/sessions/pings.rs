//! Finds out whether the clients in a try's way are still there.
//!
//! A connection keeps its order. So once a client has answered a ping, the member has heard of every
//! release that came before that ping was sent. A client has one ping to answer at most.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use mutex_core::Protocol;

use super::{ClientId, Service};
use crate::Time;
use crate::calls::ReplyBody;
use crate::table::{Check, Finding};

/// The table's checks that wait for clients. They are numbered as they come, so the first is due first.
#[derive(Clone, Debug, Default)]
pub(super) struct Checks {
    open: BTreeMap<u64, OpenCheck>,
    next: u64,
    by_client: BTreeSet<(ClientId, u64)>,
    /// Those with news.
    changed: Vec<u64>,
}

#[derive(Clone, Debug)]
struct OpenCheck {
    check: Check,
    deadline: Time,
    unanswered: BTreeSet<ClientId>,
}

/// One client's pings. Each speaks for the checks below a number.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pings {
    sent: Option<u64>,
    answered: u64,
}

impl Checks {
    pub fn next_deadline(&self) -> Time {
        self.open.first_key_value().map_or(Time::NEVER, |(_, open)| open.deadline)
    }

    /// The checks below this number no longer wait for the client.
    pub fn stop_waiting(&mut self, client: ClientId, below: u64) {
        while let Some(&(_, number)) = self.by_client.range((client, 0)..(client, below)).next() {
            self.by_client.remove(&(client, number));
            let Some(open) = self.open.get_mut(&number) else { continue };
            open.unanswered.remove(&client);
            // Permits can be many, so they are added up only when all have answered.
            if open.unanswered.is_empty() || open.check.mode.limit().is_none() {
                self.changed.push(number);
            }
        }
    }
}

impl<P: Protocol> Service<'_, P> {
    pub(super) fn settle_checks(&mut self) {
        while let Some(number) = self.next_to_examine() {
            self.examine(number);
            self.relay();
        }
    }

    pub(super) fn on_pong(&mut self, client: ClientId) {
        let pings = &mut self.sessions.of(client).pings;
        let Some(below) = pings.sent.take() else { return };
        pings.answered = below;
        self.sessions.checks.stop_waiting(client, below);
        self.ping(client);
    }

    /// A client answers no ping of an earlier attempt.
    pub(super) fn ping_again(&mut self, client: ClientId) {
        self.sessions.of(client).pings.sent = None;
        self.ping(client);
    }

    /// If a check waits for the client, and no ping is under way.
    fn ping(&mut self, client: ClientId) {
        let Checks { ref by_client, next, .. } = self.sessions.checks;
        let is_wanted = by_client.range((client, 0)..(client, next)).next().is_some();
        let pings = &mut self.sessions.of(client).pings;
        if is_wanted && pings.sent.is_none() {
            pings.sent = Some(next);
            self.tell(client, ReplyBody::Ping);
        }
    }

    fn next_to_examine(&mut self) -> Option<u64> {
        let (checks, now) = (&mut self.sessions.checks, self.table.now());
        let Some(check) = self.table.next_check() else {
            let overdue = checks.open.first_key_value().filter(|(_, open)| open.deadline <= now);
            return checks.changed.pop().or(overdue.map(|(&number, _)| number));
        };
        let (number, deadline) = (checks.next, now + self.membership.config().tenths(2));
        checks.next += 1;
        checks.open.insert(number, OpenCheck { check, deadline, unanswered: BTreeSet::new() });
        Some(number)
    }

    /// Answers the check, or pings the clients that it still needs.
    fn examine(&mut self, number: u64) {
        let Some(mut open) = self.sessions.checks.open.remove(&number) else { return };
        let (mut finding, mut doubtful) = (Finding::default(), Vec::new());
        for obstacle in self.table.obstacles(&open.check) {
            match self.sessions.router.owners.get(&obstacle.ticket) {
                Some(&(client, _)) if self.sessions.by_client[&client].pings.answered <= number => {
                    doubtful.push(client);
                }
                _ => finding = finding.with(obstacle.weight),
            }
        }
        finding.is_partial = !doubtful.is_empty() && !finding.is_busy_for(open.check.mode);
        if finding.is_partial && self.table.now() < open.deadline {
            for client in doubtful {
                open.unanswered.insert(client);
                self.sessions.checks.by_client.insert((client, number));
                self.ping(client);
            }
            self.sessions.checks.open.insert(number, open);
            return;
        }
        for &client in &open.unanswered {
            self.sessions.checks.by_client.remove(&(client, number));
        }
        self.on_table(|table, outbox| table.answer(&open.check, finding, outbox));
    }
}
