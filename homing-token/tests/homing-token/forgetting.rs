use homing_token::{Node, NodeId, Protocol};
use mutex_sim::Script;

fn forgettable(script: &Script<Node>) -> [bool; 3] {
    [0, 1, 2].map(|node| script.node(node).can_forget())
}

#[test]
fn a_node_can_be_forgotten_unless_it_waits_or_the_token_is_out() {
    let mut script = Script::new(3, Node::<32>::new);
    assert_eq!(forgettable(&script), [true, true, true]);
    assert_eq!(forgettable(script.request(1)), [true, false, true]);
    assert_eq!(forgettable(script.settle()), [false, false, true]);
    assert_eq!(forgettable(script.finish()), [true, true, true]);
    assert_eq!(forgettable(script.request(1).finish()), [true, true, true]);
    // The third visit is a loan.
    assert_eq!(forgettable(script.request(1).finish()), [false, false, true]);
}

#[test]
fn a_cancelled_request_at_the_home_brings_every_node_to_its_first_state() {
    for entries in 1..=3 {
        let mut script = Script::new(3, Node::<32>::new);
        (0..entries).for_each(|_| _ = script.request(1).finish());
        assert_eq!(forgettable(script.request(0).cancel(0).settle()), [true; 3]);
    }
}

#[test]
fn a_node_that_remembers_a_fence_accepts_the_token_of_a_home_that_forgot_it() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).finish().request(0).finish();
    assert!(script.node(0).can_forget());
    *script.node_mut(0) = Node::new(NodeId(0), 3).unwrap();
    // Fences may now repeat, which is the one thing that the script would object to.
    let mut script = script.allow_violations();
    assert_eq!(script.request(1).settle().holder(), Some(1));
}
