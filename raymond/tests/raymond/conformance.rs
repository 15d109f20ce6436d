use mutex_sim::{Conformance, Load, Script, assert_conforms, messages_per_entry};
use raymond::{ConfigError, Edge, Node, NodeId, Protocol, Tree};

type Shape = fn(u16) -> Result<Tree, ConfigError>;

pub fn on(shape: Shape) -> impl Fn(NodeId, u16) -> Result<Node, ConfigError> {
    move |id, size| Node::with_tree(id, &shape(size)?)
}

/// An irregular tree, with the token at its last node.
fn spanning(size: u16) -> Result<Tree, ConfigError> {
    let edge = |a, b| Edge::new(NodeId(a), NodeId(b), u64::from(a * 37 + b * 101) % 23);
    let edges: Vec<_> = (0..size).flat_map(|a| (0..a).map(move |b| edge(a, b))).collect();
    Tree::minimum_spanning(size, &edges)?.rooted_at(NodeId(size - 1))
}

#[test]
fn a_balanced_tree_conforms() {
    assert_conforms(Node::<32>::new, |n| 2 * (n - 1));
}

#[test]
fn other_trees_conform() {
    for shape in [Tree::line, Tree::star, spanning] {
        Conformance::new(on(shape), |n| 2 * (n - 1)).cases(64).assert();
    }
}

#[test]
fn large_clusters_conform() {
    Conformance::new(Node::<1024>::new, |n| 2 * (n - 1)).sizes([65, 1024]).cases(2).assert();
}

#[test]
fn a_lone_entry_costs_twice_the_distance_to_the_token() {
    for distance in 0..6 {
        let mut script = Script::new(6, on(Tree::line));
        assert_eq!(
            script.request(distance).finish().cluster().messages_sent(),
            2 * u64::from(distance)
        );
    }
}

#[test]
fn a_saturated_round_crosses_each_edge_four_times() {
    for shape in [Tree::balanced, Tree::line, Tree::star, spanning] {
        for size in [2, 5, 13] {
            let cost = messages_per_entry(on(shape), size, Load::Saturated);
            assert!(
                (cost - 4.0 * f64::from(size - 1) / f64::from(size)).abs() < 0.02,
                "{cost} at {size}"
            );
        }
    }
}

#[test]
fn the_digest_sees_the_tree_but_not_cap() {
    let digest = Node::<32>::new(NodeId(0), 4).unwrap().config_digest();
    assert_eq!(digest, Node::<4>::new(NodeId(1), 4).unwrap().config_digest());
    assert_ne!(digest, on(Tree::line)(NodeId(0), 4).unwrap().config_digest());
}

#[test]
fn a_snapshot_of_format_1_opens() {
    let mut script = Script::new(5, Node::<32>::new);
    script.request(0).request(4).request(1).request(3).settle();
    assert_eq!(Node::restore(include_bytes!("snapshot-1.bin")).as_ref(), Ok(script.node(1)));
}
