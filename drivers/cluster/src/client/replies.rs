//! What a client does with each reply.

use core::mem;

use mutex_core::{Fence, NodeId};

use super::{Client, Entry, Sink, State};
use crate::calls::{CallBody, Extension, Keeper, QueryKind, ReplyBody};
use crate::{Blocked, Holder, Output, Refusal, Ticket, View};

impl Client {
    pub(super) fn on_reply(&mut self, from: NodeId, reply: ReplyBody, out: Sink<'_>) {
        let Some(session) = self.session.as_mut().filter(|session| session.member == from) else {
            return;
        };
        let member = session.incarnation.map(|incarnation| Keeper { node: from, incarnation });
        match (reply, member) {
            (ReplyBody::Welcome { attempt, incarnation, pace }, _)
                if attempt == self.attempt.count =>
            {
                session.incarnation = Some(incarnation);
                // The floor keeps a member's mistake from making this client spin.
                if pace.longest.as_millis() > 0
                    && pace.longest <= pace.lease
                    && pace.lease.as_secs() <= 1 << 20
                {
                    self.pace = pace;
                }
                self.next_heartbeat = self.next_heartbeat.min(self.now + self.heartbeat_pause());
            }
            (ReplyBody::Dismissed { attempt, why }, _) if attempt == self.attempt.count => {
                self.on_dismissed(why, out)
            }
            (ReplyBody::Welcome { .. } | ReplyBody::Dismissed { .. }, _) | (_, None) => {}
            (ReplyBody::Renewal { extension, view, readiness }, Some(member)) => {
                self.on_renewal(member, extension, view, readiness, out);
            }
            (ReplyBody::Granted { ticket, fence, extension }, Some(member)) => {
                self.on_granted(member, ticket, fence, extension, out);
            }
            (ReplyBody::Refused { ticket, why }, _) => self.on_refused(ticket, why, out),
            (ReplyBody::Revoked { ticket }, _) => self.on_revoked(ticket, out),
            (ReplyBody::Ping, _) => self.tell(CallBody::Pong, out),
            (ReplyBody::Roster(roster), _) => self.roster = Some(*roster),
            (ReplyBody::Holder(holder), _) => session.list.push(*holder),
            (ReplyBody::Listed { ticket }, _) => {
                let holders = mem::take(&mut session.list);
                self.on_listed(ticket, holders, out);
            }
        }
    }

    fn on_renewal(
        &mut self,
        member: Keeper,
        extension: Option<Extension>,
        view: Option<View>,
        readiness: Result<(), Blocked>,
        out: Sink<'_>,
    ) {
        if let Some(view) =
            view.filter(|view| self.view.is_none_or(|known| known.epoch < view.epoch))
        {
            self.view = Some(view);
            self.search.new_view(view, member.node);
        }
        if let Some(extension) = extension {
            self.extend(member, extension, out);
        }
        let is_moving = self.holds > 0 && !self.is_settled();
        self.set_readiness(
            readiness.and(if is_moving { Err(Blocked::ChangingView) } else { Ok(()) }),
            out,
        );
        let suffices =
            |given: Extension| self.holds == 0 || given.sure_for >= self.least_extension();
        if extension.is_some_and(suffices) && readiness != Err(Blocked::Removed) {
            self.search.served_by(member.node);
        } else {
            self.give_up_on_member(out);
        }
    }

    /// The holds have not run out, so nobody else has entered. The member answers for the time to come.
    fn extend(
        &mut self,
        member: Keeper,
        Extension { sent, sure_for, kept_for }: Extension,
        out: Sink<'_>,
    ) {
        let keeper = kept_for.map(|kept_for| (member, sent + kept_for)).or(self.keeper);
        let Some((_, kept_until)) = keeper else { return };
        let until = kept_until.min(sent + sure_for);
        // Until an extension outlasts those before it, the holds rest on whoever gave them.
        if until <= self.now || self.holds > 0 && Some(until) < self.lease {
            return;
        }
        self.keeper = keeper;
        if self.lease.replace(until) != Some(until) {
            out(Output::Lease { until });
        }
        if kept_for.is_some() {
            self.settle_here(out);
        } else if self.revoked.is_empty() {
            self.tell_former(&CallBody::Moved, out);
        }
    }

    fn on_granted(
        &mut self,
        member: Keeper,
        ticket: u64,
        fence: Fence,
        extension: Option<Extension>,
        out: Sink<'_>,
    ) {
        if !matches!(self.tickets.get(&ticket), Some(Entry { state: State::Waiting(_), .. })) {
            return;
        }
        // A grant that has run out on its way may be someone else's by now.
        let Some(extension) = extension.filter(|given| {
            self.now < given.sent + given.sure_for && given.kept_for > Some(given.sure_for)
        }) else {
            return self.send_ticket(ticket, Some(ticket), out);
        };
        self.extend(member, extension, out);
        self.set_readiness(Ok(()), out);
        if let Some(Entry { name, state }) = self.tickets.get_mut(&ticket)
            && let State::Waiting(request) = state
        {
            *state =
                State::Held { request: mem::take(request), fence, since: self.now, deadline: None };
            self.holds += 1;
            out(Output::Granted { name: name.clone(), ticket: Ticket(ticket), fence });
        }
    }

    fn on_refused(&mut self, ticket: u64, why: Refusal, out: Sink<'_>) {
        let is_open = self
            .tickets
            .get(&ticket)
            .is_some_and(|entry| !matches!(entry.state, State::Held { .. }));
        if is_open && let Some(Entry { name, .. }) = self.remove(ticket) {
            out(Output::Refused { name, ticket: Ticket(ticket), why });
        }
    }

    fn on_revoked(&mut self, ticket: u64, out: Sink<'_>) {
        let Some(Entry { name, state: State::Held { deadline, .. } }) =
            self.tickets.get_mut(&ticket)
        else {
            return;
        };
        if let (None, Some(until)) = (*deadline, self.lease) {
            *deadline = Some(until);
            self.revoked.insert((until, ticket));
            out(Output::Revoked { name: name.clone(), ticket: Ticket(ticket), until });
        }
        self.tell(CallBody::Heard { ticket }, out);
    }

    fn on_listed(&mut self, ticket: u64, holders: alloc::vec::Vec<Holder>, out: Sink<'_>) {
        let Some(Entry { name, state: State::Query { kind, is_wanted, .. } }) =
            self.tickets.get_mut(&ticket)
        else {
            return;
        };
        *is_wanted = false;
        out(Output::Holders { name: name.clone(), ticket: Ticket(ticket), holders });
        if *kind != QueryKind::Watch {
            self.remove(ticket);
        }
    }
}
