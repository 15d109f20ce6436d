//! A node takes no part while another process or cluster could grant what it would.

use super::samples::*;
use crate::membership::changes::Changes;
use crate::membership::message::{Content, Message, NodeState};
use crate::membership::{Effect, Membership};
use crate::roster::Edit;
use crate::{Blocked, Config, Epoch, Members, Roster};

type Event = fn(&mut Membership);

const CONFLICTS: [(Event, Blocked); 3] = [
    (|node| hear_of_twins(node, set(&[A])), Blocked::Twin),
    (be_removed, Blocked::Removed),
    (meet_another_cluster, Blocked::OtherRoster),
];

fn hear_of_twins(node: &mut Membership, twins: Members) {
    hear(node, D, Content::Heartbeat(heartbeat(NodeState { twins, ..state(OLD, 1) }).into()));
}

fn be_removed(node: &mut Membership) {
    node.on_roster(&roster().with_pending(Epoch(1), Edit::Remove(A)).successor());
}

fn meet_another_cluster(node: &mut Membership) {
    let other = start(Config { roster_size: 1, ..config() }, Roster::new(["z"]), None);
    node.on_greeting(&other.greeting());
}

/// Offers a view of `A`, `B` and `C` once the first lease is over. Returns whether it was promised.
fn promises(node: &mut Membership) -> bool {
    node.read_clock(at(1000));
    hear(node, B, Content::Propose(proposal(5, [OLD; 3])));
    node.is_member(B, OLD)
}

/// After `event` in an open view: whether `A` supports the lease of `C`, and whether it gets its own.
fn leases_after(event: Event) -> [bool; 2] {
    let mut node = membership();
    assert!(promises(&mut node) && !node.is_member(B, NEW));
    node.stored(Epoch(5)).unwrap();
    hear(&mut node, B, Content::Open(proposal(5, [OLD; 3]).ballot));
    event(&mut node);
    node.beat();
    hear(&mut node, C, Content::Heartbeat(heartbeat(state(OLD, 1)).into()));
    let answer = node.effects.iter().find_map(|effect| match effect {
        Effect::Send(C, Message { content: Content::Ack(ack), .. }) => Some(ack.excluded),
        _ => None,
    });
    [B, C].into_iter().for_each(|peer| hear_ack(&mut node, peer));
    [answer.unwrap().is_some(), node.lease().is_some()]
}

#[test]
fn a_node_in_conflict_promises_nothing_and_says_why() {
    for (conflict, why) in CONFLICTS {
        let mut node = membership();
        node.read_clock(at(1000));
        conflict(&mut node);
        assert_eq!((promises(&mut node), node.obstacle()), (false, Some(why)));
    }
}

#[test]
fn a_node_in_conflict_neither_supports_a_lease_nor_has_one() {
    assert_eq!(leases_after(|_| {}), [true; 2]);
    for (conflict, why) in CONFLICTS {
        assert_eq!(leases_after(conflict), [false; 2], "{why:?}");
    }
}

#[test]
fn a_peer_with_a_twin_is_neither_supported_nor_counted() {
    assert_eq!(leases_after(|node| hear_of_twins(node, set(&[C]))), [false; 2]);
}

#[test]
fn a_node_that_has_lost_its_epoch_promises_nothing_until_it_has_learned_one() {
    let mut node = start(config(), roster(), None);
    assert!(!promises(&mut node));
    assert_eq!(node.obstacle(), Some(Blocked::Learning { missing: set(&[B, C, D]) }));
}

#[test]
fn a_node_promises_no_view_that_its_algorithm_cannot_run_in() {
    let mut node = Membership { changes: Changes::new(Some(4..=4)), ..membership() };
    assert!(!promises(&mut node));
}
