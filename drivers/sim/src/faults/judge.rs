//! Checks what nodes tell their users, from the outside and with every clock in sight.
//!
//! A hold counts from its grant until it is released, reported lost, or past the end of the lease on
//! the holder's own clock. A crash does not end it sooner: the dead holder's work may be under way.

use std::collections::{BTreeMap, VecDeque};

use mutex_cluster::{Fence, Name, NodeId, Ticket, Time};

use super::Breach;
use crate::Monitor;

/// What the users of one process have been told.
#[derive(Clone, Debug, Default)]
pub(super) struct Users {
    pub holds: BTreeMap<Name, (Ticket, Fence)>,
    pub waiters: BTreeMap<Name, VecDeque<Ticket>>,
    lease: Time,
}

#[derive(Clone, Debug, Default)]
struct Record {
    monitor: Monitor,
    /// On the clock of the monitor's holder.
    sure_until: Time,
}

#[derive(Clone, Debug)]
pub(super) struct Judge {
    users: Vec<Users>,
    locks: BTreeMap<Name, Record>,
}

impl Judge {
    pub fn new(size: u16) -> Self {
        Self { users: vec![Users::default(); size.into()], locks: BTreeMap::new() }
    }

    pub fn users(&self, node: NodeId) -> Option<&Users> {
        self.users.get(node.index())
    }

    pub fn stopped(&mut self, node: NodeId) {
        self.users[node.index()] = Users::default();
    }

    pub fn requested(&mut self, node: NodeId, name: &Name, ticket: Ticket) {
        self.users[node.index()].waiters.entry(name.clone()).or_default().push_back(ticket);
    }

    /// Takes the longest waiter out of the queue.
    pub fn next_waiter(&mut self, node: NodeId, name: &Name) -> Option<Ticket> {
        self.users[node.index()].waiters.get_mut(name)?.pop_front()
    }

    /// Ends the node's hold, if it has one.
    pub fn end_hold(&mut self, node: NodeId, name: &Name) -> Option<Ticket> {
        let (ticket, _) = self.users[node.index()].holds.remove(name)?;
        self.locks.get_mut(name)?.monitor.leave(node);
        Some(ticket)
    }

    pub fn lost(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<(), Breach> {
        let is_holder = self.end_hold(node, name) == Some(ticket);
        require(is_holder, node, "reported the loss of a hold that it did not have")
    }

    pub fn leased(&mut self, node: NodeId, now: Time, until: Time) -> Result<(), Breach> {
        let users = &mut self.users[node.index()];
        require(
            users.holds.is_empty() || now < users.lease,
            node,
            "revived a hold that had lapsed",
        )?;
        users.lease = until;
        for name in users.holds.keys() {
            self.locks.entry(name.clone()).or_default().sure_until = until;
        }
        Ok(())
    }

    pub fn granted(
        &mut self,
        node: NodeId,
        name: &Name,
        (ticket, fence): (Ticket, Fence),
        read_clock: &dyn Fn(NodeId) -> Time,
    ) -> Result<(), Breach> {
        let is_next = self.next_waiter(node, name) == Some(ticket);
        let users = &mut self.users[node.index()];
        require(is_next, node, "granted a lock to a ticket that was not its longest waiter")?;
        require(read_clock(node) < users.lease, node, "granted a lock without a running lease")?;
        require(i64::try_from(fence.0).is_ok(), node, "gave a fence that does not fit an i64")?;
        let was_free = users.holds.insert(name.clone(), (ticket, fence)).is_none();
        require(was_free, node, "granted a lock that one of its own users held")?;

        let Record { monitor, sure_until } = self.locks.entry(name.clone()).or_default();
        if let Some(lapsed) = monitor.holder().filter(|&holder| read_clock(holder) >= *sure_until) {
            monitor.leave(lapsed);
        }
        *sure_until = users.lease;
        monitor
            .enter(node, fence)
            .map_err(|violation| Breach::Lock { name: name.clone(), violation })
    }
}

pub(super) fn require(holds: bool, node: NodeId, fault: &'static str) -> Result<(), Breach> {
    if holds { Ok(()) } else { Err(Breach::Contract { node, fault }) }
}
