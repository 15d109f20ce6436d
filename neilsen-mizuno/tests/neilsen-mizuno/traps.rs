//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use mutex_sim::Script;
use neilsen_mizuno::Node;

#[test]
fn on_a_star_an_entry_costs_three_messages_and_the_token_leaves_the_tree() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(1).settle().clear_transcript().request(2).finish();
    assert_snapshot!(script, @"
    n2 requests -> request to n0
    n0 gets request from n2 -> request to n1
    n1 gets request from n0
    n1 releases -> token to n2
    n2 gets token from n1 -> enters with fence 2
    n2 releases
    ");
}

#[test]
fn a_request_may_overtake_the_token_that_it_follows() {
    let mut script = Script::new(2, Node::<32>::new);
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
