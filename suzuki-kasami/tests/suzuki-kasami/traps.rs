//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use mutex_sim::Script;
use suzuki_kasami::Node;
use suzuki_kasami::SuzukiKasamiMessage::Request;

use crate::conformance::bounded;

#[test]
fn a_request_heard_while_the_token_is_in_flight_is_served() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).request(2).deliver(1, 0).deliver(2, 0).deliver(2, 1).deliver(1, 2);
    script.deliver(0, 1).release(1).settle();
    assert_eq!(script.holder(), Some(2));
    assert_snapshot!(script, @"
    n1 requests -> request to all
    n2 requests -> request to all
    n0 gets request from n1 -> token to n1
    n0 gets request from n2
    n1 gets request from n2
    n2 gets request from n1
    n1 gets token from n0 -> enters with fence 1
    n1 releases -> token to n2
    n2 gets token from n1 -> enters with fence 2
    ");
}

#[test]
fn entering_without_asking_uses_up_no_number() {
    let mut script = Script::new(2, Node::<32>::new).detailed();
    script.request(0).release(0).request(1).deliver(1, 0).request(0).finish();
    assert_snapshot!(script, @"
    n0 requests -> enters with fence 1
    n0 releases
    n1 requests -> Request(1) to all
    n0 gets Request(1) from n1 -> Token(Token { served: [0, 0], queue: [] }, Fence(1)) to n1
    n0 requests -> Request(1) to all
    n1 gets Token(Token { served: [0, 0], queue: [] }, Fence(1)) from n0 -> enters with fence 2
    n1 gets Request(1) from n0
    n1 releases -> Token(Token { served: [0, 1], queue: [] }, Fence(2)) to n0
    n0 gets Token(Token { served: [0, 1], queue: [] }, Fence(2)) from n1 -> enters with fence 3
    n0 releases
    ");
}

#[test]
fn the_scan_starts_after_the_holder() {
    let mut script = Script::new(4, Node::<32>::new);
    script.request(2).settle().request(0).request(1).request(3).settle().clear_transcript();
    assert_snapshot!(script.finish(), @"
    n2 releases -> token to n3
    n3 gets token from n2 -> enters with fence 2
    n3 releases -> token to n0
    n0 gets token from n3 -> enters with fence 3
    n0 releases -> token to n1
    n1 gets token from n0 -> enters with fence 4
    n1 releases
    ");
}

#[test]
fn requeue_goes_to_the_back_of_the_line_without_a_broadcast() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(0).request(1).request(2).settle().clear_transcript();
    script.requeue(0).settle().requeue(1).settle().requeue(2).settle();
    assert_snapshot!(script, @"
    n0 requeues -> token to n1
    n1 gets token from n0 -> enters with fence 2
    n1 requeues -> token to n2
    n2 gets token from n1 -> enters with fence 3
    n2 requeues -> token to n0
    n0 gets token from n2 -> enters with fence 4
    ");
}

#[test]
fn a_node_that_is_a_whole_window_behind_does_not_take_that_for_a_request() {
    for window in 1..=4 {
        let mut script = Script::new(3, bounded(window));
        for _ in 0..window {
            script
                .request(1)
                .settle_without(&[2])
                .release(1)
                .request(0)
                .settle_without(&[2])
                .release(0);
        }
        script.note("n2 has heard nothing yet").clear_transcript().request(2);
        script.deliver_kind(2, 0, "request").deliver_kind(0, 2, "token").release(2);
        for _ in 0..2 * window {
            // Every backlog from W down to 0, for n0 and n1 in turn.
            let from =
                script.cluster().in_flight().iter().find(|sent| sent.to.0 == 2).unwrap().from;
            script.deliver(from.0, 2);
        }
        script.finish();
        if window == 1 {
            assert_snapshot!(script, @"
            n2 requests -> request to all
            n0 gets request from n2 -> ack to n2; token to n2
            n2 gets token from n0 -> enters with fence 3
            n2 releases
            n2 gets request from n1 -> ack to n1
            n2 gets request from n0 -> ack to n0
            n1 gets request from n2 -> ack to n2
            n2 gets ack from n0
            n1 gets ack from n2
            n0 gets ack from n2
            n2 gets ack from n1
            ");
        }
    }
}

#[test]
fn bounded_requests_are_counted_so_the_wrap_may_arrive_first() {
    let mut script = Script::new(3, bounded(2)).detailed();
    for node in [1, 0, 1, 0] {
        script.request(node).finish();
    }
    script.request(1).settle_without(&[2]).release(1).request(0).settle_without(&[2]).release(0);
    script.request(2).deliver(2, 0).deliver_kind(0, 2, "token").clear_transcript();
    script.request(1).deliver_where(1, 2, |message| *message == Request(0)).release(2);
    script.deliver_where(1, 2, |message| *message == Request(3)).deliver_kind(2, 1, "token");
    assert_snapshot!(script, @"
    n1 requests -> Request(0) to all
    n2 gets Request(0) from n1
    n2 releases
    n2 gets Request(3) from n1 -> Ack to n1; Token(Token { served: [3, 3, 1], queue: [] }, Fence(7)) to n1
    n1 gets Token(Token { served: [3, 3, 1], queue: [] }, Fence(7)) from n2 -> enters with fence 8
    ");
    script.finish();
}

#[test]
fn a_new_window_waits_for_every_acknowledgement() {
    let mut script = Script::new(3, bounded(1));
    script.request(1).settle_without(&[2]).release(1).request(0).settle_without(&[2]);
    script.clear_transcript().request(1).deliver(1, 2).deliver(2, 1);
    assert_snapshot!(script, @"
    n1 requests
    n2 gets request from n1 -> ack to n1
    n1 gets ack from n2 -> request to all
    ");
    script.finish();
}
