//! Who holds a lock: listing, watching and revoking.
//!
//! A *query* asks every member for its own holds. A watch also subscribes, and each member says once
//! when its answer is out of date. The next query waits until the user wants it, so nothing piles up.
//!
//! To revoke is to query, name each hold to its node, and watch until every holder has heard or gone.
//! A client that has not heard can take its hold to another member, so holds are followed by their fences.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::mem;

use mutex_core::{NodeId, Protocol};

use super::Table;
use super::message::{Inquiry, WatchMessage};
use crate::links::Outbox;
use crate::{Error, Holder, Members, Mode, Name, Output, Ticket, Time};

/// What a query is for.
#[derive(Clone, Debug)]
pub(crate) enum Purpose {
    List,
    /// With the list that the user last got.
    Watch(Option<Vec<Holder>>),
    /// With the holds to revoke, once they are known. A repeat must not hit their successors.
    Revoke(Option<Revocation>),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Revocation {
    /// Lowest fence first.
    targets: Vec<Holder>,
    /// The nodes and tickets of those whose holders had not heard at the last query.
    pending: BTreeSet<(NodeId, u64)>,
}

impl Purpose {
    fn subscribes(&self) -> bool {
        matches!(self, Self::Watch(_) | Self::Revoke(Some(_)))
    }
}

impl Revocation {
    /// Takes the latest list. Returns whether it has a hold that is yet to be named to its node.
    fn follow(&mut self, found: &[Holder]) -> bool {
        let is_target = |fence| self.targets.binary_search_by_key(fence, |it| it.fence).is_ok();
        let left = found.iter().filter(|holder| !holder.is_revoked && is_target(&holder.fence));
        let left = left.map(|holder| (holder.node, holder.ticket)).collect();
        let named = mem::replace(&mut self.pending, left);
        !self.pending.is_subset(&named)
    }
}

#[derive(Clone, Debug)]
struct Query {
    name: Name,
    purpose: Purpose,
    unanswered: Members,
    found: Vec<Holder>,
    /// Whether the members must be asked again.
    is_stale: bool,
    /// Whether the user waits for a list.
    is_wanted: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Watches {
    queries: BTreeMap<Ticket, Query>,
    /// The watches, on any node, to tell of the next change of this node's holds.
    subscribers: BTreeMap<Name, BTreeSet<(NodeId, u64)>>,
    /// Revoked holds by their deadlines. Some may have ended since.
    revoked: BTreeSet<(Time, Ticket, Name)>,
}

impl Watches {
    pub fn len(&self) -> usize {
        self.queries.len()
    }

    #[inline]
    pub fn has(&self, name: &Name, ticket: Ticket) -> bool {
        self.queries.get(&ticket).is_some_and(|query| query.name == *name)
    }

    #[inline]
    pub fn next_deadline(&self) -> Time {
        self.revoked.first().map_or(Time::NEVER, |&(deadline, ..)| deadline)
    }

