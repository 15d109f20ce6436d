use homing_token::Node;
use mutex_sim::{Load, Script, messages_per_entry};

#[test]
fn a_lone_entry_costs_three_messages_and_the_home_none() {
    for (node, cost) in [(0, 0), (3, 3)] {
        let mut script = Script::new(5, Node::<32>::new);
        assert_eq!(script.request(node).finish().cluster().messages_sent(), cost);
    }
}

#[test]
fn a_node_that_keeps_asking_alone_pays_nothing_from_its_fourth_entry() {
    let mut script = Script::new(5, Node::<32>::new);
    let totals = [(); 5].map(|()| script.request(3).finish().cluster().messages_sent());
    assert_eq!(totals, [3, 6, 8, 8, 8]);
    assert_eq!(script.request(4).finish().cluster().messages_sent(), 8 + 4);
}

#[test]
fn load_brings_the_cost_down_to_two_and_requeue_to_one() {
    let row = |size| {
        let [light, saturated, requeue] = [Load::Light, Load::Saturated, Load::Requeue]
            .map(|load| messages_per_entry(Node::<32>::new, size, load));
        format!("{size} nodes: {light:.2} {saturated:.2} {requeue:.2}")
    };
    insta::assert_snapshot!([3, 5, 13].map(row).join("\n"), @"
    3 nodes: 2.00 1.67 1.00
    5 nodes: 2.40 1.80 1.00
    13 nodes: 2.77 1.92 1.00
    ");
}
