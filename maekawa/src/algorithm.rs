//! A node is a requester and a voter. This joins the two, to each other and to the network.

use heapless::Vec;
use mutex_core::{
    Algorithm, Clock, Context, Digest, Error, Fence, Flaw, Local, NodeId, NodeSet, Priority,
    Timestamp,
};

use crate::MaekawaMessage::{self, Failed, Grant, Inquire, Release, Request, Yield};
use crate::requester::{Requester, Vote};
use crate::voter::{Answer, Voter};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Maekawa<const CAP: usize> {
    /// The digest of the quorum system.
    pub(crate) system: u64,
    /// Whom the next request will ask, lowest id first.
    pub(crate) quorum: Vec<NodeId, CAP>,
    clock: Clock,
    requester: Requester<CAP>,
    voter: Voter<CAP>,
}

impl<const CAP: usize> Maekawa<CAP> {
    pub(crate) fn new(system: u64, quorum: &NodeSet<CAP>) -> Self {
        let (clock, requester, voter) = (Clock::default(), Requester::default(), Voter::new());
        Self { system, quorum: quorum.iter().collect(), clock, requester, voter }
    }

    fn dispatch(&mut self, from: NodeId, message: MaekawaMessage, post: &mut Post<'_, '_>) {
        let send = &mut |to, message| post.send(to, message);
        let answer = match message {
            Request(timestamp) => {
                self.clock.observe(timestamp);
                self.voter.on_request(Priority { timestamp, node: from })
            }
            Yield => self.voter.on_yield(),
            Release(_) => self.voter.on_release(),
            Grant { clock, .. } => {
                self.clock.observe(clock);
                return self.requester.on_grant(from, send);
            }
            Failed(about) => return self.requester.on_failed(from, about, send),
            Inquire(about) => return self.requester.on_inquire(from, about, send),
        };
        let (to, message) = match answer {
            Some(Answer::Grant(to)) => {
                (to, Grant { fence: post.cx.fence(), clock: self.clock.latest() })
            }
            Some(Answer::Failed(to)) => (to, Failed(to.timestamp)),
            Some(Answer::Inquire(to)) => (to, Inquire(to.timestamp)),
            None => return,
        };
        post.send(to.node, message);
    }

    fn deliver_own_messages(&mut self, post: &mut Post<'_, '_>) {
        while let Some(message) = post.to_self.take() {
            self.dispatch(post.cx.id(), message, post);
        }
    }
}

/// A node votes on its own requests by the same rules as on any other, but without the network.
struct Post<'a, 'b> {
    cx: &'a mut Context<'b, MaekawaMessage>,
    /// One place is enough, since no rule sends two messages to one node.
    to_self: Option<MaekawaMessage>,
}

impl Post<'_, '_> {
    fn send(&mut self, to: NodeId, message: MaekawaMessage) {
        if to == self.cx.id() { self.to_self = Some(message) } else { self.cx.send(to, message) }
    }
}

impl<const CAP: usize> Algorithm for Maekawa<CAP> {
    type Message = MaekawaMessage;

    const NAME: &'static str = "maekawa";
    const CAPACITY: usize = CAP;

    fn request(&mut self, cx: &mut Context<'_, MaekawaMessage>) {
        let post = &mut Post { cx, to_self: None };
        let timestamp = self.clock.tick();
        self.requester.request(timestamp, &self.quorum, &mut |to, message| post.send(to, message));
        self.deliver_own_messages(post);
    }

    fn receive(
        &mut self,
        from: NodeId,
        message: MaekawaMessage,
        cx: &mut Context<'_, MaekawaMessage>,
    ) {
        let post = &mut Post { cx, to_self: None };
        self.dispatch(from, message, post);
        self.deliver_own_messages(post);
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.requester.has_every_vote()
    }

    fn release(&mut self, cx: &mut Context<'_, MaekawaMessage>) {
        let post = &mut Post { cx, to_self: None };
        self.requester.release(post.cx.fence(), &mut |to, message| post.send(to, message));
        self.deliver_own_messages(post);
    }

    fn fence_in(message: &MaekawaMessage) -> Option<Fence> {
        match *message {
            Grant { fence, .. } | Release(fence) => Some(fence),
            Request(_) | Failed(_) | Inquire(_) | Yield => None,
        }
    }

    fn check_message(&self, from: NodeId, message: &MaekawaMessage, _: &Local) -> Result<(), Flaw> {
        let Self { requester, voter, clock, .. } = self;
        match *message {
            Request(timestamp) => voter.check_request(Priority { timestamp, node: from }),
            Yield => voter.check_yield(from),
            Release(_) => voter.check_release(from),
            Grant { clock, .. } => clock.check().and(requester.check_grant(from)),
            Failed(about) => requester.check_about(from, about, clock.latest()),
            Inquire(about) => {
                requester.check_about(from, about, clock.latest())?;
                requester.check_inquire(from, about)
            }
        }
    }

    fn check_headroom(&self, _: &Local) -> Result<(), Error> {
        self.clock.check_headroom()
    }

    fn check_state(&self, local: &Local) -> Result<(), Flaw> {
        let Self { quorum, clock, requester, voter, .. } = self;
        let was_seen = |timestamp| (Timestamp(1)..=clock.latest()).contains(&timestamp);
        clock.latest().check()?;
        Flaw::out_of_range_if(!is_quorum(quorum.iter().copied(), local), "next quorum")?;
        let fits_status = if local.is_idle() {
            *requester == Requester::default()
        } else {
            was_seen(requester.timestamp()) && is_quorum(requester.voters(), local)
        };
        Flaw::impossible_if(!fits_status, "its open request is malformed")?;
        requester.check_state()?;
        voter
            .check_state(|request| local.is_member(request.node) && was_seen(request.timestamp))?;

        let (id, own) = (local.id(), Some(requester.timestamp()));
        let expected = match requester.vote_of(id) {
            Some(Vote::Granted) => (own, None),
            Some(Vote::Awaited | Vote::Refused) => (None, own),
            None => (None, None),
        };
        let found = (voter.lent_to(id), voter.queued(id));
        Flaw::impossible_if(found != expected, "it disagrees with itself about its own vote")
    }

    fn digest_config(&self, digest: &mut Digest) {
        digest.add(self.system);
    }
}

fn is_quorum(members: impl Iterator<Item = NodeId> + Clone, local: &Local) -> bool {
    members.clone().is_sorted_by(|a, b| a < b)
        && members.last().is_some_and(|highest| local.is_member(highest))
}
