//! The least that a `Lifecycle` can wrap: it asks for a token, and gives it back after use.

use mutex_core::{Algorithm, Context, Event, Fence, Flaw, Lifecycle, Local, Message, NodeId};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    Ask,
    Token(Fence),
}

impl Message for Note {
    fn kind(&self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Token(_) => "token",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Toy<const OTHER: bool = false> {
    has_token: bool,
}

impl<const OTHER: bool> Algorithm for Toy<OTHER> {
    type Message = Note;

    const NAME: &'static str = if OTHER { "other" } else { "toy" };
    const CAPACITY: usize = 4;

    fn request(&mut self, cx: &mut Context<Note>) {
        cx.broadcast(Note::Ask);
    }

    fn receive(&mut self, _: NodeId, message: Note, _: &mut Context<Note>) {
        self.has_token |= message != Note::Ask;
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.has_token
    }

    fn release(&mut self, cx: &mut Context<Note>) {
        self.has_token = false;
        cx.broadcast(Note::Token(cx.fence()));
    }

    fn fence_in(message: &Note) -> Option<Fence> {
        if let Note::Token(fence) = *message { Some(fence) } else { None }
    }

    fn check_message(&self, _: NodeId, _: &Note, _: &Local) -> Result<(), Flaw> {
        Ok(())
    }
}

pub fn node(id: u16, size: u16) -> Result<Lifecycle<Toy>, mutex_core::ConfigError> {
    Lifecycle::new(NodeId(id), size, |_| Toy { has_token: false })
}

pub fn token(fence: u64) -> Event<Note> {
    Event::Receive { from: NodeId(1), message: Note::Token(Fence(fence)) }
}

/// Node 0 of 2, after these events.
pub fn after(events: &[Event<Note>]) -> Lifecycle<Toy> {
    let mut node = node(0, 2).unwrap();
    for event in events {
        mutex_core::Protocol::handle(&mut node, event.clone(), drop).unwrap();
    }
    node
}
