//! A link to any algorithm behind one interface, with a record of what the algorithm sent and handled.

use std::hash::{DefaultHasher, Hash, Hasher};

use mutex_core::{Action, Event};
use mutex_link::{
    Config, Error, Incarnation, Link, NodeId, Output, Protocol, Receipt, Slot, Status,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::board::Board;

/// How often a node has booted before, which is the same on every node: the hardest case for telling
/// boots apart.
#[derive(Clone, Copy, Debug)]
pub enum Boot {
    /// The link is given it as a boot count.
    Counted(u32),
    /// Each boot is that of another board, with this serial number and a count of 0.
    NewBoard(u32),
    /// The link is given it only as an incarnation.
    Uncounted(u32),
}

/// A sequence of messages. Two are equal only if nothing was lost, repeated, changed or reordered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tally {
    pub count: u64,
    hash: u64,
}

impl Tally {
    fn add(&mut self, message: &impl Hash) {
        let mut hasher = DefaultHasher::new();
        (self.hash, message).hash(&mut hasher);
        *self = Self { count: self.count + 1, hash: hasher.finish() };
    }
}

/// By peer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ledger {
    pub sent: Vec<Tally>,
    pub handled: Vec<Tally>,
}

impl Ledger {
    fn recording<M: Hash>(
        &mut self,
        own: NodeId,
        mut emit: impl FnMut(Action<M>),
    ) -> impl FnMut(Action<M>) {
        move |action| {
            for (peer, tally) in (0..).map(NodeId).zip(&mut self.sent) {
                match &action {
                    Action::Send { to, message } if *to == peer => tally.add(message),
                    Action::Broadcast(message) if peer != own => tally.add(message),
                    _ => {}
                }
            }
            emit(action);
        }
    }
}

/// The ledger is part of the state, so it only counts the steps that the link commits in this run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Audited<P> {
    node: P,
    ledger: Ledger,
}

/// The methods of [`Protocol`] that a wrapper passes on to its field `node`.
macro_rules! delegate_to_node {
    () => {
        delegate_to_node!(id: mutex_link::NodeId, cluster_size: u16);
        delegate_to_node!(needs_fifo: bool, name: &'static str, config_digest: u64);

        fn is_tree_neighbour(&self, peer: mutex_link::NodeId) -> Option<bool> {
            self.node.is_tree_neighbour(peer)
        }
    };
    ($($method:ident: $result:ty),+) => {
        $(fn $method(&self) -> $result { self.node.$method() })+
    };
}
pub(crate) use delegate_to_node;

impl<P: Protocol> Protocol for Audited<P> {
    type Message = P::Message;

    fn handle(
        &mut self,
        event: Event<P::Message>,
        emit: impl FnMut(Action<P::Message>),
    ) -> Result<(), mutex_core::Error> {
        if let Event::Receive { from, message } = &event {
            self.ledger.handled[from.index()].add(message);
        }
        self.node.handle(event, self.ledger.recording(self.node.id(), emit))
    }

    fn start(&mut self, emit: impl FnMut(Action<P::Message>)) {
        self.node.start(self.ledger.recording(self.node.id(), emit));
    }

    delegate_to_node!(status: Status);
    delegate_to_node!();
}

pub trait Station {
    fn request(&mut self) -> Result<(), Error>;
    fn requeue(&mut self) -> Result<(), Error>;
    fn release(&mut self) -> Result<(), Error>;
    fn cancel(&mut self) -> Result<(), Error>;
    fn receive(&mut self, from: NodeId, datagram: &[u8]) -> Receipt;
    fn poll(&mut self, now: u64) -> Output<'_>;
    fn can_request(&self) -> bool;
    fn status(&self) -> Status;
    fn boot_count_stored(&mut self, count: u32);
    /// The status as the algorithm knows it.
    fn node_status(&self) -> Status;
    fn ledger(&self) -> &Ledger;
}

pub fn station<P, const OUTBOX: usize, const INBOX: usize>(
    node: P,
    boot: Boot,
    config: Config,
) -> Board
where
    P: Protocol<Message: Serialize + DeserializeOwned> + 'static,
{
    let empty = vec![Tally::default(); node.cluster_size().into()];
    let slots = vec![Slot::<OUTBOX, INBOX>::new(); empty.len()];
    let node = Audited { node, ledger: Ledger { sent: empty.clone(), handled: empty } };
    let link = match boot {
        Boot::Counted(count) => Link::with_boot_count(node, 0, count, config, slots),
        Boot::NewBoard(serial) => Link::with_boot_count(node, serial.into(), 0, config, slots),
        Boot::Uncounted(count) => Link::new(node, Incarnation(count.into()), config, slots),
    };
    Board::new(Box::new(link.unwrap()), config)
}

/// A station with the buffers that the documentation suggests.
pub fn roomy<P>(node: P, boot: Boot, config: Config) -> Board
where
    P: Protocol<Message: Serialize + DeserializeOwned> + 'static,
{
    station::<P, 1280, 1280>(node, boot, config)
}

/// A station with the smallest buffers that the constructor accepts.
macro_rules! tight {
    ($protocol:ty) => {
        $crate::station::station::<
            $protocol,
            { mutex_link::smallest_outbox::<$protocol>() },
            { mutex_link::smallest_inbox::<$protocol>() },
        >
    };
}
pub(crate) use tight;

impl<P, const OUTBOX: usize, const INBOX: usize> Station
    for Link<Audited<P>, Vec<Slot<OUTBOX, INBOX>>>
where
    P: Protocol<Message: Serialize + DeserializeOwned>,
{
    fn request(&mut self) -> Result<(), Error> {
        self.request()
    }
    fn requeue(&mut self) -> Result<(), Error> {
        self.requeue()
    }
    fn release(&mut self) -> Result<(), Error> {
        self.release()
    }
    fn cancel(&mut self) -> Result<(), Error> {
        self.cancel()
    }
    fn receive(&mut self, from: NodeId, datagram: &[u8]) -> Receipt {
        self.receive(from, datagram)
    }
    fn poll(&mut self, now: u64) -> Output<'_> {
        self.poll(now)
    }
    fn can_request(&self) -> bool {
        self.can_request()
    }
    fn status(&self) -> Status {
        self.status()
    }
    fn boot_count_stored(&mut self, count: u32) {
        self.boot_count_stored(count)
    }
    fn node_status(&self) -> Status {
        self.node().status()
    }
    fn ledger(&self) -> &Ledger {
        &self.node().ledger
    }
}
