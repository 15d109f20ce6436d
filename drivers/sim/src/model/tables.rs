//! Gives node states and messages numbers, so that a state of the cluster is a few words whatever the
//! protocol, and so that the search is compiled once.

use std::hash::Hash;

use indexmap::IndexSet;
use mutex_core::{Fence, NodeId, Protocol, Status};

use crate::nodes::{Input, Nodes};
use crate::trace::Step;
use crate::{Cluster, Command, Envelope, Failure, Links, Violation};

/// A node's state. The first state of node `i` has the number `i`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct StateId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct MessageId(u32);

/// A message in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Flight {
    pub link: (NodeId, NodeId),
    pub message: MessageId,
}

/// What can happen next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Choice {
    Command(NodeId, Command),
    Deliver(Flight),
}

impl Choice {
    pub fn node(self) -> NodeId {
        match self {
            Self::Command(node, _) | Self::Deliver(Flight { link: (_, node), .. }) => node,
        }
    }
}

/// The result of one step of one node.
pub(super) struct Transition {
    pub state: StateId,
    pub status: Status,
    pub entered: Option<Fence>,
    pub sent: Vec<Flight>,
}

pub(super) trait Machines: Send {
    /// Takes a step, or returns `None` if it breaks the contract.
    fn step(&mut self, state: StateId, choice: Choice) -> Option<(Transition, Step)>;

    /// Makes these choices in a real cluster. They end in a violation, or else lead into a livelock.
    fn replay(&self, choices: &[Choice], links: Links) -> Box<Failure>;
}

pub(super) struct Tables<P: Protocol> {
    first_states: Vec<P>,
    states: IndexSet<P, ahash::RandomState>,
    messages: IndexSet<P::Message, ahash::RandomState>,
}

impl<P: Protocol> Tables<P> {
    pub fn new(first_states: Vec<P>) -> Self {
        let states = first_states.iter().cloned().collect();
        Self { first_states, states, messages: IndexSet::default() }
    }

    fn message(&self, flight: Flight) -> &P::Message {
        &self.messages[flight.message.0 as usize]
    }
}

fn number<T: Clone + Eq + Hash>(table: &mut IndexSet<T, ahash::RandomState>, value: &T) -> u32 {
    table.get_index_of(value).unwrap_or_else(|| table.insert_full(value.clone()).0) as u32
}

impl<P: Protocol<Message: Send> + Send> Machines for Tables<P> {
    fn step(&mut self, state: StateId, choice: Choice) -> Option<(Transition, Step)> {
        let index = choice.node().index();
        let mut nodes = Nodes::of(self.first_states.clone());
        nodes.states[index] = self.states[state.0 as usize].clone();
        nodes.tracing = true;
        let input = match choice {
            Choice::Command(node, command) => Input::Command(node, command),
            Choice::Deliver(flight @ Flight { link: (from, to), .. }) => {
                Input::Arrival(Envelope::forged(from, to, self.message(flight).clone()))
            }
        };
        let entered = nodes.apply(input).ok()?;
        let sent = nodes.outbox.iter().map(|envelope| Flight {
            link: envelope.link(),
            message: MessageId(number(&mut self.messages, &envelope.message)),
        });
        let sent = sent.collect();
        let state = StateId(number(&mut self.states, &nodes.states[index]));
        let step = nodes.trace.steps().next()?.clone();
        Some((Transition { state, status: step.after, entered, sent }, step))
    }

    fn replay(&self, choices: &[Choice], links: Links) -> Box<Failure> {
        let nodes = Nodes::of(self.first_states.clone());
        let mut cluster = Cluster::of(nodes).with_links(links).traced();
        let mut result = choices.iter().try_for_each(|&choice| match choice {
            Choice::Command(node, command) => cluster.command(node, command),
            Choice::Deliver(flight) => {
                let message = self.message(flight);
                let mut in_flight = cluster.in_flight().iter();
                let index =
                    in_flight.position(|e| e.link() == flight.link && *e.message == *message);
                cluster.deliver(index.expect("equal states take equal steps"))
            }
        });
        if cluster.in_flight().is_empty() {
            result = result.and(cluster.nodes.check_all_served());
        }
        let violation = result.err().unwrap_or(Violation::Livelock);
        cluster.nodes.failure(violation, &format!("{links}: a shortest counterexample"))
    }
}
