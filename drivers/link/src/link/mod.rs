//! An algorithm on top of reliable channels, as its user sees it.

mod steps;

use core::mem;
use core::ops::DerefMut;

use mutex_core::{Event, Fence, NodeId, Protocol, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::endpoint::{Arrival, Endpoint, Task};
use crate::epoch::Epoch;
use crate::handshake::Profile;
use crate::restart::{Edge, HasPeer, Peer, Restart};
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
    /// The state that each run starts from.
    fresh: P,
    endpoint: Endpoint<S>,
    restart: Restart,
    /// Whether `node` has been started and not stopped since, and the epoch of its fences.
    running: bool,
    epoch: Epoch,
    /// A grant that `poll` has yet to report.
    granted: Option<Fence>,
    /// The user has let go, but the algorithm is not told until there is room to send to this peer.
    release_waits_for: Option<NodeId>,
    /// The user's request was made in a run that has ended, and is to be made again.
    request_carried: bool,
    /// A message may be waiting in an inbox for room in an outbox.
    blocked: bool,
    /// What has waited for room is worth another try.
    may_resume: bool,
    /// What `poll` last reported of this node itself.
    reported: Option<Fault>,
}

impl<P, S, const OUTBOX: usize, const INBOX: usize> Link<P, S>
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
    S: DerefMut<Target = [Slot<OUTBOX, INBOX>]>,
{
    /// Wraps a newly built node. Never pass a restored one: its messages in flight are gone.
    ///
    /// Fences start again from 1 if all nodes lose their memory. To prevent that, use
    /// [`with_boot_count`](Self::with_boot_count).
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
        Self::build(node, incarnation, Epoch::ZERO, None, config, slots)
    }

    /// As [`new`](Self::new), but fences also keep growing when all nodes lose power.
    ///
    /// Keep `boot_count` in flash. Raise it on each boot, and store it before the first poll. The link asks
    /// for a higher one to be stored with [`Fault::BootCountBehind`], so a new board can start from 0.
    ///
    /// `board` tells this board from any that it replaces, whose count may be the same. Give its serial
    /// number, or a random one.
    ///
    /// # Errors
    ///
    /// Those of `new`, or the count is above [`MAX_BOOT_COUNT`](crate::MAX_BOOT_COUNT).
    pub fn with_boot_count(
        node: P,
        board: u64,
        boot_count: u32,
        config: Config,
        slots: S,
    ) -> Result<Self, ConfigError> {
        let too_large = ConfigError::BootCountTooLarge { given: boot_count };
        let floor = Epoch::first_of_boot(boot_count).ok_or(too_large)?;
        // This spreads serial numbers far apart. A CRC would not do: sessions are CRCs of incarnations, and
        // the two could cancel out.
        let incarnation = board.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(boot_count.into());
        Self::build(node, Incarnation(incarnation), floor, Some(boot_count), config, slots)
    }

    fn build(
        node: P,
        incarnation: Incarnation,
        floor: Epoch,
        boot_count: Option<u32>,
        config: Config,
        slots: S,
    ) -> Result<Self, ConfigError> {
        let (id, cluster_size) = (node.id(), node.cluster_size());
        // A wrapper may hide the tree on some nodes only, and a restart would then miss others.
        let has_tree = node.is_tree_neighbour(id).is_some();
        let (algorithm, configuration) = (node.name(), node.config_digest() ^ u64::from(has_tree));
        let profile = Profile { id, incarnation, cluster_size, algorithm, configuration };
        let edge = |peer| Edge::between(id, peer, node.is_tree_neighbour(peer));
        let smallest = (smallest_outbox::<P>(), smallest_inbox::<P>());
        let mut endpoint =
            Endpoint::new(profile, config, slots, smallest, |peer| edge(peer) != Edge::None)?;
        if node.status() != Status::Idle {
            return Err(ConfigError::NodeInUse);
        }
        for peer in endpoint.others() {
            *endpoint.slots_mut()[peer.index()].peer_mut() = Peer::new(edge(peer));
        }
        let mut link = Self {
            fresh: node.clone(),
            node,
            endpoint,
            restart: Restart::new(id, incarnation, floor, boot_count),
            running: false,
            epoch: floor,
            granted: None,
            release_waits_for: None,
            request_carried: false,
            blocked: false,
            may_resume: false,
            reported: None,
        };
        link.proceed();
        Ok(link)
    }

    /// The algorithm's state, for inspection. Its fences are those of the present run alone.
    pub fn node(&self) -> &P {
        &self.node
    }

    /// Where the local user stands with the lock.
    pub fn status(&self) -> Status {
        match (self.node.status(), self.release_waits_for) {
            _ if self.request_carried => Status::Waiting,
            (Status::Held(_), Some(_)) => Status::Idle,
            (Status::Held(grant), None) => Status::Held(self.epoch.fence(grant)),
            (Status::Waiting, Some(_)) => Status::Cancelled,
            (status, _) => status,
        }
    }

    /// Answers [`Fault::BootCountBehind`], once `count` is in flash in place of the old one.
    pub fn boot_count_stored(&mut self, count: u32) {
        self.restart.on_stored(count);
        self.reported.take_if(|fault| matches!(fault, Fault::BootCountBehind { .. }));
        self.proceed();
    }

    /// What is wrong with a peer, or with this node, as far as it knows.
    pub fn fault(&self, peer: NodeId) -> Option<Fault> {
        if peer == self.node.id() {
            let behind =
                self.restart.count_to_store().map(|needed| Fault::BootCountBehind { needed });
            return behind.or(self.restart.is_exhausted().then_some(Fault::OutOfRestarts));
        }
        self.endpoint.fault(peer)
    }

    /// Whether the user neither holds nor waits, the algorithm is running, and no peer is too far
    /// behind. The last two change in [`receive`](Self::receive), so look again after it.
    pub fn can_request(&self) -> bool {
        matches!(self.status(), Status::Idle | Status::Cancelled) && self.admit().is_ok()
    }

    /// Asks for the lock. [`Output::Enter`] follows when it is granted, even if a peer resets meanwhile.
    ///
    /// # Errors
    ///
    /// Whenever [`can_request`](Self::can_request) is false, or the algorithm refuses.
    pub fn request(&mut self) -> Result<(), Error> {
        match self.status() {
            Status::Waiting => Err(mutex_core::Error::AlreadyWaiting.into()),
            Status::Held(_) => Err(mutex_core::Error::AlreadyHeld.into()),
            Status::Idle | Status::Cancelled => {
                self.admit()?;
                self.step(Some(Event::Request))
            }
        }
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
        self.step(Some(Event::Requeue))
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
        match self.endpoint.receive(from, datagram) {
            Arrival::Nothing(receipt) => return receipt,
            Arrival::Connected => self.on_connected(from),
            Arrival::Segment { segment, made_room } => {
                if made_room {
                    self.may_resume = true;
                    self.proceed();
                }
                self.take_payload(from, segment);
            }
        }
        self.proceed();
        Receipt::Taken
    }

    /// The next thing to do. `now` is the time on any clock. If that wraps or is set back, the timers that
    /// are running start again.
    ///
    /// [`Output::Wait`] comes after a bounded number of other outputs, unless there is new input.
    pub fn poll(&mut self, now: u64) -> Output<'_> {
        self.proceed();
        if let Some(fence) = self.granted.take() {
            return Output::Enter(fence);
        }
        let peer = self.node.id();
        let fault = self.fault(peer);
        if mem::replace(&mut self.reported, fault) != fault {
            return fault.map_or(Output::Recovered(peer), |fault| Output::Fault { peer, fault });
        }
        match self.endpoint.poll(now, !self.running || self.status() == Status::Waiting) {
            Task::Send(to, datagram) => Output::Send { to, datagram },
            Task::Report(peer, Some(fault)) => Output::Fault { peer, fault },
            Task::Report(peer, None) => Output::Recovered(peer),
            Task::Wait(until) => Output::Wait { until },
        }
    }

    /// Whether a new request may be made.
    fn admit(&self) -> Result<(), Error> {
        if self.restart.is_exhausted() {
            return Err(Error::OutOfRestarts);
        }
        if self.restart.running().is_none() {
            let neighbour = self.restart.waits_for(self.endpoint.slots()).or(self.restart.parent());
            let peer = neighbour.or_else(|| self.behind()).unwrap_or(self.node.id());
            return Err(Error::NotAccepted { peer });
        }
        let behind = self.release_waits_for.or_else(|| self.behind());
        behind.map_or(Ok(()), |peer| Err(Error::Backlog { peer }))
    }

    fn behind(&self) -> Option<NodeId> {
        self.endpoint.find(|slot| slot.channel.outbox.is_behind())
    }

    fn check_held(&self) -> Result<(), Error> {
        match self.status() {
            Status::Held(_) => Ok(()),
            _ => Err(mutex_core::Error::NotHeld.into()),
        }
    }

    fn let_go(&mut self, event: Event<P::Message>) -> Result<(), Error> {
        if self.restart.running().is_none() {
            self.discard_node();
        } else {
            self.release_waits_for = match self.step(Some(event)) {
                Ok(()) => None,
                Err(Error::Backlog { peer }) => Some(peer),
                Err(error) => return Err(error),
            };
        }
        self.request_carried = false;
        self.granted = None;
        Ok(())
    }
}
