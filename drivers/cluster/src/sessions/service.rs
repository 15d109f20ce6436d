//! What a member tells its clients, and how their tickets and sessions end.

use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::Protocol;

use super::{ClientId, Entry, Sessions, State};
use crate::calls::{Extension, ReplyBody};
use crate::links::{Links, Outbox, Sink, Urgency};
use crate::membership::Membership;
use crate::table::Table;
use crate::{Blocked, Config, ConnectionId, Note, Output, Reply, Time};

/// The sessions together with their surroundings, for the length of one input.
pub(crate) struct Service<'a, P: Protocol> {
    pub sessions: &'a mut Sessions<P::Message>,
    pub table: &'a mut Table<P>,
    pub links: &'a mut Links<P::Message>,
    pub membership: &'a Membership,
    pub readiness: Result<(), Blocked>,
    pub out: Sink<'a, P::Message>,
}

/// How long a silent client's holds are kept: under two leases, even on the slowest clock.
fn keeping_time(config: &Config) -> Duration {
    config.at_most(config.tenths(19))
}

/// The inputs other than calls.
impl<P: Protocol> Service<'_, P> {
    /// Does what the last input has made due.
    pub fn settle(&mut self) {
        self.relay();
        while self.sessions.next_timer() <= self.table.now()
            && let Some((time, client, ticket)) = self.sessions.timers.pop_first()
        {
            self.on_timer(time, client, ticket);
            self.relay();
        }
        self.settle_checks();
        while let Some(&(epoch, client)) = self.sessions.moving_in.first()
            && self.membership.has_opened_after(epoch)
        {
            self.sessions.moving_in.pop_first();
            if self.sessions.by_client.contains_key(&client) {
                self.renew(client);
            }
        }
        self.ask_for_view();
    }

    /// A closed connection is no release: a proxy can close it while the work goes on.
    pub fn disconnect(&mut self, connection: ConnectionId) {
        let Some(client) = self.sessions.by_connection.swap_remove(&connection) else { return };
        self.sessions.of(client).connection = None;
        self.end_waits(client);
        if self.sessions.of(client).holds == 0 {
            self.end_session(client);
        }
    }

    pub fn hand_over(&mut self) {
        if self.sessions.moving_out.is_some() {
            return;
        }
        let clients = Vec::from_iter(self.sessions.by_client.keys().copied());
        let holders =
            clients.iter().copied().filter(|client| self.sessions.by_client[client].holds > 0);
        self.sessions.moving_out = Some(holders.collect());
        clients.iter().for_each(|&client| self.end_waits(client));
        clients.iter().for_each(|&client| self.renew(client));
    }

    fn on_timer(&mut self, time: Time, client: ClientId, ticket: Option<u64>) {
        let (now, keeping_time) = (self.table.now(), keeping_time(self.membership.config()));
        let Some(session) = self.sessions.by_client.get_mut(&client) else { return };
        if let Some(ticket) = ticket {
            let state = session.tickets.get(&ticket).map(|entry| entry.state);
            if matches!(state, Some(State::Held { ends, .. }) if ends == Some(time)) {
                self.end_ticket(client, ticket);
            }
        } else if now < session.heard + keeping_time {
            session.alarm = session.heard + keeping_time;
            self.sessions.timers.insert((session.alarm, client, None));
        } else {
            if session.holds > 0 {
                (self.out)(Output::Note(Note::ClientSilent { holds: session.holds }));
            }
            self.dismiss(client, Blocked::NoMember);
            self.end_session(client);
        }
    }

    /// A dead keeper brings a new view by itself. Asking sooner would stop every lock until then.
    fn ask_for_view(&mut self) {
        if !self.table.has_arrivals() {
            return self.sessions.keepers.clear();
        }
        let mut keepers = self.sessions.keepers.values();
        if keepers.any(|&(keeper, since)| self.membership.has_answered_since(keeper, since)) {
            self.on_table(|_, outbox| outbox.ask_for_view(Urgency::AtNextBeat, Note::ClientMoved));
        }
    }
}