    /// A new view has other members, and the old one's answers may be lost.
    pub fn restart(&mut self) {
        self.subscribers.clear();
        for query in self.queries.values_mut() {
            (query.unanswered, query.is_stale) = (Members::NONE, true);
        }
    }
}

/// The asking side.
impl<P: Protocol> Table<P> {
    pub fn query(
        &mut self,
        name: &Name,
        purpose: Purpose,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<Ticket, Error> {
        if !self.has_room_for_ticket() {
            return Err(Error::TooManyTickets { limit: self.node.limits.tickets });
        }
        let (ticket, name, unanswered) = (self.node.new_ticket(), name.clone(), Members::NONE);
        let query =
            Query { name, purpose, unanswered, found: Vec::new(), is_stale: true, is_wanted: true };
        self.watches.queries.insert(ticket, query);
        self.ask(ticket, outbox);
        Ok(ticket)
    }

    pub fn watch_again(
        &mut self,
        name: &Name,
        ticket: Ticket,
        outbox: &mut Outbox<'_, P::Message>,
    ) -> Result<(), Error> {
        let query = self.watches.queries.get_mut(&ticket).filter(|query| query.name == *name);
        query.ok_or(Error::NotWatching)?.is_wanted = true;
        self.ask(ticket, outbox);
        Ok(())
    }

    #[inline]
    pub(super) fn cancel_query(
        &mut self,
        name: &Name,
        ticket: Ticket,
        outbox: &mut Outbox<'_, P::Message>,
    ) {
        if self.watches.has(name, ticket)
            && self.watches.queries.remove(&ticket).is_some_and(|query| query.purpose.subscribes())
            && self.view.is_running()
        {
            self.tell_all(name, &WatchMessage::Unsubscribe { id: ticket.0 }, outbox);
        }
    }

    pub(super) fn resume_queries(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        let tickets = Vec::from_iter(self.watches.queries.keys().copied());
        tickets.into_iter().for_each(|ticket| self.ask(ticket, outbox));
    }

    /// Asks the members, if that is due.
    fn ask(&mut self, ticket: Ticket, outbox: &mut Outbox<'_, P::Message>) {
        let Some(query) = self.watches.queries.get_mut(&ticket) else { return };
        let is_due = query.is_stale && query.is_wanted && query.unanswered.is_empty();
        if !is_due || !self.view.is_running() {
            return;
        }
        (query.unanswered, query.is_stale) = (self.view.view.members, false);
        query.found.clear();
        let (name, subscribes) = (query.name.clone(), query.purpose.subscribes());
        match &query.purpose {
            Purpose::Revoke(None) => self.tell_all(&name, &WatchMessage::RetireFence, outbox),
            Purpose::Revoke(Some(revocation)) => {
                for (node, ticket) in revocation.pending.clone() {
                    self.tell(node, &name, WatchMessage::Revoke { ticket }, outbox);
                }
            }
            Purpose::List | Purpose::Watch(_) => {}
        }
        self.tell_all(&name, &WatchMessage::List { id: ticket.0, subscribes }, outbox);
    }

    fn on_listed(&mut self, from: NodeId, ticket: Ticket, outbox: &mut Outbox<'_, P::Message>) {
        let has_lease = self.node.lease.is_some();
        let Some(query) = self.awaited_from(from, ticket) else { return };
        query.unanswered = query.unanswered.without(from);
        if !query.unanswered.is_empty() {
            return;
        }
        if !has_lease {
            // A later view may have opened, and a client may have moved from one answer to another.
            query.is_stale = true;
            return;
        }
        if matches!(query.purpose, Purpose::Revoke(None)) && !query.found.is_empty() {
            let targets = still_possible(query.found.clone());
            query.purpose = Purpose::Revoke(Some(Revocation { targets, ..Revocation::default() }));
        }
        if let Purpose::Revoke(Some(revocation)) = &mut query.purpose {
            query.is_stale |= revocation.follow(&query.found);
            if !revocation.pending.is_empty() {
                return self.ask(ticket, outbox);
            }
        }
        let (name, found) = (query.name.clone(), still_possible(mem::take(&mut query.found)));
        let holders = match &mut query.purpose {
            Purpose::Watch(Some(last)) if are_same(last, &found) => {
                return self.ask(ticket, outbox);
            }
            Purpose::Watch(last) => {
                (*last, query.is_wanted) = (Some(found.clone()), false);
                return outbox.emit(Output::Holders { name, ticket, holders: found });
            }
            Purpose::Revoke(Some(Revocation { targets, .. })) => {
                targets.drain(..).map(|holder| Holder { is_revoked: true, ..holder }).collect()
            }
            Purpose::List | Purpose::Revoke(None) => found,
        };
        self.cancel_query(&name, ticket, outbox);
        outbox.emit(Output::Holders { name, ticket, holders });
    }

    fn awaited_from(&mut self, from: NodeId, ticket: Ticket) -> Option<&mut Query> {
        self.watches.queries.get_mut(&ticket).filter(|query| query.unanswered.contains(from))
    }
}

/// The answering side.
impl<P: Protocol> Table<P> {
    pub(super) fn on_watch_message(
        &mut self,
        from: NodeId,
        name: &Name,
        message: WatchMessage,
        outbox: &mut Outbox<'_, P::Message>,
    ) {
        match message {
            WatchMessage::List { id, subscribes } => {
                if subscribes {
                    self.watches.subscribers.entry(name.clone()).or_default().insert((from, id));
                }
                for holder in self.local_holders(name) {
                    self.tell(
                        from,
                        name,
                        WatchMessage::Holder { id, holder: holder.into() },
                        outbox,
                    );
                }
                self.tell(from, name, WatchMessage::Listed { id }, outbox);
            }
            WatchMessage::Holder { id, holder } => {
                if let Some(query) = self.awaited_from(from, Ticket(id)) {
                    query.found.push(Holder { node: from, ..*holder });
                }
            }
            WatchMessage::Listed { id } => self.on_listed(from, Ticket(id), outbox),
            WatchMessage::Changed { id } => {
                if let Some(query) = self.watches.queries.get_mut(&Ticket(id)) {
                    query.is_stale = true;
                    self.ask(Ticket(id), outbox);
                }
            }
            WatchMessage::Unsubscribe { id } => {
                if let Some(subscribers) = self.watches.subscribers.get_mut(name) {
                    subscribers.remove(&(from, id));
                    if subscribers.is_empty() {
                        self.watches.subscribers.remove(name);
                    }
                }
            }
            WatchMessage::Revoke { ticket } => self.revoke_hold(name, Ticket(ticket), outbox),
            WatchMessage::RetireFence => {
                self.step_if_known(name, outbox, |step| step.lock.give_up_kept_share(step.node.id));
            }
        }
    }

