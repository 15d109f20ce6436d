//! Granting goes on while idle nodes are dead.

use maekawa::quorums::{BinaryTree, Majority};
use maekawa::{ConfigError, Node, NodeId, QuorumError, QuorumSystem};
use mutex_sim::{Cluster, schedules};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::script;

/// All the living ask at once, three times over, and none sends anything to the dead.
fn assert_keeps_granting(system: &impl QuorumSystem, dead: &[u16]) {
    let mut run = script(system);
    (0..system.cluster_size()).for_each(|node| _ = run.request(node));
    let before = run.finish().cluster().entries();

    let living: Vec<_> = (0..system.cluster_size()).filter(|node| !dead.contains(node)).collect();
    for &node in &living {
        run.node_mut(node).set_down(system, dead.iter().copied().map(NodeId)).unwrap();
    }
    for _ in 0..3 {
        living.iter().for_each(|&node| _ = run.request(node));
        while let Some(holder) = run.settle_without(dead).holder() {
            run.release(holder);
        }
    }
    assert_eq!(run.cluster().entries() - before, 3 * living.len() as u64);
    assert!(run.cluster().in_flight().is_empty());
}

#[test]
fn a_tree_keeps_granting_with_its_root_and_others_dead() {
    assert_keeps_granting(&BinaryTree::new(7), &[0]);
    assert_keeps_granting(&BinaryTree::new(15), &[0, 1, 6, 7, 11]);
    assert_keeps_granting(&BinaryTree::new(15), &[0, 1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_majority_keeps_granting_with_any_minority_dead() {
    for first in 0..5 {
        (0..first).for_each(|second| assert_keeps_granting(&Majority::new(5), &[first, second]));
    }
}

#[test]
fn a_refusal_leaves_the_node_as_it_was() {
    let five = Majority::new(5);
    let mut node = Node::<8>::with_quorums(NodeId(0), &five).unwrap();
    let before = node.clone();
    assert_eq!(node.set_down(&five, [1, 2, 3].map(NodeId)), Err(QuorumError::NoQuorum));
    assert_eq!(node.set_down(&Majority::new(4), []), Err(QuorumError::OtherSystem));
    assert_eq!(node.set_down(&BinaryTree::new(5), []), Err(QuorumError::OtherSystem));
    let stranger = ConfigError::NoSuchNode { id: NodeId(5), cluster_size: 5 };
    assert_eq!(node.set_down(&five, [1, 5].map(NodeId)), Err(stranger.into()));
    assert_eq!(node, before);
}

#[test]
fn nodes_that_come_back_are_asked_again() {
    let five = Majority::new(5);
    let mut node = Node::<8>::with_quorums(NodeId(0), &five).unwrap();
    node.set_down(&five, [NodeId(1)]).unwrap();
    assert_eq!(node.quorum(), [0, 2, 3].map(NodeId));
    node.set_down(&five, []).unwrap();
    assert_eq!(node, Node::with_quorums(NodeId(0), &five).unwrap());
}

#[test]
fn an_open_request_keeps_its_quorum() {
    let three = Majority::new(3);
    let mut run = script(&three);
    run.request(0).node_mut(0).set_down(&three, [NodeId(1)]).unwrap();
    insta::assert_snapshot!(run.settle().requeue(0).settle(), @r"
    n0 requests -> request to n1
    n1 gets request from n0 -> grant to n0
    n0 gets grant from n1 -> enters with fence 1
    n0 requeues -> release to n1; request to n2
    n1 gets release from n0
    n2 gets request from n0 -> grant to n0
    n0 gets grant from n2 -> enters with fence 2
    ");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn wrong_and_changing_suspicions_do_no_harm(
        schedule in schedules(),
        suspicions in prop::collection::vec((0..7u16, prop::collection::vec(0..7u16, 0..4)), 1..50),
    ) {
        let tree = BinaryTree::new(7);
        let mut cluster = Cluster::new(7, |id, _| Node::<7>::with_quorums(id, &tree))?;
        for (&next, (node, down)) in schedule.moves.iter().zip(suspicions.iter().cycle()) {
            let told = cluster.node_mut(NodeId(*node)).set_down(&tree, down.iter().copied().map(NodeId));
            prop_assert!(matches!(told, Ok(()) | Err(QuorumError::NoQuorum)));
            cluster.play(next)?;
        }
        cluster.finish()?;
    }
}
