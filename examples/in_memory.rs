//! The smallest driver: three nodes want the lock at once, and a queue is their network.
//!
//! `cargo run --example in_memory`

use std::collections::VecDeque;

use ricart_agrawala::{Action, Event, Node, NodeId, Protocol};

const SIZE: u16 = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ids = || (0..SIZE).map(NodeId);
    let mut nodes = ids().map(|id| Node::<32>::new(id, SIZE)).collect::<Result<Vec<_>, _>>()?;
    let mut inbox: VecDeque<_> = ids().map(|id| (id, Event::Request)).collect();

    while let Some((from, event)) = inbox.pop_front() {
        nodes[from.index()].handle(event, |action| match action {
            Action::Send { to, message } => inbox.push_back((to, Event::Receive { from, message })),
            Action::Broadcast(message) => {
                inbox.extend(
                    ids().filter(|&to| to != from).map(|to| (to, Event::Receive { from, message })),
                );
            }
            Action::Enter(fence) => {
                println!("node {from} holds the lock, with fence {fence}");
                inbox.push_back((from, Event::Release));
            }
        })?;
    }
    Ok(())
}
