//! What the author of an algorithm implements, and what they are given.

use core::fmt::Debug;
use core::hash::Hash;
use core::ops::Deref;

use crate::{Action, Digest, Error, Fence, Flaw, Message, NodeId, Status};

/// The rules of one algorithm. [`Lifecycle`](crate::Lifecycle) makes a [`Protocol`](crate::Protocol) of them.
///
/// An algorithm sees only `request`, then messages until [`may_enter`](Self::may_enter) holds, then
/// `release`. It never hears of cancelling or misuse. Methods that can fail cannot change state, and
/// those that change state cannot fail, so an error never leaves half a step behind.
pub trait Algorithm: Clone + Debug + Eq + Hash {
    /// What its nodes send each other.
    type Message: Message;

    /// Its name, such as `"ricart-agrawala"`.
    const NAME: &'static str;
    /// The largest cluster that its state has room for.
    const CAPACITY: usize = u16::MAX as usize;
    /// Whether it needs each link to deliver in order.
    const NEEDS_FIFO: bool = false;
    /// Whether messages keep flowing while nobody wants the lock, as in a token ring.
    const NEVER_SILENT: bool = false;
    /// The first byte of its snapshots. Raise it when the serialized state changes shape.
    const SNAPSHOT_VERSION: u8 = 1;

    /// Sends a new, idle node's first messages. It is called only if [`NEVER_SILENT`](Self::NEVER_SILENT).
    fn start(&mut self, _cx: &mut Context<'_, Self::Message>) {}

    /// Asks for the lock.
    fn request(&mut self, cx: &mut Context<'_, Self::Message>);

    /// Handles a message from a peer that has passed [`check_message`](Self::check_message).
    fn receive(
        &mut self,
        from: NodeId,
        message: Self::Message,
        cx: &mut Context<'_, Self::Message>,
    );

    /// Whether the open request is granted. Once true, it must stay true until `release`.
    fn may_enter(&self, local: &Local) -> bool;

    /// Gives the lock up.
    fn release(&mut self, cx: &mut Context<'_, Self::Message>);

    /// Gives the lock up and asks again. Override it where that can save messages.
    fn requeue(&mut self, cx: &mut Context<'_, Self::Message>) {
        self.release(cx);
        self.request(cx);
    }

    /// See [`Protocol::is_tree_neighbour`](crate::Protocol::is_tree_neighbour).
    fn is_tree_neighbour(&self, _peer: NodeId) -> Option<bool> {
        None
    }

    /// Whether this idle node can be dropped: see [`Protocol::can_forget`](crate::Protocol::can_forget).
    ///
    /// An algorithm that overrides it must accept a fence below the one it knows.
    fn can_forget(&self, _local: &Local) -> bool {
        false
    }

    /// See [`Protocol::leads_to_holder`](crate::Protocol::leads_to_holder).
    fn leads_to_holder(&self, _peer: NodeId) -> bool {
        true
    }

    /// The fence in a message. Whatever conveys permission must carry [`Local::fence`], so that each
    /// holder learns the fence of the one before.
    fn fence_in(message: &Self::Message) -> Option<Fence>;

    /// Refuses a message that cannot occur in this state, or that is out of range.
    fn check_message(
        &self,
        from: NodeId,
        message: &Self::Message,
        local: &Local,
    ) -> Result<(), Flaw>;

    /// Refuses a new request if a counter has no room for it.
    fn check_headroom(&self, _local: &Local) -> Result<(), Error> {
        Ok(())
    }

    /// Refuses a decoded snapshot that breaks an invariant on which the other methods rely.
    fn check_state(&self, _local: &Local) -> Result<(), Flaw> {
        Ok(())
    }

    /// Adds the options on which all nodes must agree. The name and the cluster size are already in.
    fn digest_config(&self, _digest: &mut Digest) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Phase {
    Idle,
    Waiting,
    Cancelled,
    Held,
}

/// What a node knows of itself under any algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Local {
    pub(crate) id: NodeId,
    pub(crate) cluster_size: u16,
    pub(crate) phase: Phase,
    pub(crate) fence: Fence,
}

impl Local {
    /// This node's id.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// How many nodes there are, this one included.
    pub fn cluster_size(&self) -> u16 {
        self.cluster_size
    }

    /// Whether `node` is in the cluster.
    pub fn is_member(&self, node: NodeId) -> bool {
        node.0 < self.cluster_size
    }

    /// Whether `node` is in the cluster and is not this node.
    pub fn is_peer(&self, node: NodeId) -> bool {
        self.is_member(node) && node != self.id
    }

    /// Every other node, starting after this one and wrapping round, so that no id is favoured.
    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<> {
        (self.id.0.saturating_add(1)..self.cluster_size).chain(0..self.id.0).map(NodeId)
    }

    /// How many other nodes there are.
    pub fn peer_count(&self) -> usize {
        usize::from(self.cluster_size).saturating_sub(1)
    }

    /// The highest fence that this node knows of.
    pub fn fence(&self) -> Fence {
        self.fence
    }

    /// Refuses a fence below [`fence`](Self::fence), in a message that must know of every grant so far,
    /// such as a token.
    pub fn check_fresh(&self, fence: Fence) -> Result<(), Flaw> {
        Flaw::impossible_if(fence < self.fence, "it is older than a grant that this node knows of")
    }

    /// Whether the node has no open request. A request is open from `request` until `release`.
    pub fn is_idle(&self) -> bool {
        self.phase == Phase::Idle
    }

    /// Whether the node has an open request, perhaps a cancelled one, that is not granted yet.
    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Waiting | Phase::Cancelled)
    }

    /// Whether the node holds the lock.
    pub fn is_holding(&self) -> bool {
        self.phase == Phase::Held
    }

    pub(crate) fn status(&self) -> Status {
        match self.phase {
            Phase::Idle => Status::Idle,
            Phase::Waiting => Status::Waiting,
            Phase::Cancelled => Status::Cancelled,
            Phase::Held => Status::Held(self.fence),
        }
    }
}

/// An algorithm's way to send during one step. It dereferences to [`Local`].
pub struct Context<'a, M> {
    pub(crate) local: &'a mut Local,
    // Dynamic, so that an algorithm is compiled once however many sinks a program has.
    pub(crate) emit: &'a mut dyn FnMut(Action<M>),
}

impl<M> Context<'_, M> {
    /// Sends a message to a peer, never to this node.
    pub fn send(&mut self, to: NodeId, message: M) {
        (self.emit)(Action::Send { to, message });
    }

    /// Sends a message to every peer, if there are any.
    pub fn broadcast(&mut self, message: M) {
        if self.cluster_size > 1 {
            (self.emit)(Action::Broadcast(message));
        }
    }
}

impl<M> Deref for Context<'_, M> {
    type Target = Local;

    fn deref(&self) -> &Local {
        self.local
    }
}
