//! The links between machines.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use mutex_cluster::{Message, NodeId};

use super::Link;

/// How many messages are remembered for replays.
const HISTORY_LENGTH: usize = 256;

#[derive(Clone, Debug)]
struct Wire<M> {
    link: Link,
    in_flight: VecDeque<(Duration, Message<M>)>,
}

pub(super) type Packet<M> = (NodeId, NodeId, Message<M>);

#[derive(Clone, Debug)]
pub(super) struct Network<M> {
    size: usize,
    wires: Vec<Wire<M>>,
    history: VecDeque<Packet<M>>,
}

impl<M: mutex_core::Message> Network<M> {
    pub fn new(size: u16) -> Self {
        let size = usize::from(size);
        let wire = Wire { link: Link::Up, in_flight: VecDeque::new() };
        Self { size, wires: vec![wire; size * size], history: VecDeque::new() }
    }

    pub fn set(&mut self, from: NodeId, to: NodeId, link: Link) {
        let wire = self.wire(from, to);
        wire.link = link;
        if link == Link::Cut {
            wire.in_flight.clear();
        }
    }

    pub fn remember(&mut self, (from, to, message): &Packet<M>, rng: &mut Rng) {
        // Heartbeats would crowd out everything else.
        if !message.kind().starts_with("heartbeat") || rng.usize(..self.size * 8) == 0 {
            if self.history.len() == HISTORY_LENGTH {
                self.history.pop_front();
            }
            self.history.push_back((*from, *to, message.clone()));
        }
    }

    pub fn recall(&self, kind: Option<&str>) -> Vec<Packet<M>> {
        let is_wanted = |packet: &&Packet<M>| kind.is_none_or(|kind| packet.2.kind() == kind);
        self.history.iter().filter(is_wanted).cloned().collect()
    }

    /// Returns whether the message is on its way. It arrives at `due`, or after those ahead of it.
    pub fn send(&mut self, (from, to, message): Packet<M>, due: Duration, rng: &mut Rng) -> bool {
        let Wire { link, in_flight } = self.wire(from, to);
        match *link {
            Link::Cut => return false,
            Link::Losing(kind) if kind == message.kind() => return false,
            Link::Flaky if rng.u8(..4) == 0 => return false,
            Link::Flaky => in_flight.insert(rng.usize(..=in_flight.len()), (due, message)),
            Link::Up | Link::Stalled | Link::Losing(_) => in_flight.push_back((due, message)),
        }
        true
    }

    pub fn arrival(&mut self, from: NodeId, to: NodeId, now: Duration) -> Option<Message<M>> {
        let wire = self.wire(from, to);
        if wire.link == Link::Stalled || wire.in_flight.front()?.0 > now {
            return None;
        }
        wire.in_flight.pop_front().map(|(_, message)| message)
    }

    fn wire(&mut self, from: NodeId, to: NodeId) -> &mut Wire<M> {
        &mut self.wires[from.index() * self.size + to.index()]
    }
}
