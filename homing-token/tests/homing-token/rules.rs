use homing_token::{Node, NodeId, Protocol};
use insta::assert_snapshot;
use mutex_sim::Script;

#[test]
fn the_token_visits_the_whole_queue_before_it_comes_home() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(0).request(2).request(1).settle().clear_transcript().finish();
    assert_snapshot!(script, @"
    n0 releases -> token to n2
    n2 gets token from n0 -> enters with fence 2
    n2 releases -> token to n1
    n1 gets token from n2 -> enters with fence 3
    n1 releases -> token to n0
    n0 gets token from n1
    ");
}

#[test]
fn a_requeue_rides_home_on_the_route_and_goes_behind_the_requests_there() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).settle().request(2).settle().clear_transcript().requeue(1).finish();
    assert_snapshot!(script, @"
    n1 requeues -> token to n0
    n0 gets token from n1 -> token to n2
    n2 gets token from n0 -> enters with fence 2
    n2 releases -> token to n1
    n1 gets token from n2 -> enters with fence 3
    n1 releases -> token to n0
    n0 gets token from n1
    ");
}

#[test]
fn a_recall_that_overtakes_the_loan_waits_for_one_entry() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).finish().request(1).finish().clear_transcript().request(1).deliver(1, 0);
    script.request(2).deliver(2, 0).deliver_kind(0, 1, "recall").finish();
    assert_snapshot!(script, @"
    n1 requests -> request to n0
    n0 gets request from n1 -> token to n1
    n2 requests -> request to n0
    n0 gets request from n2 -> recall to n1
    n1 gets recall from n0
    n1 gets token from n0 -> enters with fence 3
    n1 releases -> token to n2
    n2 gets token from n1 -> enters with fence 4
    n2 releases -> token to n0
    n0 gets token from n2
    ");
}

#[test]
fn a_home_that_keeps_asking_takes_one_turn_per_route() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(0).request(1).request(2).settle();
    let turns = [(); 6].map(|()| {
        let holder = script.holder().unwrap();
        script.requeue(holder).settle();
        holder
    });
    assert_eq!(turns, [0, 1, 2, 0, 1, 2]);
}

#[test]
fn every_node_points_to_the_home_and_the_home_to_the_route() {
    let leads = |script: &Script<Node>, node| {
        let peers = (0..4).filter(|&peer| peer != node);
        Vec::from_iter(peers.filter(|&peer| script.node(node).leads_to_holder(NodeId(peer))))
    };
    let mut script = Script::new(4, Node::<32>::new);
    script.request(0).request(3).request(1).settle().release(0).settle();
    assert_eq!((leads(&script, 2), leads(&script, 0)), (vec![0], vec![1, 3]));
    assert!(leads(script.finish(), 0).is_empty());
}
