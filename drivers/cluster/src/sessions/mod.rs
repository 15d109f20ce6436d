//! A member's side of its clients. A *session* is one client's tickets on one member.
//!
//! The member whose view knows of a client's holds is their *keeper*. It extends them no further than
//! its own lease, but keeps them for almost two leases after the client's last call, lease or no lease.
//!
//! That margin lets a client move. It shows its holds to another member, which will report them in
//! every view that it promises from then on. A view without that member waits for its lease, and a view
//! that it has promised already must include the keeper. So the client may count on the new member's
//! lease for as long as the keeper keeps the holds. When the next view opens, the new member is the keeper.

mod calls;
mod pings;
mod service;
#[cfg(test)]
mod tests;

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::fast::FixedState;
use indexmap::IndexMap;
use mutex_core::{Fence, NodeId};

use self::pings::{Checks, Pings};
pub(crate) use self::service::Service;
use crate::calls::Keeper;
use crate::links::Sink;
use crate::{ConnectionId, Epoch, Incarnation, Members, Name, Output, Ticket, Time};

type Map<K, V> = IndexMap<K, V, FixedState>;

/// A client's [`Incarnation`].
type ClientId = u64;

#[derive(Clone, Debug)]
pub(crate) struct Sessions<M> {
    by_client: Map<ClientId, Session>,
    by_connection: Map<ConnectionId, ClientId>,
    pub router: Router<M>,
    /// When to look at a session, or to end one of its revoked holds. A session has one entry, which
    /// is moved on only when it comes due, so a heartbeat costs nothing here.
    timers: BTreeSet<(Time, ClientId, Option<u64>)>,
    /// Sessions that wait to hear that this member has become the keeper, by the view of their claims.
    moving_in: BTreeSet<(Epoch, ClientId)>,
    /// The keepers of holds that wait for a view, and when the first of each arrived.
    keepers: BTreeMap<NodeId, (Keeper, Time)>,
    /// Once the member is stopping: the sessions that may still count on its lease.
    moving_out: Option<BTreeSet<ClientId>>,
    /// The end of the latest lease that any client was told of.
    extended_until: Time,
    checks: Checks,
}

#[derive(Clone, Debug)]
struct Session {
    attempt: u64,
    connection: Option<ConnectionId>,
    /// By the client's numbers.
    tickets: BTreeMap<u64, Entry>,
    holds: usize,
    /// When the last timed call was sent, by the client's clock, and when it was heard, by this one.
    sent: Time,
    heard: Time,
    /// The generation and the ids of the roster that the client has been told of.
    roster: Option<(u64, Members)>,
    /// Its entry in the timers.
    alarm: Time,
    /// From a `Hello` to the next heartbeat: the holds that the client has not claimed.
    unclaimed: Option<BTreeSet<u64>>,
    keeper: Option<Keeper>,
    /// The view that was promised when a hold last arrived. The next one knows of it.
    arrived_in: Option<Epoch>,
    /// Whether every view that lacks a report of those holds includes `keeper`.
    is_covered: bool,
    pings: Pings,
}

#[derive(Clone, Debug)]
struct Entry {
    name: Name,
    ticket: Ticket,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// For a grant, or for one list.
    Waiting,
    Watching,
    Held {
        fence: Fence,
        ends: Option<Time>,
    },
}

/// Keeps the table's outputs about clients' tickets from the member's own users.
#[derive(Clone, Debug)]
pub(crate) struct Router<M> {
    owners: Map<Ticket, (ClientId, u64)>,
    pending: VecDeque<(Ticket, Output<M>)>,
}

impl<M> Router<M> {
    pub fn route(&mut self, output: Output<M>, out: Sink<'_, M>) {
        match output {
            Output::Granted { ticket, .. }
            | Output::Refused { ticket, .. }
            | Output::Revoked { ticket, .. }
            | Output::Holders { ticket, .. }
            | Output::Lost { ticket, .. }
                if self.owners.contains_key(&ticket) =>
            {
                self.pending.push_back((ticket, output));
            }
            _ => out(output),
        }
    }
}

impl<M> Sessions<M> {
    /// The `seed` keeps a client from knowing which ids collide.
    pub fn new(Incarnation(seed): Incarnation) -> Self {
        let hasher = FixedState::with_seed(seed);
        Self {
            by_client: Map::with_hasher(hasher.clone()),
            by_connection: Map::with_hasher(hasher.clone()),
            router: Router { owners: Map::with_hasher(hasher), pending: VecDeque::new() },
            timers: BTreeSet::new(),
            moving_in: BTreeSet::new(),
            keepers: BTreeMap::new(),
            moving_out: None,
            extended_until: Time(0),
            checks: Checks::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.by_client.len()
    }

    pub fn next_deadline(&self) -> Time {
        self.next_timer().min(self.checks.next_deadline())
    }

    fn next_timer(&self) -> Time {
        self.timers.first().map_or(Time::NEVER, |&(time, ..)| time)
    }

    pub fn relied_on_until(&self) -> Time {
        let have_moved = self.moving_out.as_ref().is_some_and(BTreeSet::is_empty);
        if have_moved { Time(0) } else { self.extended_until }
    }

    /// Callers have found the session during this input, and have not ended it.
    fn of(&mut self, client: ClientId) -> &mut Session {
        &mut self.by_client[&client]
    }

    fn has_moved(&mut self, client: ClientId) {
        if let Some(moving_out) = &mut self.moving_out {
            moving_out.remove(&client);
        }
    }
}
