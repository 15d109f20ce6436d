//! `rules`, `scenarios`, `sick`, `mistakes`, `timing` and `storms` run in the fault simulator, which
//! checks every grant for a second holder and a stale fence. The others call the nodes directly,
//! through `bench`.

mod bench;
mod calls;
mod client_revocations;
mod client_tries;
mod clients;
mod fences;
mod homing;
mod limits;
mod locks;
mod mistakes;
mod mixed;
mod modes;
mod outsider;
mod refusals;
mod rosters;
mod rules;
mod scenarios;
mod sick;
mod stage;
mod storms;
mod timing;
mod watching;
mod wire;

use mutex_cluster::{Members, Name, NodeId};

/// Node 0 of each view grants, which makes it plain who sends what.
type Primary = primary_site::Node<8>;
/// Node 0 of each view starts with the token.
type Token = suzuki_kasami::Node<8>;

/// Node 0 of each view is the home.
type Homing = homing_token::Node<8>;

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const C: NodeId = NodeId(2);
const D: NodeId = NodeId(3);
const E: NodeId = NodeId(4);

fn name(name: &str) -> Name {
    Name::new(name).unwrap()
}

fn lock() -> Name {
    name("lock")
}

fn set(nodes: &[NodeId]) -> Members {
    nodes.iter().copied().collect()
}
