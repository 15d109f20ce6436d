//! The algorithm of [`Node::start`](crate::Node::start): the homing token, in the size that a view needs.
//!
//! Each lock's state and each message has room for `CAP` nodes, and moving that much is a good part of a
//! lock's cost. So the usual views get a small `CAP`, and only larger ones pay for the largest roster's.

use homing_token::{HomingTokenMessage, Node};
use mutex_cluster::MAX_ROSTER;
use mutex_core::{Action, ConfigError, Error, Event, Flaw, Message, NodeId, Protocol, Status};
use serde::{Deserialize, Serialize};

const SMALL: usize = 16;
const LARGE: usize = MAX_ROSTER as usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum BySize<S, L> {
    Small(S),
    Large(Box<L>),
}

pub(crate) type DefaultAlgorithm = BySize<Node<SMALL>, Node<LARGE>>;

macro_rules! either {
    ($value:expr, $inner:ident => $result:expr) => {
        match $value {
            BySize::Small($inner) => $result,
            BySize::Large($inner) => $result,
        }
    };
}

impl DefaultAlgorithm {
    pub fn new(id: NodeId, size: u16) -> Result<Self, ConfigError> {
        if usize::from(size) <= SMALL {
            Node::new(id, size).map(Self::Small)
        } else {
            Node::new(id, size).map(|node| Self::Large(Box::new(node)))
        }
    }
}

impl<S: Message, L: Message> Message for BySize<S, L> {
    fn kind(&self) -> &'static str {
        either!(self, message => message.kind())
    }
}

impl Protocol for DefaultAlgorithm {
    type Message = BySize<HomingTokenMessage<SMALL>, HomingTokenMessage<LARGE>>;

    #[inline]
    fn handle(
        &mut self,
        event: Event<Self::Message>,
        mut emit: impl FnMut(Action<Self::Message>),
    ) -> Result<(), Error> {
        if let Event::Receive { from, message } = &event
            && matches!(self, Self::Small(_)) != matches!(message, BySize::Small(_))
        {
            let flaw = Flaw::Impossible("it is for a view of another size");
            return Err(Error::BadMessage { from: *from, kind: message.kind(), flaw });
        }
        match self {
            Self::Small(node) => node.handle(
                event.map(|m| if let BySize::Small(m) = m { m } else { unreachable!() }),
                |action| emit(action.map(BySize::Small)),
            ),
            Self::Large(node) => node.handle(
                event.map(|m| if let BySize::Large(m) = m { *m } else { unreachable!() }),
                |action| emit(action.map(|m| BySize::Large(Box::new(m)))),
            ),
        }
    }

    fn id(&self) -> NodeId {
        either!(self, node => node.id())
    }

    fn cluster_size(&self) -> u16 {
        either!(self, node => node.cluster_size())
    }

    #[inline]
    fn status(&self) -> Status {
        either!(self, node => node.status())
    }

    fn needs_fifo(&self) -> bool {
        either!(self, node => node.needs_fifo())
    }

    fn name(&self) -> &'static str {
        either!(self, node => node.name())
    }

    /// Not the algorithm's own: a node that was given a `homing_token::Node` sends other bytes.
    fn config_digest(&self) -> u64 {
        !either!(self, node => node.config_digest())
    }

    #[inline]
    fn can_forget(&self) -> bool {
        either!(self, node => node.can_forget())
    }

    #[inline]
    fn leads_to_holder(&self, peer: NodeId) -> bool {
        either!(self, node => node.leads_to_holder(peer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_for_a_view_of_the_other_size_is_refused() {
        for (size, other) in [(16, 17), (17, 16)] {
            let request = |size| {
                let node = DefaultAlgorithm::new(NodeId(1), size).unwrap();
                let (_, actions): (_, Vec<_>) = node.step(Event::Request).unwrap();
                let [Action::Send { message, .. }] = &actions[..] else { panic!("{actions:?}") };
                Event::Receive { from: NodeId(1), message: message.clone() }
            };
            let mut home = DefaultAlgorithm::new(NodeId(0), size).unwrap();
            assert!(matches!(home.handle(request(other), drop), Err(Error::BadMessage { .. })));
            assert_eq!(home.step::<Vec<_>>(request(size)).unwrap().1.len(), 1);
        }
    }
}
