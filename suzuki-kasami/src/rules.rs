//! The rules of Suzuki and Kasami (1985).

use mutex_core::{
    Algorithm, Context, Digest, Error, Fence, Flaw, Local, NodeId, NodeQueue, NodeSet,
};

use crate::{SuzukiKasamiMessage as Message, Token, Variant};

type Cx<'a, const CAP: usize> = Context<'a, Message<CAP>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct SuzukiKasami<const CAP: usize> {
    variant: Variant,
    /// The number of each node's latest request: RN in the paper.
    heard: heapless::Vec<u64, CAP>,
    token: Option<Token<CAP>>,
    /// The token is here and a peer waits for it. It spares a lone release the scan.
    contested: bool,
    /// Peers that have yet to acknowledge this node's last window of requests.
    unacknowledged: NodeSet<CAP>,
    /// The open request goes out once they all have.
    withheld: bool,
}

impl<const CAP: usize> SuzukiKasami<CAP> {
    pub(crate) fn new(variant: Variant, local: &Local) -> Self {
        let heard: heapless::Vec<u64, CAP> = (0..local.cluster_size()).map(|_| 0).collect();
        let token = (local.id() == NodeId(0))
            .then(|| Token { served: heard.clone(), queue: NodeQueue::new() });
        Self {
            variant,
            heard,
            token,
            contested: false,
            unacknowledged: NodeSet::new(),
            withheld: false,
        }
    }

    fn on_request(&mut self, from: NodeId, number: u64, cx: &mut Cx<CAP>) {
        let heard = &mut self.heard[from.index()];
        *heard = self.variant.record(*heard, number);
        if self.variant.ends_window(*heard) {
            cx.send(from, Message::Ack);
        }
        self.contested |= self.token.as_ref().is_some_and(|token| self.is_unserved(from, token));
        if cx.is_idle() {
            self.pass_token(None, cx);
        }
    }

    fn on_token(&mut self, token: Token<CAP>, local: &Local) {
        let own = local.id().index();
        // Copied, not incremented: a node that came by `requeue` took no new number.
        self.token.insert(token).served[own] = self.heard[own];
        self.contested = self.is_wanted(local);
    }

    fn on_ack(&mut self, from: NodeId, cx: &mut Cx<CAP>) {
        self.unacknowledged.remove(from);
        if self.withheld {
            self.ask(cx);
        }
    }

    fn ask(&mut self, cx: &mut Cx<CAP>) {
        self.withheld = !self.unacknowledged.is_empty();
        if self.withheld {
            return;
        }
        let own = &mut self.heard[cx.id().index()];
        *own = self.variant.after(*own);
        if self.variant.ends_window(*own) {
            self.unacknowledged = cx.peers().collect();
        }
        cx.broadcast(Message::Request(*own));
    }

    /// If a peer waits: queues all that do, then `last`, and sends the token to the head.
    fn pass_token(&mut self, last: Option<NodeId>, cx: &mut Cx<CAP>) {
        if !core::mem::take(&mut self.contested) {
            return;
        }
        let Some(Token { served, queue }) = &mut self.token else { return };
        // Under load every peer is in line already.
        if queue.len() < cx.peer_count() {
            for peer in cx.peers() {
                if self.variant.is_unserved(self.heard[peer.index()], served[peer.index()]) {
                    queue.push(peer);
                }
            }
        }
        if let Some(last) = last {
            queue.push(last);
        }
        if let Some(head) = queue.pop()
            && let Some(token) = self.token.take()
        {
            cx.send(head, Message::Token(token, cx.fence()));
        }
    }

    fn is_unserved(&self, peer: NodeId, token: &Token<CAP>) -> bool {
        self.variant.is_unserved(self.heard[peer.index()], token.served[peer.index()])
    }

    /// Whether the token is here and a peer waits for it.
    fn is_wanted(&self, local: &Local) -> bool {
        self.token.as_ref().is_some_and(|token| {
            !token.queue.is_empty() || local.peers().any(|peer| self.is_unserved(peer, token))
        })
    }

