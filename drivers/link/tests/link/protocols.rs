//! Protocols that strain a link more than the real ones do.

use mutex_core::{Action, Error, Event, Flaw, Message};
use mutex_link::{Fence, NodeId, Protocol, Status};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::station::delegate_to_node;

/// The longest encoding of a plain message, without the byte for its length.
pub const PLAIN: usize = 23;

/// An algorithm whose messages are all as long as they become when its counters reach their limit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aged<P> {
    pub node: P,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Padded<M>(M);

impl<M: Message> Message for Padded<M> {
    fn kind(&self) -> &'static str {
        self.0.kind()
    }
}

impl<M: Serialize> Serialize for Padded<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let len = postcard::to_slice(&self.0, &mut [0; 512]).unwrap().len();
        (&self.0, &[0u8; PLAIN][(len + 1).min(PLAIN)..]).serialize(serializer)
    }
}

impl<'de, M: Deserialize<'de>> Deserialize<'de> for Padded<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <(M, &[u8])>::deserialize(deserializer).map(|(message, _)| Self(message))
    }
}

impl<P: Protocol> Protocol for Aged<P> {
    type Message = Padded<P::Message>;

    fn handle(
        &mut self,
        event: Event<Self::Message>,
        mut emit: impl FnMut(Action<Self::Message>),
    ) -> Result<(), Error> {
        let event = match event {
            Event::Request => Event::Request,
            Event::Release => Event::Release,
            Event::Requeue => Event::Requeue,
            Event::Cancel => Event::Cancel,
            Event::Receive { from, message } => Event::Receive { from, message: message.0 },
        };
        self.node.handle(event, |action| {
            emit(match action {
                Action::Send { to, message } => Action::Send { to, message: Padded(message) },
                Action::Broadcast(message) => Action::Broadcast(Padded(message)),
                Action::Enter(fence) => Action::Enter(fence),
            });
        })
    }

    delegate_to_node!();
}

/// What a [`Puppet`] sends in one step.
pub type Script = Vec<(NodeId, Order)>;

/// Tells the puppet that receives it what to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Order {
    Ignore(Vec<u8>),
    /// Answer with this many plain messages of the longest kind.
    Answer(u8),
    Refuse,
    /// Like `Answer`, but to this node.
    Tell(NodeId, u8),
}

impl Order {
    pub fn filler(encoded_len: usize) -> Self {
        let tag_and_length = if encoded_len < 130 { 2 } else { 3 };
        Self::Ignore((tag_and_length..encoded_len).map(|index| (index % 251) as u8).collect())
    }
}

impl Message for Order {
    fn kind(&self) -> &'static str {
        "order"
    }
}

/// No lock at all: it enters at once, so nothing but the link limits how much it sends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Puppet {
    id: NodeId,
    size: u16,
    held: bool,
    on_request: Script,
    on_release: Script,
}

impl Puppet {
    pub fn new(id: NodeId, size: u16, on_request: Script, on_release: Script) -> Self {
        Self { id, size, held: false, on_request, on_release }
    }
}

impl Protocol for Puppet {
    type Message = Order;

    fn handle(
        &mut self,
        event: Event<Order>,
        mut emit: impl FnMut(Action<Order>),
    ) -> Result<(), Error> {
        let script = match event {
            Event::Request if !self.held => {
                self.held = true;
                emit(Action::Enter(Fence(1)));
                self.on_request.clone()
            }
            Event::Release | Event::Cancel if self.held => {
                self.held = false;
                self.on_release.clone()
            }
            Event::Receive { from, message: Order::Answer(count) } => {
                vec![(from, Order::filler(PLAIN)); count.into()]
            }
            Event::Receive { message: Order::Tell(to, count), .. } => {
                vec![(to, Order::filler(PLAIN)); count.into()]
            }
            Event::Receive { from, message: Order::Refuse } => {
                return Err(Error::BadMessage {
                    from,
                    kind: "order",
                    flaw: Flaw::Impossible("it says so"),
                });
            }
            _ => Script::new(),
        };
        script.into_iter().for_each(|(to, message)| emit(Action::Send { to, message }));
        Ok(())
    }

    fn id(&self) -> NodeId {
        self.id
    }
    fn cluster_size(&self) -> u16 {
        self.size
    }
    fn status(&self) -> Status {
        if self.held { Status::Held(Fence(1)) } else { Status::Idle }
    }
    fn needs_fifo(&self) -> bool {
        true
    }
    fn name(&self) -> &'static str {
        "puppet"
    }
    fn config_digest(&self) -> u64 {
        0
    }
}
