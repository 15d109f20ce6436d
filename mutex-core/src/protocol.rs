//! What goes into a node, and what comes out.

use core::fmt::{self, Debug, Display};
use core::hash::Hash;

use crate::{Error, Timestamp};

/// A node's number. Ids are dense: a cluster of N nodes uses `0..N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct NodeId(pub u16);

impl NodeId {
    /// The id as an index into a table with one entry per node.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

/// A number that is larger on every grant, across the whole cluster.
///
/// Send it with each write to the guarded resource. A resource that refuses a fence below the highest
/// it has seen cannot be harmed by a former holder's late write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Fence(pub u64);

impl Display for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.0, f)
    }
}

/// What the nodes of one algorithm send each other.
pub trait Message: Clone + Debug + Eq + Hash {
    /// The message's name without its content, such as `"request"`, for traces and metrics.
    fn kind(&self) -> &'static str;

    /// The logical time or sequence number that it carries, if any, for the labels of diagrams.
    fn timestamp(&self) -> Option<Timestamp> {
        None
    }
}

/// An input to a node. [`Status`] says when each is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Event<M> {
    /// The local user wants the lock.
    Request,
    /// The local user has finished with the lock.
    Release,
    /// `Release` then `Request` as one event, which lets an algorithm save messages.
    Requeue,
    /// The local user no longer wants the lock, whether or not it was granted.
    Cancel,
    /// A message has arrived.
    Receive {
        /// The peer that sent it.
        from: NodeId,
        /// The message.
        message: M,
    },
}

impl<M> Event<M> {
    /// The same event, with its message converted if it has one.
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Event<N> {
        match self {
            Self::Request => Event::Request,
            Self::Release => Event::Release,
            Self::Requeue => Event::Requeue,
            Self::Cancel => Event::Cancel,
            Self::Receive { from, message } => Event::Receive { from, message: convert(message) },
        }
    }
}

/// An output of a node. Carry actions out in the order they are emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Action<M> {
    /// Deliver a message to one peer, exactly once.
    Send {
        /// The receiver, which is never the node itself.
        to: NodeId,
        /// The message.
        message: M,
    },
    /// Deliver a message to every other node, exactly once and in order with `Send`s.
    Broadcast(M),
    /// The local user now holds the lock.
    Enter(Fence),
}

impl<M> Action<M> {
    /// The same action, with its message converted if it has one.
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Action<N> {
        match self {
            Self::Send { to, message } => Action::Send { to, message: convert(message) },
            Self::Broadcast(message) => Action::Broadcast(convert(message)),
            Self::Enter(fence) => Action::Enter(fence),
        }
    }
}

/// Where a node stands with the lock. Every algorithm follows this table:
///
/// | Status | `Request` | `Release` | `Requeue` | `Cancel` | The grant arrives |
/// |---|---|---|---|---|---|
/// | `Idle` | `Waiting` | error | error | nothing | |
/// | `Waiting` | error | error | error | `Cancelled` | `Enter`, `Held` |
/// | `Cancelled` | `Waiting`, in its old place | error | error | nothing | passed on; `Idle` |
/// | `Held` | error | `Idle` | `Waiting` | `Idle` | |
///
/// A grant may arrive within the call that asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Status {
    /// Neither holding nor asking. The node must still answer its peers.
    Idle,
    /// Asking for the lock.
    Waiting,
    /// Still in line, but the grant will be passed on without an `Enter`.
    Cancelled,
    /// Holding the lock.
    Held(Fence),
}

/// One node of a mutual exclusion algorithm, as a state machine without I/O.
pub trait Protocol: Clone + Debug + Eq + Hash {
    /// What this algorithm's nodes send each other.
    type Message: Message;

    /// Applies one event, and passes the resulting actions to `emit` in order.
    ///
    /// # Errors
    ///
    /// Misuse, or a message that no correct peer could have sent. An error changes nothing and emits
    /// nothing, and no event panics.
    fn handle(
        &mut self,
        event: Event<Self::Message>,
        emit: impl FnMut(Action<Self::Message>),
    ) -> Result<(), Error>;

    /// [`handle`](Self::handle) as a pure function: the new state, and the actions in a collection of
    /// the caller's choice.
    ///
    /// # Errors
    ///
    /// Those of `handle`.
    ///
    /// # Panics
    ///
    /// If `A` has a fixed size and panics when it is full. This project's algorithms emit at most
    /// three actions per node of the cluster.
    fn step<A: Default + Extend<Action<Self::Message>>>(
        &self,
        event: Event<Self::Message>,
    ) -> Result<(Self, A), Error> {
        let mut next = self.clone();
        let mut actions = A::default();
        next.handle(event, |action| actions.extend([action]))?;
        Ok((next, actions))
    }

    /// This node's id.
    fn id(&self) -> NodeId;

    /// How many nodes there are, this one included.
    fn cluster_size(&self) -> u16;

    /// Where this node stands with the lock.
    fn status(&self) -> Status;

    /// Whether messages from one node to another must arrive in the order they were sent.
    ///
    /// Every algorithm needs each message delivered exactly once, whatever this says.
    fn needs_fifo(&self) -> bool;

    /// The algorithm's name, such as `"ricart-agrawala"`.
    fn name(&self) -> &'static str;

    /// Equal on nodes that may work together (same size, options, tree, quorums), whatever their `CAP`.
    ///
    /// Compare it when a connection opens: nodes that disagree can both enter.
    fn config_digest(&self) -> u64;

    /// If all messages follow the edges of one fixed tree, whether `peer` is next to this node in it.
    /// `None` if any node may send to any other.
    ///
    /// A driver need connect only neighbours.
    fn is_tree_neighbour(&self, _peer: NodeId) -> Option<bool> {
        None
    }

    /// Whether a newly built node could take this one's place, at no cost but its fence and some savings
    /// in messages.
    ///
    /// A driver with many locks may then drop it, whatever is in flight, and build it again when it is
    /// next needed. Fences may repeat after that, so such a driver counts grants itself.
    ///
    /// An algorithm that ever says so promises two things. A new node says so. And at rest, some node can
    /// make all of them say so with a `Request` and a `Cancel`.
    fn can_forget(&self) -> bool {
        false
    }

    /// Whether `peer` may hold the lock, or know better than this node who does.
    ///
    /// It is a hint for a driver that looks for the holder: asking such peers, and then those that they
    /// name, should find it. Naming too many costs only messages.
    fn leads_to_holder(&self, _peer: NodeId) -> bool {
        true
    }

    /// Whether messages keep flowing while nobody wants the lock, as in a token ring.
    ///
    /// Such a node needs [`start`](Self::start), and its cluster never settles.
    fn is_never_silent(&self) -> bool {
        false
    }

    /// Sends what a node [that is never silent](Self::is_never_silent) sends unprompted, such as a
    /// ring's first token. Other nodes do nothing.
    ///
    /// Call it once on a new node, before any event, and never on a restored one.
    fn start(&mut self, _emit: impl FnMut(Action<Self::Message>)) {}
}
