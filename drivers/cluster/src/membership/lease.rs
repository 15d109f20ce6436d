//! Both sides of a lease: the acknowledgements that this node counts on, and those it has given.

use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use mutex_core::NodeId;

use super::message::Proposal;
use crate::{Config, Epoch, Incarnation, Time};

/// How long this node may trust its holds.
#[derive(Clone, Debug)]
pub(super) struct Lease {
    sure_time: Duration,
    majority: usize,
    /// For each node that has acknowledged a heartbeat, when the newest was sent. Newest first.
    support: Vec<(NodeId, Time)>,
    last_open: Option<Epoch>,
    until: Option<Time>,
}

impl Lease {
    pub fn new(config: &Config) -> Self {
        let (sure_time, majority) = (config.sure_time(), config.majority());
        Self { sure_time, majority, support: Vec::new(), last_open: None, until: None }
    }

    pub fn until(&self) -> Option<Time> {
        self.until
    }

    pub fn saw_open(&mut self, epoch: Epoch) {
        self.last_open = Some(epoch);
    }

    /// Takes an acknowledgement of a heartbeat sent at `sent`. Returns the lease's end if it moved.
    pub fn count(&mut self, now: Time, by: NodeId, sent: Time, excluded: Epoch) -> Option<Time> {
        // A later view without this node may have opened, and somebody may have entered in it.
        if excluded > self.last_open? {
            return None;
        }
        match self.support.iter_mut().find(|(node, _)| *node == by) {
            Some((_, newest)) => *newest = sent.max(*newest),
            None => self.support.push((by, sent)),
        }
        self.support.sort_unstable_by_key(|&(_, sent)| Reverse(sent));
        let until = self.support.get(self.majority - 1)?.1 + self.sure_time;
        (until > self.until.unwrap_or(now)).then(|| *self.until.insert(until))
    }

    /// Whether the lease has just lapsed.
    pub fn lapse(&mut self, now: Time) -> bool {
        self.until.take_if(|until| *until <= now).is_some()
    }
}

/// The acknowledgements that others may be counting on.
#[derive(Clone, Debug)]
pub(super) struct Pledges {
    lease: Duration,
    by_node: Vec<Option<(Incarnation, Time)>>,
    /// When those given to incarnations that are no longer in `by_node` run out.
    displaced: Time,
}

impl Pledges {
    pub fn new(config: &Config) -> Self {
        let by_node = vec![None; config.roster_size.into()];
        Self { lease: config.lease, by_node, displaced: Time::default() }
    }

    pub fn give(&mut self, now: Time, node: NodeId, incarnation: Incarnation) {
        let previous = self.by_node[node.index()].replace((incarnation, now + self.lease));
        if let Some((_, until)) = previous.filter(|&(other, _)| other != incarnation) {
            self.displaced = self.displaced.max(until);
        }
    }

    /// A goodbye may be late, so it speaks only for its own incarnation.
    pub fn forget(&mut self, node: NodeId, incarnation: Incarnation) {
        self.by_node[node.index()].take_if(|(pledged, _)| *pledged == incarnation);
    }

    /// How long until all those given to nodes outside `view` have run out.
    pub fn wait_for(&self, now: Time, view: &Proposal) -> Duration {
        let outside = (0..).map(NodeId).zip(&self.by_node).filter_map(|(node, pledge)| {
            pledge.filter(|&(incarnation, _)| !view.includes(node, incarnation))
        });
        outside.map(|(_, until)| until).fold(self.displaced, Time::max).since(now)
    }
}
