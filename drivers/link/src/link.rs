//! The half of a link that steps the algorithm.

use core::ops::DerefMut;

use mutex_core::{Action, Event, Fence, NodeId, Protocol, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::endpoint::{Arrival, Endpoint};
use crate::frame::Segment;
use crate::handshake::Profile;
use crate::inbox::Front;
use crate::{
    Config, ConfigError, Error, Fault, Incarnation, Output, Receipt, Slot, smallest_inbox,
    smallest_outbox,
};

/// One node of an algorithm, with datagrams in and datagrams out.
///
/// Give it input with [`receive`](Self::receive), [`request`](Self::request) and the like, in any
/// order, and call [`poll`](Self::poll) until it says to wait.
///
/// `S` holds one [`Slot`] per node of the cluster: a `Vec`, or a `&mut` slice of an array.
#[derive(Debug)]
pub struct Link<P, S> {
    node: P,
    endpoint: Endpoint<S>,
    /// A grant that `poll` has yet to report.
    granted: Option<Fence>,
    /// The user has let go, but the algorithm is not told until there is room to send to this peer.
    release_waits_for: Option<NodeId>,
}

impl<P, S, const OUTBOX: usize, const INBOX: usize> Link<P, S>
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
    S: DerefMut<Target = [Slot<OUTBOX, INBOX>]>,
{
    /// Wraps a newly built node. Never pass a restored one: its messages in flight are gone.
    ///
    /// # Errors
    ///
    /// There are fewer slots than nodes, they are too small for the algorithm, the node is not idle, or
    /// `config` is out of range.
    pub fn new(
        node: P,
        incarnation: Incarnation,
        config: Config,
        slots: S,
    ) -> Result<Self, ConfigError> {
        let cluster_size = node.cluster_size();
        mutex_core::ConfigError::check_member(node.id(), cluster_size)?;
        config.check()?;
        if slots.len() < cluster_size.into() {
            return Err(ConfigError::TooFewSlots {
                given: slots.len(),
                needed: cluster_size.into(),
            });
        }
        if OUTBOX < smallest_outbox::<P>() {
            return Err(ConfigError::OutboxTooSmall {
                given: OUTBOX,
                needed: smallest_outbox::<P>(),
            });
        }
        if INBOX < smallest_inbox::<P>() {
            return Err(ConfigError::InboxTooSmall { given: INBOX, needed: smallest_inbox::<P>() });
        }
        if node.status() != Status::Idle {
            return Err(ConfigError::NodeInUse);
        }
        let (id, algorithm, configuration) = (node.id(), node.name(), node.config_digest());
        let profile = Profile { id, incarnation, cluster_size, algorithm, configuration };
        Ok(Self {
            node,
            endpoint: Endpoint::new(profile, config, slots),
            granted: None,
            release_waits_for: None,
        })
    }

    /// The algorithm's state, for inspection.
    pub fn node(&self) -> &P {
        &self.node
    }

    /// Where the local user stands with the lock.
    pub fn status(&self) -> Status {
        match (self.node.status(), self.release_waits_for) {
            (Status::Held(_), Some(_)) => Status::Idle,
            (Status::Waiting, Some(_)) => Status::Cancelled,
            (status, _) => status,
        }
    }

    /// What is wrong with a peer, as far as this node knows.
    pub fn fault(&self, peer: NodeId) -> Option<Fault> {
        self.endpoint.fault(peer)
    }

    /// Whether the user neither holds nor waits, every peer has accepted this node, and none is too far
    /// behind. The last two change in [`receive`](Self::receive), so look again after it.
    pub fn can_request(&self) -> bool {
        matches!(self.status(), Status::Idle | Status::Cancelled) && self.admit().is_ok()
    }

    /// Asks for the lock. [`Output::Enter`] follows when it is granted.
    ///
    /// # Errors
    ///
    /// Whenever [`can_request`](Self::can_request) is false, or the algorithm refuses.
    pub fn request(&mut self) -> Result<(), Error> {
        if matches!(self.status(), Status::Idle | Status::Cancelled) {
            self.admit()?;
        }
        self.step(Event::Request)
    }

    /// Releases the lock and asks for it again, which lets some algorithms save messages.
    ///
    /// # Errors
    ///
    /// The lock is not held, or the request is refused. Then nothing is released either: call
    /// [`release`](Self::release), and request later.
    pub fn requeue(&mut self) -> Result<(), Error> {
        self.check_held()?;
        self.admit()?;
        self.step(Event::Requeue)
    }

    /// Releases the lock, however far behind the peers are.
    ///
    /// # Errors
    ///
    /// The lock is not held, or the algorithm's messages can never be sent.
    pub fn release(&mut self) -> Result<(), Error> {
        self.check_held()?;
        self.let_go(Event::Release)
    }

    /// Gives up a request or a hold, if there is one, however far behind the peers are.
    ///
    /// # Errors
    ///
    /// The algorithm's messages can never be sent.
    pub fn cancel(&mut self) -> Result<(), Error> {
        self.let_go(Event::Cancel)
    }

    /// Takes in a datagram. Any bytes are safe to pass, and a wrong `from` fails the checksum.
    pub fn receive(&mut self, from: NodeId, datagram: &[u8]) -> Receipt {
        if !self.endpoint.is_peer(from) {
            return Receipt::NotAPeer;
        }
        match self.endpoint.receive(from, datagram) {
            None => return Receipt::Discarded,
            Some(Arrival::Greeting) => {}
            Some(Arrival::Segment { segment, made_room }) => {
                if made_room {
                    self.resume();
                }
                self.take_payload(from, segment);
            }
        }
        Receipt::Taken
    }

    /// The next thing to do. `now` is the time on any clock. If that wraps or is set back, the timers that
    /// are running start again.
    ///
    /// [`Output::Wait`] comes after a bounded number of other outputs, unless there is new input.
    pub fn poll(&mut self, now: u64) -> Output<'_> {
        match self.granted.take() {
            Some(fence) => Output::Enter(fence),
            None => self.endpoint.poll(now, self.status() == Status::Waiting),
        }
    }

    fn admit(&self) -> Result<(), Error> {
        match self.release_waits_for {
            Some(peer) => Err(Error::Backlog { peer }),
            None => self.endpoint.admit(),
        }
    }

    fn check_held(&self) -> Result<(), Error> {
        match self.status() {
            Status::Held(_) => Ok(()),
            _ => Err(mutex_core::Error::NotHeld.into()),
        }
    }

    fn let_go(&mut self, event: Event<P::Message>) -> Result<(), Error> {
        self.release_waits_for = match self.step(event) {
            Ok(()) => None,
            Err(Error::Backlog { peer }) => Some(peer),
            Err(error) => return Err(error),
        };
        self.granted = None;
        Ok(())
    }

    /// Applies an event to a copy of the node, and keeps the copy only if all its messages fit.
    fn step(&mut self, event: Event<P::Message>) -> Result<(), Error> {
        let mut next = self.node.clone();
        let (mut staged, mut entered) = (Ok(()), None);
        let handled = next.handle(event, |action| match action {
            Action::Send { to, message } => {
                staged = staged.and_then(|()| self.stage(Some(to), &message))
            }
            Action::Broadcast(message) => staged = staged.and_then(|()| self.stage(None, &message)),
            Action::Enter(fence) => entered = Some(fence),
        });
        self.endpoint.finish_step(handled.map_err(Error::from).and(staged))?;
        self.node = next;
        // A grant is void if its hold has ended, or its user has gone, before `poll` reports it.
        self.granted =
            entered.or(self.granted).filter(|&fence| self.status() == Status::Held(fence));
        Ok(())
    }

    /// Stages a message for one peer, or for all.
    fn stage(&mut self, to: Option<NodeId>, message: &P::Message) -> Result<(), Error> {
        let encoded = postcard::to_slice(message, self.endpoint.scratch());
        let len = encoded.map_err(|_| Error::Oversized)?.len();
        match to {
            Some(to) => self.endpoint.stage(to, len),
            None => self.endpoint.peers().try_for_each(|to| self.endpoint.stage(to, len)),
        }
    }

    /// Takes the steps that have waited for room.
    fn resume(&mut self) {
        if let Some(peer) = self.release_waits_for
            && let Err(error) = self.cancel()
        {
            self.endpoint.channel(peer).on_answer(Some(Fault::Step(error)));
        }
        let mut from = NodeId(0);
        while let Some(peer) = self.endpoint.next_blocked(from) {
            self.deliver(peer);
            from = NodeId(peer.0 + 1);
        }
    }

    /// A payload can be larger than the inbox, so this goes on while handling makes room.
    fn take_payload(&mut self, from: NodeId, segment: Segment<'_>) {
        loop {
            let channel = self.endpoint.channel(from);
            let before = channel.inbox.unhandled();
            channel.inbox.store(segment.position.offset, segment.payload);
            if channel.inbox.unhandled() == before || channel.is_closed() {
                return;
            }
            self.deliver(from);
        }
    }

    /// Hands a peer's whole messages to the algorithm, until one has to wait for room.
    fn deliver(&mut self, from: NodeId) {
        let fault = loop {
            let channel = self.endpoint.channel(from);
            let (encoded, len) = match channel.inbox.front() {
                Front::Message(encoded, len) => (encoded, len),
                Front::Incomplete => return channel.settle_inbox(false),
                Front::Unreadable => break Fault::Unreadable,
            };
            let Ok((message, [])) = postcard::take_from_bytes(encoded) else {
                break Fault::Unreadable;
            };
            match self.step(Event::Receive { from, message }) {
                Ok(()) => self.endpoint.channel(from).inbox.consume(len),
                Err(Error::Backlog { .. }) => {
                    return self.endpoint.channel(from).settle_inbox(true);
                }
                Err(error) => break Fault::Step(error),
            }
        };
        self.endpoint.channel(from).on_answer(Some(fault));
    }
}
