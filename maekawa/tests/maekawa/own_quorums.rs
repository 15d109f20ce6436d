//! Users' lists and implementations, and the constructions that look right and are not.

use maekawa::quorums::{self, Cyclic, Defect, Explicit, Triangle};
use maekawa::{ConfigError, Node, NodeId, QuorumError, QuorumSystem};

use crate::systems::{quorum, usual_quorums};

/// A system given as a function of the asker and the nodes that are up.
struct Rule(u16, fn(u16, &[u16]) -> Option<Vec<u16>>);

impl QuorumSystem for Rule {
    fn cluster_size(&self) -> u16 {
        self.0
    }

    fn quorum(
        &self,
        node: NodeId,
        is_up: impl Fn(NodeId) -> bool + Copy,
    ) -> Option<impl Iterator<Item = NodeId>> {
        let up: Vec<_> = (0..self.0).filter(|&node| is_up(NodeId(node))).collect();
        Some(self.1(node.0, &up)?.into_iter().map(NodeId))
    }

    fn digest(&self) -> u64 {
        0
    }
}

fn if_up(members: &[u16], up: &[u16]) -> Option<Vec<u16>> {
    members.iter().all(|member| up.contains(member)).then(|| members.to_vec())
}

fn defect(rule: Rule) -> String {
    quorums::check::<32>(&rule).unwrap_err().to_string()
}

/// Asserts that the list is refused, and that the two quorums named do miss each other.
fn assert_disjoint(size: u16, list: &[Vec<u16>]) {
    let Err(QuorumError::Disjoint { first, second }) = Explicit::new(size, list) else {
        panic!("{list:?} was not refused as disjoint");
    };
    assert!(list[first].iter().all(|member| !list[second].contains(member)));
}

#[test]
fn a_list_is_refused_naming_two_quorums_that_miss_each_other() {
    let error = Explicit::new(5, &[[0, 1, 2], [1, 2, 3], [3, 4, 4]]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "quorums 0 and 2 of the list (counting from 0) have no node in common"
    );
    assert_disjoint(2000, &[vec![1], vec![1025]]);
}

#[test]
fn a_malformed_list_is_refused() {
    assert_eq!(Explicit::<[u16; 1]>::new(3, &[]), Err(QuorumError::ListLength(0)));
    assert_eq!(Explicit::new(3, &vec![[0]; 65_536]), Err(QuorumError::ListLength(65_536)));
    assert_eq!(Explicit::new(3, &[vec![0], vec![]]), Err(QuorumError::EmptyQuorum { index: 1 }));
    let stranger = ConfigError::NoSuchNode { id: NodeId(3), cluster_size: 3 };
    assert_eq!(Explicit::new(3, &[[1, 2], [2, 3]]), Err(stranger.into()));
}

#[test]
fn a_list_gives_each_node_its_entry_and_keeps_the_rest_as_spares() {
    for size in [1, 2, 13, 1024] {
        let list = usual_quorums(&Cyclic::new(size));
        assert_eq!(usual_quorums(&Explicit::new(size, &list).unwrap()), list);
    }
    let short = Explicit::new(3, &[[0, 1], [1, 2]]).unwrap();
    assert_eq!(usual_quorums(&short), [[0, 1], [1, 2], [0, 1]]);
    let long = Explicit::new(3, &[[0, 1], [0, 1], [0, 1], [1, 2]]).unwrap();
    assert_eq!(quorum(&long, 1, &[0]), Some(vec![1, 2]));
    assert_eq!(quorum(&long, 1, &[1]), None);
}

#[test]
fn trap_cutting_a_plane_down_to_fewer_nodes() {
    let mut lines = usual_quorums(&Cyclic::new(7));
    lines.pop();
    lines.iter_mut().for_each(|line| line.retain(|&node| node != 6));
    assert_disjoint(6, &lines);
}

