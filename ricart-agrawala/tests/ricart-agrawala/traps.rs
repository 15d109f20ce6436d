//! Schedules on which the usual descriptions go wrong. `docs/pitfalls.md` tells how.

use insta::assert_snapshot;
use mutex_sim::Script;
use ricart_agrawala::Node;

use crate::conformance::{bounded, retaining};

#[test]
fn the_later_request_is_the_one_deferred() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(0).deliver(0, 1).request(1).deliver(1, 0);
    script.note("n0 is still waiting, and must defer").deliver(1, 0).settle();
    assert_eq!(script.holder(), Some(0));
    assert_snapshot!(script.finish(), @"
    n0 requests -> request to all
    n1 gets request from n0 -> reply to n0
    n1 requests -> request to all
    n0 gets reply from n1
    # n0 is still waiting, and must defer
    n0 gets request from n1
    n2 gets request from n0 -> reply to n0
    n2 gets request from n1 -> reply to n1
    n0 gets reply from n2 -> enters with fence 1
    n1 gets reply from n2
    n0 releases -> reply to n1
    n1 gets reply from n0 -> enters with fence 2
    n1 releases
    ");
}

#[test]
fn the_lower_id_wins_a_tie() {
    let mut script = Script::new(2, Node::<32>::new).detailed();
    script.request(0).request(1).settle();
    assert_eq!(script.holder(), Some(0));
    assert_snapshot!(script.finish(), @"
    n0 requests -> Request(Timestamp(1)) to all
    n1 requests -> Request(Timestamp(1)) to all
    n1 gets Request(Timestamp(1)) from n0 -> Reply(Fence(0)) to n0
    n0 gets Request(Timestamp(1)) from n1
    n0 gets Reply(Fence(0)) from n1 -> enters with fence 1
    n0 releases -> Reply(Fence(1)) to n1
    n1 gets Reply(Fence(1)) from n0 -> enters with fence 2
    n1 releases
    ");
}

#[test]
fn a_waiter_asks_again_for_a_retained_permission_with_its_first_timestamp() {
    let mut script = Script::new(3, retaining).detailed();
    script.request(0).deliver(0, 1).request(1).deliver(0, 2).request(2);
    script.deliver(1, 0).deliver(1, 0).deliver(2, 0).release(0).clear_transcript();
    script.note("n0 has kept n2's permission, and lost n1's").request(0).deliver(2, 0);
    assert_snapshot!(script, @"
    # n0 has kept n2's permission, and lost n1's
    n0 requests -> Request(Timestamp(3)) to n1
    n0 gets Request(Timestamp(2)) from n2 -> Reply(Fence(1)) to n2; Request(Timestamp(3)) to n2
    ");
    assert_eq!(script.finish().cluster().entries(), 4);
}

#[test]
fn bounded_numbers_are_compared_and_observed_across_the_wrap() {
    let mut script = Script::new(3, bounded).detailed();
    for _ in 0..3 {
        script.request(0).finish();
    }
    script.clear_transcript().request(2).deliver(2, 1).request(1);
    script.note("0 comes after 4, and 1 after both").deliver(2, 0).deliver(1, 0).request(0);
    let order = [(); 3].map(|()| {
        let holder = script.settle().holder().unwrap();
        script.release(holder);
        holder
    });
    assert_eq!(order, [2, 1, 0]);
    assert_snapshot!(script, @"
    n2 requests -> Request(Timestamp(4)) to all
    n1 gets Request(Timestamp(4)) from n2 -> Reply(Fence(0)) to n2
    n1 requests -> Request(Timestamp(0)) to all
    # 0 comes after 4, and 1 after both
    n0 gets Request(Timestamp(4)) from n2 -> Reply(Fence(3)) to n2
    n0 gets Request(Timestamp(0)) from n1 -> Reply(Fence(3)) to n1
    n0 requests -> Request(Timestamp(1)) to all
    n2 gets Reply(Fence(0)) from n1
    n2 gets Request(Timestamp(0)) from n1
    n2 gets Reply(Fence(3)) from n0 -> enters with fence 4
    n1 gets Reply(Fence(3)) from n0
    n1 gets Request(Timestamp(1)) from n0
    n2 gets Request(Timestamp(1)) from n0
    n2 releases -> Reply(Fence(4)) to n0, n1
    n0 gets Reply(Fence(4)) from n2
    n1 gets Reply(Fence(4)) from n2 -> enters with fence 5
    n1 releases -> Reply(Fence(5)) to n0
    n0 gets Reply(Fence(5)) from n1 -> enters with fence 6
    n0 releases
    ");
}

#[test]
fn a_bounded_number_follows_the_nodes_own_last_one() {
    let mut script = Script::new(2, bounded).detailed();
    assert_snapshot!(script.request(0).finish().request(0).finish(), @"
    n0 requests -> Request(Timestamp(1)) to all
    n1 gets Request(Timestamp(1)) from n0 -> Reply(Fence(0)) to n0
    n0 gets Reply(Fence(0)) from n1 -> enters with fence 1
    n0 releases
    n0 requests -> Request(Timestamp(2)) to all
    n1 gets Request(Timestamp(2)) from n0 -> Reply(Fence(0)) to n0
    n0 gets Reply(Fence(0)) from n1 -> enters with fence 2
    n0 releases
    ");
}
