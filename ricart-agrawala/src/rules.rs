//! The rules of Ricart and Agrawala (1981).

use mutex_core::{
    Algorithm, Clock, Context, Digest, Error, Fence, Flaw, Local, NodeId, NodeSet, Priority,
    Timestamp,
};

use crate::RicartAgrawalaMessage::{self, Reply, Request};
use crate::Variant;
use crate::numbering::Numbering;

type Cx<'a> = Context<'a, RicartAgrawalaMessage>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct RicartAgrawala<const CAP: usize> {
    variant: Variant,
    numbering: Numbering,
    /// The timestamp of this node's open request.
    own: Option<Timestamp>,
    /// Peers whose permission this node has.
    permissions: NodeSet<CAP>,
    /// Peers that get their reply when this node releases.
    deferred: NodeSet<CAP>,
}

impl<const CAP: usize> RicartAgrawala<CAP> {
    pub(crate) fn new(variant: Variant) -> Self {
        let numbering = match variant {
            Variant::BoundedNumbers => Numbering::Wrapping { highest: Timestamp(0) },
            _ => Numbering::Growing(Clock::default()),
        };
        Self {
            variant,
            numbering,
            own: None,
            permissions: NodeSet::new(),
            deferred: NodeSet::new(),
        }
    }

    fn on_request(&mut self, from: NodeId, timestamp: Timestamp, cx: &mut Cx) {
        self.numbering.observe(timestamp, cx);
        if cx.is_holding() || self.goes_before(from, timestamp, cx) {
            self.deferred.insert(from);
            return;
        }
        cx.send(from, Reply(cx.fence()));
        // A waiter that gives up a retained permission asks for it back, without losing its place.
        if self.permissions.remove(from)
            && let Some(own) = self.own
        {
            cx.send(from, Request(own));
        }
    }

    fn on_reply(&mut self, from: NodeId) {
        self.permissions.insert(from);
    }

    /// Whether this node has an open request that is earlier than this one of a peer.
    fn goes_before(&self, peer: NodeId, timestamp: Timestamp, local: &Local) -> bool {
        self.own.is_some_and(|own| {
            let own = Priority { timestamp: own, node: local.id() };
            self.numbering.is_before(own, Priority { timestamp, node: peer }, local)
        })
    }

    fn retains(&self) -> bool {
        self.variant == Variant::RetainedPermissions
    }
}

impl<const CAP: usize> Algorithm for RicartAgrawala<CAP> {
    type Message = RicartAgrawalaMessage;

    const NAME: &'static str = "ricart-agrawala";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Cx) {
        let own = self.numbering.next(cx);
        self.own = Some(own);
        if self.permissions.is_empty() {
            cx.broadcast(Request(own));
        } else if !self.may_enter(cx) {
            for peer in cx.peers().filter(|&peer| !self.permissions.contains(peer)) {
                cx.send(peer, Request(own));
            }
        }
    }

    fn receive(&mut self, from: NodeId, message: RicartAgrawalaMessage, cx: &mut Cx) {
        match message {
            Request(timestamp) => self.on_request(from, timestamp, cx),
            Reply(_) => self.on_reply(from),
        }
    }

    fn may_enter(&self, local: &Local) -> bool {
        self.permissions.len() == local.peer_count()
    }

    fn release(&mut self, cx: &mut Cx) {
        self.own = None;
        for peer in self.deferred.iter() {
            self.permissions.remove(peer);
            cx.send(peer, Reply(cx.fence()));
        }
        self.deferred.clear();
        if !self.retains() {
            self.permissions.clear();
        }
    }

    fn fence_in(message: &RicartAgrawalaMessage) -> Option<Fence> {
        match *message {
            Reply(fence) => Some(fence),
            Request(_) => None,
        }
    }

    fn check_message(
        &self,
        from: NodeId,
        message: &Self::Message,
        local: &Local,
    ) -> Result<(), Flaw> {
        let permitted = self.permissions.contains(from);
        match *message {
            Request(timestamp) => {
                self.numbering.check(timestamp, local)?;
                Flaw::impossible_if(
                    self.deferred.contains(from),
                    "the sender's last request is still open",
                )?;
                Flaw::impossible_if(
                    permitted && !self.retains() && !self.goes_before(from, timestamp, local),
                    "it is earlier than a request that its sender has permitted",
                )
            }
            Reply(_) => {
                Flaw::impossible_if(permitted || !local.is_waiting(), "no request awaits it")
            }
        }
    }

    fn check_headroom(&self, _: &Local) -> Result<(), Error> {
        self.numbering.check_headroom()
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        let wraps = matches!(self.numbering, Numbering::Wrapping { .. });
        let bounded = self.variant == Variant::BoundedNumbers;
        Flaw::impossible_if(wraps != bounded, "its numbering is not that of its variant")?;
        self.numbering.check(self.numbering.highest(), local)?;
        self.numbering.check(self.own.unwrap_or_default(), local)?;
        let mut listed = self.permissions.iter().chain(self.deferred.iter());
        Flaw::out_of_range_if(listed.any(|node| !local.is_peer(node)), "peer id")?;
        let consistent = match self.own {
            Some(own) => !local.is_idle() && (wraps || own <= self.numbering.highest()),
            None => {
                local.is_idle()
                    && self.deferred.is_empty()
                    && (self.retains() || self.permissions.is_empty())
            }
        };
        Flaw::impossible_if(!consistent, "its own request disagrees with its status or clock")
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.variant as u64);
    }
}
