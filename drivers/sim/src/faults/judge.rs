//! Checks what nodes tell their users, from the outside and with every clock in sight.
//!
//! A hold counts from its grant until it is released, or past the end of the lease on the holder's own
//! clock. Neither a crash nor an early report of its loss ends it sooner: the work may be under way.

use std::collections::{BTreeMap, VecDeque};

use mutex_cluster::{Epoch, Fence, Name, NodeId, Ticket, Time};

use super::Breach;
use crate::Monitor;

/// What the users of one process have been told.
#[derive(Clone, Debug, Default)]
pub(super) struct Users {
    /// Each with the epoch of the view that granted it.
    pub holds: BTreeMap<Name, (Ticket, Fence, Epoch)>,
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
    /// Until these readings, a node may rely on a lease from before its clock stopped.
    excused_until: Vec<Time>,
    locks: BTreeMap<Name, Record>,
}

impl Judge {
    pub fn new(size: u16) -> Self {
        Self {
            users: vec![Users::default(); size.into()],
            excused_until: vec![Time(0); size.into()],
            locks: BTreeMap::new(),
        }
    }

    pub fn users(&self, node: NodeId) -> Option<&Users> {
        self.users.get(node.index())
    }

    pub fn stopped(&mut self, node: NodeId) {
        self.users[node.index()] = Users::default();
    }

    /// Stops counting the node's holds, and those that it is granted before its clock reads `until`.
    pub fn excuse(&mut self, node: NodeId, until: Time) {
        self.excused_until[node.index()] = until;
        self.end_work(node);
    }

    /// The node's users have stopped all work under its holds.
    pub fn end_work(&mut self, node: NodeId) {
        self.locks.values_mut().for_each(|record| record.monitor.leave(node));
    }

    /// The node has heard from a peer that saw this view open without it.
    pub fn told_of(&self, node: NodeId, missed: Epoch) -> Result<(), Breach> {
        let mut holds = self.users[node.index()].holds.values();
        let are_newer = holds.all(|&(.., granted_in)| granted_in >= missed);
        require(are_newer, node, "kept a hold after hearing of a later view without it")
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
        let (ticket, ..) = self.users[node.index()].holds.remove(name)?;
        self.locks.get_mut(name).into_iter().for_each(|record| record.monitor.leave(node));
        Some(ticket)
    }

    pub fn lost(&mut self, node: NodeId, name: &Name, ticket: Ticket) -> Result<(), Breach> {
        let is_holder =
            self.users[node.index()].holds.remove(name).is_some_and(|(t, ..)| t == ticket);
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
            if let Some(record) =
                self.locks.get_mut(name).filter(|r| r.monitor.holder() == Some(node))
            {
                record.sure_until = until;
            }
        }
        Ok(())
    }

    pub fn granted(
        &mut self,
        node: NodeId,
        name: &Name,
        (ticket, fence, epoch): (Ticket, Fence, Epoch),
        read_clock: &dyn Fn(NodeId) -> Time,
    ) -> Result<(), Breach> {
        let is_next = self.next_waiter(node, name) == Some(ticket);
        let users = &mut self.users[node.index()];
        require(is_next, node, "granted a lock to a ticket that was not its longest waiter")?;
        require(read_clock(node) < users.lease, node, "granted a lock without a running lease")?;
        require(i64::try_from(fence.0).is_ok(), node, "gave a fence that does not fit an i64")?;
        let was_free = users.holds.insert(name.clone(), (ticket, fence, epoch)).is_none();
        require(was_free, node, "granted a lock that one of its own users held")?;
        if read_clock(node) < self.excused_until[node.index()] {
            return Ok(());
        }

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
