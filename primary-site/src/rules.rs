//! One node hands the lock out, first come first served.

use mutex_core::{Algorithm, Context, Digest, Fence, Flaw, Local, NodeId, NodeQueue};

use crate::PrimarySiteMessage::{self, Grant, Release, Request};

type Cx<'a> = Context<'a, PrimarySiteMessage>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PrimarySite<const CAP: usize> {
    primary: NodeId,
    /// Who has the lock. A client knows only whether it has it itself.
    holder: Option<NodeId>,
    /// Who waits, at the primary. It may include the holder, whose next request can overtake its release.
    queue: NodeQueue<CAP>,
}

impl<const CAP: usize> PrimarySite<CAP> {
    pub(crate) fn new(primary: NodeId) -> Self {
        Self { primary, holder: None, queue: NodeQueue::new() }
    }

    fn on_request(&mut self, from: NodeId, cx: &mut Cx) {
        self.queue.push(from);
        if self.holder.is_none() {
            self.grant_next(cx);
        }
    }

    fn on_grant(&mut self, local: &Local) {
        self.holder = Some(local.id());
    }

    fn grant_next(&mut self, cx: &mut Cx) {
        self.holder = self.queue.pop();
        if let Some(client) = self.holder.filter(|&holder| holder != self.primary) {
            cx.send(client, Grant(cx.fence()));
        }
    }

    fn is_primary(&self, local: &Local) -> bool {
        local.id() == self.primary
    }
}

impl<const CAP: usize> Algorithm for PrimarySite<CAP> {
    type Message = PrimarySiteMessage;

    const NAME: &'static str = "primary-site";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Cx) {
        if self.is_primary(cx) {
            self.on_request(cx.id(), cx);
        } else {
            cx.send(self.primary, Request);
        }
    }

    fn receive(&mut self, from: NodeId, message: PrimarySiteMessage, cx: &mut Cx) {
        match message {
            Request => self.on_request(from, cx),
            Grant(_) => self.on_grant(cx),
            Release(_) => self.grant_next(cx),
        }
    }

    fn may_enter(&self, local: &Local) -> bool {
        self.holder == Some(local.id())
    }

    fn release(&mut self, cx: &mut Cx) {
        if self.is_primary(cx) {
            self.grant_next(cx);
        } else {
            self.holder = None;
            cx.send(self.primary, Release(cx.fence()));
        }
    }

    fn fence_in(message: &PrimarySiteMessage) -> Option<Fence> {
        match *message {
            Grant(fence) | Release(fence) => Some(fence),
            Request => None,
        }
    }

    fn check_message(
        &self,
        from: NodeId,
        message: &Self::Message,
        local: &Local,
    ) -> Result<(), Flaw> {
        match *message {
            Request => {
                Flaw::impossible_if(!self.is_primary(local), "this node is not the primary")?;
                Flaw::impossible_if(
                    self.queue.contains(from),
                    "the sender's last request is still open",
                )
            }
            Grant(fence) => {
                Flaw::impossible_if(from != self.primary, "the sender is not the primary")?;
                Flaw::impossible_if(!local.is_waiting(), "no request awaits it")?;
                local.check_fresh(fence)
            }
            Release(fence) => {
                Flaw::impossible_if(
                    self.holder != Some(from),
                    "the sender does not have the lock",
                )?;
                local.check_fresh(fence)
            }
        }
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        let mut named = self.queue.iter().chain(self.holder).chain([self.primary]);
        Flaw::out_of_range_if(named.any(|node| !local.is_member(node)), "node id")?;
        let consistent = if self.is_primary(local) {
            self.queue.contains(local.id()) == local.is_waiting()
                && (self.holder.is_some() || self.queue.is_empty())
        } else {
            self.queue.is_empty() && self.holder.is_none_or(|holder| holder == local.id())
        };
        Flaw::impossible_if(
            !consistent || self.may_enter(local) != local.is_holding(),
            "its queue or holder disagrees with its status",
        )
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.primary.0.into());
    }
}
