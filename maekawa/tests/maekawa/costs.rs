//! Messages per entry.

use maekawa::quorums::{BinaryTree, Explicit, Grid, Majority, Plane, Triangle, Weighted};
use maekawa::{ConfigError, Node, NodeId, QuorumSystem};
use mutex_sim::{Cluster, Command, Load, Simulation, messages_per_entry};

use crate::script;

fn assert_three_messages_per_other_member(system: &impl QuorumSystem) {
    for node in 0..system.cluster_size() {
        let mut run = script(system);
        let others = run.node(node).quorum().iter().filter(|member| member.0 != node).count();
        run.request(node).finish();
        assert_eq!(run.cluster().messages_sent(), 3 * others as u64);
    }
}

#[test]
fn an_uncontended_entry_costs_three_messages_per_other_member() {
    assert_three_messages_per_other_member(&Plane::new(13).unwrap());
    assert_three_messages_per_other_member(&Grid::new(14));
    assert_three_messages_per_other_member(&Triangle::new(12));
    assert_three_messages_per_other_member(&BinaryTree::new(10));
    assert_three_messages_per_other_member(&Majority::new(6));
    assert_three_messages_per_other_member(&Weighted::new(&[3, 0, 1, 1]).unwrap());
}

#[test]
fn light_load_costs_3_k_minus_3() {
    for (nodes, k) in [(2, 2), (7, 3), (13, 4), (31, 6), (64, 9)] {
        assert_eq!(messages_per_entry(Node::<64>::new, nodes, Load::Light), f64::from(3 * (k - 1)));
    }
}

#[test]
fn light_load_costs_3_k_from_outside_the_quorum() {
    let outside = Explicit::new(3, &[[1, 2], [2, 0], [0, 1]]).unwrap();
    let new = |id, _| Node::<3>::with_quorums(id, &outside);
    assert_eq!(messages_per_entry(new, 3, Load::Light), 6.0);
}

#[test]
fn saturation_costs_about_12_at_13_nodes() {
    for load in [Load::Saturated, Load::Requeue] {
        let cost = messages_per_entry(Node::<13>::new, 13, load);
        assert!((11.5..=12.5).contains(&cost), "{cost}");
    }
}

fn cost_with_jitter(new: &dyn Fn(NodeId, u16) -> Result<Node<64>, ConfigError>) -> [String; 2] {
    [Load::Light, Load::Saturated].map(|load| {
        let simulation = Simulation { jitter: 0.5, ..Simulation::new(57, load) };
        format!("{:.1}", simulation.measure(new).unwrap().messages.mean)
    })
}

#[test]
fn costs_at_57_nodes_are_as_documented() {
    let costs = [
        ("cyclic", cost_with_jitter(&Node::new)),
        ("grid", cost_with_jitter(&|id, size| Node::with_quorums(id, &Grid::new(size)))),
        ("triangle", cost_with_jitter(&|id, size| Node::with_quorums(id, &Triangle::new(size)))),
        ("tree", cost_with_jitter(&|id, size| Node::with_quorums(id, &BinaryTree::new(size)))),
        ("majority", cost_with_jitter(&|id, size| Node::with_quorums(id, &Majority::new(size)))),
    ];
    let rows = costs.map(|(name, [light, saturated])| format!("{name}: {light}, {saturated}"));
    insta::assert_snapshot!(rows.join("\n"), @r"
    cyclic: 21.0, 28.0
    grid: 39.1, 52.1
    triangle: 30.0, 40.0
    tree: 14.7, 19.6
    majority: 84.0, 112.0
    ");
}

#[test]
fn every_node_of_a_large_cluster_is_served() {
    for size in [1024, 1100] {
        let mut cluster = Cluster::new(size, Node::<1100>::new).unwrap();
        (0..size).for_each(|node| cluster.command(NodeId(node), Command::Request).unwrap());
        cluster.finish().unwrap();
        let k = cluster.nodes()[0].quorum().len() as u64;
        assert_eq!(cluster.entries(), u64::from(size));
        assert!(cluster.messages_sent() < 6 * k * cluster.entries());
    }
}
