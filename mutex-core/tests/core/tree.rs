use mutex_core::{ConfigError, Edge, NodeId, Tree};
use proptest::collection::vec;
use proptest::prelude::*;

/// Each node's parent, with -1 for the root.
fn shape<const CAP: usize>(tree: Result<Tree<CAP>, ConfigError>) -> Vec<i32> {
    let tree = tree.unwrap();
    (0..tree.size())
        .map(|node| tree.parent(NodeId(node)).map_or(-1, |parent| parent.0.into()))
        .collect()
}

fn from_shape(shape: &[i32]) -> Result<Tree<8>, ConfigError> {
    let parents: Vec<_> = shape.iter().map(|&parent| parent.try_into().ok().map(NodeId)).collect();
    Tree::from_parents(&parents)
}

#[test]
fn the_built_in_shapes() {
    assert_eq!(shape(Tree::<8>::balanced(6)), [-1, 0, 0, 1, 1, 2]);
    assert_eq!(shape(Tree::<8>::line(4)), [-1, 0, 1, 2]);
    assert_eq!(shape(Tree::<8>::star(4)), [-1, 0, 0, 0]);
    assert_eq!(shape(Tree::<8>::star(1)), [-1]);
    assert_eq!(shape(Tree::<8>::balanced(6).unwrap().rooted_at(NodeId(4))), [1, 4, 0, 1, -1, 2]);
    let neighbours: Vec<_> = Tree::<8>::balanced(6).unwrap().neighbours(NodeId(1)).collect();
    assert_eq!(neighbours, [0, 3, 4].map(NodeId));
}

#[test]
fn a_list_of_parents_is_kept_as_given() {
    assert_eq!(shape(from_shape(&[3, 0, -1, 2, 1])), [3, 0, -1, 2, 1]);
}

#[test]
fn what_is_not_a_tree_is_refused() {
    assert_eq!(from_shape(&[-1, 2, 3, 1]), Err(ConfigError::Cycle { through: NodeId(3) }));
    assert_eq!(from_shape(&[-1, 1]), Err(ConfigError::Cycle { through: NodeId(1) }));
    assert_eq!(from_shape(&[-1, 0, -1]), Err(ConfigError::Forest(NodeId(0), NodeId(2))));
    assert_eq!(
        from_shape(&[-1, 2]),
        Err(ConfigError::NoSuchNode { id: NodeId(2), cluster_size: 2 })
    );
    assert_eq!(from_shape(&[]), Err(ConfigError::EmptyCluster));
    assert_eq!(
        from_shape(&[0; 9]),
        Err(ConfigError::AboveCapacity { cluster_size: 9, capacity: 8 })
    );
    let outside = Tree::<8>::minimum_spanning(2, &[Edge::new(NodeId(99), NodeId(0), 1)]);
    assert_eq!(outside, Err(ConfigError::NoSuchNode { id: NodeId(99), cluster_size: 2 }));
}

#[test]
fn the_digest_sees_the_shape_and_the_root_but_not_cap() {
    let line = Tree::<8>::line(4).unwrap();
    assert_eq!(line.digest(), Tree::<64>::line(4).unwrap().digest());
    assert_ne!(line.digest(), Tree::<8>::star(4).unwrap().digest());
    assert_ne!(line.digest(), line.rooted_at(NodeId(3)).unwrap().digest());
}

#[test]
fn a_complete_graph_of_1024_points_on_a_line_gives_the_line() {
    let edges = (0..1024)
        .flat_map(|a| (0..a).map(move |b| Edge::new(NodeId(a), NodeId(b), (a - b).into())));
    assert_eq!(Tree::<1024>::minimum_spanning(1024, &edges.collect::<Vec<_>>()), Tree::line(1024));
}

/// The weight of a minimum spanning tree by Prim's method, if there is one.
fn least_weight(size: u16, edges: &[Edge]) -> Option<u64> {
    let (mut reached, mut total) = (vec![NodeId(0)], 0);
    while reached.len() < size.into() {
        let leaves =
            |edge: &&Edge| reached.contains(&edge.between.0) != reached.contains(&edge.between.1);
        let &Edge { between: (a, b), weight } =
            edges.iter().filter(leaves).min_by_key(|edge| edge.weight)?;
        reached.push(if reached.contains(&a) { b } else { a });
        total += weight;
    }
    Some(total)
}

fn graphs() -> impl Strategy<Value = (u16, Vec<Edge>)> {
    (1..=8u16).prop_flat_map(|size| {
        let edge = (0..size, 0..size, 0..4u64)
            .prop_map(|(a, b, weight)| Edge::new(NodeId(a), NodeId(b), weight));
        (Just(size), vec(edge, 0..30))
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_spanning_tree_is_minimal_in_any_order((size, mut edges) in graphs()) {
        let tree = Tree::<8>::minimum_spanning(size, &edges);
        let weight = tree.as_ref().ok().map(|tree| {
            let to_parent = |node| {
                let parent = tree.parent(node).unwrap();
                let joining = edges.iter().filter(|edge| [(node, parent), (parent, node)].contains(&edge.between));
                joining.map(|edge| edge.weight).min().unwrap()
            };
            (1..size).map(NodeId).map(to_parent).sum()
        });
        prop_assert_eq!(weight, least_weight(size, &edges));
        edges.reverse();
        prop_assert_eq!(tree, Tree::minimum_spanning(size, &edges));
    }
}