    #[inline]
    pub(super) fn has_subscribers(&self) -> bool {
        !self.watches.subscribers.is_empty()
    }

    pub(super) fn tell_subscribers(&mut self, name: &Name, outbox: &mut Outbox<'_, P::Message>) {
        for (node, id) in self.watches.subscribers.remove(name).unwrap_or_default() {
            self.tell(node, name, WatchMessage::Changed { id }, outbox);
        }
    }

    /// Ends the revoked holds whose deadlines have passed. It may grant, so tell of a lapse first.
    #[inline]
    pub fn expire_revoked(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        while !self.watches.revoked.is_empty() && self.next_deadline() <= self.node.now {
            self.expire_first_revoked(outbox);
        }
    }

    #[cold]
    fn expire_first_revoked(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        if let Some((_, ticket, name)) = self.watches.revoked.pop_first()
            && self.hold(&name, ticket).is_some()
        {
            self.step_if_known(&name, outbox, |step| step.lose(ticket));
        }
    }

    /// The holder was promised the lock until the end of the lease, so the hold lasts until then.
    fn revoke_hold(&mut self, name: &Name, ticket: Ticket, outbox: &mut Outbox<'_, P::Message>) {
        // Without a lease, only clients have holds here.
        let until = self.node.lease.unwrap_or(self.node.now);
        if self
            .hold(name, ticket)
            .is_some_and(|hold| hold.deadline.is_none() && !hold.is_for_client)
        {
            self.watches.revoked.insert((until, ticket, name.clone()));
        }
        self.step_if_known(name, outbox, |step| step.revoke(ticket, until));
    }

    /// The client of this revoked hold knows, so it will take the hold to no other member.
    pub fn client_has_heard(
        &mut self,
        name: &Name,
        ticket: Ticket,
        outbox: &mut Outbox<'_, P::Message>,
    ) {
        self.step_if_known(name, outbox, |step| {
            if let Some(hold) = step.lock.holds.get_mut(ticket) {
                step.holds_changed |= !mem::replace(&mut hold.has_heard, true);
            }
        });
    }

    pub fn local_holders(&self, name: &Name) -> Vec<Holder> {
        let holds = self.locks.get(name).into_iter().flat_map(|lock| lock.holds.iter());
        Vec::from_iter(holds.map(|(ticket, hold)| Holder {
            node: self.node.id,
            ticket: ticket.0,
            label: hold.label.clone(),
            mode: hold.mode,
            fence: hold.fence,
            age: hold.age(self.node.now),
            is_revoked: hold.deadline.is_some() && (hold.has_heard || !hold.is_for_client),
        }))
    }

    fn tell_all(&mut self, name: &Name, message: &WatchMessage, out: &mut Outbox<'_, P::Message>) {
        self.view.view.members.iter().for_each(|to| self.tell(to, name, message.clone(), out));
    }

    /// A node outside the view is not told: its holds ended before the view opened.
    fn tell(
        &mut self,
        to: NodeId,
        name: &Name,
        message: WatchMessage,
        outbox: &mut Outbox<'_, P::Message>,
    ) {
        if to == self.node.id {
            self.on_watch_message(to, name, message, outbox);
        } else if self.view.peers.contains(to) {
            outbox.inquire(to, name, Inquiry::Watch(message));
        }
    }
}

/// Sorts by fence. Members answer at different moments, and an exclusive grant proves that every
/// earlier hold has ended.
fn still_possible(mut holders: Vec<Holder>) -> Vec<Holder> {
    holders.sort_by_key(|holder| (holder.fence, !holder.is_revoked, holder.node, holder.ticket));
    holders.split_off(holders.iter().rposition(|h| h.mode == Mode::Exclusive).unwrap_or(0))
}

/// Whether two lists differ only in age.
fn are_same(these: &[Holder], those: &[Holder]) -> bool {
    let key = |holder: &Holder| (holder.node, holder.ticket, holder.mode, holder.is_revoked);
    these.iter().map(key).eq(those.iter().map(key))
}
