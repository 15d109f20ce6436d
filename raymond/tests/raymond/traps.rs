//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use mutex_sim::Script;
use raymond::Tree;

use crate::conformance::on;

#[test]
fn a_node_without_the_token_queues_the_request_it_forwards() {
    let mut script = Script::new(3, on(Tree::line));
    assert_eq!(script.request(2).settle().holder(), Some(2));
    assert_snapshot!(script, @"
    n2 requests -> request to n1
    n1 gets request from n2 -> request to n0
    n0 gets request from n1 -> token to n1
    n1 gets token from n0 -> token to n2
    n2 gets token from n1 -> enters with fence 1
    ");
}

#[test]
fn a_request_may_overtake_the_token_that_it_follows() {
    let mut script = Script::new(2, on(Tree::line));
    script.request(0).request(1).settle().requeue(0).deliver_kind(0, 1, "request").finish();
    assert_snapshot!(script, @"
    n0 requests -> enters with fence 1
    n1 requests -> request to n0
    n0 gets request from n1
    n0 requeues -> token to n1; request to n1
    n1 gets request from n0
    n1 gets token from n0 -> enters with fence 2
    n1 releases -> token to n0
    n0 gets token from n1 -> enters with fence 3
    n0 releases
    ");
}
