//! The token rests at home, and leaves with a route that leads back there.

use core::mem;

use mutex_core::{Algorithm, Context, Digest, Fence, Flaw, Local, NodeId, NodeQueue, NodeSet};

use crate::HomingTokenMessage::{self, Recall, Request, Token};

type Cx<'a, const CAP: usize> = Context<'a, HomingTokenMessage<CAP>>;

/// Where the token is, as far as this node knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Place {
    Here,
    Away,
    /// Known only at the home: this node keeps it until it is recalled.
    LentTo(NodeId),
}

/// At the home: the node that the token last left for, if nobody else has wanted it since.
///
/// The third time is a loan. Twice is often chance, and a wasted loan delays the next node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Streak {
    None,
    Once(NodeId),
    Twice(NodeId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct HomingToken<const CAP: usize> {
    home: NodeId,
    token: Place,
    /// Who is next: the requests at the home, and the route at any other node.
    queue: NodeQueue<CAP>,
    streak: Streak,
    /// At the home: the nodes that the token has left for. No rule reads it; it says whom to ask.
    itinerary: NodeSet<CAP>,
}

impl<const CAP: usize> HomingToken<CAP> {
    pub(crate) fn new(id: NodeId, home: NodeId) -> Self {
        let token = if id == home { Place::Here } else { Place::Away };
        Self {
            home,
            token,
            queue: NodeQueue::new(),
            streak: Streak::None,
            itinerary: NodeSet::new(),
        }
    }

    fn on_request(&mut self, from: NodeId, cx: &mut Cx<CAP>) {
        self.queue.push(from);
        self.recall_if_lent(cx);
    }

    fn on_token(&mut self, route: &NodeQueue<CAP>) {
        self.token = Place::Here;
        self.itinerary.clear();
        self.queue.extend(route.iter());
    }

    fn on_recall(&mut self, route: NodeQueue<CAP>) {
        self.queue = route;
    }

    fn recall_if_lent(&mut self, cx: &mut Cx<CAP>) {
        if let Place::LentTo(borrower) = self.token {
            self.token = Place::Away;
            self.itinerary = self.queue.iter().chain([borrower]).collect();
            self.queue.push(self.home);
            cx.send(borrower, Recall(mem::take(&mut self.queue)));
        }
    }

    /// Sends the token to whoever is next, if anyone is.
    fn pass_token(&mut self, cx: &mut Cx<CAP>) {
        let Some(next) = self.queue.pop() else { return };
        self.token = Place::Away;
        if self.is_home(cx) {
            self.lend_or_route_home(next);
        }
        cx.send(next, Token { fence: cx.fence(), route: mem::take(&mut self.queue) });
    }

    fn lend_or_route_home(&mut self, next: NodeId) {
        self.itinerary = self.queue.iter().chain([next]).collect();
        let streak = mem::replace(&mut self.streak, Streak::None);
        if self.queue.is_empty() {
            match streak {
                Streak::Twice(node) if node == next => return self.token = Place::LentTo(next),
                Streak::Once(node) if node == next => self.streak = Streak::Twice(next),
                _ => self.streak = Streak::Once(next),
            }
        }
        self.queue.push(self.home);
    }

    fn is_home(&self, local: &Local) -> bool {
        local.id() == self.home
    }

    fn has_token(&self) -> bool {
        self.token == Place::Here
    }

    /// Refuses a route that the queue cannot take, or that would not bring the token home.
    fn check_route(&self, route: &NodeQueue<CAP>, local: &Local) -> Result<(), Flaw> {
        Flaw::out_of_range_if(route.iter().any(|node| !local.is_peer(node)), "route")?;
        if self.is_home(local) {
            let repeats = route.iter().any(|node| self.queue.contains(node));
            Flaw::impossible_if(repeats, "a node on its route is in the queue already")
        } else {
            Flaw::impossible_if(!route.contains(self.home), "its route does not lead home")?;
            Flaw::impossible_if(!self.queue.is_empty(), "this node has a route already")
        }
    }
}

impl<const CAP: usize> Algorithm for HomingToken<CAP> {
    type Message = HomingTokenMessage<CAP>;

    const NAME: &'static str = "homing-token";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Cx<CAP>) {
        if self.is_home(cx) {
            // The home needs no place in its queue: every route leads through it.
            self.recall_if_lent(cx);
        } else if !self.has_token() {
            cx.send(self.home, Request);
        }
    }

    fn receive(&mut self, from: NodeId, message: Self::Message, cx: &mut Cx<CAP>) {
        match message {
            Request => self.on_request(from, cx),
            Token { route, .. } => self.on_token(&route),
            Recall(route) => self.on_recall(route),
        }
        if self.has_token() && cx.is_idle() {
            self.pass_token(cx);
        }
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.has_token()
    }

    fn release(&mut self, cx: &mut Cx<CAP>) {
        self.streak = Streak::None;
        self.pass_token(cx);
    }

    fn requeue(&mut self, cx: &mut Cx<CAP>) {
        // The route takes the request home, so none is sent. With no route, the token stays here.
        if !self.is_home(cx) && !self.queue.is_empty() {
            self.queue.push(cx.id());
        }
        self.release(cx);
    }

    fn can_forget(&self, local: &Local) -> bool {
        let first_place = if self.is_home(local) { Place::Here } else { Place::Away };
        // A streak that is forgotten only puts off a loan.
        self.token == first_place
    }

    fn leads_to_holder(&self, peer: NodeId) -> bool {
        peer == self.home || self.itinerary.contains(peer)
    }

    fn fence_in(message: &Self::Message) -> Option<Fence> {
        match *message {
            Token { fence, .. } => Some(fence),
            Request | Recall(_) => None,
        }
    }

    fn check_message(
        &self,
        from: NodeId,
        message: &Self::Message,
        local: &Local,
    ) -> Result<(), Flaw> {
        match message {
            Request => {
                Flaw::impossible_if(!self.is_home(local), "this node is not the home")?;
                Flaw::impossible_if(self.token == Place::LentTo(from), "the sender has the token")?;
                Flaw::impossible_if(self.queue.contains(from), "the sender is in the queue already")
            }
            // An old fence is no flaw: a home that was forgotten counts from 0 again.
            Token { route, .. } => {
                let is_due = self.is_home(local) || local.is_waiting();
                Flaw::impossible_if(self.token != Place::Away || !is_due, "it is not expected")?;
                let is_loan = from == self.home && route.is_empty();
                if is_loan { Ok(()) } else { self.check_route(route, local) }
            }
            Recall(route) => {
                Flaw::impossible_if(from != self.home, "the sender is not the home")?;
                let may_be_borrower = self.has_token() || local.is_waiting();
                Flaw::impossible_if(!may_be_borrower, "the token is not lent to this node")?;
                self.check_route(route, local)
            }
        }
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        let borrower = if let Place::LentTo(node) = self.token { Some(node) } else { None };
        let sole_user = match self.streak {
            Streak::None => None,
            Streak::Once(node) | Streak::Twice(node) => Some(node),
        };
        let mut named =
            self.queue.iter().chain(self.itinerary.iter()).chain(borrower).chain(sole_user);
        Flaw::out_of_range_if(!local.is_member(self.home), "home")?;
        Flaw::out_of_range_if(named.any(|node| !local.is_peer(node)), "peer id")?;
        let is_wanted = !local.is_idle() || !self.queue.is_empty();
        let consistent = if self.is_home(local) {
            match self.token {
                Place::Here => !local.is_idle() || self.queue.is_empty(),
                Place::Away => true,
                Place::LentTo(_) => !is_wanted,
            }
        } else {
            let may_have_route = !local.is_idle() && self.queue.contains(self.home);
            borrower.or(sole_user).is_none() && (self.queue.is_empty() || may_have_route)
        };
        Flaw::impossible_if(!consistent, "its queue or token disagrees with its status")
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.home.0.into());
    }
}
