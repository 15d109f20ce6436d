use mutex_sim::{Conformance, Load, Script, assert_conforms, messages_per_entry};
use neilsen_mizuno::Variant::{self, PathReversal, Textbook};
use neilsen_mizuno::{ConfigError, Node, NodeId, Protocol, Tree};

type Shape = fn(u16) -> Result<Tree, ConfigError>;

pub fn on(shape: Shape, variant: Variant) -> impl Fn(NodeId, u16) -> Result<Node, ConfigError> {
    move |id, size| Node::with_tree(id, &shape(size)?, variant)
}

#[test]
fn a_star_conforms() {
    assert_conforms(Node::<32>::new, |n| n + 1);
}

#[test]
fn path_reversal_conforms() {
    assert_conforms(|id, size| Node::<32>::with_variant(id, size, PathReversal), |n| 2 * (n - 1));
}

#[test]
fn other_trees_conform() {
    for shape in
        [Tree::balanced, |size| Tree::line(size)?.rooted_at(NodeId(size / 2))] as [Shape; 2]
    {
        for variant in [Textbook, PathReversal] {
            Conformance::new(on(shape, variant), |n| 2 * (n - 1)).cases(64).assert();
        }
    }
}

#[test]
fn large_clusters_conform() {
    Conformance::new(Node::<1024>::new, |n| n + 1).sizes([65, 1024]).cases(2).assert();
}

#[test]
fn a_lone_entry_costs_the_distance_plus_one() {
    for (node, cost) in [(0, 0), (1, 2), (2, 3), (5, 6)] {
        let mut script = Script::new(6, on(Tree::line, Textbook));
        assert_eq!(script.request(node).finish().cluster().messages_sent(), cost);
    }
}

#[test]
fn path_reversal_shortens_the_way_for_the_next() {
    let second_costs = [Textbook, PathReversal].map(|variant| {
        let mut script = Script::new(6, on(Tree::line, variant));
        script.request(5).finish().request(0).finish().cluster().messages_sent() - 6
    });
    assert_eq!(second_costs, [6, 2]);
}

#[test]
fn the_digest_sees_the_tree_and_variant_but_not_cap() {
    let digest = Node::<32>::new(NodeId(0), 4).unwrap().config_digest();
    assert_eq!(digest, Node::<4>::new(NodeId(1), 4).unwrap().config_digest());
    assert_ne!(digest, on(Tree::line, Textbook)(NodeId(0), 4).unwrap().config_digest());
    assert_ne!(digest, on(Tree::star, PathReversal)(NodeId(0), 4).unwrap().config_digest());
}

#[test]
fn a_snapshot_of_format_1_opens() {
    let mut script = Script::new(3, on(Tree::star, PathReversal));
    script.request(1).settle().request(2).settle();
    assert_eq!(Node::restore(include_bytes!("snapshot-1.bin")).as_ref(), Ok(script.node(1)));
}

/// Each entry costs 3, less 1 when the hub asks and 1 when the hub is the end of the line.
#[test]
fn a_star_costs_just_under_three_at_any_load() {
    for size in [3, 5, 13] {
        for load in [Load::Light, Load::Saturated] {
            let cost = messages_per_entry(Node::<32>::new, size, load);
            assert!((cost - (3.0 - 2.0 / f64::from(size))).abs() < 0.02, "{cost} at {size}");
        }
    }
}
