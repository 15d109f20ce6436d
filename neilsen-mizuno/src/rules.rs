//! The rules of Neilsen and Mizuno (1991).

use mutex_core::{Algorithm, Context, Digest, Fence, Flaw, Local, NodeId, NodeSet, Tree};

use crate::NeilsenMizunoMessage::{self, Request, Token};
use crate::Variant;

type Cx<'a> = Context<'a, NeilsenMizunoMessage>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct NeilsenMizuno<const CAP: usize> {
    variant: Variant,
    tree_digest: u64,
    neighbours: NodeSet<CAP>,
    /// The way to the end of the waiting line, or `None` if this node is the end.
    last: Option<NodeId>,
    /// Who gets the token after this node.
    next: Option<NodeId>,
    has_token: bool,
}

impl<const CAP: usize> NeilsenMizuno<CAP> {
    pub(crate) fn new(id: NodeId, tree: &Tree<CAP>, variant: Variant) -> Self {
        Self {
            variant,
            tree_digest: tree.digest(),
            neighbours: tree.neighbours(id).collect(),
            last: tree.parent(id),
            next: None,
            has_token: tree.parent(id).is_none(),
        }
    }

    fn on_request(&mut self, from: NodeId, origin: NodeId, cx: &mut Cx) {
        match self.last {
            Some(last) => cx.send(last, Request(origin)),
            None if cx.is_idle() => self.pass_token(origin, cx),
            None => self.next = Some(origin),
        }
        self.last = Some(match self.variant {
            Variant::Textbook => from,
            Variant::PathReversal => origin,
        });
    }

    fn on_token(&mut self) {
        self.has_token = true;
    }

    fn pass_token(&mut self, to: NodeId, cx: &mut Cx) {
        self.has_token = false;
        cx.send(to, Token(cx.fence()));
    }

    fn leaves_tree(&self, hop: NodeId) -> bool {
        self.variant == Variant::Textbook && !self.neighbours.contains(hop)
    }
}

impl<const CAP: usize> Algorithm for NeilsenMizuno<CAP> {
    type Message = NeilsenMizunoMessage;

    const NAME: &'static str = "neilsen-mizuno";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Cx) {
        // An idle node that is the end of the line has the token.
        if let Some(last) = self.last.take() {
            cx.send(last, Request(cx.id()));
        }
    }

    fn receive(&mut self, from: NodeId, message: NeilsenMizunoMessage, cx: &mut Cx) {
        match message {
            Request(origin) => self.on_request(from, origin, cx),
            Token(_) => self.on_token(),
        }
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.has_token
    }

    fn release(&mut self, cx: &mut Cx) {
        if let Some(next) = self.next.take() {
            self.pass_token(next, cx);
        }
    }

    fn fence_in(message: &NeilsenMizunoMessage) -> Option<Fence> {
        match *message {
            Token(fence) => Some(fence),
            Request(_) => None,
        }
    }

    fn check_message(
        &self,
        from: NodeId,
        message: &Self::Message,
        local: &Local,
    ) -> Result<(), Flaw> {
        match *message {
            Request(origin) => {
                Flaw::out_of_range_if(!local.is_peer(origin), "origin")?;
                Flaw::impossible_if(
                    self.leaves_tree(from),
                    "the sender is not a neighbour in the tree",
                )?;
                Flaw::impossible_if(
                    self.next == Some(origin),
                    "its origin is next in line already",
                )?;
                let turns_back = self.variant == Variant::Textbook && self.last == Some(from);
                Flaw::impossible_if(turns_back, "the end of the line is on the sender's side")
            }
            Token(fence) => {
                Flaw::impossible_if(!local.is_waiting(), "no request awaits it")?;
                local.check_fresh(fence)
            }
        }
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        let mut named = self.neighbours.iter().chain(self.last).chain(self.next);
        Flaw::out_of_range_if(named.any(|node| !local.is_peer(node)), "peer id")?;
        Flaw::impossible_if(
            self.last.is_some_and(|last| self.leaves_tree(last)),
            "a route leaves the tree",
        )?;
        let consistent = if local.is_idle() {
            self.next.is_none() && self.has_token == self.last.is_none()
        } else {
            self.next.is_some() == self.last.is_some()
        };
        Flaw::impossible_if(!consistent, "its place in line disagrees with its status")
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.variant as u64);
        digest.add(self.tree_digest);
    }
}