/// Replies.
impl<P: Protocol> Service<'_, P> {
    /// Passes on what the table has said about clients' tickets.
    pub(super) fn relay(&mut self) {
        while let Some((own, output)) = self.sessions.router.pending.pop_front() {
            let Some(&(client, ticket)) = self.sessions.router.owners.get(&own) else { continue };
            let session = self.sessions.of(client);
            let Some(entry) = session.tickets.get_mut(&ticket) else { continue };
            match output {
                Output::Granted { fence, .. } => {
                    entry.state = State::Held { fence, ends: None };
                    session.holds += 1;
                    let extension = self.extension(client);
                    self.tell(client, ReplyBody::Granted { ticket, fence, extension });
                }
                Output::Refused { why, .. } => {
                    self.forget_ticket(client, ticket);
                    self.tell(client, ReplyBody::Refused { ticket, why });
                }
                Output::Holders { holders, .. } => {
                    if entry.state == State::Waiting {
                        self.forget_ticket(client, ticket);
                    }
                    for holder in holders {
                        self.tell(client, ReplyBody::Holder(holder.into()));
                    }
                    self.tell(client, ReplyBody::Listed { ticket });
                }
                Output::Revoked { .. } => self.on_revoked(client, ticket),
                _ => {}
            }
        }
    }

    /// The client may not hear of it, and move. So the hold is kept for as long as it was told.
    fn on_revoked(&mut self, client: ClientId, ticket: u64) {
        let session = self.sessions.of(client);
        let kept_until = session.heard + keeping_time(self.membership.config());
        if let Some(Entry { state: State::Held { ends: ends @ None, .. }, .. }) =
            session.tickets.get_mut(&ticket)
        {
            *ends = Some(kept_until);
            self.sessions.timers.insert((kept_until, client, Some(ticket)));
            self.tell(client, ReplyBody::Revoked { ticket });
        }
    }

    pub(super) fn renew(&mut self, client: ClientId) {
        self.relay();
        if self.sessions.of(client).unclaimed.is_some() {
            return;
        }
        let roster = self.membership.roster();
        let is_own_removal = || roster.successor().seat(self.membership.config().id).is_none();
        let readiness = match self.readiness {
            _ if self.is_stopping() => Err(Blocked::Left),
            // Holds can move only while this member is still in the view.
            _ if roster.is_changing() && is_own_removal() => Err(Blocked::Removed),
            readiness => readiness,
        };
        let (extension, view) = (self.extension(client), self.membership.open_view());
        let version = (roster.generation(), roster.ids());
        // Without a lease, this member's roster may be long out of date.
        if extension.is_some() && self.sessions.of(client).roster.replace(version) != Some(version)
        {
            self.tell(client, ReplyBody::Roster(roster.clone().into()));
        }
        self.tell(client, ReplyBody::Renewal { extension, view, readiness });
    }

    fn extension(&mut self, client: ClientId) -> Option<Extension> {
        let lease = self.membership.lease().filter(|_| !self.is_stopping())?;
        let (config, is_keeper) = (self.membership.config(), self.is_keeper(client));
        self.sessions.extended_until = self.sessions.extended_until.max(lease);
        let session = self.sessions.of(client);
        (is_keeper || session.is_covered).then(|| Extension {
            sent: session.sent,
            sure_for: config.less_drift(lease.since(session.heard).min(config.lease)),
            kept_for: is_keeper.then(|| config.less_drift(keeping_time(config))),
        })
    }

    pub(super) fn is_keeper(&mut self, client: ClientId) -> bool {
        self.sessions
            .of(client)
            .arrived_in
            .is_none_or(|epoch| self.membership.has_opened_after(epoch))
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.sessions.moving_out.is_some()
    }

    pub(super) fn tell(&mut self, client: ClientId, reply: ReplyBody) {
        if let Some(to) = self.sessions.of(client).connection {
            self.send(to, reply);
        }
    }

    pub(super) fn send(&mut self, to: ConnectionId, reply: ReplyBody) {
        (self.out)(Output::Reply { to, reply: Reply(reply) });
    }

    /// Takes no more calls of this attempt. The session's holds stay.
    pub(super) fn dismiss(&mut self, client: ClientId, why: Blocked) {
        let session = self.sessions.of(client);
        let attempt = session.attempt;
        if let Some(connection) = session.connection.take() {
            self.sessions.by_connection.swap_remove(&connection);
            self.send(connection, ReplyBody::Dismissed { attempt, why });
        }
    }
}

/// Endings.
impl<P: Protocol> Service<'_, P> {
    pub(super) fn on_table<T>(
        &mut self,
        change: impl FnOnce(&mut Table<P>, &mut Outbox<'_, P::Message>) -> T,
    ) -> T {
        let out = &mut |output| self.sessions.router.route(output, self.out);
        change(self.table, &mut Outbox { links: self.links, out })
    }

    /// Drops a ticket from its session, and leaves the table to the caller.
    pub(super) fn forget_ticket(&mut self, client: ClientId, ticket: u64) -> Option<Entry> {
        let session = self.sessions.of(client);
        let entry = session.tickets.remove(&ticket)?;
        session.holds -= usize::from(matches!(entry.state, State::Held { .. }));
        if session.holds == 0 {
            session.arrived_in = None;
            self.sessions.has_moved(client);
        }
        self.sessions.router.owners.swap_remove(&entry.ticket);
        Some(entry)
    }

    pub(super) fn end_ticket(&mut self, client: ClientId, ticket: u64) {
        if let Some(Entry { name, ticket, .. }) = self.forget_ticket(client, ticket) {
            self.on_table(|table, outbox| table.cancel(&name, ticket, outbox));
        }
    }

    /// A client asks again wherever it next opens a session. Last first, so that none is granted.
    pub(super) fn end_waits(&mut self, client: ClientId) {
        let tickets = self.sessions.of(client).tickets.iter().rev();
        let waits = tickets.filter(|(_, entry)| !matches!(entry.state, State::Held { .. }));
        for ticket in Vec::from_iter(waits.map(|(&ticket, _)| ticket)) {
            self.end_ticket(client, ticket);
        }
    }

    pub(super) fn end_session(&mut self, client: ClientId) {
        while let Some((&ticket, _)) = self.sessions.of(client).tickets.last_key_value() {
            self.end_ticket(client, ticket);
        }
        self.sessions.checks.stop_waiting(client, u64::MAX);
        if let Some(session) = self.sessions.by_client.swap_remove(&client) {
            self.sessions.timers.remove(&(session.alarm, client, None));
            session.connection.and_then(|id| self.sessions.by_connection.swap_remove(&id));
        }
    }

    pub(super) fn first_alarm(&self) -> Time {
        self.table.now() + keeping_time(self.membership.config())
    }
}