    fn check_numbers(&self, numbers: &[u64], local: &Local) -> Result<(), Flaw> {
        let size = local.cluster_size().into();
        Flaw::out_of_range_if(numbers.len() != size, "count of request numbers")?;
        self.variant.check_range(numbers.iter().copied().max().unwrap_or(0))
    }

    fn check_token(&self, token: &Token<CAP>, local: &Local) -> Result<(), Flaw> {
        self.check_numbers(&token.served, local)?;
        Flaw::out_of_range_if(token.queue.iter().any(|node| !local.is_peer(node)), "queued id")?;
        let mut pairs = self.heard.iter().zip(&token.served);
        let stale = pairs.any(|(&heard, &served)| self.variant.runs_ahead(heard, served));
        Flaw::impossible_if(stale, "the token is older than a request that this node has heard")
    }
}

impl<const CAP: usize> Algorithm for SuzukiKasami<CAP> {
    type Message = Message<CAP>;

    const NAME: &'static str = "suzuki-kasami";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Cx<CAP>) {
        if self.token.is_none() {
            self.ask(cx);
        }
    }

    // Inlined, so that a request is not copied as if it were as large as a token.
    #[inline(always)]
    fn receive(&mut self, from: NodeId, message: Message<CAP>, cx: &mut Cx<CAP>) {
        match message {
            Message::Request(number) => self.on_request(from, number, cx),
            Message::Token(token, _) => self.on_token(token, cx),
            Message::Ack => self.on_ack(from, cx),
        }
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.token.is_some()
    }

    fn release(&mut self, cx: &mut Cx<CAP>) {
        self.pass_token(None, cx);
    }

    /// The holder joins the token's own queue, and so needs no broadcast.
    fn requeue(&mut self, cx: &mut Cx<CAP>) {
        self.pass_token(Some(cx.id()), cx);
    }

    fn fence_in(message: &Message<CAP>) -> Option<Fence> {
        match message {
            Message::Token(_, fence) => Some(*fence),
            Message::Request(_) | Message::Ack => None,
        }
    }

    fn check_message(
        &self,
        from: NodeId,
        message: &Message<CAP>,
        local: &Local,
    ) -> Result<(), Flaw> {
        match message {
            &Message::Request(number) => {
                let heard = self.heard[from.index()];
                self.variant.check_request(heard, number)?;
                let ahead = self.token.as_ref().is_some_and(|token| {
                    let is_new = self.variant.record(heard, number) != heard;
                    (is_new && self.is_unserved(from, token))
                        || self.variant.runs_ahead(number, token.served[from.index()])
                });
                Flaw::impossible_if(ahead, "the sender's last request is still open")
            }
            Message::Token(token, fence) => {
                self.check_token(token, local)?;
                Flaw::impossible_if(!local.is_waiting() || self.withheld, "no request awaits it")?;
                local.check_fresh(*fence)
            }
            Message::Ack => {
                Flaw::impossible_if(!self.unacknowledged.contains(from), "no window awaits it")
            }
        }
    }

    fn check_headroom(&self, local: &Local) -> Result<(), Error> {
        Error::check_headroom(self.heard[local.id().index()], "request number")
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        self.check_numbers(&self.heard, local)?;
        self.token.iter().try_for_each(|token| self.check_token(token, local))?;
        let wanted = self.is_wanted(local);
        let misjudged = self.contested != wanted || (wanted && local.is_idle());
        Flaw::impossible_if(misjudged, "it keeps the token from a waiting peer")?;
        Flaw::out_of_range_if(
            self.unacknowledged.iter().any(|node| !local.is_peer(node)),
            "peer id",
        )?;
        let awaits_acks = !self.unacknowledged.is_empty();
        let window_ended = self.variant.ends_window(self.heard[local.id().index()]);
        Flaw::impossible_if(awaits_acks && !window_ended, "it awaits acks in mid-window")?;
        let may_withhold = awaits_acks && local.is_waiting();
        Flaw::impossible_if(self.withheld && !may_withhold, "it withholds a request for no reason")
    }

    fn digest_config(&self, digest: &mut Digest) {
        if let Variant::BoundedNumbers { window } = self.variant {
            digest.add(window.get().into());
        }
    }
}
