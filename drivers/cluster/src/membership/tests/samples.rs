//! Values for the tests of one part at a time. A lease is 1,000 ms, and the node under test is `A`.

use alloc::vec::Vec;
use core::time::Duration;

use mutex_core::NodeId;

use crate::membership::message::{
    Ack, Ballot, Content, Heartbeat, Message, NodeState, Phase, Proposal,
};
use crate::membership::{Effect, Membership};
use crate::{Boot, Config, Epoch, Incarnation, Members, Note, Roster, Terms, Time};

pub const A: NodeId = NodeId(0);
pub const B: NodeId = NodeId(1);
pub const C: NodeId = NodeId(2);
pub const D: NodeId = NodeId(3);

/// Two processes with one id.
pub const OLD: Incarnation = Incarnation(10);
pub const NEW: Incarnation = Incarnation(11);

pub fn at(millis: u64) -> Time {
    Time(0) + Duration::from_millis(millis)
}

pub fn set(nodes: &[NodeId]) -> Members {
    nodes.iter().copied().collect()
}

pub fn config() -> Config {
    Config { lease: Duration::from_secs(1), ..Config::new(A, 4) }
}

pub fn roster() -> Roster {
    Roster::new(["a", "b", "c", "d"])
}

/// `B` forces a view of `A`, `B` and `C`.
pub fn proposal(epoch: u64, incarnations: [Incarnation; 3]) -> Proposal {
    Proposal {
        ballot: Ballot { epoch: Epoch(epoch), proposer: B, incarnation: incarnations[1] },
        first_epoch: Epoch(epoch),
        members: set(&[A, B, C]),
        home: A,
        incarnations: incarnations.into(),
        is_forced: true,
        roster: Default::default(),
        introduces_change: false,
    }
}

pub fn start(config: Config, roster: Roster, stored: Option<Epoch>) -> Membership {
    let boot = Boot { now: Time(0), incarnation: OLD, stored };
    let terms = Terms::new(&config, roster.origin(), "none", 0);
    Membership::new(config, terms, &boot, roster, Some(1..=4))
}

pub fn membership() -> Membership {
    start(config(), roster(), Some(Epoch::ZERO))
}

pub fn state(incarnation: Incarnation, version: u64) -> NodeState {
    NodeState {
        incarnation,
        version,
        wall_clock: None,
        is_available: true,
        reaches: Members::all(4),
        promised: Epoch::ZERO,
        roster: Default::default(),
        members: Members::NONE,
        phase: Phase::Outside,
        wants_view: false,
        is_out_of_fences: false,
        has_lease: false,
        holds_locks: false,
        view_sizes: None,
        joins: false,
        health: Default::default(),
        twins: Members::NONE,
    }
}

pub fn heartbeat(state: NodeState) -> Heartbeat {
    Heartbeat {
        standing: membership().standing(),
        sent: Time(0),
        state,
        relayed: Vec::new(),
        contacts: Vec::new(),
        other_roster: None,
        request: None,
    }
}

pub fn hear(node: &mut Membership, from: NodeId, content: Content) {
    let since = node.roster.seat(from).unwrap().since;
    node.receive(from, Message { since, missed: Epoch::ZERO, content }).unwrap();
}

/// An answer at once, which supports a lease in the view of epoch 5.
pub fn hear_ack(node: &mut Membership, from: NodeId) {
    let (promised, roster, excluded) = (Epoch(5), Default::default(), Some(Epoch(4)));
    let ack = Ack { from: OLD, to: OLD, sent: node.now, promised, roster, excluded };
    hear(node, from, Content::Ack(ack));
}

/// At 1,000 the node promises a view of `A`, `B` and `C` with epoch 5.
pub fn promised(mut node: Membership) -> Membership {
    node.read_clock(at(1000));
    hear(&mut node, B, Content::Propose(proposal(5, [OLD; 3])));
    node.stored(Epoch(5)).unwrap();
    node
}

/// That view is open, and the lease runs.
pub fn running(node: Membership) -> Membership {
    let mut node = promised(node);
    hear(&mut node, B, Content::Open(proposal(5, [OLD; 3]).ballot));
    [B, C].into_iter().for_each(|peer| hear_ack(&mut node, peer));
    node
}

/// The state of a member of that view.
pub fn member() -> NodeState {
    NodeState {
        promised: Epoch(5),
        members: set(&[A, B, C]),
        phase: Phase::Open,
        view_sizes: Some((1, 5)),
        ..state(OLD, 0)
    }
}

/// Lets time pass until a round of heartbeats, with these peers.
pub fn round(node: &mut Membership, millis: u64, peers: &[(NodeId, NodeState)]) {
    node.read_clock(at(millis));
    for &(peer, state) in peers {
        hear_ack(node, peer);
        node.peers.record(node.now, peer, NodeState { version: millis, ..state });
    }
    node.tick(false);
}

pub fn count_notes(node: &Membership, note: Note) -> usize {
    let note = Effect::Note(note);
    node.effects.iter().filter(|&effect| *effect == note).count()
}
