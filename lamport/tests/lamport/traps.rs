//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use lamport_mutex::Node;
use mutex_sim::{Links, Script};

use crate::conformance::omitting;

#[test]
fn omitted_replies_are_not_waited_for() {
    let mut script = Script::new(2, omitting);
    script.request(0).request(1).deliver(0, 1).deliver(1, 0);
    assert_eq!(script.holder(), Some(0));
    assert_snapshot!(script.finish(), @"
    n0 requests -> request to all
    n1 requests -> request to all
    n1 gets request from n0
    n0 gets request from n1 -> enters with fence 1
    n0 releases -> release to all
    n1 gets release from n0 -> enters with fence 2
    n1 releases -> release to all
    n0 gets release from n1
    ");
}

#[test]
fn a_late_reply_does_not_count_for_the_next_request() {
    let mut script = Script::new(2, Node::<32>::new).detailed();
    script.request(1).deliver(1, 0).request(0).deliver(0, 1).release(1).request(1);
    script.deliver(0, 1).deliver(1, 0).release(0).deliver(0, 1).clear_transcript();
    script.release(1).request(1).deliver(1, 0).request(0);
    script.note("this reply is to the request that n1 has just released").deliver(0, 1);
    assert_eq!(script.holder(), None);
    assert_snapshot!(script.deliver(1, 0).deliver(1, 0), @"
    n1 releases -> Release(Timestamp(3), Fence(3)) to all
    n1 requests -> Request(Timestamp(3)) to all
    n0 gets Request(Timestamp(2)) from n1 -> Reply(Timestamp(3)) to n1
    n0 requests -> Request(Timestamp(3)) to all
    # this reply is to the request that n1 has just released
    n1 gets Reply(Timestamp(3)) from n0
    n0 gets Reply(Timestamp(3)) from n1
    n0 gets Release(Timestamp(3), Fence(3)) from n1 -> enters with fence 4
    ");
    script.finish();
}

#[test]
fn on_unordered_links_a_reply_overtakes_a_request_and_two_enter() {
    let mut script =
        Script::new(2, Node::<32>::new).with_links(Links::Unordered).allow_violations();
    script.request(0).request(1).deliver(1, 0).deliver_kind(0, 1, "reply");
    assert_snapshot!(script, @"
    n0 requests -> request to all
    n1 requests -> request to all
    n0 gets request from n1 -> reply to n1; enters with fence 1
    n1 gets reply from n0 -> enters with fence 1
    # two holders: node 1 entered while node 0 held the lock
    ");
}
