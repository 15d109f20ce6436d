//! What a member does with each call.

use alloc::collections::BTreeMap;

use mutex_core::Protocol;

use super::{ClientId, Entry, Pings, Service, Session, State};
use crate::calls::{Attempt, CallBody, Claim, Keeper, Pace, QueryKind, ReplyBody};
use crate::links::Outbox;
use crate::table::{Purpose, Table};
use crate::{Blocked, ConnectionId, Error, Mode, Name, Refusal, Request, Rights, Ticket, Time};

fn require(holds: bool, otherwise: &'static str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::BadCall(otherwise)) }
}

impl<P: Protocol> Service<'_, P> {
    pub fn on_call(
        &mut self,
        from: ConnectionId,
        rights: Rights,
        call: CallBody,
    ) -> Result<(), Error> {
        match (call, self.sessions.by_connection.get(&from).copied()) {
            (CallBody::Hello { attempt, keeper }, client) => {
                require(
                    client.is_none_or(|id| id == attempt.client.0),
                    "two clients share a connection",
                )?;
                self.on_hello(from, attempt, keeper);
            }
            (CallBody::End(attempt), _) => self.on_end(attempt),
            // Its attempt was dismissed, or a later one has overtaken it.
            (_, None) => {}
            (CallBody::Claim(claim), Some(client)) => self.on_claim(client, &claim)?,
            (CallBody::Heartbeat { sent }, Some(client)) => self.on_heartbeat(client, sent),
            (CallBody::Request { sent, ticket, name, request, replaces }, Some(client)) => {
                self.heard(client, sent);
                self.on_request(client, ticket, name, request, replaces)?;
            }
            (CallBody::Query { ticket, name, kind }, Some(client)) => {
                self.on_query(client, rights, ticket, name, kind)?;
            }
            (CallBody::WatchAgain { ticket }, Some(client)) => self.on_watch_again(client, ticket),
            (CallBody::Downgrade { ticket }, Some(client)) => self.downgrade(client, ticket),
            (CallBody::Cancel { ticket }, Some(client)) => self.end_ticket(client, ticket),
            (CallBody::Pong, Some(client)) => self.on_pong(client),
            (CallBody::Heard { ticket }, Some(client)) => self.on_heard(client, ticket),
            (CallBody::Moved, Some(client)) => self.sessions.has_moved(client),
        }
        Ok(())
    }

    fn on_hello(&mut self, from: ConnectionId, attempt: Attempt, keeper: Option<Keeper>) {
        let (client, config) = (attempt.client.0, self.membership.config());
        match self.sessions.by_client.get(&client) {
            Some(session) if session.attempt >= attempt.count => return,
            Some(_) => self.end_waits(client),
            None if self.sessions.len() >= config.limits.clients => {
                return self.send(
                    from,
                    ReplyBody::Dismissed { attempt: attempt.count, why: Blocked::Full },
                );
            }
            None => self.add_session(client),
        }
        let session = &mut self.sessions.by_client[&client];
        (session.attempt, session.heard, session.roster) = (attempt.count, self.table.now(), None);
        session.unclaimed = Some(session.tickets.keys().copied().collect());
        if core::mem::replace(&mut session.keeper, keeper) != keeper {
            session.is_covered =
                keeper.is_some_and(|keeper| self.membership.is_in_every_live_view(keeper));
        }
        if let Some(old) = session.connection.replace(from) {
            self.sessions.by_connection.swap_remove(&old);
        }
        self.sessions.by_connection.insert(from, client);
        let incarnation = self.membership.as_keeper().incarnation;
        self.send(
            from,
            ReplyBody::Welcome { attempt: attempt.count, incarnation, pace: Pace::of(config) },
        );
        self.ping_again(client);
    }

    fn add_session(&mut self, client: ClientId) {
        let session = Session {
            attempt: 0,
            connection: None,
            tickets: BTreeMap::new(),
            holds: 0,
            sent: Time(0),
            heard: self.table.now(),
            alarm: self.first_alarm(),
            roster: None,
            unclaimed: None,
            keeper: None,
            arrived_in: None,
            is_covered: false,
            pings: Pings::default(),
        };
        self.sessions.timers.insert((session.alarm, client, None));
        self.sessions.by_client.insert(client, session);
    }

    fn on_end(&mut self, Attempt { client, count }: Attempt) {
        if self.sessions.by_client.get(&client.0).is_some_and(|session| session.attempt <= count) {
            self.end_session(client.0);
        }
    }

    fn on_claim(&mut self, client: ClientId, claim: &Claim) -> Result<(), Error> {
        let (session, ticket) = (self.sessions.of(client), claim.ticket);
        session.unclaimed.as_mut().ok_or(Error::BadCall("a claim is out of turn"))?.remove(&ticket);
        match session.tickets.get(&ticket).map(|entry| entry.state) {
            Some(State::Held { fence, ends }) if fence == claim.fence => {
                // The call or the reply that said so may have been lost with its connection.
                if claim.mode == Mode::Shared {
                    self.downgrade(client, ticket);
                }
                if ends.is_some() {
                    self.tell(client, ReplyBody::Revoked { ticket });
                }
            }
            _ => {
                // A grant to that ticket which the client never heard of.
                self.end_ticket(client, ticket);
                if !claim.is_revoked {
                    self.take_over(client, claim);
                }
            }
        }
        Ok(())
    }

    fn take_over(&mut self, client: ClientId, claim: &Claim) {
        let (membership, number) = (self.membership, claim.ticket);
        let is_able = membership.lease().is_some() && !self.is_stopping();
        let keeper = self.sessions.of(client).keeper.filter(|&keeper| {
            is_able && keeper != membership.as_keeper() && membership.is_in_every_live_view(keeper)
        });
        let Some(keeper) = keeper else {
            return self.dismiss(client, self.readiness.err().unwrap_or(Blocked::ChangingView));
        };
        let arrived = if self.has_room(client) { self.table.arrive(claim) } else { None };
        let Some(ticket) = arrived else {
            return self.tell(client, ReplyBody::Revoked { ticket: number });
        };
        let state = State::Held { fence: claim.fence, ends: None };
        self.add_ticket(client, number, Entry { name: claim.name.clone(), ticket, state });
        let (session, epoch) = (self.sessions.of(client), self.table.promised());
        session.holds += 1;
        (session.arrived_in, session.is_covered) = (Some(epoch), true);
        self.sessions.moving_in.insert((epoch, client));
        let first = self.sessions.keepers.entry(keeper.node).or_insert((keeper, self.table.now()));
        first.0 = keeper;
    }

    fn on_heartbeat(&mut self, client: ClientId, sent: Time) {
        self.heard(client, sent);
        for ticket in self.sessions.of(client).unclaimed.take().unwrap_or_default() {
            self.end_ticket(client, ticket);
        }
        self.renew(client);
    }

    fn on_request(
        &mut self,
        client: ClientId,
        number: u64,
        name: Name,
        request: Request,
        replaces: Option<u64>,
    ) -> Result<(), Error> {
        request.mode.check()?;
        let old = replaces.and_then(|old| self.forget_ticket(client, old));
        let (same, request) = (old.as_ref().filter(|old| old.name == name), request.for_client());
        let opened = self.open(client, number, &name, State::Waiting, |table, outbox| {
            table.request(&name, request, same.map(|old| old.ticket), outbox)
        });
        if let Some(old) = &old
            && !(opened == Ok(true) && same.is_some())
        {
            self.on_table(|table, outbox| table.cancel(&old.name, old.ticket, outbox));
        }
        opened.map(drop)
    }

    fn on_query(
        &mut self,
        client: ClientId,
        rights: Rights,
        number: u64,
        name: Name,
        kind: QueryKind,
    ) -> Result<(), Error> {
        let (purpose, state) = match kind {
            QueryKind::List => (Purpose::List, State::Waiting),
            QueryKind::Watch => (Purpose::Watch(None), State::Watching),
            QueryKind::Revoke if rights == Rights::Member => {
                (Purpose::Revoke(None), State::Waiting)
            }
            QueryKind::Revoke => {
                self.tell(
                    client,
                    ReplyBody::Refused { ticket: number, why: Refusal::NotPermitted },
                );
                return Ok(());
            }
        };
        self.open(client, number, &name, state, |table, outbox| table.query(&name, purpose, outbox))
            .map(drop)
    }

    /// Takes a ticket from the table for a client. Returns whether it got one.
    fn open(
        &mut self,
        client: ClientId,
        number: u64,
        name: &Name,
        state: State,
        take: impl FnOnce(&mut Table<P>, &mut Outbox<'_, P::Message>) -> Result<Ticket, Error>,
    ) -> Result<bool, Error> {
        let session = self.sessions.of(client);
        require(!session.tickets.contains_key(&number), "a ticket is in use")?;
        require(session.unclaimed.is_none() && self.is_keeper(client), "a request is out of turn")?;
        if self.is_stopping() {
            return Ok(false);
        }
        let why = if self.has_room(client) {
            // Added first, because the table may answer at once.
            let ticket = self.table.next_ticket();
            self.add_ticket(client, number, Entry { name: name.clone(), ticket, state });
            if self.on_table(take).is_ok() {
                return Ok(true);
            }
            self.forget_ticket(client, number);
            Refusal::MemberFull
        } else {
            Refusal::TooManyTickets { limit: self.membership.config().limits.client_tickets }
        };
        self.tell(client, ReplyBody::Refused { ticket: number, why });
        Ok(false)
    }

    fn on_watch_again(&mut self, client: ClientId, number: u64) {
        let entry = self.sessions.of(client).tickets.get(&number).cloned();
        if let Some(Entry { name, ticket, state: State::Watching }) = entry {
            // The table has every watch that a session has.
            let _ = self.on_table(|table, outbox| table.watch_again(&name, ticket, outbox));
        }
    }

    fn on_heard(&mut self, client: ClientId, number: u64) {
        let entry = self.sessions.of(client).tickets.get(&number).cloned();
        if let Some(Entry { name, ticket, state: State::Held { ends: Some(_), .. } }) = entry {
            self.on_table(|table, outbox| table.client_has_heard(&name, ticket, outbox));
        }
    }

    fn downgrade(&mut self, client: ClientId, number: u64) {
        if let Some(Entry { name, ticket, .. }) =
            self.sessions.of(client).tickets.get(&number).cloned()
        {
            self.table.downgrade_arrival(&name, ticket);
            // If the hold is revoked, it stays exclusive until it ends.
            let _ = self.on_table(|table, outbox| table.downgrade(&name, ticket, outbox));
        }
    }

    fn heard(&mut self, client: ClientId, sent: Time) {
        let session = self.sessions.of(client);
        (session.sent, session.heard) = (sent, self.table.now());
    }

    fn has_room(&mut self, client: ClientId) -> bool {
        self.sessions.of(client).tickets.len() < self.membership.config().limits.client_tickets
    }

    fn add_ticket(&mut self, client: ClientId, number: u64, entry: Entry) {
        self.sessions.router.owners.insert(entry.ticket, (client, number));
        self.sessions.of(client).tickets.insert(number, entry);
    }
}