#[test]
fn trap_stopping_a_cyclic_cover_short_of_half_way() {
    let mut offsets = quorum(&Cyclic::new(100), 0, &[]).unwrap();
    assert!(offsets.pop() >= Some(50));
    let rotation = |by| offsets.iter().map(|offset| (offset + by) % 100).collect();
    assert_disjoint(100, &(0..100).map(rotation).collect::<Vec<_>>());
}

#[test]
fn trap_dropping_the_missing_cells_of_a_triangle() {
    let at_each_vertex = [vec![0, 1, 3], vec![0, 2, 4], vec![1, 2, 5], vec![3, 4, 5]];
    let drop = |cells: Vec<u16>| cells.into_iter().filter(|&cell| cell < 4).collect();
    assert_disjoint(4, &at_each_vertex.map(drop));
    quorums::check::<4>(&Triangle::new(4)).unwrap();
}

#[test]
fn trap_replacing_a_tree_node_by_its_only_child() {
    // The root of 2 nodes has one child, and its missing child is wrongly taken to agree.
    let rule = Rule(2, |_, up| if_up(&[0], up).or(if_up(&[1], up)));
    assert_eq!(
        defect(rule),
        "node 0's quorum {0} and node 0's quorum {1} (with {0} down) have no node in common"
    );
}

#[test]
fn trap_half_is_not_a_majority() {
    let rule = Rule(4, |node, up| if_up(&[node, (node + 1) % 4], up));
    assert_eq!(
        defect(rule),
        "node 0's quorum {0, 1} and node 2's quorum {2, 3} have no node in common"
    );
}

#[test]
fn the_check_finds_the_one_bad_pair_in_a_large_cluster() {
    let rule = Rule(200, |node, up| match node {
        127 => if_up(&[0], up),
        199 => if_up(&[1], up),
        _ => if_up(&[0, 1], up),
    });
    assert_eq!(
        quorums::check::<200>(&rule).unwrap_err().to_string(),
        "node 199's quorum {1} and node 127's quorum {0} have no node in common"
    );
}

#[test]
fn the_check_finds_a_bad_fallback_in_a_large_cluster() {
    let rule = Rule(30, |_, up| if_up(&[0, 1], up).or(if_up(&[28, 29], up)));
    assert!(matches!(quorums::check::<32>(&rule), Err(Defect::Disjoint(..))));
}

#[test]
fn the_check_finds_a_quorum_that_only_one_failure_brings_out() {
    let rule = Rule(13, |node, up| match (node, up) {
        (7, [2, 7, 11]) => Some(vec![2, 11]),
        _ => if_up(&[0], up),
    });
    let Err(Defect::Disjoint(usual, rare)) = quorums::check::<32>(&rule) else { panic!() };
    assert!(usual.quorum.iter().eq([NodeId(0)]));
    assert_eq!((rare.node, rare.down.len(), rare.quorum.len()), (NodeId(7), 10, 2));
}

#[test]
fn improper_quorums_are_refused_by_the_check_and_by_the_node() {
    let cases = [
        (Rule(3, |_, _| None), "no quorum"),
        (Rule(3, |_, _| Some(vec![])), "empty quorum"),
        (Rule(3, |_, _| Some(vec![3])), "no node 3"),
        (Rule(0, |_, _| Some(vec![0])), "at least one node"),
        (Rule(33, |_, _| Some(vec![0])), "above the capacity"),
    ];
    for (rule, cause) in cases {
        let refusal = Node::<32>::with_quorums(NodeId(0), &rule).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
        assert!(defect(rule).contains(cause));
    }
}

#[test]
fn a_system_that_asks_a_dead_node_is_refused() {
    let heedless = Rule(3, |_, _| Some(vec![0]));
    let mut node = Node::<8>::with_quorums(NodeId(1), &heedless).unwrap();
    let refusal = node.set_down(&heedless, [NodeId(0)]).unwrap_err().to_string();
    assert_eq!(refusal, "the quorum system chose a node that is down");
    assert_eq!(defect(heedless), refusal);
}
