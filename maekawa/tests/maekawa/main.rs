//! The tests of Maekawa's algorithm.

mod bad_input;
mod conformance;
mod costs;
mod dead_nodes;
mod fairness;
mod own_quorums;
mod state;
mod systems;
mod traps;

use maekawa::quorums::Explicit;
use maekawa::{Node, QuorumSystem};
use mutex_sim::Script;

type Run = Script<Node<16>>;

fn script(system: &impl QuorumSystem) -> Run {
    Script::new(system.cluster_size(), |id, _| Node::with_quorums(id, system))
}

/// A cluster in which node `i` asks `quorums[i]`.
fn asking<const K: usize>(quorums: &[[u16; K]]) -> Run {
    script(&Explicit::new(quorums.len() as u16, quorums).unwrap())
}
