//! The conformance suite, under every quorum system.

use maekawa::quorums::{BinaryTree, Explicit, Grid, Majority, Plane, Triangle, Weighted};
use maekawa::{ConfigError, Node, NodeId};
use mutex_sim::{Conformance, assert_conforms};

/// Each other node enters at most twice after a request has reached its quorum (see `fairness`).
/// That takes no longer than one hold in the suite, which leaves room for two entries more.
fn overtaking_bound(nodes: u32) -> u32 {
    2 * (nodes - 1) + 2
}

fn conforms(sizes: &[u16], new: &dyn Fn(NodeId, u16) -> Result<Node, ConfigError>) {
    Conformance::new(new, overtaking_bound).sizes(sizes.iter().copied()).assert();
}

const SIZES: &[u16] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 20];

#[test]
fn cyclic() {
    let coverage = assert_conforms(Node::<32>::new, overtaking_bound);
    assert!(coverage.restores > 0 && coverage.refusals > 0, "{coverage:?}");
    assert!(coverage.forged_messages > 0 && coverage.forged_snapshots > 0, "{coverage:?}");
}

#[test]
fn cyclic_beyond_the_optimal_covers() {
    Conformance::new(Node::<100>::new, overtaking_bound).sizes([65, 100]).cases(4).assert();
}

#[test]
fn plane() {
    conforms(&[1, 3, 7, 13, 21], &|id, size| Node::with_quorums(id, &Plane::new(size).unwrap()));
}

#[test]
fn grid() {
    conforms(SIZES, &|id, size| Node::with_quorums(id, &Grid::new(size)));
}

#[test]
fn triangle() {
    conforms(SIZES, &|id, size| Node::with_quorums(id, &Triangle::new(size)));
}

#[test]
fn tree() {
    conforms(SIZES, &|id, size| Node::with_quorums(id, &BinaryTree::new(size)));
}

#[test]
fn majority() {
    conforms(SIZES, &|id, size| Node::with_quorums(id, &Majority::new(size)));
}

#[test]
fn weighted() {
    conforms(SIZES, &|id, size| {
        let votes: Vec<_> = (1..=size).map(|node| u32::from(node % 4)).collect();
        Node::with_quorums(id, &Weighted::new(&votes).unwrap())
    });
}

#[test]
fn quorums_that_leave_out_the_requester() {
    conforms(&SIZES[2..], &|id, size| {
        let after = |node| (1..=size / 2 + 1).map(|step| (node + step) % size).collect();
        let list: Vec<Vec<_>> = (0..size).map(after).collect();
        Node::with_quorums(id, &Explicit::new(size, &list).unwrap())
    });
}
