//! What all locks share.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use mutex_core::{NodeId, Protocol};

use super::budget::MemoryBudget;
use super::doubts::Check;
use super::forget::Forgotten;
use crate::ids::Fences;
use crate::ranks::Ranks;
use crate::{Limits, Members, Ticket, Time, View};

/// What all locks share for as long as the node runs.
#[derive(Clone, Debug)]
pub(super) struct NodeState {
    pub id: NodeId,
    pub limits: Limits,
    pub now: Time,
    /// When the lease ends, if it is running.
    pub lease: Option<Time>,
    pub next_ticket: u64,
    /// Whether a request needs a look at the next heartbeat.
    pub has_slow_requests: bool,
    /// For the sessions to take.
    pub checks: Vec<Check>,
    pub totals: Totals,
}

/// Counts over all locks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    /// Locks with a hold or a request.
    pub locks: usize,
    pub holds: usize,
    pub requests: usize,
}

impl NodeState {
    pub fn new(id: NodeId, limits: Limits, next_ticket: u64) -> Self {
        let (now, checks, totals) = (Time(0), Vec::new(), Totals::default());
        Self { id, limits, now, lease: None, next_ticket, has_slow_requests: false, checks, totals }
    }

    pub fn new_ticket(&mut self) -> Ticket {
        self.next_ticket += 1;
        Ticket(self.next_ticket - 1)
    }

    /// An id for a question: above every ticket so far, and below every later one.
    pub fn new_id(&mut self) -> u64 {
        self.new_ticket().0
    }
}

/// What all locks share in the view last promised.
#[derive(Clone, Debug)]
pub(super) struct ViewState<P> {
    pub view: View,
    pub fences: Fences,
    pub peers: Members,
    pub ranks: Ranks,
    /// What a lock's machine starts as. `None` before the first view.
    pub fresh: Option<Box<P>>,
    pub budget: MemoryBudget,
    pub forgotten: Forgotten<P>,
    pub has_reported: bool,
    /// Peers whose reports are not complete.
    pub unreported: Members,
    /// How many holds and waits each member has listed, by rank.
    pub listed: Vec<usize>,
    pub is_open: bool,
}

impl<P: Protocol> ViewState<P> {
    pub fn new(
        node: &NodeState,
        view: View,
        fences: Fences,
        ranks: Ranks,
        fresh: Option<&P>,
    ) -> Self {
        let peers = view.members.without(node.id);
        Self {
            view,
            fences,
            peers,
            ranks,
            fresh: fresh.cloned().map(Box::new),
            budget: MemoryBudget::new(node.limits.idle_bytes),
            forgotten: Forgotten::new(&node.limits),
            has_reported: false,
            unreported: peers,
            listed: vec![0; view.members.len()],
            is_open: false,
        }
    }

    /// Whether the view is open and every hold carried into it is known.
    pub fn is_running(&self) -> bool {
        self.is_open && self.unreported.is_empty()
    }

    /// Whether the algorithm ever lets a machine be dropped.
    pub fn can_forget(&self) -> bool {
        self.fresh.as_ref().is_some_and(|fresh| fresh.can_forget())
    }
}
