//! The rules of Lamport (1978).

use mutex_core::{
    Algorithm, Clock, Context, Digest, Error, Fence, Flaw, Local, NodeId, NodeSet, Priority,
};

use crate::LamportMessage::{self, Release, Reply, Request};
use crate::Variant;

/// The paper keeps a sorted queue, and the latest timestamp of each peer. It only ever compares them
/// with the node's own request, so the outcomes of those comparisons are kept instead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Lamport<const CAP: usize> {
    variant: Variant,
    clock: Clock,
    /// This node's open request.
    own: Option<Priority>,
    /// Peers with an open request.
    queued: NodeSet<CAP>,
    /// Those of `queued` whose request is before `own`.
    ahead: NodeSet<CAP>,
    /// Peers that have sent any message stamped after `own`.
    past: NodeSet<CAP>,
}

impl<const CAP: usize> Lamport<CAP> {
    pub(crate) fn new(variant: Variant) -> Self {
        Self { variant, ..Self::default() }
    }

    fn on_request(&mut self, request: Priority, cx: &mut Context<LamportMessage>) {
        self.clock.observe(request.timestamp);
        self.queued.insert(request.node);
        if self.own.is_some_and(|own| request < own) {
            self.ahead.insert(request.node);
        }
        if self.variant == Variant::Textbook || self.own.is_none() {
            cx.send(request.node, Reply(self.clock.upcoming()));
        }
    }

    fn on_release(&mut self, from: NodeId) {
        self.queued.remove(from);
        self.ahead.remove(from);
    }
}

fn stamp_of(from: NodeId, message: &LamportMessage) -> Priority {
    let (Request(timestamp) | Reply(timestamp) | Release(timestamp, _)) = *message;
    Priority { timestamp, node: from }
}

impl<const CAP: usize> Algorithm for Lamport<CAP> {
    type Message = LamportMessage;

    const NAME: &'static str = "lamport";
    const CAPACITY: usize = CAP;
    const NEEDS_FIFO: bool = true;

    fn request(&mut self, cx: &mut Context<LamportMessage>) {
        let timestamp = self.clock.tick();
        self.own = Some(Priority { timestamp, node: cx.id() });
        // The clock has seen every queued request, so the new one is last.
        self.ahead.clone_from(&self.queued);
        cx.broadcast(Request(timestamp));
    }

    fn receive(&mut self, from: NodeId, message: LamportMessage, cx: &mut Context<LamportMessage>) {
        // The stamp counts, not the kind: a reply may be a late one to an earlier request.
        let stamp = stamp_of(from, &message);
        if self.own.is_some_and(|own| stamp > own) {
            self.past.insert(from);
        }
        match message {
            Request(_) => self.on_request(stamp, cx),
            Reply(_) => {}
            Release(..) => self.on_release(from),
        }
    }

    fn may_enter(&self, local: &Local) -> bool {
        self.ahead.is_empty() && self.past.len() == local.peer_count()
    }

    fn release(&mut self, cx: &mut Context<LamportMessage>) {
        self.own = None;
        self.past.clear();
        cx.broadcast(Release(self.clock.upcoming(), cx.fence()));
    }

    fn fence_in(message: &LamportMessage) -> Option<Fence> {
        match *message {
            Release(_, fence) => Some(fence),
            Request(_) | Reply(_) => None,
        }
    }

    fn check_message(&self, from: NodeId, message: &LamportMessage, _: &Local) -> Result<(), Flaw> {
        let stamp = stamp_of(from, message);
        stamp.timestamp.check()?;
        Flaw::impossible_if(
            self.past.contains(from) && Some(stamp) < self.own,
            "it arrives after a later message, so the link is not ordered",
        )?;
        match message {
            Request(_) => Flaw::impossible_if(
                self.queued.contains(from),
                "the sender's last request is still open",
            ),
            Reply(_) => {
                Flaw::impossible_if(self.clock == Clock::default(), "this node has never asked")
            }
            Release(..) => {
                Flaw::impossible_if(!self.queued.contains(from), "the sender has no open request")?;
                let behind = self.own.is_some() && !self.ahead.contains(from);
                Flaw::impossible_if(behind, "the sender's request is behind this node's")
            }
        }
    }

    fn check_headroom(&self, _: &Local) -> Result<(), Error> {
        self.clock.check_headroom()
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        self.clock.latest().check()?;
        let mut listed = self.queued.iter().chain(self.past.iter());
        Flaw::out_of_range_if(listed.any(|node| !local.is_peer(node)), "peer id")?;
        let unqueued = self.ahead.iter().any(|node| !self.queued.contains(node));
        Flaw::impossible_if(unqueued, "a peer is ahead without a request")?;
        let consistent = match self.own {
            Some(own) => {
                !local.is_idle() && own.node == local.id() && own.timestamp <= self.clock.latest()
            }
            None => local.is_idle() && self.ahead.is_empty() && self.past.is_empty(),
        };
        Flaw::impossible_if(!consistent, "its own request disagrees with its status or clock")
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.variant as u64);
    }
}
