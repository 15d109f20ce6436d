//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use mutex_sim::Script;
use primary_site::Node;

#[test]
fn a_request_that_overtakes_its_senders_release_is_queued() {
    let mut script = Script::new(2, Node::<32>::new);
    script.request(1).settle().requeue(1).deliver_kind(1, 0, "request").finish();
    assert_snapshot!(script, @"
    n1 requests -> request to n0
    n0 gets request from n1 -> grant to n1
    n1 gets grant from n0 -> enters with fence 1
    n1 requeues -> release to n0; request to n0
    n0 gets request from n1
    n0 gets release from n1 -> grant to n1
    n1 gets grant from n0 -> enters with fence 2
    n1 releases -> release to n0
    n0 gets release from n1
    ");
}

#[test]
fn the_primary_waits_its_turn() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(2).request(1).settle().request(0).clear_transcript().finish();
    assert_snapshot!(script, @"
    n2 releases -> release to n0
    n0 gets release from n2 -> grant to n1
    n1 gets grant from n0 -> enters with fence 2
    n1 releases -> release to n0
    n0 gets release from n1 -> enters with fence 3
    n0 releases
    ");
}
